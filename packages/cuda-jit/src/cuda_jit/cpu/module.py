"""A kernel's machine code, loaded into this process."""

import ctypes
import functools
import itertools
import sys
from typing import Any

import llvmlite.binding as llvm

from cuda_codegen.embedding import interrupts_held
from cuda_driver import Device, FunctionAttributes

_REGISTERS = 32  # few enough to limit no launch
_KERNELS_PER_LINKER = 64
_library_numbers = itertools.count()


@functools.lru_cache(maxsize=1)
def _linker(generation: int) -> Any:
    """A linker keeps 9 KB for each kernel that it ever had. An old one ends with its last kernel."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.create_lljit_compiler(suppress_errors=True)


class HostFunction:
    """Like `cuda_driver.Function`. Its handle is the address of the kernel's descriptor."""

    def __init__(self, device: Device, image: bytes, name: str) -> None:
        builder = llvm.JITLibraryBuilder().add_object_img(image).export_symbol(name)
        if sys.platform == "win32":
            from cuda_jit.cpu.windows_imports import imports_of

            for function, address in imports_of(image).items():
                builder.import_symbol(function, address)
        else:
            builder.add_current_process()
        number = next(_library_numbers)
        self._code = builder.link(_linker(number // _KERNELS_PER_LINKER), f"kernel{number}")
        self._device = device
        self.name = name
        self.handle = int(self._code[name])
        shared_bytes = ctypes.c_int64.from_address(self.handle).value
        self.attributes = FunctionAttributes(_REGISTERS, shared_bytes, 0, 0, device.MAX_THREADS_PER_BLOCK)

    def allow_dynamic_shared(self, nbytes: int) -> None:
        """Each launch allocates what it asks for."""

    def set_shared_memory_carveout(self, percent: int) -> None:
        """The host's caches cannot be divided."""

    def limit_threads(self, most: int) -> None:
        """Refuse larger blocks, as a GPU does for code that has launch bounds."""
        self.attributes = self.attributes._replace(max_threads=min(most, self.attributes.max_threads))

    def max_active_blocks(self, threads: int, dynamic_shared: int = 0) -> int:
        if threads > self.attributes.max_threads:
            return 0
        device = self._device
        shared = self.attributes.shared_bytes + dynamic_shared + device.RESERVED_SHARED_MEMORY_PER_BLOCK
        by_threads = device.MAX_THREADS_PER_MULTIPROCESSOR // (threads + -threads % device.WARP_SIZE)
        by_memory = device.MAX_SHARED_MEMORY_PER_MULTIPROCESSOR // shared
        return int(min(device.MAX_BLOCKS_PER_MULTIPROCESSOR, by_threads, by_memory))

    def suggested_block_size(self, dynamic_shared: int = 0) -> int:
        return self.attributes.max_threads


class HostModule:
    def __init__(self, device: Device, image: bytes) -> None:
        self._device, self._image = device, image

    @interrupts_held()
    def get_function(self, name: str) -> HostFunction:
        return HostFunction(self._device, self._image, name)
