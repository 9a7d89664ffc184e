"""Memory that stands for a span of other memory, byte for byte: a saved copy of it, or its gradient."""

import math
from collections.abc import Sequence

import numpy as np

from cuda_dispatch import Array
from cuda_driver import Axis, CudaAPIError, Stream
from cuda_jit import runtime
from cuda_jit.arrays import DeviceNDArray, device_array
from cuda_jit.arrays.tensors import LEGACY_STREAM
from cuda_jit.gradients.spans import Span

ALIGNMENT = 16  # a mirror keeps this much of an address, on which a kernel's variant may rely
_OUT_OF_MEMORY = 2
_SURELY_POSSIBLE = 2**30
_BYTE = np.dtype(np.uint8)


def address_on(array: Array, stream: Stream) -> int:
    """For work on this stream. Unlike `array.pointer`, it spares the pool a wait for the whole device."""
    array._use_on(stream.raw_handle or LEGACY_STREAM)
    return array._address


def copy_items(target: Array, source: Array, stream: Stream) -> None:
    """Between arrays of one shape and dtype that do not overlap. No tape sees it."""
    axes = list(map(Axis, target.shape, target.strides, source.strides))
    stream.copy_strided(address_on(target, stream), address_on(source, stream), axes, target.dtype.itemsize)


def allocate(
    shape: tuple[int, ...], dtype: np.dtype[np.generic], purpose: str, order: str = "C"
) -> DeviceNDArray:
    """Raises MemoryError, which says what the memory is for."""
    size = math.prod(shape) * dtype.itemsize
    # The host's allocator grants more than there is, and then the process is killed.
    if size < _SURELY_POSSIBLE or size <= runtime.launch_context().device.memory_info().total:
        try:
            return device_array(shape, dtype, order=order)
        except CudaAPIError as error:
            if error.code != _OUT_OF_MEMORY:
                raise
    raise MemoryError(f"There is not enough device memory for the {size:,} bytes of {purpose}")


class Mirror:
    """`owners` keep the memory alive, and `start` is the address that stands for the span's first byte."""

    is_scratch = False  # it was made for one launch, which may write it

    def __init__(self, span: Span, owners: Sequence[Array], start: int) -> None:
        self.span, self.owners, self.start = span, owners, start

    @classmethod
    def new(cls, span: Span, stream: Stream, purpose: str) -> "Mirror":
        lead = span.first % ALIGNMENT
        # A 16-bit float is updated within its 32-bit word.
        buffer = allocate((lead + span.end - span.first + 2,), _BYTE, purpose)
        return cls(span, [buffer], address_on(buffer, stream) + lead)

    @classmethod
    def copy_of(cls, original: "Mirror", stream: Stream, purpose: str) -> "Mirror":
        mirror = cls.new(original.span, stream, purpose)
        original.use_on(stream)
        stream.copy(mirror.start, original.start, mirror.size)
        return mirror

    @property
    def size(self) -> int:
        return self.span.end - self.span.first

    def use_on(self, stream: Stream) -> None:
        handle = stream.raw_handle or LEGACY_STREAM
        for owner in self.owners:
            owner._use_on(handle)

    def view(self, array: Array) -> Array:
        """What stands for an array. It keeps nothing alive, and orders no streams."""
        return array._at(array._address - self.span.first + self.start)
