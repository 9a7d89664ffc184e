"""What each lane gets from a warp operation, as the PTX manual defines it."""

import functools
import operator
from collections.abc import Callable, Iterable

from .casts import Number
from .floats import Float
from .integers import Int
from .races import WARP_SIZE
from .undefined import Invalid, Unspecified

Offers = dict[int, Number]  # the value or predicate of each lane that takes part


def _mask(lanes: Iterable[int]) -> Int:
    return Int(sum(1 << lane for lane in lanes), bits=32)


def _shuffle(find: Callable[[int, int], int], offers: Offers, lane: int, given: Int) -> Number | Unspecified:
    if given.value not in range(WARP_SIZE):
        raise Invalid("no such lane")
    source = find(lane, given.value)
    if source not in range(WARP_SIZE):
        return offers[lane]
    return offers.get(source, Unspecified())


def _ballot(offers: Offers, lane: int) -> Int:
    return _mask(other for other, predicate in offers.items() if predicate)


def _bits(value: Number) -> bytes | int:
    if isinstance(value, Int | bool):
        return int(value)
    if isinstance(value, Float) and (bits := value.bits()):
        return bits
    raise Invalid("a match of the bits of a NaN or of an inexact result")


def _match_any(offers: Offers, lane: int) -> Int:
    own = _bits(offers[lane])
    return _mask(other for other, value in offers.items() if _bits(value) == own)


def _match_all(offers: Offers, lane: int) -> tuple[Int, bool]:
    same = len(set(map(_bits, offers.values()))) == 1
    return _mask(offers if same else ()), same


# Each takes the offers, the caller's lane, and the call's arguments after the mask and the offer.
OPERATIONS: dict[str, Callable[..., object]] = {
    "shfl_sync": functools.partial(_shuffle, lambda lane, source: source),
    "shfl_up_sync": functools.partial(_shuffle, operator.sub),
    "shfl_down_sync": functools.partial(_shuffle, operator.add),
    "shfl_xor_sync": functools.partial(_shuffle, operator.xor),
    "all_sync": lambda offers, lane: all(offers.values()),
    "any_sync": lambda offers, lane: any(offers.values()),
    "eq_sync": lambda offers, lane: len(set(map(bool, offers.values()))) == 1,
    "ballot_sync": _ballot,
    "match_any_sync": _match_any,
    "match_all_sync": _match_all,
    "syncwarp": lambda offers, lane: None,
}
