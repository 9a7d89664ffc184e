"""Chooses among a device function's declared signatures of numbers and arrays, as Numba does."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from cuda_codegen.semantics.arrays import ArrayKind
from cuda_codegen.semantics.constants import ELEMENTS, element_of
from cuda_codegen.semantics.data import NONE, Kind, KindError, TupleKind
from cuda_codegen.source.signatures import Described, Description

_NUMBERS = {np.dtype(code).name: np.dtype(code) for code in "?bhiqBHIQfdFD"}  # all but float16


class Declared(NamedTuple):
    arguments: tuple[Kind, ...]
    result: Kind | None  # None if it is to be inferred


class Conversion(IntEnum):
    EXACT = 0
    PROMOTE = 1
    SAFE = 2
    UNSAFE = 3
    IMPOSSIBLE = 4


def _kind(described: Description) -> Kind:
    match described:
        case ("none",):
            return NONE
        case ("scalar", np.dtype() as dtype):
            return element_of(dtype)
        case ("array", np.dtype() as dtype, int(ndim), str(layout), bool(readonly), bool(aligned)):
            return ArrayKind(element_of(dtype), ndim, layout[0], readonly, aligned)
    raise KindError(f"{described} is no number or array")


def declared_by(signature: Described) -> Declared:
    return Declared(tuple(map(_kind, signature.arguments)), signature.result and _kind(signature.result))


def shown(kind: Kind) -> Kind:
    """The kind that users see, which says no more of an integer than its type does."""
    if isinstance(kind, TupleKind):
        return TupleKind(tuple(map(shown, kind.items)), kind.named)
    return ELEMENTS.get(str(kind.general), kind)


def dtype_of(kind: Kind) -> np.dtype[np.generic] | None:
    """For a number whose conversions are NumPy's."""
    return _NUMBERS.get(str(kind))


def description_of(kind: Kind) -> Description | None:
    """For a number or None."""
    if kind == NONE:
        return ("none",)
    dtype = dtype_of(kind)
    return None if dtype is None else ("scalar", dtype)


def _of_numbers(given: np.dtype[np.generic], wanted: np.dtype[np.generic]) -> Conversion:
    if np.can_cast(given, wanted):
        return Conversion.PROMOTE if given.kind == wanted.kind else Conversion.SAFE
    return Conversion.IMPOSSIBLE if given.kind == "c" and wanted.kind != "c" else Conversion.UNSAFE


def conversion(given: Kind, wanted: Kind) -> Conversion | None:
    """None if only Numba can say."""
    if given == wanted:
        return Conversion.EXACT
    source, target = dtype_of(given), dtype_of(wanted)
    if source is not None and target is not None:
        return _of_numbers(source, target)
    if not (isinstance(given, ArrayKind) and isinstance(wanted, ArrayKind) and given.aligned):
        return None
    is_alike = (given.element, given.ndim) == (wanted.element, wanted.ndim)
    fits = is_alike and wanted.layout in ("A", given.layout) and (wanted.readonly or not given.readonly)
    return Conversion.SAFE if fits else Conversion.IMPOSSIBLE


def best_of(candidates: Sequence[Declared], given: Sequence[Kind]) -> Declared | None:
    """The first with the fewest unsafe, then safe, then promoting conversions. None if only Numba can say."""
    costs = {}
    for candidate in candidates:
        needed = list(map(conversion, map(shown, given), candidate.arguments))
        if None in needed:
            return None
        if len(given) == len(candidate.arguments) and Conversion.IMPOSSIBLE not in needed:
            costs[candidate] = [needed.count(each) for each in reversed(Conversion)]
    return min(costs, key=costs.__getitem__, default=None)
