"""The host's memory, as Linux and Windows offer it."""

import ctypes
import os
import sys

from cuda_driver import MemoryInfo

ALIGNMENT = 256  # as on a GPU, so that the same kernel variants are chosen

if sys.platform == "win32":
    _system, _c = ctypes.CDLL("kernel32"), ctypes.CDLL("ucrtbase")
    _system.ReadProcessMemory.argtypes = *[ctypes.c_void_p] * 3, ctypes.c_size_t, ctypes.c_void_p
    _allocate, _free = _c._aligned_malloc, _c._aligned_free
    _THIS_PROCESS = -1

    class _Status(ctypes.Structure):
        """MEMORYSTATUSEX."""

        _fields_ = (
            ("length", ctypes.c_uint32),
            ("load", ctypes.c_uint32),
            ("total", ctypes.c_uint64),
            ("available", ctypes.c_uint64),
            ("others", ctypes.c_uint64 * 5),
        )

    def amounts() -> MemoryInfo:
        status = _Status(ctypes.sizeof(_Status))
        _system.GlobalMemoryStatusEx(ctypes.byref(status))
        return MemoryInfo(status.available, status.total)

    def allocate(size: int) -> int | None:
        pointer: int | None = _allocate(size, ALIGNMENT)
        return pointer

    def is_readable(pointer: int) -> bool:
        byte = ctypes.create_string_buffer(1)
        return bool(_system.ReadProcessMemory(_THIS_PROCESS, pointer, byte, 1, None))

else:
    _c = ctypes.CDLL(None)
    _c.write.argtypes = ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t
    _allocate, _free = _c.aligned_alloc, _c.free

    def amounts() -> MemoryInfo:
        page = os.sysconf("SC_PAGE_SIZE")
        return MemoryInfo(page * os.sysconf("SC_AVPHYS_PAGES"), page * os.sysconf("SC_PHYS_PAGES"))

    def allocate(size: int) -> int | None:
        pointer: int | None = _allocate(ALIGNMENT, size + -size % ALIGNMENT)
        return pointer

    def is_readable(pointer: int) -> bool:
        """Reading a GPU's memory would crash the process; a system call just fails."""
        reader, writer = os.pipe()
        written: int = _c.write(writer, pointer, 1)
        os.close(reader)
        os.close(writer)
        return written == 1


_allocate.argtypes = ctypes.c_size_t, ctypes.c_size_t
_allocate.restype = ctypes.c_void_p
_free.argtypes = (ctypes.c_void_p,)


def free(pointer: int) -> None:
    _free(pointer)
