"""Arguments whose values are compiled in, because their parameters are `cuda.Static`."""

import operator
from dataclasses import dataclass

import numpy as np

from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.compile_time.constants import constant, element_for, element_named_by
from cuda_codegen.semantics.compile_time.known import as_integer
from cuda_codegen.semantics.compile_time.python_values import noted
from cuda_codegen.semantics.compile_time.sizes import NoConstant, answer_for
from cuda_codegen.semantics.data import Datum, NeedsConstant, OwnKind, Static, Tuple
from cuda_codegen.semantics.numbers import BOOL, FLOAT64, INT64, Num, number
from cuda_codegen.semantics.registry import builtin


def _given(code: Code, value: object) -> Datum:
    datum = noted(constant(value, code), value)
    if isinstance(datum, Num):
        datum.is_given = True
    return datum


@dataclass(frozen=True, eq=False)
class Given(OwnKind):
    """A kernel's `Static` argument. `as_static` makes of it what a global of that value would be."""

    value: object
    key: object  # which tells 1 from 1.0, and 0.0 from -0.0

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Given) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)

    def __str__(self) -> str:
        return f"Static({self.value!r})"


def as_static(code: Code, datum: Datum, name: str) -> Datum:
    """What a function gets for a `Static` parameter."""
    if isinstance(datum, Tuple):
        return Tuple([as_static(code, item, name) for item in datum.items], datum.named)
    if isinstance(datum, Given):
        return _given(code, datum.value)
    if isinstance(datum, Static) or datum.known is not None or not datum.parts():
        return datum
    try:
        first, *_ = [answer_for(code, part, f"the Static argument `{name}`").number for part in datum.parts()]
    except NeedsConstant as error:  # final, since Numba's front end would take it for a variable
        raise NoConstant(str(error), error.fix) from None
    if not isinstance(datum, Num):
        return datum
    held = first.value if datum.is_float else as_integer(first, datum.signed)
    value = np.dtype(str(datum.kind.shown)).type(held)
    is_pythons = datum.weak if code.promotion else datum.kind.general in (BOOL, INT64, FLOAT64)
    return _given(code, value.item() if is_pythons else value)


@builtin(operator.eq, numba_has_it=True)
def _equal(code: Code, first: Static, second: Static) -> Num | None:
    """Of dtypes, or of functions. As in NumPy, a dtype equals its scalar type and its name."""
    values = first.value, second.value
    are_dtypes = all(isinstance(value, str) or element_named_by(value) for value in values)
    if are_dtypes and not all(isinstance(value, str | type) for value in values):
        return number(code, BOOL, element_for(first) == element_for(second))
    return number(code, BOOL, first == second) if all(map(callable, values)) else None


@builtin(operator.ne, numba_has_it=True)
def _unequal(code: Code, first: Static, second: Static) -> Num | None:
    is_equal = _equal(code, first, second)
    return None if is_equal is None else ~is_equal
