"""Loads and stores with a cache operator."""

from cuda_codegen.ir.types import VOID, Int
from cuda_codegen.ir.values import Value
from cuda_codegen.language import hints
from cuda_codegen.semantics.arrays import Array, integer_indices
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.data import NONE, Datum, KindError, convert
from cuda_codegen.semantics.device.words import from_word, to_word
from cuda_codegen.semantics.elements import Element
from cuda_codegen.semantics.narrow_floats.halves import HalfKind
from cuda_codegen.semantics.numbers import Integer, Num, Real
from cuda_codegen.semantics.pointers import Pointer
from cuda_codegen.semantics.registry import builtin

_SMALLEST_REGISTER = 16


def _locate(code: Code, name: str, array: Datum, given: Datum) -> tuple[Element, Value]:
    """The kind and the address of the item."""
    element = None
    if isinstance(array, Pointer) or (isinstance(array, Array) and array.kind.aligned):
        element = array.kind.element
    if not isinstance(element, Integer | Real | HalfKind):
        raise KindError(f"{name}() needs an aligned array of integers or floats, not {array.kind}")
    indices, ndim = integer_indices(given), array.kind.ndim if isinstance(array, Array) else 1
    if indices is None or len(indices) != ndim:
        raise KindError(f"{name}() needs {ndim} integer indices for {array.kind}, not {given.kind}")
    if isinstance(array, Array):
        return element, array.address(code, array.positions(code, indices))
    return element, code.offset(array.parts()[0], indices[0].ir, element.stored)


def _define_load(policy: str) -> None:
    @builtin(getattr(hints, f"ld{policy}"))
    def load(code: Code, array: Datum, index: Datum) -> Datum:
        element, address = _locate(code, f"ld{policy}", array, index)
        bits = 8 * element.size
        word = code.primitive(f"hinted_ld_{policy}_{bits}", Int(max(bits, _SMALLEST_REGISTER)), address)
        return from_word(code, Num(code, word), element)


def _define_store(policy: str) -> None:
    @builtin(getattr(hints, f"st{policy}"))
    def store(code: Code, array: Datum, index: Datum, value: Datum) -> Datum:
        element, address = _locate(code, f"st{policy}", array, index)
        if isinstance(array, Array) and array.kind.readonly:
            raise KindError(f"st{policy}() cannot write to {array.kind}")
        word = to_word(code, convert(code, value, element), _SMALLEST_REGISTER)
        code.primitive(f"hinted_st_{policy}_{8 * element.size}", VOID, address, word.ir)
        return NONE


for _policy in ("ca", "cg", "cs", "lu", "cv"):
    _define_load(_policy)
for _policy in ("cg", "cs", "wb", "wt"):
    _define_store(_policy)
