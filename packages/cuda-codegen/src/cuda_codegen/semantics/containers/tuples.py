"""Items, slices, sums and comparisons of tuples. Numba has its own of nearly all these."""

import functools
import operator
from collections.abc import Callable

from cuda_codegen.ir.types import I64
from cuda_codegen.semantics.arrays import as_index
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.containers.slices import Slice
from cuda_codegen.semantics.data import Datum, KindError, Tuple
from cuda_codegen.semantics.numbers import BOOL, INT64, Num, number, where
from cuda_codegen.semantics.registry import apply, builtin
from cuda_codegen.semantics.sequences import items_of

Relation = Callable[[int, int], bool]


@builtin(len, numba_has_it=True)
def _len(code: Code, whole: Tuple) -> Num:
    length = number(code, INT64, len(whole.items))
    if all(isinstance(item, Num) and item.known is not None for item in whole.items):
        length.known = len(whole.items)
    return length


@builtin(operator.getitem, numba_has_it=True)
def _item(code: Code, whole: Tuple, given: Datum) -> Datum | None:
    count = len(whole.items)
    if isinstance(given, Slice):
        return Tuple(whole.items[given.written]) if given.written and given.written.step != 0 else None
    if isinstance(given, Num) and given.is_written and isinstance(given.known, int):
        if not -count <= given.known < count:
            raise KindError("tuple index out of range")
        return whole.items[given.known]
    index = as_index(given)
    if index is None:
        return None
    signed = index.to(I64)
    position = where(signed < 0, signed + count, signed)
    code.raise_if((position.to(I64, signed=False) >= count).ir, IndexError, "tuple index out of range")
    return items_of(code, whole).item(code, position)


@builtin(operator.add, operator.iadd, numba_has_it=True)
def _concatenate(code: Code, first: Tuple, second: Tuple) -> Tuple | None:
    if first.named or second.named:
        return None
    return Tuple([without_constants(code, item) for item in (*first.items, *second.items)])


def without_constants(code: Code, datum: Datum) -> Datum:
    """The same value, as Numba types it once it has gone through a call."""
    return datum.kind.general.assemble(code, iter(datum.parts()))


@builtin(bool, operator.truth, numba_has_it=True)
def _truth(code: Code, whole: Tuple) -> Num:
    return number(code, BOOL, bool(whole.items))


@builtin(operator.not_)
def _not(code: Code, whole: Tuple) -> Num:
    return ~_truth(code, whole)


def _holds(code: Code, relation: Relation, first: Datum, second: Datum) -> Num:
    holds = apply(code, relation, first, second)
    if holds.kind.shown != BOOL:
        raise KindError(f"a comparison of {first.kind} with {second.kind} has no one truth")
    return Num(code, holds.parts()[0])


@builtin(operator.eq, numba_has_it=True)
def _equal(code: Code, first: Tuple, second: Tuple) -> Num:
    if len(first.items) != len(second.items):
        return number(code, BOOL, False)
    matches = [_holds(code, operator.eq, *pair) for pair in zip(first.items, second.items, strict=True)]
    return functools.reduce(operator.and_, matches, number(code, BOOL, True))


@builtin(operator.ne, numba_has_it=True)
def _unequal(code: Code, first: Tuple, second: Tuple) -> Num:
    return ~_equal(code, first, second)


def _order(relation: Relation, code: Code, first: Tuple, second: Tuple) -> Num:
    """The first items that differ decide, and else the lengths."""
    result = number(code, BOOL, relation(len(first.items), len(second.items)))
    for pair in reversed(list(zip(first.items, second.items, strict=False))):
        result = where(_holds(code, operator.ne, *pair), _holds(code, relation, *pair), result)
    return result


for _relation in (operator.lt, operator.le, operator.gt, operator.ge):
    builtin(_relation, numba_has_it=True)(functools.partial(_order, _relation))


@builtin(operator.contains, numba_has_it=True)
def _contains(code: Code, whole: Tuple, value: Datum) -> Num:
    matches = [_holds(code, operator.eq, item, value) for item in whole.items]
    return functools.reduce(operator.or_, matches, number(code, BOOL, False))
