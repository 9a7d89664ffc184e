"""Other libraries' arrays as kernel arguments, never copied. No such library is imported here."""

import sys
from typing import Any

import numpy as np

import cuda_dispatch
from cuda_dispatch import Array
from cuda_driver import Stream
from cuda_jit.arrays import as_cuda_array
from cuda_jit.arrays.tensors import LEGACY_STREAM, NO_STREAM, check_tensor, consume, count_writes, is_instance

_introduced: set[type] = set()


class Borrowed(Array):
    """A view that keeps `owner` alive, as a launch does until its work is done.

    The native dispatcher makes these too, and runs no `__init__`.
    """

    def __init__(
        self, view: Array, owner: object, stream: int, is_current: bool, readonly: bool = False
    ) -> None:
        super().__init__(
            view.pointer, view.shape, view.strides, view.dtype, view.device_id, view.readonly or readonly
        )
        self.owner = owner
        self.mark_foreign(stream, is_current)


def _introduce(value: object) -> None:
    """Gives the value's type a native reader, if its library offers a way to one."""
    kind = type(value)
    _introduced.add(kind)
    if is_instance(value, "cupy", "ndarray"):
        cuda_dispatch.read_by_attributes(kind, sys.modules["cupy"].cuda.get_current_stream)
    elif table := getattr(kind, "__dlpack_c_exchange_api__", None):
        cuda_dispatch.read_by_exchange(kind, table, is_instance(value, "torch", "Tensor"))


def _borrow_tensor(tensor: Any) -> Borrowed:
    if view := cuda_dispatch.view_foreign(tensor):
        borrowed = Borrowed(view, tensor, view.foreign_stream, is_current=True)
    else:  # before PyTorch 2.10
        current = tensor.is_cuda and sys.modules["torch"].cuda.current_stream(tensor.device).cuda_stream
        borrowed = Borrowed(*consume(tensor, NO_STREAM), current or LEGACY_STREAM, is_current=True)
    count_writes(borrowed, tensor)
    return borrowed


def borrow(value: object, stream: Stream) -> Array | None:
    """A view for a launch on `stream`, or None if `value` is not an array in a device's memory."""
    if is_tensor := is_instance(value, "torch", "Tensor"):
        check_tensor(value)
    if type(value) not in _introduced:
        _introduce(value)
    if is_tensor:
        return _borrow_tensor(value)
    if view := cuda_dispatch.view_foreign(value):
        return Borrowed(view, value, view.foreign_stream, is_current=True)
    is_jax = is_instance(value, "jax", "Array")
    if not is_jax and hasattr(value, "__cuda_array_interface__"):
        return as_cuda_array(value, sync=False)
    if hasattr(value, "__dlpack__") and not isinstance(value, np.ndarray):
        ready_on = int(stream) or LEGACY_STREAM
        return Borrowed(*consume(value, ready_on), ready_on, is_current=False, readonly=is_jax)
    return None
