"""Ownership: each handle is released once, in its own context, when no queued work can use it."""

from __future__ import annotations

import contextlib
import threading
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple, NoReturn, Protocol

from cuda_driver.device import Device, ResourceKind


class Handle(int):
    """A driver handle: an integer that also reads like a ctypes pointer."""

    @property
    def value(self) -> int:
        return int(self)


class Owned(NamedTuple):
    kind: ResourceKind
    handle: int
    size: int = 0
    needs: object = None  # what must stay alive until the handle is released


class Deallocations:
    """Handles whose owners are gone.

    An owner can die on any thread, inside the garbage collector or in a stream callback, where the
    driver must not be called. So it only joins a queue, which is emptied from ordinary calls.
    """

    def __init__(self, device: Device) -> None:
        self.max_count, self.max_bytes = 32, 256 << 20  # either makes the next allocation clear
        self._device = device
        self._pending: deque[Owned] = deque()
        # The driver itself keeps a destroyed stream or event until its work is done.
        self._needing_no_wait: deque[Owned] = deque()
        self._holds: list[None] = []

    def __len__(self) -> int:
        return len(self._pending) + len(self._needing_no_wait)

    def add(self, owned: Owned) -> None:
        """Queue a handle. It calls no driver, so any thread may do it at any time."""
        (self._needing_no_wait if owned.kind in ("stream", "event") else self._pending).append(owned)

    def clear(self) -> None:
        """Wait for the device and release everything pending, unless inside `deferred`."""
        self.clear_without_waiting()
        # The batch is taken first: an owner that dies during the wait may have newer work queued.
        batch = self._take(self._pending) if self._pending and not self.is_held() else []
        try:
            kinds = {owned.kind for owned in batch}
            users = {device for kind in kinds for device in self._device.users_of(kind)}
            if any(device.is_capturing() for device in users - {self._device}):
                self._pending.extend(batch)
                return
            for device in users:
                device.synchronize()
        except BaseException:
            self._pending.extend(batch)
            raise
        self._release(batch)

    def is_held(self) -> bool:
        """Whether freeing must be put off: inside `deferred`, or while a graph is being captured."""
        return bool(self._holds) or self._device.is_capturing()

    def clear_without_waiting(self) -> None:
        """Release the streams and events, which need no wait for the device."""
        self._release(self._take(self._needing_no_wait))

    def clear_if_due(self) -> None:
        """Clear once enough has gathered to be worth the wait for the device."""
        pending = self._pending.copy()
        if len(pending) >= self.max_count or sum(owned.size for owned in pending) >= self.max_bytes:
            self.clear()

    @contextlib.contextmanager
    def deferred(self) -> Iterator[None]:
        """Release nothing, on any thread, until the block ends."""
        self._holds.append(None)
        try:
            yield
        finally:
            self._holds.pop()

    def _take(self, queue: deque[Owned]) -> list[Owned]:
        batch = []
        with contextlib.suppress(IndexError):  # another thread took the last one
            while queue and not self._holds:
                batch.append(queue.popleft())
        return batch

    def _release(self, batch: list[Owned]) -> None:
        try:
            while batch:
                owned = batch.pop()
                self._device.release(owned.kind, owned.handle)
        finally:
            for owned in batch:
                self.add(owned)


class Home(Protocol):
    """What a resource needs of its context."""

    device: Device
    deallocations: Deallocations


class Resource:
    """Something in a context. If it owns a handle, that is released after the last reference goes."""

    _owned: Owned | None = None

    def __init__(self, context: Home) -> None:
        self.context = context

    def close(self) -> None:
        """Wait for the devices that may use the handle, and release it. Closing again does nothing."""
        if held := self._owned:
            for device in self.context.device.users_of(held.kind):
                device.synchronize()
        owned = vars(self).pop("_owned", None)  # atomic, so only one of two threads gets it
        if owned:
            self.context.device.release(owned.kind, owned.handle)

    def __del__(self) -> None:
        if self._owned:
            self.context.deallocations.add(vars(self).pop("_owned"))

    def __reduce__(self) -> NoReturn:
        raise TypeError(f"A {type(self).__name__} belongs to one process, and cannot be pickled or copied")


class InFlight:
    """Objects that must outlive work which is already queued, such as another library's arrays."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self._entries: deque[tuple[int, object]] = deque()
        self._spare_events: list[int] = []
        self._sweeping = threading.Lock()

    def add(self, stream: int, owners: object) -> None:
        try:
            event = self._spare_events.pop()
        except IndexError:
            event = self._device.create_event(timing=False)
        self._device.record_event(event, stream)
        self._entries.append((event, owners))
        self.sweep()

    def sweep(self, thorough: bool = False) -> None:
        """Let go of the oldest owners whose work is done or, if `thorough`, of all such owners."""
        if not self._entries or not self._sweeping.acquire(blocking=False):
            return
        try:
            for _ in range(len(self._entries)):
                if self._device.query_event(self._entries[0][0]):
                    self._spare_events.append(self._entries.popleft()[0])
                elif thorough:
                    self._entries.rotate(-1)
                else:
                    break
        finally:
            self._sweeping.release()
