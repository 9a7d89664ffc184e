"""From a Python function to a kernel's structured IR."""

import ast
from collections.abc import Sequence

from cuda_codegen.frontend.asking import KernelLaunch, with_sizes
from cuda_codegen.frontend.binding import parameter_names
from cuda_codegen.frontend.entry_points.entry import Entry
from cuda_codegen.frontend.entry_points.linking import linked
from cuda_codegen.frontend.entry_points.lowered import Lowered
from cuda_codegen.frontend.entry_points.symbols import symbol
from cuda_codegen.frontend.errors import PrefersNumba
from cuda_codegen.frontend.fallback import Fallback
from cuda_codegen.frontend.reading.bodies import body_of
from cuda_codegen.frontend.signatures import kind_for
from cuda_codegen.frontend.translator import Translator
from cuda_codegen.ir.ops import Location
from cuda_codegen.semantics.data import NONE, KindError
from cuda_codegen.source.function import Source
from cuda_codegen.variants.sizes import LaunchSizes


def entry_for(source: Source, fallback: Fallback, standalone: bool = False) -> Entry:
    if not source.options.opt and not fallback.is_last_resort:
        raise PrefersNumba("opt=False asks for Numba's code as it is lowered, with its variables")
    own = source.function.__code__
    return Entry(Location(own.co_filename, own.co_firstlineno, source.function.__name__), standalone)


def returns_a_value(source: Source) -> KindError:
    own = source.function.__code__
    error = KindError(
        "a kernel must have void return type, but this returns a value", "store it in an array argument"
    )
    returns = (node for node in ast.walk(body_of(source).node) if isinstance(node, ast.Return) and node.value)
    line = next((node.lineno for node in returns), own.co_firstlineno)
    error.places = (Location(own.co_filename, line, own.co_name),)
    return error


def lower_kernel(
    source: Source, args: Sequence[object], fallback: Fallback, launch: LaunchSizes | None
) -> Lowered:
    """Raises Declined, KindError or NoSource."""
    function, options, entry = source.function, source.options, entry_for(source, fallback)
    kinds = [kind_for(given, fallback.kind_of) for given in args]
    names = parameter_names(source.snapshot.function)
    asked = KernelLaunch(launch, kinds, names)
    kernel = Translator(fallback, options.check).translate(source, kinds, None, asked)
    if kernel.result != NONE:
        raise returns_a_value(source)
    name = symbol(f"cudapy.{function.__module__}.{function.__qualname__}", kinds)
    built = entry.build(name, kernel, names, options.debug)
    return with_sizes(linked(built, kernel, entry.parameters.arguments), asked.sizes)
