"""A device's primary context: where streams, events, memory and modules come from."""

from __future__ import annotations

import functools
import gc
import operator
import sys
from collections.abc import Callable
from typing import TypeVar

from cuda_driver.device import MemoryInfo, MemoryKind
from cuda_driver.errors import OUT_OF_MEMORY, CudaAPIError
from cuda_driver.event import Event
from cuda_driver.memory import Memory
from cuda_driver.module import Module
from cuda_driver.stream import StreamContext

_T = TypeVar("_T")


class Context(StreamContext):
    """The primary context of `device`, which other CUDA libraries in the process share.

    It and all that it makes can be used from any thread, whether or not it is current there.
    """

    def _release_unowned(self) -> None:
        self.deallocations.clear()

    def get_memory_info(self) -> MemoryInfo:
        """Free and total bytes, once memory that has no owner is released."""
        self._release_unowned()
        return self.device.memory_info()

    def allocate(self, size: int, kind: MemoryKind = "device") -> Memory:
        """`size` uninitialised bytes."""
        size = operator.index(size)
        if not 0 <= size <= sys.maxsize:
            raise ValueError(f"Cannot allocate {size} bytes")
        if size == 0:  # which the driver refuses
            return Memory(self, 0, 0, host_pointer=None if kind == "device" else 0)
        return self._allocate(kind, size)

    def _allocate(self, kind: MemoryKind, size: int) -> Memory:
        return Memory.adopt(self, kind, self._acquire(kind, size, size), size)

    def _acquire(self, kind: MemoryKind, size: int, requested: int) -> int:
        try:
            return self._reclaiming(functools.partial(self.device.allocate, kind, size))
        except CudaAPIError as error:
            if error.code != OUT_OF_MEMORY:
                raise
            free, total = self.device.memory_info()
            sizes = (
                f"{requested:,} bytes of {kind} memory requested; the device has {free:,} of {total:,} free"
            )
            raise CudaAPIError(error.code, f"{error.msg}: {sizes}") from None

    def register(self, host_pointer: int, size: int, owner: object = None, readonly: bool = False) -> Memory:
        """Page-lock and map host memory. Close the result before that memory is freed."""
        if size == 0:
            return Memory(self, 0, 0, host_pointer=host_pointer, owner=owner)
        register = self.device.register_readonly if readonly else self.device.register
        register(host_pointer, size)
        return Memory.adopt(self, "registration", host_pointer, size, owner)

    def load_module(self, image: bytes) -> Module:
        """Load a cubin, a fat binary or PTX."""
        module: Module = self._reclaiming(functools.partial(self.device.load_module, self, image))
        return module

    def create_event(self, timing: bool = True) -> Event:
        """A new event. Without `timing` it is cheaper, but cannot be timed."""
        self.deallocations.clear_without_waiting()
        return Event(self, timing)

    def _reclaiming(self, acquire: Callable[[], _T]) -> _T:
        self.deallocations.clear_if_due()
        try:
            return acquire()
        except CudaAPIError as error:
            if error.code != OUT_OF_MEMORY:
                raise
        if not self.device.is_capturing():
            self._finish()
        gc.collect()
        self._release_unowned()
        return acquire()
