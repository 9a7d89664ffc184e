"""How data travel to foreign code and back.

This is what Numba's data models do for the same types. numba_target/adapter/foreign.py asks those, as they
also know arrays and the types of extensions.
"""

from collections.abc import Sequence

from cuda_codegen.ir.types import PTR, VOID
from cuda_codegen.ir.values import Value
from cuda_codegen.language.foreign import ExternalFunction, InlinePtx
from cuda_codegen.semantics.arrays import Array
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.data import NONE, Datum, Kind, KindError, Tuple, TupleKind, convert
from cuda_codegen.semantics.device.vectors import VectorKind
from cuda_codegen.semantics.foreign.linked import call_linked
from cuda_codegen.semantics.foreign.ptx import call_ptx, register_for
from cuda_codegen.semantics.narrow_floats.halves import HalfKind
from cuda_codegen.semantics.numbers import BOOL, Number
from cuda_codegen.semantics.pointers import Pointer, PointerKind, is_buffer

_ByValue = Number | HalfKind | VectorKind


def _as_declared(code: Code, datum: Datum, kind: Kind) -> Datum:
    """A contiguous array stands for a pointer to its first item."""
    match datum, kind:
        case Array() as array, PointerKind(element) as pointer if element in (None, array.kind.element):
            if is_buffer(array.kind):
                return Pointer(pointer, array.data)
    return convert(code, datum, kind)


def _packed(code: Code, datum: Datum) -> Sequence[Value]:
    if isinstance(datum, Tuple):
        return [value for item in datum.items for value in _packed(code, item)]
    if datum.kind == BOOL:
        return [BOOL.to_stored(code, datum)]
    if not isinstance(datum.kind, _ByValue | PointerKind):
        raise KindError(f"only Numba passes {datum.kind} to a linked function")
    return datum.parts()


def _linked(code: Code, declared: ExternalFunction, result: Kind, arguments: Sequence[Datum]) -> Datum:
    values = _packed(code, Tuple(arguments))
    if isinstance(result, _ByValue):
        return result.from_stored(code, *call_linked(code, declared, result.stored, values))
    if result != NONE and not isinstance(result, PointerKind):
        raise KindError(f"only Numba takes {result} from a linked function")
    return result.assemble(code, iter(call_linked(code, declared, VOID if result == NONE else PTR, values)))


def _inline(code: Code, declared: InlinePtx, result: Kind, arguments: Sequence[Datum]) -> Datum:
    operands = [argument.kind for argument in arguments]
    if result != NONE:
        operands += result.items if isinstance(result, TupleKind) else [result]
    for kind in operands:
        register_for(kind.part_types() if isinstance(kind, Number | HalfKind | PointerKind) else (), kind)
    values = Tuple(arguments).parts()
    return result.assemble(code, iter(call_ptx(code, declared, result.part_types(), values)))


def call_declared(
    code: Code,
    declared: ExternalFunction | InlinePtx,
    parameters: Sequence[Kind],
    result: Kind,
    given: Sequence[Datum],
) -> Datum:
    """`parameters` and `result` are the kinds for its signature."""
    if len(given) != len(parameters):
        raise KindError(f"{declared.name} is declared with {len(parameters)} arguments")
    arguments = [_as_declared(code, *pair) for pair in zip(given, parameters, strict=True)]
    if isinstance(declared, InlinePtx):
        return _inline(code, declared, result, arguments)
    return _linked(code, declared, result, arguments)
