"""Compiled code on a GPU, and launching it."""

from __future__ import annotations

import ctypes
import functools
import operator
import threading
from collections.abc import Sequence
from typing import NamedTuple

from cuda_driver.binding import Caller, bindings, check, driver_version
from cuda_driver.errors import INVALID_VALUE, CudaAPIError, api_error
from cuda_driver.memory import Memory
from cuda_driver.resource import Owned, Resource
from cuda_driver.stream import Stream, StreamContext

_LOG_BYTES = 8192
_raising_limit = threading.Lock()


class FunctionAttributes(NamedTuple):
    registers: int
    shared_bytes: int
    local_bytes: int
    constant_bytes: int
    max_threads: int


_ATTRIBUTE_NAMES = (
    "NUM_REGS",
    "SHARED_SIZE_BYTES",
    "LOCAL_SIZE_BYTES",
    "CONST_SIZE_BYTES",
    "MAX_THREADS_PER_BLOCK",
)


class Module(Resource):
    """A loaded cubin, fat binary or PTX text."""

    context: StreamContext
    _library_owner: object = None

    def __init__(self, context: StreamContext, gpu: Caller, image: bytes) -> None:
        super().__init__(context)
        self.gpu = gpu
        self._image = bytes(memoryview(image)) + b"\0"  # PTX ends at a NUL
        log = bytearray(_LOG_BYTES)
        option = bindings().CUjit_option
        options = [option.CU_JIT_ERROR_LOG_BUFFER, option.CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES]
        code, handle = gpu.attempt("cuModuleLoadDataEx", self._image, len(options), options, [log, len(log)])
        if code:
            details = log.partition(b"\0")[0].decode(errors="replace")
            raise CudaAPIError(int(code), f"{api_error(code, 'cuModuleLoadDataEx').msg}\n{details}".strip())
        self.handle = int(handle)
        self._owned = Owned("module", self.handle)

    @classmethod
    def of_library(cls, context: StreamContext, gpu: Caller, library: int, owner: object) -> Module:
        """This context's module of a `CUlibrary`, which `owner` keeps loaded."""
        module = cls.__new__(cls)
        Resource.__init__(module, context)
        module.gpu, module._library_owner = gpu, owner
        module.handle = int(gpu.call("cuLibraryGetModule", library))
        return module

    def get_function(self, name: str) -> Function:
        """The kernel with this symbol."""
        code, handle = self.gpu.attempt("cuModuleGetFunction", self.handle, name.encode())
        check(code, f"cuModuleGetFunction({name!r})")
        return Function(self, int(handle), name)

    def get_global(self, name: str) -> Memory:
        """A `__device__` or `__constant__` variable."""
        code, pointer, size = self.gpu.attempt("cuModuleGetGlobal", self.handle, name.encode())
        check(code, f"cuModuleGetGlobal({name!r})")
        return Memory(self.context, int(pointer), size, owner=self)


class Function:
    """A kernel. It keeps its module loaded."""

    def __init__(self, module: Module, handle: int, name: str) -> None:
        self.module = module
        self.handle = handle
        self.name = name
        self._gpu = module.gpu

    def _attribute(self, name: str) -> int:
        key = getattr(bindings().CUfunction_attribute, f"CU_FUNC_ATTRIBUTE_{name}")
        return int(self._gpu.call("cuFuncGetAttribute", key, self.handle))

    @functools.cached_property
    def attributes(self) -> FunctionAttributes:
        return FunctionAttributes(*map(self._attribute, _ATTRIBUTE_NAMES))

    def allow_dynamic_shared(self, nbytes: int) -> None:
        """Let launches ask for `nbytes` of dynamic shared memory. The limit is never lowered."""
        with _raising_limit:
            if nbytes > self._attribute("MAX_DYNAMIC_SHARED_SIZE_BYTES"):
                key = bindings().CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
                self._gpu.call("cuFuncSetAttribute", self.handle, key, nbytes)

    def set_shared_memory_carveout(self, percent: int) -> None:
        """Prefer this share of the L1 cache as shared memory; -1 leaves it to the driver."""
        key = bindings().CUfunction_attribute.CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT
        self._gpu.call("cuFuncSetAttribute", self.handle, key, percent)

    def max_active_blocks(self, threads: int, dynamic_shared: int = 0) -> int:
        """How many blocks of this size one multiprocessor can hold at once."""
        query = "cuOccupancyMaxActiveBlocksPerMultiprocessor"
        return int(self._gpu.call(query, self.handle, threads, dynamic_shared))

    def suggested_block_size(self, dynamic_shared: int = 0) -> int:
        """The block size that gives the highest occupancy."""
        _, threads = self._gpu.call("cuOccupancyMaxPotentialBlockSize", self.handle, 0, dynamic_shared, 0)
        return int(threads)

    @functools.cached_property
    def _parameter_sizes(self) -> list[int] | None:
        if driver_version() < (12, 4):
            return None
        sizes: list[int] = []
        while True:
            code, _, size = self._gpu.attempt("cuFuncGetParamInfo", self.handle, len(sizes))
            if code == INVALID_VALUE:  # past the last parameter
                return sizes
            check(code, "cuFuncGetParamInfo")
            sizes.append(size)

    def launch(
        self,
        grid: int | Sequence[int],
        block: int | Sequence[int],
        *arguments: object,
        stream: Stream | None = None,
        dynamic_shared: int = 0,
        cooperative: bool = False,
    ) -> None:
        """Queue the kernel. `Memory` is passed by address; ctypes values and buffers by value."""
        values = [_parameter(position, argument) for position, argument in enumerate(arguments)]
        sizes = [len(value) for value in values]
        if self._parameter_sizes not in (None, sizes):
            raise TypeError(f"{self.name} takes parameters of {self._parameter_sizes} bytes, not {sizes}")
        if dynamic_shared:
            self.allow_dynamic_shared(dynamic_shared)
        addresses = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
        shape = (*_dimensions("grid", grid), *_dimensions("block", block))

        def queue(on: Stream) -> None:
            common = (self.handle, *shape, dynamic_shared, int(on), ctypes.addressof(addresses))
            if cooperative:
                self._gpu.call("cuLaunchCooperativeKernel", *common)
            else:
                self._gpu.call("cuLaunchKernel", *common, 0)

        self.module.context.as_stream(stream)._submit(queue, arguments, values)


def _dimensions(what: str, given: int | Sequence[int]) -> list[int]:
    sizes = [operator.index(size) for size in (given if isinstance(given, Sequence) else [given])]
    if not 1 <= len(sizes) <= 3 or not all(0 < size < 1 << 31 for size in sizes):
        raise ValueError(f"The {what} must be one to three sizes from 1 to 2**31 - 1, not {given!r}")
    return sizes + [1] * (3 - len(sizes))


def _parameter(position: int, argument: object) -> ctypes.Array[ctypes.c_char]:
    value = argument.device_ctypes_pointer if isinstance(argument, Memory) else argument
    try:
        data = memoryview(value).tobytes()  # type: ignore[arg-type]
    except TypeError:
        raise TypeError(
            f"Argument {position} is a {type(argument).__name__}, which has no fixed size; "
            "pass Memory, a ctypes value, a NumPy scalar or bytes"
        ) from None
    return ctypes.create_string_buffer(data, len(data))
