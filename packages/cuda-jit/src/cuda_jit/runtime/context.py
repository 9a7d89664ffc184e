"""The driver's context, with the methods that `numba.cuda` documents for it."""

import contextlib
import gc
import operator
import threading
from collections.abc import Callable, Iterator
from typing import Any, SupportsInt

import numpy as np

import cuda_dispatch
import cuda_driver
from cuda_codegen.embedding import CompileLock
from cuda_driver import Function, Memory, MemoryInfo, MemoryKind, Module, Stream
from cuda_jit import settings
from cuda_jit.runtime import allocators, lookup
from cuda_jit.runtime.allocators import BaseCUDAMemoryManager
from cuda_jit.runtime.pool import MemoryPool

_BYTE = np.dtype(np.uint8)


class _Pushed(threading.local):
    def __init__(self) -> None:
        self.replaced: list[int] = []  # the contexts that `push` took the place of


_pushed = _Pushed()


class Context(cuda_driver.Context):
    def __init__(self, device: cuda_driver.Device) -> None:
        super().__init__(device)
        self.deallocations = self._pool = MemoryPool(self)
        self._manager: BaseCUDAMemoryManager | None = None
        self._starting_manager = CompileLock()
        self.before_reset: list[Callable[[], object]] = []  # each is called once, the latest first
        self._peers: set[int] = set()  # the ids of other devices whose memory kernels here can use
        if (count := settings.number("NUMBA_CUDA_MAX_PENDING_DEALLOCS_COUNT")) is not None:
            self.deallocations.max_count = int(count)
        if (ratio := settings.number("NUMBA_CUDA_MAX_PENDING_DEALLOCS_RATIO")) is not None:
            self.deallocations.max_bytes = int(ratio * device.memory_info().total)

    def _current_device(self) -> cuda_driver.Device:
        return lookup.contexts.current_context().device

    def _release_finished(self) -> None:
        super()._release_finished()
        cuda_dispatch.release_finished()  # launches hold other libraries' arrays until their work is done

    def _release_unowned(self) -> None:
        super()._release_unowned()
        self._pool.trim()

    def _plugin(self) -> BaseCUDAMemoryManager | None:
        if self._manager is None and allocators.chosen() is not None:
            with self._starting_manager:
                if self._manager is None and (kind := allocators.chosen()) is not None:
                    self._pool.blocks.serves = False
                    manager = kind(context=self)
                    manager.initialize()
                    self._manager = manager
        return self._manager

    def _change_manager(self) -> None:
        with self._starting_manager:
            self._manager, self._pool.blocks.serves = None, allocators.chosen() is None
        self._release_unowned()

    def _allocate(self, kind: MemoryKind, size: int) -> Memory:
        if kind != "device":
            return super()._allocate(kind, size)
        while (manager := self._plugin()) is None:
            if (block := self._pool.array((size,), _BYTE)) is not None:
                return Memory(self, block.pointer, size, owner=block)
        self._release_finished()
        with self.activated():
            given = manager.memalloc(size)
        return allocators.MemoryPointer(self, given.pointer, size, given)

    @contextlib.contextmanager
    def _defer_cleanup(self) -> Iterator[None]:
        manager = self._plugin()
        with self.deallocations.deferred(), manager.defer_cleanup() if manager else contextlib.nullcontext():
            yield

    def push(self) -> None:
        """Make this context current on the thread until `pop`."""
        _pushed.replaced.append(self.device.current_context())
        self.make_current()

    def pop(self) -> None:
        """Return to the context that was current before `push`, or to none."""
        if self.device.current_context() != self.handle:
            raise cuda_driver.CudaDriverError(f"Cannot pop {self!r}: it is not current on this thread")
        self.device.set_current_context(_pushed.replaced.pop() if _pushed.replaced else 0)

    def can_access_peer(self, peer_device: SupportsInt | cuda_driver.Device) -> bool:
        """Whether `enable_peer_access` can work for a device, or for the one with this id."""
        return self.device.can_access_peer(int(getattr(peer_device, "id", peer_device)))  # type: ignore[arg-type]

    def enable_peer_access(self, peer_context: "Context | SupportsInt", flags: int = 0) -> None:
        """Let launches on this device take the arrays of another context, or of the one with this handle."""
        if flags:
            raise ValueError(f"flags is reserved and must be 0, not {flags}")
        handle = peer_context.handle if isinstance(peer_context, Context) else int(peer_context)
        if (peer := lookup.contexts.context_with_handle(handle)) is None:
            raise ValueError(f"{handle:#x} is not the handle of a context from cuda.current_context()")
        if not self.device.can_access_peer(peer.device.id):
            raise cuda_driver.CudaDriverError(f"{self.device!r} cannot have {peer.device!r} as a peer")
        self.device.enable_peer_access(handle)
        self._peers.add(peer.device.id)

    def get_memory_info(self) -> MemoryInfo:
        """Free and total bytes, once the pool has given back all that no array holds."""
        manager = self._plugin()
        return manager.get_memory_info() if manager else super().get_memory_info()

    def memalloc(self, bytesize: int) -> Memory:
        return self.allocate(bytesize)

    def memallocmanaged(self, bytesize: int, attach_global: bool = True) -> Memory:
        return self.allocate(bytesize, "managed" if attach_global else "managed_on_host")

    def memhostalloc(
        self, bytesize: int, mapped: bool = False, portable: bool = False, wc: bool = False
    ) -> Memory:
        """Pinned memory. With unified addressing it is always mapped and portable."""
        return self.allocate(bytesize, "write_combined" if wc else "pinned")

    def mempin(self, owner: object, pointer: int, size: int, mapped: bool = False) -> Memory:
        self.deallocations.clear()  # an earlier registration of the same bytes may be pending
        readonly = isinstance(owner, np.ndarray) and not owner.flags.writeable
        return self.register(pointer, size, owner, readonly)

    def get_default_stream(self) -> Stream:
        return self.default_stream

    def get_legacy_default_stream(self) -> Stream:
        return self.legacy_default_stream

    def get_per_thread_default_stream(self) -> Stream:
        return self.per_thread_default_stream

    def create_external_stream(self, ptr: int) -> Stream:
        return self.external_stream(ptr)

    def create_module_image(self, image: bytes) -> Module:
        return self.load_module(image)

    def create_module_ptx(self, ptx: str | bytes) -> Module:
        if self.device.is_cpu:
            raise cuda_driver.CudaDriverError("PTX needs a GPU; this is the CPU device")
        return self.load_module(ptx.encode() if isinstance(ptx, str) else ptx)

    def get_active_blocks_per_multiprocessor(
        self, func: Function, blocksize: int, memsize: int, flags: int | None = None
    ) -> int:
        """How many blocks of `blocksize` threads and `memsize` dynamic shared bytes fit at once."""
        if blocksize < 1 or memsize < 0:
            raise ValueError(f"A block cannot have {blocksize} threads and {memsize} bytes of shared memory")
        return func.max_active_blocks(operator.index(blocksize), operator.index(memsize))

    def get_max_potential_block_size(
        self,
        func: Function,
        b2d_func: Callable[[int], int] | int | None,
        memsize: int,
        blocksizelimit: int,
        flags: int | None = None,
    ) -> tuple[int, int]:
        """The grid and block sizes that fill the device; `b2d_func` gives a block's dynamic shared bytes."""
        warp = self.device.WARP_SIZE
        limit = min(blocksizelimit or func.attributes.max_threads, func.attributes.max_threads)
        resident = {
            threads: func.max_active_blocks(threads, b2d_func(threads) if callable(b2d_func) else memsize)
            for threads in (limit, *range(limit // warp * warp, 0, -warp))
        }
        best = max(resident, key=lambda threads: threads * resident[threads])
        return resident[best] * self.device.MULTIPROCESSOR_COUNT, best

    def reset(self) -> None:
        """Finish all work and free what nothing refers to. Live arrays and kernels stay usable."""
        while self.before_reset:
            self.before_reset.pop()()
        self.synchronize()
        gc.collect()
        self._release_unowned()
        if manager := self._plugin():
            manager.reset()

    @property
    def memory_manager(self) -> Any:
        """The external memory manager, or else the context itself."""
        return self._plugin() or self
