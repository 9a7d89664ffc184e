"""The host arrays of one launch: copied to the device before it, and back if the kernel may write them."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

import numpy as np

from cuda_dispatch import Array
from cuda_jit.arrays import mirroring
from cuda_jit.arrays.layout import Layout
from cuda_jit.arrays.mirroring import Mirror
from cuda_jit.arrays.ndarray import StreamLike


def packed_like(host: np.ndarray, readonly: bool) -> Array:
    """An array with no memory, of the type that a copy of `host` has when nothing overlaps it."""
    strides = host.strides if host.flags.forc else Layout.of(host).packed().strides
    return Array(0, host.shape, strides, host.dtype, 0, readonly)


@dataclass
class HostArgument:
    mirror: Mirror
    readonly: bool

    @property
    def shape(self) -> tuple[int, ...]:
        return self.mirror.host.shape

    def packed(self) -> Array:
        return packed_like(self.mirror.host, self.readonly)

    def on_device(self) -> Array:
        device = self.mirror.device
        if not self.readonly:
            return device
        return Array(device.pointer, device.shape, device.strides, device.dtype, device.device_id, True)


class HostArguments:
    def __init__(self, stream: StreamLike) -> None:
        self._stream = stream
        self._mirrors: dict[object, Mirror] = {}
        self._copied_in: set[Mirror] = set()
        self._copied_out: set[Mirror] = set()
        self._parted: list[Mirror] = []

    def __len__(self) -> int:
        return len(self._mirrors)

    def add(self, host: np.ndarray, readonly: bool, copies_in: bool, copies_out: bool) -> HostArgument:
        # One array that is passed twice is one array on the device too.
        identity = host.ctypes.data, host.shape, host.strides, host.dtype
        mirror = self._mirrors.setdefault(identity, Mirror(host))
        if not readonly:
            mirror.host = host  # the same may have come first as a read-only view
        if copies_in:
            self._copied_in.add(mirror)
        if copies_out and not readonly:
            self._copied_out.add(mirror)
        return HostArgument(mirror, readonly)

    def upload(self, find_written: Callable[[], Collection[HostArgument]]) -> None:
        mirrors = list(self._mirrors.values())
        for group in mirroring.overlapping(mirrors):
            # Sharing keeps gaps and misalignment, which a signature may forbid. Only a write needs it.
            keeps_types = all(mirror.host.flags.forc and mirror.is_aligned() for mirror in group)
            if keeps_types or any(argument.mirror in group for argument in find_written()):
                mirroring.place_together(group, self._stream)
            else:
                self._parted += group
        for mirror in mirrors:
            if not mirror.is_shared:
                mirror.place_alone(self._stream)
            if mirror in self._copied_in:
                mirror.upload(self._stream)

    def is_parted(self, array: Array) -> bool:
        """Whether this is the separate copy of a host array that overlaps another."""
        return any(mirror.device is array for mirror in self._parted)

    def download(self, written: set[int]) -> None:
        """Copies back the device arrays that have these identities."""
        for mirror in self._copied_out:
            if id(mirror.device) in written:
                mirror.download(self._stream)
