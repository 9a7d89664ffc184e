"""Numba's External Memory Manager interface, by which device arrays come from another allocator."""

from __future__ import annotations

import abc
import contextlib
import importlib
import os
import weakref
from collections.abc import Callable
from typing import Any

from cuda_driver import Context, Memory, MemoryInfo, SharedMemory, torch_stream
from cuda_jit.runtime import lookup

_INTERFACE_VERSION = 1
_SETTING = "NUMBA_CUDA_MEMORY_MANAGER"


class MemoryPointer(Memory):
    """Device memory from elsewhere. `finalizer` is called once neither an array nor queued work uses it."""

    borrowed = True

    def __init__(
        self,
        context: object,
        pointer: Any,
        size: int,
        owner: object = None,
        finalizer: Callable[[], object] | None = None,
    ) -> None:
        address = int(getattr(pointer, "value", pointer) or 0)
        home = context if isinstance(context, Context) else lookup.contexts.current_context()
        super().__init__(lookup.contexts.context_of(home.device.id), address, size, owner=owner)
        if finalizer is not None:
            weakref.finalize(self, finalizer)

    def own(self) -> Memory:
        """A view of all of it, which keeps it alive."""
        return self.view(0)


class IpcHandle:
    """What a manager's `get_ipc_handle` gives: a `CUipcMemHandle`, and the place of `base` in it."""

    def __init__(
        self, base: object, handle: Any, size: int, source_info: object = None, offset: int = 0
    ) -> None:
        self.handle = bytes(getattr(handle, "reserved", handle))
        self.size = size
        self.offset = offset

    def open(self, context: Context) -> Memory:
        """Map the memory into this process."""
        return SharedMemory(self.handle, self.offset, self.size).open(context)


class BaseCUDAMemoryManager(abc.ABC):
    """An allocator of device memory. Each context has one instance."""

    def __init__(self, *args: object, context: Any, **kwargs: object) -> None:
        self.context = context

    @property
    @abc.abstractmethod
    def interface_version(self) -> int:
        """Must be 1."""

    @abc.abstractmethod
    def memalloc(self, size: int) -> Memory:
        """A `MemoryPointer` to `size` bytes that no queued work uses."""

    def initialize(self) -> None:  # noqa: B027
        """Called before the first allocation."""

    def reset(self) -> None:  # noqa: B027
        """Called by `cuda.close()` and `context.reset()`."""

    def get_memory_info(self) -> MemoryInfo:
        """Free and total bytes."""
        info: MemoryInfo = self.context.device.memory_info()
        return info

    def get_ipc_handle(self, memory: Memory) -> IpcHandle:
        """A handle for another process. This one suits memory that comes from `cuMemAlloc`."""
        handle, offset, size = SharedMemory.export(memory)
        return IpcHandle(memory, handle, size, offset=offset)

    def defer_cleanup(self) -> contextlib.AbstractContextManager[None]:
        """A block in which the manager should free nothing."""
        return contextlib.nullcontext()


class HostOnlyCUDAMemoryManager(BaseCUDAMemoryManager):
    """The usual base class: pinned and managed memory come from the context."""

    def __init__(self, *args: object, context: Any, **kwargs: object) -> None:
        super().__init__(*args, context=context, **kwargs)
        # For subclasses, to keep their buffers alive. Arrays outlive a reset here, so nothing clears it.
        self.allocations: dict[int, object] = {}

    def memhostalloc(self, size: int, mapped: bool = False, portable: bool = False, wc: bool = False) -> Any:
        """Pinned memory."""
        return self.context.memhostalloc(size, mapped, portable, wc)

    def mempin(self, owner: object, pointer: int, size: int, mapped: bool = False) -> Any:
        """Page-lock existing host memory."""
        return self.context.mempin(owner, pointer, size, mapped)

    def memallocmanaged(self, size: int, attach_global: bool = True) -> Any:
        """Managed memory."""
        return self.context.memallocmanaged(size, attach_global)


class GetIpcHandleMixin:
    """Numba's way to ask for the default `get_ipc_handle`, which every manager here already has."""


class _OwnManager(HostOnlyCUDAMemoryManager):
    @property
    def interface_version(self) -> int:
        """1."""
        return _INTERFACE_VERSION


class NumbaCUDAMemoryManager(_OwnManager):
    """Numba's default. Choosing it chooses the built-in pool; a subclass gets the device's own memory."""

    def memalloc(self, size: int) -> Memory:
        """A block that no pool holds."""
        return Context._allocate(self.context, "device", size)


class _LibraryPool(_OwnManager):
    def _adopt(self, owner: object, pointer: int, size: int, stream: int) -> Memory:
        # These pools reuse a block while its last work is still queued on their current stream.
        if not self.context.device.is_capturing():
            self.context.device.synchronize_stream(stream)
        return MemoryPointer(self.context, pointer, size, owner)


class CuPyMemoryManager(_LibraryPool):
    """Takes device memory from CuPy's current allocator."""

    def memalloc(self, size: int) -> Memory:
        """A block of CuPy's pool."""
        cupy = importlib.import_module("cupy")
        with cupy.cuda.Device(self.context.device.id):
            block = cupy.cuda.alloc(size)
            return self._adopt(block, block.ptr, size, cupy.cuda.get_current_stream().ptr)


class TorchMemoryManager(_LibraryPool):
    """Takes device memory from PyTorch's allocator."""

    def memalloc(self, size: int) -> Memory:
        """A block of PyTorch's pool."""
        import torch

        device = self.context.device
        block = torch.empty(size, dtype=torch.uint8, device="cpu" if device.is_cpu else f"cuda:{device.id}")
        stream = 0 if device.is_cpu else torch_stream(device.id)
        return self._adopt(block, block.data_ptr(), size, stream)


Manager = type[BaseCUDAMemoryManager]
_NAMED: dict[str, Manager | None] = {"default": None, "cupy": CuPyMemoryManager, "torch": TorchMemoryManager}
_chosen: list[Manager | None] = []


def _checked(kind: Manager | None) -> Manager | None:
    if kind is not None and (version := kind(context=None).interface_version) != _INTERFACE_VERSION:
        raise RuntimeError(f"{kind.__name__} has interface version {version}: version 1 required")
    return None if kind is NumbaCUDAMemoryManager else kind


def chosen() -> Manager | None:
    if not _chosen:
        name = os.environ.get(_SETTING, "").strip() or "default"
        try:
            named = name.lower() in _NAMED
            kind = _NAMED[name.lower()] if named else importlib.import_module(name)._numba_memory_manager
        except (ImportError, AttributeError) as error:
            allowed = f"{', '.join(_NAMED)} or a module that has _numba_memory_manager"
            raise ValueError(f"{_SETTING} is {name!r}; it must be {allowed}: {error}") from error
        choose(kind)
    return _chosen[0]


def choose(kind: Manager | None) -> None:
    _chosen[:] = [_checked(kind)]
