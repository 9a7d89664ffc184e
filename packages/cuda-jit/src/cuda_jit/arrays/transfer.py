"""Copies between any two layouts, on the host or a device, writing no byte outside the target."""

from typing import Any, NamedTuple, cast

import numpy as np

from cuda_driver import Axis, Context, Stream
from cuda_jit.arrays.layout import Layout


class Region(NamedTuple):
    """Items in device memory."""

    pointer: int
    layout: Layout


def host_pointer(array: np.ndarray) -> int:
    return int(array.ctypes.data)


def empty_host(layout: Layout, dtype: np.dtype) -> np.ndarray:
    low, high = layout.bounds
    return np.ndarray(layout.shape, dtype, np.empty(high - low, np.uint8), -low, layout.strides)


def upload(target: Region, host: np.ndarray, stream: Stream) -> object:
    """Queue a copy of `host` to a region of its shape. Gives what must live until that is done."""
    if not host.size:
        return None
    if same_bytes(target.layout, Layout.of(host)):
        _copy_bytes(target.pointer, host_pointer(host), target.layout, stream)
        return host
    if target.layout.core().shape != host.shape:  # a broadcast target holds each item once
        core = target.layout.core()
        return upload(Region(target.pointer, core), _corner(host, core), stream)
    repeats = Layout.of(host).core().shape != host.shape
    if target.layout.is_dense() and not repeats:
        staged = empty_host(target.layout, host.dtype)
        np.copyto(staged, host)
        return upload(target, staged, stream)
    memory, scratch = _scratch(Layout.of(host).packed(), stream)
    core = scratch.layout.core()
    staging = upload(Region(scratch.pointer, core), _corner(host, core), stream)
    _copy_items(target, scratch, stream)
    return memory, staging


def download(host: np.ndarray, source: Region, stream: Stream) -> None:
    """Queue a copy of a region to `host`, of its shape. Unless their layouts agree, this waits for it."""
    if not host.size:
        return
    if same_bytes(source.layout, Layout.of(host)):
        _copy_bytes(host_pointer(host), source.pointer, source.layout, stream)
        return
    memory = None
    if not source.layout.core().is_dense():
        memory, scratch = _scratch(source.layout.packed(), stream)
        _copy_items(scratch, source, stream)
        source = scratch
    direct = same_bytes(source.layout, Layout.of(host))
    staged = host if direct else empty_host(source.layout, host.dtype)
    _copy_bytes(host_pointer(staged), source.pointer, source.layout, stream)
    stream.synchronize()
    del memory
    if not direct:
        np.copyto(host, staged)


def copy_on_device(target: Region, source: Region, stream: Stream, same_device: bool = True) -> object:
    """Queue a copy between regions of one shape, which may overlap. Gives what must live until then."""
    if 0 in target.layout.shape or target == source:
        return None
    if not overlap(target, source) and (same_device or same_bytes(target.layout, source.layout)):
        _copy_items(target, source, stream)
        return None
    # Only the driver's flat copy can reach another GPU, so the source's gaps come along.
    memory, scratch = _scratch(source.layout.packed() if same_device else source.layout, stream)
    if same_device:
        _copy_items(scratch, source, stream)
    else:
        _copy_bytes(scratch.pointer, source.pointer, source.layout, stream)
    _copy_items(target, scratch, stream)
    return memory


def _corner(host: np.ndarray, layout: Layout) -> np.ndarray:
    key: Any = (*map(slice, layout.shape), ...)
    return np.asarray(host[key])


def _scratch(layout: Layout, stream: Stream) -> tuple[object, Region]:
    low, high = layout.bounds
    memory = cast(Context, stream.context).allocate(high - low)
    return memory, Region(memory.pointer - low, layout)


def same_bytes(first: Layout, second: Layout) -> bool:
    """Whether one flat copy maps every item to its place."""
    return first.axes == second.axes and first.core().is_dense()


def overlap(first: Region, second: Region) -> bool:
    (low, high), (other_low, other_high) = first.layout.bounds, second.layout.bounds
    distance = second.pointer - first.pointer
    return low < other_high + distance and other_low + distance < high


def _copy_bytes(target: int, source: int, layout: Layout, stream: Stream) -> None:
    low, high = layout.bounds
    stream.copy(target + low, source + low, high - low)


def _copy_items(target: Region, source: Region, stream: Stream) -> None:
    if same_bytes(target.layout, source.layout):
        _copy_bytes(target.pointer, source.pointer, target.layout, stream)
    else:
        axes = list(map(Axis, target.layout.core().shape, target.layout.strides, source.layout.strides))
        stream.copy_strided(target.pointer, source.pointer, axes, target.layout.itemsize)
