"""Chooses among fixed signatures by the conversions that each needs, as Numba does."""

import functools
import itertools
from collections.abc import Callable, Iterable
from enum import IntEnum

from cuda_dispatch.types import Signature, Type


class Conversion(IntEnum):
    EXACT = 0
    PROMOTE = 1
    SAFE = 2
    UNSAFE = 3
    NONE = 4


_PROMOTIONS = ["int8 int16 int32 int64", "uint8 uint16 uint32 uint64", "float16 float32 float64"]
_SAFE = [
    *["bool int8 float16", "uint8 int16 float32", "uint16 int32 float64", "uint32 int64 float64"],
    *["uint64 float64", "bool uint8"],
]
# Nothing converts from a complex number to a real one.
_ONE_WAY = ["float32 complex64", "float64 complex128"]


@functools.cache
def _scalar_conversions() -> dict[tuple[str, str], Conversion]:
    table = {}
    for chains, forward, backward in (
        ([*_PROMOTIONS, "complex64 complex128"], Conversion.PROMOTE, Conversion.UNSAFE),
        (_SAFE, Conversion.SAFE, Conversion.UNSAFE),
        (_ONE_WAY, Conversion.SAFE, Conversion.NONE),
    ):
        for chain in chains:
            for narrow, wide in itertools.pairwise(chain.split()):
                table[narrow, wide], table[wide, narrow] = forward, backward
    # A chain of conversions is as bad as its worst step.
    for via, source, target in itertools.product({name for name, _ in table}, repeat=3):
        steps = (table.get(step, Conversion.NONE) for step in ((source, via), (via, target)))
        table[source, target] = min(table.get((source, target), Conversion.NONE), max(steps))
    return table


def conversion(given: Type, wanted: Type) -> Conversion:
    if given == wanted:
        return Conversion.EXACT
    match given, wanted:
        case ("weak", source), _:
            return conversion(("scalar", source), wanted)
        case _, ("weak", target):
            return max(conversion(given, ("scalar", target)), Conversion.PROMOTE)
        case ("scalar", source), ("scalar", target):
            return _scalar_conversions().get((source.name, target.name), Conversion.NONE)
        case ("scalar", source), ("pointer", _) if source.kind in "iu":
            return Conversion.SAFE
        case ("array", *_), ("array", *_):
            return _array_conversion(given, wanted)
        case ("tuple", cls, items), ("tuple", wanted_cls, wanted_items):
            if wanted_cls in (cls, tuple) and len(items) == len(wanted_items):
                return max(map(conversion, items, wanted_items), default=Conversion.SAFE)
    return Conversion.NONE


def _array_conversion(given: Type, wanted: Type) -> Conversion:
    _, dtype, ndim, layout, readonly, aligned = given
    _, wanted_dtype, wanted_ndim, wanted_layout, wanted_readonly, wanted_aligned = wanted
    same_order = wanted_layout in layout or (ndim < 2 and "A" not in (layout, wanted_layout))
    if (dtype, ndim) != (wanted_dtype, wanted_ndim) or not (same_order or wanted_layout == "A"):
        return Conversion.NONE
    if wanted_aligned and not aligned:
        return Conversion.NONE
    if readonly and not wanted_readonly:
        return Conversion.UNSAFE  # the launch refuses it if the kernel may write it
    exact = layout[0] == wanted_layout and (readonly, aligned) == (wanted_readonly, wanted_aligned)
    return Conversion.EXACT if exact else Conversion.SAFE


def _fits_but_for_signs(given: Signature, wanted: Signature) -> bool:
    return len(given) == len(wanted) and all(
        conversion(_signed_like(kind, model), model) is not Conversion.NONE
        for kind, model in zip(given, wanted, strict=True)
    )


def _signed_like(given: Type, model: Type) -> Type:
    match given, model:
        case ("array", dtype, *rest), ("array", wanted, *_):
            if {dtype.kind, wanted.kind} == {"i", "u"} and dtype.itemsize == wanted.itemsize:
                return "array", wanted, *rest
        case ("tuple", cls, items), ("tuple", _, wanted_items) if len(items) == len(wanted_items):
            return "tuple", cls, tuple(map(_signed_like, items, wanted_items))
    return given


def best_match(
    given: Signature,
    candidates: Iterable[Signature],
    function: object,
    show: Callable[[Signature], str] = str,
) -> Signature:
    """The candidate with the fewest unsafe, then safe, then promoting conversions.

    An only candidate also takes arrays of integers of the other signedness, whose bytes it reads as they are.
    """
    candidates = list(candidates)
    if len(candidates) == 1 and _fits_but_for_signs(given, candidates[0]):
        return candidates[0]
    costs = {}
    for candidate in candidates:
        needed = list(map(conversion, given, candidate))
        if len(given) == len(candidate) and Conversion.NONE not in needed:
            costs[candidate] = [needed.count(kind) for kind in reversed(Conversion)][:-1]
    best = [candidate for candidate, cost in costs.items() if cost == min(costs.values())]
    if len(best) == 1:
        return best[0]
    listed = "\n".join(f"{show(candidate)} -> none" for candidate in best or candidates)
    if best:
        raise TypeError(f"Ambiguous overloading for {function} {show(given)}:\n{listed}")
    raise TypeError(f"No matching definition for argument types {show(given)} in {function}:\n{listed}")
