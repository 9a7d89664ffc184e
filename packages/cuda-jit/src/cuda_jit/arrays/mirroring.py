"""Device memory that stands in for host arrays during one launch, and overlaps wherever they do."""

from collections.abc import Sequence

import numpy as np

from cuda_dispatch import Array
from cuda_jit import runtime
from cuda_jit.arrays.creation import to_device
from cuda_jit.arrays.layout import Layout
from cuda_jit.arrays.ndarray import DeviceNDArray, StreamLike
from cuda_jit.arrays.transfer import host_pointer

_ALIGNMENT = 256  # of device memory
_MOST_WORK = 10_000  # past which NumPy stops looking for a common byte, and assumes one


class Mirror:
    """A host array, and the device array that takes its place once one of the `place` functions has run."""

    device: DeviceNDArray

    def __init__(self, host: np.ndarray) -> None:
        self.host = host
        self.is_shared = False  # whether it has the host's strides, in memory that others may see

    def is_aligned(self) -> bool:
        """As kernels count it, which for records is stricter than NumPy's flag."""
        host = self.host
        return Array(host_pointer(host), host.shape, host.strides, host.dtype, 0).aligned

    def place_alone(self, stream: StreamLike) -> None:
        self.device = to_device(self.host, stream, copy=False)

    def upload(self, stream: StreamLike) -> None:
        device, host = self._pair()
        device.copy_to_device(host, stream)

    def download(self, stream: StreamLike) -> None:
        device, host = self._pair()
        device.copy_to_host(host, stream)

    def _pair(self) -> tuple[DeviceNDArray, np.ndarray]:
        if not self.is_shared:
            return self.device, self.host
        # NumPy does not copy a record's padding, which may be another array's data.
        whole_items = np.dtype((np.void, self.host.itemsize))
        return self.device.view(whole_items), self.host.view(whole_items)


def overlapping(mirrors: Sequence[Mirror]) -> list[list[Mirror]]:
    """The groups that are joined by common bytes. An array whose own items overlap is a group even alone."""
    groups: list[list[Mirror]] = []
    for mirror in mirrors:
        joined, apart = [mirror], []
        for group in groups:
            if any(np.may_share_memory(mirror.host, other.host, _MOST_WORK) for other in group):  # type: ignore[arg-type]
                joined += group
            else:
                apart.append(group)
        groups = [*apart, joined]
    return [group for group in groups if len(group) > 1 or _may_overlap_itself(group[0].host)]


def _may_overlap_itself(host: np.ndarray) -> bool:
    """As sliding windows do. The repeats of a broadcast axis are one item in any device copy."""
    return host.flags.writeable and not host.flags.forc and Layout.of(host).core().may_repeat()


def place_together(group: Sequence[Mirror], stream: StreamLike) -> None:
    """Lays the arrays out in one allocation as they lie on the host, with the same alignment."""
    bounds = [np.lib.array_utils.byte_bounds(mirror.host) for mirror in group]
    start = min(low for low, _ in bounds) // _ALIGNMENT * _ALIGNMENT
    memory = runtime.current_context().allocate(max(high for _, high in bounds) - start)
    for mirror in group:
        host = mirror.host
        first_item = memory.view(host_pointer(host) - start)
        mirror.device = DeviceNDArray(host.shape, host.strides, host.dtype, stream, first_item)
        mirror.is_shared = True
