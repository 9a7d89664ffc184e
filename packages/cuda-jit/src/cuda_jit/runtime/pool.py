"""When device memory that arrays have dropped may be used again, and when it goes back to the driver.

A block is reused only once all work that can touch it is done, so its next owner may use it on any
stream and hand it to any library. The native pool sorts dropped blocks by what it takes to know that:
nothing, an event on the legacy stream, or a wait for the whole device.
"""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from cuda_dispatch import Array, Pool
from cuda_driver import Context, Deallocations

_MOST_UNTRACKED_BLOCKS = 1024
_SPARE_SHARE = 16  # one part in this many of the device's memory may lie unused in the pool


class MemoryPool(Deallocations):
    """A context's pending frees, and its spare device memory."""

    def __init__(self, context: Context) -> None:
        super().__init__(context.device)
        self.blocks = Pool(context.device.id)
        self.blocks.make_arrays_of(Array)
        self._context = context

    def __len__(self) -> int:
        return super().__len__() + sum(count for count, _ in self.blocks.dropped)

    @functools.cached_property
    def _most_spare(self) -> int:
        return self._device.memory_info().total // _SPARE_SHARE

    def array(self, shape: tuple[int, ...], dtype: np.dtype, fortran: bool = False) -> Any:
        """A contiguous array that is not empty, or None once another allocator has taken over."""
        size = math.prod(shape) * dtype.itemsize
        take = functools.partial(self.blocks.take, shape, dtype, fortran)
        if (array := take()) is None:
            self._recycle()
        while array is None and self.blocks.serves and (array := take()) is None:
            self.trim(self._most_spare)
            rounded = Pool.size_class(size)
            self.blocks.add(self._context._acquire("device", rounded, size), rounded)
        return array

    def clear(self) -> None:
        """Wait for the device, free what is pending and take back every dropped block."""
        super().clear()
        serial, (unused, legacy, anywhere) = self.blocks.serial, self.blocks.dropped
        if (unused[0] or legacy[0] or anywhere[0]) and not self.is_held():
            if legacy[0] or anywhere[0]:
                self._device.synchronize()
            self.blocks.recycle(serial, True)
            self.trim(self._most_spare)

    def trim(self, keep: int = 0) -> None:
        """Give idle blocks back to the driver, the largest first, until at most `keep` bytes are left."""
        if self.blocks.idle_bytes > keep and not self.is_held():
            while self.blocks.idle_bytes > keep and (pointer := self.blocks.remove_largest()):
                self._device.release("device", pointer)

    def _recycle(self) -> None:
        _, (_, size), (untracked_count, untracked_size) = self.blocks.dropped
        if untracked_size >= self.max_bytes or untracked_count >= _MOST_UNTRACKED_BLOCKS:
            self.clear()
        else:  # a host that is too far ahead of the device waits for it
            self.blocks.reclaim(size > self._most_spare and not self.is_held())
