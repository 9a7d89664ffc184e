"""What a device must provide. Contexts, streams, events and memory are built on this alone."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple, Protocol, TypeAlias

MemoryKind = Literal["device", "managed", "managed_on_host", "pinned", "write_combined"]
ResourceKind = MemoryKind | Literal["registration", "ipc", "module", "stream", "event", "graph"]

# These classes are built on `Device`, so it cannot import them. It only passes them through.
Context: TypeAlias = Any
Module: TypeAlias = Any


class MemoryInfo(NamedTuple):
    """A device's memory, in bytes."""

    free: int
    total: int


class Axis(NamedTuple):
    """One dimension of a strided copy. Strides are in bytes, and may be negative or zero."""

    extent: int
    target_stride: int
    source_stride: int


class Device(Protocol):
    """A device and its primary context, as operations on raw handles and addresses.

    Each operation acts in that context, whichever one is current on the calling thread.
    Subclasses also offer the driver's attributes by name, as in `device.WARP_SIZE`.
    """

    id: int
    name: str
    uuid: str
    is_cpu: bool

    def attribute(self, name: str) -> int | None:
        """The value of `CU_DEVICE_ATTRIBUTE_<name>`, or None if there is no such attribute."""

    def __getattr__(self, name: str) -> int:
        value = self.attribute(name) if name.isupper() else None
        if value is None:
            raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")
        setattr(self, name, value)
        return value

    @property
    def compute_capability(self) -> tuple[int, int]:
        """(major, minor)."""
        return self.COMPUTE_CAPABILITY_MAJOR, self.COMPUTE_CAPABILITY_MINOR

    def get_device_identity(self) -> dict[str, int]:
        """The device's place on the PCI bus, which is the same in every process."""
        names = "PCI_DOMAIN_ID", "PCI_BUS_ID", "PCI_DEVICE_ID"
        return {name.lower(): getattr(self, name) for name in names}

    def __repr__(self) -> str:
        return f"<CUDA device {self.id} '{self.name}'>"

    # Contexts

    def primary_context(self) -> int:
        """The handle of the primary context."""

    def current_context(self) -> int:
        """The context that is current on this thread, of any device of this kind; 0 if none is."""

    def set_current_context(self, context: int) -> None:
        """Make a context current on this thread; 0 leaves none."""

    def synchronize(self) -> None:
        """Wait for all queued work."""

    def users_of(self, kind: ResourceKind) -> Sequence[Device]:
        """The devices whose work must be done before this one releases something of this kind."""
        return [self]

    def current_device(self) -> Device:
        """The device of this kind whose context is current on this thread; this one if none is."""
        return self

    def can_access_peer(self, peer: int) -> bool:
        """Whether kernels here can be given access to the memory of the device with this id."""
        return False

    def enable_peer_access(self, context: int) -> None:
        """Let kernels here use the memory of another device's context."""
        raise TypeError(f"{self.name} has no peers")

    def release(self, kind: ResourceKind, handle: int) -> None:
        """Free a handle or an address now."""

    def load_module(self, context: Context, image: bytes) -> Module:
        """Load compiled code."""

    def set_profiling(self, enabled: bool) -> None:
        """Start or stop an attached profiler."""

    # Memory

    def memory_info(self) -> MemoryInfo:
        """Free and total bytes."""

    def allocate(self, kind: MemoryKind, size: int) -> int:
        """The address of `size` new bytes."""

    def register(self, host_pointer: int, size: int) -> None:
        """Page-lock existing host memory."""

    def register_readonly(self, host_pointer: int, size: int) -> None:
        """Page-lock existing host memory that may not be writable."""
        self.register(host_pointer, size)

    def map_host(self, host_pointer: int) -> int:
        """The address at which kernels see page-locked memory."""

    def locate(self, pointer: int) -> int:
        """The id of the device that holds an address from elsewhere; this one's if any can reach it."""

    def export_memory(self, pointer: int) -> tuple[bytes, int]:
        """The IPC handle of the allocation around `pointer`, and the offset of `pointer` in it."""

    def import_memory(self, handle: bytes) -> int:
        """The address at which an IPC handle is now mapped."""

    def copy(self, target: int, source: int, size: int, stream: int) -> None:
        """Queue a copy of `size` bytes."""

    def copy_strided(
        self, context: Context, target: int, source: int, axes: Sequence[Axis], itemsize: int, stream: int
    ) -> None:
        """Queue a copy of items between two layouts."""

    def fill(self, target: int, byte: int, size: int, stream: int) -> None:
        """Queue setting `size` bytes to `byte`."""

    # Streams and events

    def create_stream(self, non_blocking: bool) -> int:
        """The handle of a new stream."""

    def locate_stream(self, stream: int, device_id: int | None) -> Device | None:
        """The device of another library's stream, which may state `device_id`. None: whichever is current."""
        return self

    def synchronize_stream(self, stream: int) -> None:
        """Wait for the stream's queued work."""

    def query_stream(self, stream: int) -> bool:
        """Whether the stream's work is done."""

    def add_callback(self, stream: int, callback: Callable[[int], None]) -> None:
        """Call `callback` with the stream's status once its queued work is done."""

    def create_event(self, timing: bool) -> int:
        """The handle of a new event."""

    def record_event(self, event: int, stream: int) -> None:
        """Mark the end of the stream's queued work."""

    def wait_event(self, event: int, stream: int) -> None:
        """Hold the stream's later work until the event is reached."""

    def synchronize_event(self, event: int) -> None:
        """Wait until the event is reached."""

    def query_event(self, event: int) -> bool:
        """Whether the event has been reached."""

    def elapsed_time(self, start: int, end: int) -> float:
        """Milliseconds between two events."""

    # Graphs

    def build_graph(self, stream: int, queue_work: Callable[[], None]) -> int:
        """A graph of what `queue_work` puts on `stream`; 0, with nothing called, if the device has none."""
        return 0

    def launch_graph(self, graph: int, stream: int) -> None:
        """Queue a graph that `build_graph` gave."""
        raise TypeError(f"{self.name} builds no graphs")

    def is_capturing(self) -> bool:
        """Whether another library is seen to be capturing a graph, which a wait for the device would end."""
        return False

    def is_captured(self, stream: int) -> bool:
        """Whether the work that `stream` gets now goes into a graph."""
        return False

    def give_to_graph(self, stream: int, owners: object) -> bool:
        """If `stream` is being captured, keep `owners` alive for as long as that graph, and say so."""
        return False
