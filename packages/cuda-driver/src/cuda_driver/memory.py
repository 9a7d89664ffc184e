"""Ranges of bytes that a device can address."""

from __future__ import annotations

import ctypes

from cuda_driver import recording
from cuda_driver.device import ResourceKind
from cuda_driver.resource import Owned, Resource
from cuda_driver.stream import StreamContext


class _Address(ctypes.c_void_p):
    """Programs read an address as a ctypes pointer or as an integer, so this is both."""

    def __index__(self) -> int:
        return self.value or 0

    __int__ = __index__


class Memory(Resource):
    """`size` bytes at the device address `pointer`, and at `host_pointer` if the host can reach them.

    `Context.allocate` makes memory that frees itself. Made directly, it only keeps `owner` alive.
    """

    context: StreamContext
    borrowed = False  # from an allocator that may reuse it as soon as `owner` is dropped

    def __init__(
        self,
        context: StreamContext,
        pointer: int,
        size: int,
        host_pointer: int | None = None,
        owner: object = None,
    ) -> None:
        super().__init__(context)
        self.pointer = pointer
        self.size = size
        self.host_pointer = host_pointer
        self.owner = owner

    @classmethod
    def adopt(
        cls, context: StreamContext, kind: ResourceKind, address: int, size: int, owner: object = None
    ) -> Memory:
        """Take charge of what the device has just allocated, registered or imported."""
        memory = cls(context, address, size, None if kind in ("device", "ipc") else address, owner)
        memory._owned = Owned(kind, address, size, owner)
        if kind in ("pinned", "write_combined", "registration"):
            memory.pointer = context.device.map_host(address)
        return memory

    def __repr__(self) -> str:
        return f"<{self.size} bytes at {self.pointer:#x} on device {self.context.device.id}>"

    @property
    def device_ctypes_pointer(self) -> ctypes.c_void_p:
        """The device address, for ctypes or for `int()`."""
        return _Address(self.pointer)

    handle = device_pointer = device_ctypes_pointer

    @property
    def device_pointer_value(self) -> int | None:
        """The device address, or None for the null pointer."""
        return self.pointer or None

    def view(self, start: int, stop: int | None = None) -> Memory:
        """The bytes from `start` up to `stop`, which keep the whole alive."""
        stop = self.size if stop is None else stop
        if not 0 <= start <= stop <= self.size:
            raise ValueError(f"Bytes {start} to {stop} are not within {self!r}")
        host_pointer = None if self.host_pointer is None else self.host_pointer + start
        part = Memory(self.context, self.pointer + start, stop - start, host_pointer, owner=self)
        part.borrowed = self.borrowed
        return part

    def host_view(self) -> memoryview:
        """The bytes of pinned or managed memory, as a buffer that keeps them alive."""
        if self.host_pointer is None:
            raise BufferError("The host cannot address device memory; copy it instead")
        window = (ctypes.c_ubyte * self.size).from_address(self.host_pointer or 1)
        vars(window)["memory"] = self
        return memoryview(window).cast("B")

    def __buffer__(self, flags: int) -> memoryview:
        return self.host_view()

    def write(self, data: object) -> None:
        """Copy a contiguous host buffer to the start of this memory, and wait for it."""
        view = memoryview(data).cast("B")  # type: ignore[arg-type]
        window = ctypes.c_char * self.view(0, view.nbytes).size
        staged = window.from_buffer_copy(view) if view.readonly else window.from_buffer(view)
        self._copy(self.pointer, ctypes.addressof(staged), view.nbytes)

    def read(self) -> bytearray:
        """A copy of the bytes, once the default stream has finished."""
        data = bytearray(self.size)
        self._copy(ctypes.addressof((ctypes.c_char * self.size).from_buffer(data)), self.pointer, self.size)
        return data

    def _copy(self, target: int, source: int, size: int) -> None:
        recording.refuse_in_capture("Memory.read() or Memory.write()")
        self.context.default_stream.copy(target, source, size)
        self.context.default_stream.synchronize()
