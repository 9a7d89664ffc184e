"""Python's functions over sequences and generators, written in the kernel language."""

import math
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, cast

import numpy as np
from numpy.typing import DTypeLike

from cuda_codegen.frontend.alternatives import Either
from cuda_codegen.frontend.frame import Frame
from cuda_codegen.frontend.objects.values import WithFrame
from cuda_codegen.language.written import kernel_language
from cuda_codegen.semantics.data import NONE, Datum, KindError, Static
from cuda_codegen.semantics.faults import fail_if

Item = Any  # whatever the program's operators take
Key = Callable[[Item], Item] | None


class _NotGiven:
    """The default of a parameter for which None is a value."""


@WithFrame
def _found(frame: Frame, best: Datum, message: Static) -> Datum:
    """What a search has found. It has found None only if there were no items."""
    if best is NONE or best.kind == NONE:
        raise KindError(str(message.value))
    return best.without_none(ValueError, str(message.value)) if isinstance(best, Either) else best


@WithFrame
def _require(frame: Frame, holds: Datum, kind: Static, message: Static) -> Datum:
    (fails,) = frame.apply(operator.not_, [holds]).parts()
    fail_if(frame.code, fails, cast(type[Exception], kind.value), str(message.value))
    return NONE


@kernel_language
def total(items: Iterable[Item], /, start: Item = 0) -> Item:
    for item in items:
        start = start + item
    return start


@kernel_language
def product(items: Iterable[Item], /, *, start: Item = 1) -> Item:
    for item in items:
        start = start * item
    return start


@kernel_language
def holds_for_any(items: Iterable[Item], /) -> bool:
    for item in items:  # noqa: SIM110
        if item:
            return True
    return False


@kernel_language
def holds_for_all(items: Iterable[Item], /) -> bool:
    for item in items:  # noqa: SIM110
        if not item:
            return False
    return True


@kernel_language
def next_item(items: Iterator[Item], default: Item = _NotGiven, /) -> Item:
    for item in items:
        return item
    if default is _NotGiven:
        raise StopIteration
    return default


def _extreme(given: Sequence[Item], key: Key, default: Item, beats: Callable[[Item, Item], bool]) -> Item:
    """The first that no later item beats, as in Python: a NaN wins only if it comes first."""
    best = None
    for item in given[0] if len(given) == 1 else given:
        rank = item if key is None else key(item)
        if best is None or beats(rank, best[0]):
            best = rank, item
    if default is not _NotGiven and best is None:
        return default
    return _found(best, "min() or max() of no items")[1]


@kernel_language
def least(*given: Item, key: Key = None, default: Item = _NotGiven) -> Item:
    return _extreme(given, key, default, lambda rank, best: rank < best)


@kernel_language
def greatest(*given: Item, key: Key = None, default: Item = _NotGiven) -> Item:
    return _extreme(given, key, default, lambda rank, best: rank > best)


@kernel_language
def reduce(
    function: Callable[[Item, Item], Item], items: Iterable[Item], initial: Item = _NotGiven, /
) -> Item:
    result = None if initial is _NotGiven else (initial,)
    for item in items:
        result = (item,) if result is None else (function(result[0], item),)
    return _found(result, "reduce() of no items, with no initial value")[0]


@kernel_language
def mapped(
    function: Callable[..., Item], first: Iterable[Item], /, *others: Iterable[Item]
) -> Iterator[Item]:
    if not others:
        return (function(item) for item in first)
    return (function(*items) for items in zip(first, *others))  # noqa: B905


@kernel_language
def numbered(items: Iterable[Item], start: int, /) -> Iterator[tuple[int, Item]]:
    position = start - 1
    return ((position := position + 1, item) for item in items)


@kernel_language
def filtered(function: Key, items: Iterable[Item], /) -> Iterator[Item]:
    return (item for item in items if (item if function is None else function(item)))


@kernel_language
def partial(function: Callable[..., Item], /, *first: Item, **named: Item) -> Callable[..., Item]:
    return lambda *rest, **more: function(*first, *rest, **{**named, **more})


@kernel_language
def in_order(items: Iterable[Item], /, *, key: Key = None, reverse: bool = False) -> list[Item]:
    """Only neighbours change places, so the sort is stable."""
    rows = [(item if key is None else key(item), item) for item in items]
    for sweep in [*range(len(rows))]:
        for at in [*range(sweep % 2, len(rows) - 1, 2)]:
            left, right = rows[at], rows[at + 1]
            if left[0] < right[0] if reverse else right[0] < left[0]:
                rows[at], rows[at + 1] = right, left
    return [item for _, item in rows]


@kernel_language
def sort(items: list[Item], /, *, key: Key = None, reverse: bool = False) -> None:
    items[:] = in_order(items, key=key, reverse=reverse)


@kernel_language
def contains(items: Iterable[Item], wanted: Item, /) -> bool:
    return holds_for_any(item == wanted for item in items)


@kernel_language
def count(items: Iterable[Item], wanted: Item, /) -> int:
    return sum(1 for item in items if item == wanted)


@kernel_language
def index(items: Iterable[Item], wanted: Item, /) -> int:
    for position, item in enumerate(items):
        if item == wanted:
            return position
    raise ValueError("the value is not among the items")


@kernel_language
def are_equal(first: list[Item], second: list[Item], /) -> bool:
    if len(first) != len(second):
        return False
    return holds_for_all(a == b for a, b in zip(first, second, strict=True))


@kernel_language
def are_ordered(relation: Callable[[Item, Item], bool], first: list[Item], second: list[Item], /) -> bool:
    """The first items that differ decide, and else the lengths."""
    for a, b in zip(first, second, strict=False):
        if not a == b:  # noqa: SIM201
            return relation(a, b)
    return relation(len(first), len(second))


@kernel_language
def distance(first: Iterable[float], second: Iterable[float], /) -> float:
    return reduce(math.hypot, (a - b for a, b in zip(first, second, strict=True)), 0.0)  # type: ignore[no-any-return]


@kernel_language
def length(*coordinates: float) -> float:
    return reduce(math.hypot, coordinates, 0.0)  # type: ignore[no-any-return]


@kernel_language
def is_close(a: complex, b: complex, *, rel_tol: float = 1e-09, abs_tol: float = 0.0) -> bool:
    if a == b:
        return True
    gap = abs(a - b)
    return gap < math.inf and (gap <= rel_tol * abs(a) or gap <= rel_tol * abs(b) or gap <= abs_tol)


@kernel_language
def rounded(number: float, ndigits: int | None = None) -> float:
    return round(number) if ndigits is None else round(number, ndigits)


@kernel_language
def running_totals(
    iterable: Iterable[Item], func: Callable[[Item, Item], Item] = operator.add, *, initial: Item = None
) -> Iterator[Item]:
    totals = [] if initial is None else [initial]
    for item in list(iterable):
        totals.append(func(totals[-1], item) if totals else item)
    return iter(tuple(totals))


@kernel_language
def array_of(iter: Iterable[Item], dtype: DTypeLike) -> np.ndarray:
    return np.array(list(iter), dtype)


@kernel_language
def item_getter(index: Item, /) -> Callable[[Item], Item]:
    return lambda whole: whole[index]


@kernel_language
def field_getter(name: str, /) -> Callable[[Item], Item]:
    return lambda struct: getattr(struct, name)


@kernel_language
def factorial(n: int, /) -> int:
    _require(n >= 0, ValueError, "factorial() not defined for negative values")
    _require(n <= 20, OverflowError, "the factorial does not fit 64 bits")
    return product(range(2, int(n) + 1))  # type: ignore[no-any-return]


@kernel_language
def choices(n: int, k: int, /) -> int:
    _require(n >= 0 and k >= 0, ValueError, "comb() not defined for negative values")
    found = 1 if k <= n else 0
    for taken in range(1, min(int(k), int(n) - int(k)) + 1):
        shared = math.gcd(found, taken)
        factor = (int(n) + 1 - taken) // (taken // shared)
        _require(found // shared <= (2**63 - 1) // factor, OverflowError, "comb() does not fit 64 bits")
        found = found // shared * factor
    return found


@kernel_language
def whole_root(n: int, /) -> int:
    """The root of the nearest float may be one too large."""
    _require(n >= 0, ValueError, "isqrt() argument must be nonnegative")
    root = int(math.sqrt(float(operator.index(n))))
    return root - 1 if root and root > int(n) // root else root
