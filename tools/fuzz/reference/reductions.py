"""The methods that reduce an array of integers, float32 or float64. They take its items in order."""

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import TypeVar

from .casts import Number
from .floats import Float
from .formats import FLOAT64
from .functions import extreme
from .inexact import Inexact, Real, within
from .integers import Int
from .undefined import agreed

_Item = TypeVar("_Item", Int, Float)


def _sum(items: Sequence[_Item]) -> _Item:
    first = items[0]
    zero = Int(0, first.signed) if isinstance(first, Int) else Float(first.format, [0.0])
    return functools.reduce(operator.add, items, zero)


def _extreme(choose: Callable[..., float], items: Sequence[Int | Float]) -> Number:
    floats = [item for item in items if isinstance(item, Float)]
    if floats:
        return functools.reduce(functools.partial(extreme, choose, skips_nan=False), floats)
    return items[_position(choose, items).value]


def _position(choose: Callable[..., float], items: Sequence[Int | Float]) -> Int:
    """Of the first NaN, or else of the first extreme."""
    values = [item.value if isinstance(item, Int) else agreed(item.candidates) for item in items]
    nans = [position for position, value in enumerate(values) if math.isnan(value)]
    return Int(nans[0] if nans else values.index(choose(values)))


def _reals(items: Sequence[Int | Float]) -> list[Real]:
    return [Float(FLOAT64, [item.value]) if isinstance(item, Int) else item for item in items]


def _average(terms: list[Real]) -> Inexact:
    """No formula is promised, so this allows for the roundings of every step."""
    format = terms[0].format
    zero = Inexact.between(format, [0.0])
    return functools.reduce(operator.add, terms, zero) * Float(format, [1 / len(terms)])


def _variance(items: Sequence[Int | Float]) -> Inexact:
    mean = _average(_reals(items))
    return _average([(mean - item) * (mean - item) for item in _reals(items)])


def _deviation(items: Sequence[Int | Float]) -> Inexact:
    variance = _variance(items)
    if variance.may_be_nan:
        return variance
    roots = (math.sqrt(max(end, 0)) for end in (variance.low, variance.high))
    return Inexact.between(
        variance.format, (end for root in roots for end in within(variance.format, 1, root))
    )


REDUCTIONS: dict[str, Callable[..., Number]] = {
    "sum": _sum,
    "prod": functools.partial(functools.reduce, operator.mul),
    "min": functools.partial(_extreme, min),
    "max": functools.partial(_extreme, max),
    "argmin": functools.partial(_position, min),
    "argmax": functools.partial(_position, max),
    "any": any,
    "all": all,
    "mean": lambda items: _average(_reals(items)),
    "var": _variance,
    "std": _deviation,
}
