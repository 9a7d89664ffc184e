"""From a Python function to a kernel's structured IR."""

from collections.abc import Sequence

from cuda_codegen.frontend.calls import Translator, parameter_names
from cuda_codegen.frontend.entry import Entry
from cuda_codegen.frontend.errors import Declined
from cuda_codegen.frontend.fallback import Fallback
from cuda_codegen.frontend.linking import linked
from cuda_codegen.frontend.lowered import Lowered
from cuda_codegen.frontend.signatures import kind_for
from cuda_codegen.frontend.symbols import symbol
from cuda_codegen.ir.ops import Location
from cuda_codegen.semantics.data import NONE
from cuda_codegen.source.function import Source


def entry_for(source: Source, standalone: bool = False) -> Entry:
    if not source.options.opt:
        raise Declined("opt=False asks for Numba's code as it is lowered, with its variables")
    own = source.function.__code__
    return Entry(Location(own.co_filename, own.co_firstlineno, source.function.__name__), standalone)


def lower_kernel(source: Source, args: Sequence[object], fallback: Fallback) -> Lowered:
    """Raises Declined, KindError or NoSource."""
    function, options, entry = source.function, source.options, entry_for(source)
    kinds = [kind_for(given, fallback.kind_of) for given in args]
    kernel = Translator(fallback, options.check).translate(source, kinds)
    if kernel.result != NONE:
        raise Declined("it returns a value")
    name = symbol(f"cudapy.{function.__module__}.{function.__qualname__}", kinds)
    built = entry.build(name, kernel, parameter_names(source.snapshot.function), options.debug)
    return linked(built, kernel, entry.parameters.arguments)
