"""Flags that the driver raises by calling plain C: it may do so on its own thread, after Python has ended.

`raise_function()` is the address of a C function that takes a flag.
"""

import ctypes
import sys

if sys.platform == "win32":
    _system = ctypes.CDLL("kernel32")
    _system.CreateEventW.restype = ctypes.c_void_p
    _raise, _free = _system.SetEvent, _system.CloseHandle

    def create_flag() -> int:
        return int(_system.CreateEventW(None, False, False, None))

    def is_raised(flag: int) -> bool:
        return not _system.WaitForSingleObject(ctypes.c_void_p(flag), 0)

else:
    _SEMAPHORE_BYTES = 64
    _system = ctypes.CDLL(None)
    _system.malloc.restype = ctypes.c_void_p
    _raise, _free = _system.sem_post, _system.free

    def create_flag() -> int:
        flag = int(_system.malloc(_SEMAPHORE_BYTES))
        _system.sem_init(ctypes.c_void_p(flag), 0, 0)
        return flag

    def is_raised(flag: int) -> bool:
        return not _system.sem_trywait(ctypes.c_void_p(flag))


def raise_function() -> int | None:
    return ctypes.cast(_raise, ctypes.c_void_p).value


def free_flag(flag: int) -> None:
    _free(ctypes.c_void_p(flag))
