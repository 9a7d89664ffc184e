"""Atomic updates of one array element. Each returns the element's previous value."""

from typing import Any

from cuda_codegen.language._stub import device_only


@device_only
def add(ary: Any, idx: Any, val: Any) -> Any:
    """`ary[idx] += val`."""


@device_only
def sub(ary: Any, idx: Any, val: Any) -> Any:
    """`ary[idx] -= val`."""


@device_only
def and_(ary: Any, idx: Any, val: Any) -> Any:
    """`ary[idx] &= val`, for integers."""


@device_only
def or_(ary: Any, idx: Any, val: Any) -> Any:
    """`ary[idx] |= val`, for integers."""


@device_only
def xor(ary: Any, idx: Any, val: Any) -> Any:
    """`ary[idx] ^= val`, for integers."""


@device_only
def inc(ary: Any, idx: Any, val: Any) -> Any:
    """Adds one, or stores 0 if the element is at least `val`. For unsigned integers."""


@device_only
def dec(ary: Any, idx: Any, val: Any) -> Any:
    """Subtracts one, or stores `val` if the element is 0 or above `val`. For unsigned integers."""


@device_only
def exch(ary: Any, idx: Any, val: Any) -> Any:
    """`ary[idx] = val`."""


@device_only
def max(ary: Any, idx: Any, val: Any) -> Any:
    """Stores `val` if it is greater. A NaN in the array stays, and a NaN `val` is ignored."""


@device_only
def min(ary: Any, idx: Any, val: Any) -> Any:
    """Stores `val` if it is less. A NaN in the array stays, and a NaN `val` is ignored."""


@device_only
def nanmax(ary: Any, idx: Any, val: Any) -> Any:
    """Like `max`, but a NaN in the array is replaced."""


@device_only
def nanmin(ary: Any, idx: Any, val: Any) -> Any:
    """Like `min`, but a NaN in the array is replaced."""


@device_only
def cas(ary: Any, idx: Any, old: Any, val: Any) -> Any:
    """Stores `val` if the element has the bits of `old`."""


@device_only
def compare_and_swap(ary: Any, old: Any, val: Any) -> Any:
    """`cas` on the first element."""
