"""Keeps copies of the arrays that trial runs may write, and puts their items back."""

import contextlib
import contextvars
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from types import FunctionType, ModuleType
from typing import NamedTuple, TypeVar

import numpy as np

from cuda_dispatch import OUT_OF_REACH, Array, Dispatcher, Launcher
from cuda_driver import Context, CudaAPIError, Memory
from cuda_jit import runtime
from cuda_jit.arguments.foreign import borrow
from cuda_jit.arguments.staging import leaves
from cuda_jit.arrays import DeviceRecord
from cuda_jit.arrays.layout import Layout
from cuda_jit.arrays.transfer import Region, copy_on_device
from cuda_jit.variants.hot import HotShapes

_T = TypeVar("_T")

_MOST_DEPTH = 4  # of containers and objects within one another
_OUT_OF_MEMORY = 2


class _DeviceCopy(NamedTuple):
    context: Context
    original: Region
    copy: Region
    owners: tuple[Array, Memory]

    def restore(self) -> None:
        copy_on_device(self.original, self.copy, self.context.default_stream)
        self.context.synchronize()


class _HostCopy(NamedTuple):
    original: np.ndarray
    copy: np.ndarray

    def restore(self) -> None:
        np.copyto(self.original, self.copy)


def _arrays_in(value: object, context: Context, depth: int = 0) -> Iterator[Array | np.ndarray]:
    """The value itself, or those in its items or its attributes."""
    if isinstance(value, Array | np.ndarray):
        yield value
    elif isinstance(value, np.void):
        yield np.asarray(value)
    elif isinstance(value, DeviceRecord):
        yield value.array
    elif isinstance(value, type | ModuleType | FunctionType | Dispatcher) or depth > _MOST_DEPTH:
        return
    elif isinstance(value, tuple | list | Mapping):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _arrays_in(item, context, depth + 1)
    elif (view := _view_of(value, context)) is not None:
        yield view
    elif attributes := getattr(value, "__dict__", None):
        yield from _arrays_in(attributes, context, depth + 1)


def _view_of(value: object, context: Context) -> Array | None:
    with contextlib.suppress(TypeError, ValueError, BufferError):  # no kernel can take it either
        return borrow(value, context.default_stream)
    return None


class Backup:
    """Of two arrays that overlap, the one that was saved first has the last word."""

    def __init__(self, context: Context, earlier: "Backup | None" = None) -> None:
        """Restoring it also restores `earlier`, whose arrays it does not copy again."""
        self._context = context
        self._copies: dict[object, _DeviceCopy | _HostCopy] = dict(earlier._copies) if earlier else {}

    def save(self, values: Iterable[object], on_device: bool = True) -> None:
        """Every writable array in these values; without `on_device`, only NumPy's."""
        for array in _arrays_in(list(values), self._context):
            if isinstance(array, np.ndarray):
                self._save_host(array)
            elif on_device:
                self._save_device(array)

    def before_launch(self, shapes: HotShapes, launcher: Launcher, args: tuple[object, ...]) -> None:
        """Saves what the launch may write: some of its arguments, and the arrays that the kernel captures."""
        installed = shapes.installed
        pairs = zip(installed.program.parameters, leaves(args), strict=False)
        self.save(value for parameter, value in pairs if parameter.get("written"))
        for function in installed.source.reachable():
            captured = leaves(function.snapshot.values.values())
            self.save(value for value in captured if hasattr(value, "__cuda_array_interface__"))

    def restore(self) -> None:
        """Waits for the device before and after, since the work may be on any stream."""
        try:
            self._context.synchronize()
        finally:  # the wait raises what a kernel has reported
            for copy in reversed(self._copies.values()):
                copy.restore()

    def _save_host(self, array: np.ndarray) -> None:
        key = "host", array.ctypes.data, Layout.of(array)
        if array.flags.writeable and key not in self._copies:
            self._context.synchronize()  # a kernel or a copy may still be writing it
            self._copies[key] = _HostCopy(array, array.copy())

    def _save_device(self, array: Array) -> None:
        if array.readonly or not array.size or array.device_id == OUT_OF_REACH:
            return
        original = Region(array.pointer, Layout.of(array).core())
        if original in self._copies:
            return
        context = runtime.context_of(array.device_id) if array.device_id >= 0 else self._context
        layout = original.layout if original.layout.is_dense() else original.layout.packed()
        low, high = layout.bounds
        memory = _allocate(context, high - low)
        copy = Region(memory.pointer - low, layout)
        context.synchronize()
        copy_on_device(copy, original, context.default_stream)
        context.synchronize()
        self._copies[original] = _DeviceCopy(context, original, copy, (array, memory))


def _allocate(context: Context, size: int) -> Memory:
    """In the host's memory, if the arrays leave no room on the device."""
    try:
        return context.allocate(size)
    except CudaAPIError as error:
        if error.code != _OUT_OF_MEMORY:
            raise
    return context.allocate(size, "pinned")


def unrecorded(trials: Callable[[], _T]) -> _T:
    """Runs trials where neither a tape nor PyTorch's autograd takes them for the program's own work."""
    torch = sys.modules.get("torch")
    with torch.no_grad() if torch else contextlib.nullcontext():
        return contextvars.Context().run(trials)
