"""NumPy's `__array_ufunc__` protocol, by which a library such as pandas takes over a call on its objects."""

import contextlib
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from cuda_jit.arrays import DeviceNDArray, is_cuda_array

_USUAL = frozenset({DeviceNDArray, np.ndarray, int, float, type(None)})


class _Renamed:
    """A ufunc under another name. pandas runs its own `+` in place of any ufunc that is called `add`."""

    def __init__(self, ufunc: Any) -> None:
        self._ufunc = ufunc
        self.__name__ = f"cuda_{ufunc.__name__}"

    def __getattr__(self, name: str) -> Any:
        return getattr(self._ufunc, name)

    def __call__(self, *args: object, **options: object) -> object:
        return self._ufunc(*args, **options)

    def __eq__(self, other: object) -> bool:
        return bool(self._ufunc == other)

    def __hash__(self) -> int:
        return hash(self._ufunc)

    def __reduce__(self) -> tuple[type, tuple[object]]:
        return _Renamed, (self._ufunc,)


def _overrides(value: object) -> bool:
    usual = np.ndarray.__array_ufunc__
    return getattr(type(value), "__array_ufunc__", usual) is not usual


def _subclasses_first(values: Sequence[object]) -> list[Any]:
    """One value of each class, from left to right, but a subclass before its bases."""
    ordered: list[object] = []
    for value in values:
        if type(value) not in map(type, ordered):
            bases = (place for place, other in enumerate(ordered) if isinstance(value, type(other)))
            ordered.insert(next(bases, len(ordered)), value)
    return ordered


def defer(
    ufunc: Any, method: str, inputs: Sequence[object], outputs: Sequence[object], stream: object
) -> Any:
    """The result of the first argument that takes the call over, or NotImplemented if none does."""
    if _USUAL.issuperset(map(type, (*inputs, *outputs))):
        return NotImplemented
    takers = list(filter(_overrides, (*inputs, *outputs)))
    # CuPy's arrays have the method too, but what is on the device is ours to work on.
    if not takers or any(map(is_cuda_array, (*inputs, *takers))):
        return NotImplemented
    # pandas hands over a table in transposed pieces, which would change what a core dimension means.
    if ufunc.signature and any(hasattr(type(taker), "columns") for taker in takers):
        return NotImplemented
    options: dict[str, object] = {"stream": stream} if stream else {}
    if any(out is not None for out in outputs):
        options["out"] = tuple(outputs)
    if hasattr(np, ufunc.__name__) or hasattr(operator, f"__{ufunc.__name__}__"):
        ufunc = _Renamed(ufunc)
    for taker in _subclasses_first(takers):
        if taker.__array_ufunc__ is None:
            raise TypeError(f"A {type(taker).__name__} does not support ufuncs: its __array_ufunc__ is None")
        with contextlib.suppress(NotImplementedError):  # xarray's way to decline
            if (result := taker.__array_ufunc__(ufunc, method, *inputs, **options)) is not NotImplemented:
                return result
    return NotImplemented
