"""The kinds that a signature names, and Numba's way to choose among a device function's signatures."""

import enum
from collections.abc import Callable, Sequence
from typing import NamedTuple, cast

import numpy as np

from cuda_codegen.ir.types import Layout
from cuda_codegen.semantics.arrays import ArrayKind
from cuda_codegen.semantics.compile_time.constants import ELEMENTS, element_of
from cuda_codegen.semantics.compile_time.statics import Given
from cuda_codegen.semantics.containers.enums import enum_kind
from cuda_codegen.semantics.data import NONE, Kind, Static, TupleKind
from cuda_codegen.semantics.numbers import Number, Weak
from cuda_codegen.source.signatures import Description

_NUMBERS = {np.dtype(code).name: np.dtype(code) for code in "?bhiqBHIQfdFD"}  # all but float16


class Declared(NamedTuple):
    arguments: tuple[Kind, ...]
    result: Kind | None  # None if it is to be inferred


class Conversion(enum.IntEnum):
    EXACT = 0
    PROMOTE = 1
    SAFE = 2
    UNSAFE = 3
    IMPOSSIBLE = 4


def kind_for(given: object, ask_numba: Callable[[object], Kind]) -> Kind:
    """For one of the tuples that cuda_dispatch.types describes, or for one of Numba's types."""
    match given:
        case ("scalar", np.dtype() as dtype):
            return element_of(dtype)
        case ("weak", np.dtype() as dtype):
            from cuda_codegen.promotion.weak import WeakKind

            return WeakKind(cast(Number, element_of(dtype)))
        case ("array", np.dtype() as dtype, int(ndim), str(layout), readonly, aligned):
            array = ArrayKind(element_of(dtype), ndim, cast(Layout, layout[0]), bool(readonly))
            return array if aligned else array.misplaced
        case ("enum", type() as cls):
            return enum_kind(cls)
        case ("tuple", type() as cls, [*items]):
            kinds = tuple(kind_for(item, ask_numba) for item in items)
            return TupleKind(kinds, None if cls is tuple else cls)
        case ("none",):
            return NONE
        case ("static", enum.Enum() as member, _):
            return Given(member, (type(member), member))
        case ("static", value, _):
            return Static(value)
        case ("static number", type() as cls, np.dtype() as dtype, bytes(data)):
            return Given(cls(np.frombuffer(data, dtype)[0]), given)
    return ask_numba(given)


def declared_by(
    arguments: Sequence[object], result: object | None, ask_numba: Callable[[object], Kind]
) -> Declared:
    kinds = tuple(kind_for(given, ask_numba) for given in arguments)
    return Declared(kinds, None if result is None else kind_for(result, ask_numba))


def shown(kind: Kind) -> Kind:
    """The kind that users see, which says no more of an integer than its type does."""
    if isinstance(kind, TupleKind):
        return TupleKind(tuple(map(shown, kind.items)), kind.named)
    return ELEMENTS.get(str(kind.shown if isinstance(kind, Weak) else kind.general), kind)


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
    if given == np.uint16 and wanted in (np.float32, np.complex64):  # Numba finds no safe way
        return Conversion.UNSAFE
    if np.can_cast(given, wanted):
        return Conversion.PROMOTE if given.kind == wanted.kind else Conversion.SAFE
    return Conversion.IMPOSSIBLE if given.kind == "c" and wanted.kind != "c" else Conversion.UNSAFE


def conversion(given: Kind, wanted: Kind) -> Conversion | None:
    """None if only Numba can say."""
    if wanted in (given, given.shown if isinstance(given, ArrayKind) else given):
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
