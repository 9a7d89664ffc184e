"""Chooses a ufunc's types as NumPy does, and applies it to one element of each argument."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.compile_time.constants import ELEMENTS
from cuda_codegen.semantics.data import Datum, Kind, KindError, convert
from cuda_codegen.semantics.elements import Element
from cuda_codegen.semantics.maths.ufunc_formulas import FORMULAS
from cuda_codegen.semantics.narrow_floats import half_steps
from cuda_codegen.semantics.narrow_floats.halves import HalfKind
from cuda_codegen.semantics.numbers import (
    FLOAT32,
    UINT64,
    Boolean,
    Integer,
    Num,
    Number,
    Real,
    cast_with_origin,
)


def as_operand(code: Code, value: Datum, kind: Element) -> Datum:
    """As in NumPy, a float of 16 bits is computed in float32."""
    if isinstance(value, Num) and isinstance(kind, Real):
        return cast_with_origin(value, kind)
    converted = convert(code, value, kind)
    return convert(code, converted, FLOAT32) if isinstance(kind, HalfKind) else converted


def as_result(code: Code, value: Datum, kind: Element) -> Datum:
    """Of a formula, which gets the width right but need not know the sign."""
    if isinstance(kind, HalfKind):
        return convert(code, value, kind)
    return kind.assemble(code, iter(value.parts()))


class Loop(NamedTuple):
    """A ufunc for one choice of types."""

    name: str
    letter: str  # the formula's: see ufunc_formulas.py
    inputs: Sequence[Element]
    outputs: Sequence[Element]

    def apply(self, code: Code, values: Sequence[Datum]) -> list[Datum]:
        pairs = zip(values, self.inputs, strict=True)
        if self.name in half_steps.FORMULAS and isinstance(self.outputs[0], HalfKind):
            return [half_steps.FORMULAS[self.name](*(convert(code, *pair) for pair in pairs))]
        found = FORMULAS[self.name, self.letter](*(as_operand(code, *pair) for pair in pairs))
        results = [found] if isinstance(found, Datum) else found
        return [as_result(code, *pair) for pair in zip(results, self.outputs, strict=True)]


def _dtype(kind: Kind, kinds: Sequence[Kind]) -> np.dtype[np.generic] | type[int]:
    """An integer constant adapts to a float or a uint64. Beside other integers it is an int64."""
    if isinstance(kind, Integer) and kind.constant is not None:
        beside_floats = not all(isinstance(other, Integer | Boolean) for other in kinds)
        if beside_floats or (UINT64 in kinds and kind.constant >= 0):
            return int
    if isinstance(kind, HalfKind):  # NumPy does not know bfloat16
        is_only_format = all(other == kind for other in kinds if isinstance(other, HalfKind))
        return np.dtype(np.float16 if is_only_format else np.float32)
    return np.dtype(str(kind.general))


def find_loop(ufunc: np.ufunc, kinds: Sequence[Kind]) -> Loop:
    refusal = KindError(f"np.{ufunc.__name__} does not take ({', '.join(map(str, kinds))}) in a kernel")
    if not all(isinstance(kind, Number | HalfKind) for kind in kinds):
        raise refusal
    try:
        dtypes = ufunc.resolve_dtypes((*(_dtype(kind, kinds) for kind in kinds), *[None] * ufunc.nout))
    except TypeError:
        raise refusal from None
    letter = dtypes[0].kind.replace("u", "i")
    if (ufunc.__name__, letter) not in FORMULAS:
        raise refusal
    # NumPy also chooses float16 for small integers, where we give float32.
    half: Element = next((kind for kind in kinds if isinstance(kind, HalfKind)), FLOAT32)
    chosen = [half if dtype == np.float16 else ELEMENTS[dtype.name] for dtype in dtypes]
    return Loop(ufunc.__name__, letter, chosen[: ufunc.nin], chosen[ufunc.nin :])
