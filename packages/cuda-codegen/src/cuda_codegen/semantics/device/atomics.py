"""`cuda.atomic`."""

from collections.abc import Sequence

from cuda_codegen.ir.types import I16, I64
from cuda_codegen.ir.values import Value, integer
from cuda_codegen.language import atomic
from cuda_codegen.semantics.arrays import Array, as_index
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.data import Datum, KindError, Tuple, convert
from cuda_codegen.semantics.device.words import is_real
from cuda_codegen.semantics.elements import Element
from cuda_codegen.semantics.narrow_floats.halves import BFLOAT16, FLOAT16, HalfKind
from cuda_codegen.semantics.numbers import (
    FLOAT32,
    FLOAT64,
    INT8,
    INT16,
    INT32,
    INT64,
    UINT8,
    UINT16,
    UINT32,
    UINT64,
    Integer,
    Num,
)
from cuda_codegen.semantics.registry import builtin

_UNSIGNED = (UINT8, UINT16, UINT32, UINT64)
_INTEGERS = (INT8, INT16, INT32, INT64, *_UNSIGNED)
_NUMBERS = (*_INTEGERS, FLOAT16, BFLOAT16, FLOAT32, FLOAT64)
# For each function, its operation in ir/primitives/atomics.py and the elements that it takes.
_OPERATIONS: dict[str, tuple[str, Sequence[Element]]] = {
    **{name: (name, _NUMBERS) for name in ("add", "sub", "max", "min", "nanmax", "nanmin", "cas")},
    **{name: (name.rstrip("_"), _INTEGERS) for name in ("and_", "or_", "xor")},
    **{name: (name, _UNSIGNED) for name in ("inc", "dec")},
    "exch": ("xchg", _NUMBERS),
}
_HALF_SIGN = integer(I16, 0x8000)


def _update(code: Code, operation: str, element: Element, address: Value, values: Sequence[Value]) -> Value:
    """Gives what the element held before."""
    stored = element.stored
    if isinstance(element, Integer):
        name = f"atomic_{operation.removeprefix('nan')}_{'s' if element.signed else 'u'}{element.bits}"
        return code.primitive(name, stored, address, *values)
    if isinstance(element, HalfKind):
        if operation == "sub":
            operation, values = "add", [code.arithmetic("xor", values[0], _HALF_SIGN)]
        form = "u16" if operation in ("cas", "xchg") else element.form
        return code.primitive(f"atomic_{operation}_{form}", stored, address, *values)
    floats, bits = [Num(code, value) for value in values], 8 * element.size
    if operation in ("cas", "xchg"):
        words = [value.reinterpreted().ir for value in floats]
        before = code.primitive(f"atomic_{operation}_u{bits}", words[0].type, address, *words)
        return code.cast("bitcast", before, stored)
    if operation == "sub":
        return code.primitive(f"atomic_add_f{bits}", stored, address, (-floats[0]).ir)
    return code.primitive(f"atomic_{operation}_f{bits}", stored, address, *values)


def _truncated(code: Code, index: Datum) -> Num | None:
    """numba.cuda's atomics take floats and bools as indices, though nothing else does."""
    whole = as_index(index)
    if whole is None and is_real(index):
        return as_index(convert(code, index, INT64))
    return whole


def _atomic(code: Code, name: str, array: Datum, given: Datum, values: Sequence[Datum]) -> Datum:
    operation, elements = _OPERATIONS[name]
    if not isinstance(array, Array) or array.kind.element not in elements:
        raise KindError(f"atomic.{name} needs an array of {', '.join(map(str, elements))}, not {array.kind}")
    kind = array.kind
    if kind.readonly or not kind.aligned:
        raise KindError(f"atomic.{name} needs an array that is writable and aligned, not {kind}")
    items = given.items if isinstance(given, Tuple) else [given]
    indices = [index for item in items if (index := _truncated(code, item)) is not None]
    if not len(indices) == len(items) == kind.ndim:
        raise KindError(f"atomic.{name} needs {kind.ndim} integer indices for {kind}, not {given.kind}")
    if not all(map(is_real, values)):
        kinds = ", ".join(str(value.kind) for value in values)
        raise KindError(f"atomic.{name} needs a real number, not {kinds}")
    operands = [kind.element.to_stored(code, convert(code, value, kind.element)) for value in values]
    address = array.address(code, array.positions(code, indices))
    return kind.element.from_stored(code, _update(code, operation, kind.element, address, operands))


def _define(name: str) -> None:
    @builtin(getattr(atomic, name))
    def update(code: Code, array: Datum, index: Datum, *values: Datum) -> Datum:
        return _atomic(code, name, array, index, values)


for _name in _OPERATIONS:
    _define(_name)


@builtin(atomic.compare_and_swap)
def _compare_and_swap(code: Code, array: Datum, old: Datum, new: Datum) -> Datum:
    return _atomic(code, "cas", array, Num(code, integer(I64, 0)), [old, new])
