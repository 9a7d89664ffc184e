"""Asks NumPy for the types of a ufunc, and converts weak operands to them."""

from collections.abc import Sequence

import numpy as np

from cuda_codegen.promotion.weak import WeakKind, is_weak, stripped
from cuda_codegen.semantics.arrays import ArrayKind
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.compile_time.constants import ELEMENTS
from cuda_codegen.semantics.data import Datum, Kind, Refusal, convert
from cuda_codegen.semantics.elements import Element
from cuda_codegen.semantics.maths.ufunc_formulas import FORMULAS
from cuda_codegen.semantics.maths.ufunc_loops import Loop
from cuda_codegen.semantics.narrow_floats.halves import FLOAT16, HalfKind
from cuda_codegen.semantics.numbers import Boolean, Integer, Num, Number, Real, cast_with_origin

COMPARISONS = (np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal)
_Dtype = np.dtype[np.generic]


def element_kind(datum: Datum) -> Kind:
    kind = datum.kind
    return kind.element if isinstance(kind, ArrayKind) else kind.tile_element or kind


def are_numeric(data: Sequence[Datum]) -> bool:
    """Whether all are numbers, or arrays of them."""
    return all(isinstance(element_kind(datum), Number | HalfKind) for datum in data)


def _plain_dtype(kind: Kind, kinds: Sequence[Kind]) -> _Dtype:
    """bfloat16 follows the rules of float16, and the two together give float32."""
    if not isinstance(kind, HalfKind):
        return np.dtype(str(kind.shown))
    is_only_format = all(other == kind for other in kinds if isinstance(other, HalfKind))
    return np.dtype(np.float16 if is_only_format else np.float32)


def _element(dtype: _Dtype, kinds: Sequence[Kind]) -> Element:
    if dtype != np.float16:
        return ELEMENTS[dtype.name]
    return next((kind for kind in kinds if isinstance(kind, HalfKind)), FLOAT16)


def result_kind(data: Sequence[Datum]) -> Element:
    """As `np.result_type`."""
    kinds = list(map(element_kind, data))
    given = [
        kind.python_type() if isinstance(kind, WeakKind) else _plain_dtype(kind, kinds) for kind in kinds
    ]
    return _element(np.result_type(*given), kinds)


def loop_for(ufunc: np.ufunc, data: Sequence[Datum]) -> Loop:
    kinds = list(map(element_kind, data))
    # NumPy compares integers exactly, whatever their types.
    is_exact = ufunc in COMPARISONS and all(isinstance(kind.shown, Boolean | Integer) for kind in kinds)
    adapts = not (is_exact or all(map(is_weak, data)))
    given = [
        kind.python_type
        if adapts and isinstance(kind, WeakKind) and kind.python_type is not bool
        else _plain_dtype(kind, kinds)
        for kind in kinds
    ]
    try:
        dtypes = ufunc.resolve_dtypes((*given, *[None] * ufunc.nout))
    except TypeError:
        dtypes = ()
    letter = dtypes[0].kind.replace("u", "i") if dtypes else ""
    if (ufunc.__name__, letter) not in FORMULAS:
        shown = " and ".join(str(kind.general) for kind in kinds)
        raise Refusal(f"NumPy's {ufunc.__name__} does not take {shown}", "convert to another type first")
    chosen = [_element(dtype, kinds) for dtype in dtypes]
    return Loop(ufunc.__name__, letter, chosen[: ufunc.nin], chosen[ufunc.nin :])


def adapted(code: Code, datum: Datum, kind: Element) -> Datum:
    """A weak number in this type. Anything else stays as it is."""
    if not is_weak(datum):
        return datum
    plain = stripped(datum)
    if isinstance(plain, Num) and isinstance(kind, Real):  # so that `x ** 2` still sees its exponent
        return cast_with_origin(plain, kind)
    return convert(code, datum, kind)


def operands_for(code: Code, loop: Loop, data: Sequence[Datum]) -> list[Datum]:
    return [adapted(code, *pair) for pair in zip(data, loop.inputs, strict=True)]
