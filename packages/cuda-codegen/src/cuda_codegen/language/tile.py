"""Tiles: small arrays that a whole block holds. Every thread of the block must reach each tile operation."""

from collections.abc import Callable
from typing import Any, Literal

from cuda_codegen.language._stub import device_only

__all__ = [
    "arange",
    "atomic_add",
    "from_threads",
    "full",
    "load",
    "map",
    "matmul",
    "ones",
    "store",
    "to_threads",
    "zeros",
]

Integers = int | tuple[int, ...]


@device_only
def load(array: Any, offset: Integers, shape: Integers, fill: float = 0) -> Any:
    """The items of `array` from `offset` on. Those outside the array, on either side, are `fill`."""


@device_only
def store(array: Any, offset: Integers, tile: Any) -> None:
    """Writes a tile to `array` from `offset` on. Items outside the array are skipped."""


@device_only
def atomic_add(array: Any, offset: Integers, tile: Any) -> None:
    """Adds each item of a tile to `array` atomically. Items outside the array are skipped."""


@device_only
def zeros(shape: Integers, dtype: Any = float) -> Any:
    """A tile of zeros."""


@device_only
def ones(shape: Integers, dtype: Any = float) -> Any:
    """A tile of ones."""


@device_only
def full(shape: Integers, value: float, dtype: Any = None) -> Any:
    """A tile whose items are all `value`, by default in that number's dtype."""


@device_only
def arange(n: int, dtype: Any = None) -> Any:
    """The tile of 0 to n - 1, by default as int64."""


@device_only
def from_threads(value: float) -> Any:
    """A tile of one axis, with each thread's value in the order of the threads."""


@device_only
def to_threads(tile: Any) -> Any:
    """Gives each thread its item of a tile that has one for each, in C order."""


@device_only
def matmul(a: Any, b: Any, precision: Literal["exact", "tf32"] = "exact") -> Any:
    """`a @ b`. With "tf32", float32 operands are rounded to 11 significant bits, for the tensor cores."""


@device_only
def map(function: Callable[..., Any], *tiles: Any) -> Any:
    """Applies a function of numbers to the items of tiles, which are broadcast together."""
