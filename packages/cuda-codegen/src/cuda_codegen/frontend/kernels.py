"""From a Python function to a kernel's structured IR."""

import enum
from collections.abc import Sequence

import numpy as np

from cuda_codegen import semantics
from cuda_codegen.frontend.calls import Fallback, Translator, parameter_names
from cuda_codegen.frontend.entry import Entry
from cuda_codegen.frontend.errors import Declined
from cuda_codegen.frontend.lowered import Lowered
from cuda_codegen.frontend.symbols import symbol
from cuda_codegen.ir.module import Module
from cuda_codegen.ir.ops import Location
from cuda_codegen.semantics.arrays import ArrayKind
from cuda_codegen.semantics.code import Needs
from cuda_codegen.semantics.constants import element_of
from cuda_codegen.semantics.containers.enums import enum_kind
from cuda_codegen.semantics.containers.named_tuples import require_plain
from cuda_codegen.semantics.data import NONE, Kind, KindError, TupleKind
from cuda_codegen.source.function import Source
from cuda_codegen.source.text import NoSource


def _kind_of(given: object, fallback: Fallback) -> Kind:
    """For one of the tuples that cuda_dispatch.types describes, or for one of Numba's types."""
    match given:
        case ("scalar", np.dtype() as dtype):
            return element_of(dtype)
        case ("array", np.dtype() as dtype, ndim, layout, readonly, aligned):
            array = ArrayKind(element_of(dtype), ndim, layout[0], readonly)
            return array if aligned else array.misplaced
        case ("enum", enum.EnumType() as cls):
            return enum_kind(cls)
        case ("tuple", cls, items):
            return TupleKind(tuple(_kind_of(item, fallback) for item in items), None if cls is tuple else cls)
        case ("none",):
            return NONE
    return fallback.kind_of(given)


def lower_kernel(source: Source, args: Sequence[object], fallback: Fallback) -> Lowered:
    """Raises Declined."""
    function, options = source.function, source.options
    if not options.opt:
        raise Declined("opt=False asks for Numba's code as it is lowered, with its variables")
    semantics.load()
    try:
        kinds = [_kind_of(given, fallback) for given in args]
        require_plain(TupleKind(tuple(kinds)))
        kernel = Translator(fallback, options.check).translate(source, kinds)
    except (KindError, NoSource) as reason:
        raise Declined(str(reason)) from reason
    if kernel.result != NONE:
        raise Declined("it returns a value")
    entry = Entry(
        Location(function.__code__.co_filename, function.__code__.co_firstlineno, function.__name__)
    )
    name = symbol(f"cudapy.{function.__module__}.{function.__qualname__}", kinds)
    functions = [entry.build(name, kernel, parameter_names(source.snapshot.function), options.debug)]
    needs, translations = Needs(), kernel.closure()
    for translation in translations:
        needs.add(translation.needs)
        functions.append(translation.function)
    module = Module(name, functions)
    module.compiled_by_numba = {each.name for each in functions if not each.structured}
    signature = f"({', '.join(map(str, kinds))})"
    return Lowered(module, signature, entry.parameters.arguments, needs, kernel.needs.sites)
