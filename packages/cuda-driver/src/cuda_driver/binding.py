"""The one door to the CUDA driver: loaded on first use, closed after a fork, every result checked."""

import contextlib
import ctypes
import functools
import os
import sys
import threading
from collections.abc import Callable
from typing import Any, Protocol

from cuda_driver.errors import CudaDriverError, CudaSupportError, NoGpuError, api_error

_LIBRARY = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"
_STUB_LIBRARY = 34
_NO_DEVICE = 100
_ABI_VERSION = 12000
_LEGACY_STREAM = 1

# The bindings ask the driver for the newest form of each function, which an older driver lacks. Of the
# functions that we call, only these have changed since CUDA 12.0: in 12.8 and in 12.3.
_POINTER = ctypes.c_void_p
_ORIGINAL_PARAMETERS = {"cuEventElapsedTime": [_POINTER] * 3, "cuStreamGetCaptureInfo": [_POINTER] * 6}

_forked = False


class Caller(Protocol):
    """Calls driver functions in one GPU's context."""

    def attempt(self, name: str, *arguments: object) -> tuple[Any, ...]:
        """Gives the `CUresult`, then the outputs."""

    def call(self, name: str, *arguments: object) -> Any:
        """Gives the outputs, or raises."""

    def synchronize(self) -> None: ...


def _close_in_child() -> None:
    global _forked
    _forked = True


def _fork_error() -> CudaDriverError:
    return CudaDriverError(
        "CUDA initialized before forking, so this process cannot use it: "
        "start workers with multiprocessing's 'spawn' method, or fork before the first use"
    )


def _has_gpu() -> bool:
    if sys.platform == "win32":
        return os.path.exists(os.path.expandvars(rf"%SystemRoot%\System32\{_LIBRARY}"))
    return any(name.removeprefix("nvidia").isdigit() for name in os.listdir("/dev"))


def _no_driver(reason: object) -> CudaSupportError:
    if _has_gpu():
        return CudaSupportError(f"This machine has a GPU, but its driver cannot be loaded: {reason}")
    return NoGpuError(f"No CUDA driver was found: {reason}")


def _require_cuda_12(library: ctypes.CDLL) -> None:
    version = ctypes.c_int()
    if not library.cuDriverGetVersion(ctypes.byref(version)) and 0 < version.value < _ABI_VERSION:
        major, minor = _split_version(version.value)
        raise CudaSupportError(
            f"The driver supports CUDA {major}.{minor}; update it to one for CUDA 12 or newer"
        )


def _split_version(version: int) -> tuple[int, int]:
    return version // 1000, version % 1000 // 10


@functools.cache
def _initialise() -> Any:
    try:
        library = ctypes.CDLL(_LIBRARY)  # spares machines without a GPU the import of the bindings
    except OSError as error:
        raise _no_driver(error) from None
    _require_cuda_12(library)
    # The first cuInit takes longer than the import, and ctypes lets the two overlap.
    starting = threading.Thread(target=library.cuInit, args=(0,))
    with contextlib.suppress(RuntimeError):  # no thread can start while Python exits
        starting.start()
    try:
        from cuda.bindings import driver
    finally:
        if starting.is_alive():
            starting.join()

    (code,) = driver.cuInit(0)  # repeats the result of the first
    if code == _STUB_LIBRARY:
        raise _no_driver(f"{_LIBRARY} is the toolkit's stub")
    if code:
        kind = NoGpuError if code == _NO_DEVICE else CudaSupportError
        raise kind(f"Error at driver init: {api_error(code, 'cuInit')}")
    if sys.platform != "win32":
        os.register_at_fork(after_in_child=_close_in_child)
    return driver


def bindings() -> Any:
    """`cuda.bindings.driver`, initialised."""
    if _forked:
        raise _fork_error()
    return _initialise()


def check(code: int, call: str) -> None:
    """Raise the error for `code`, the `CUresult` of the driver function `call`, unless it is zero."""
    if code:
        raise _fork_error() if _forked else api_error(code, call)


def call(name: str, *arguments: object) -> Any:
    """Call a driver function in the current context. Gives its output, or a tuple if it has several."""
    result = getattr(bindings(), name)(*arguments)
    check(result[0], name)
    return result[1] if len(result) == 2 else result[1:]


def entry_point(name: str) -> int:
    """The address of a driver function, with CUDA 12.0's signature and stream 0 as the legacy stream."""
    address, _ = call("cuGetProcAddress", name.encode(), _ABI_VERSION, _LEGACY_STREAM)
    if not address:
        raise CudaDriverError(f"The CUDA driver has no function {name!r}")
    return int(address)


def driver_function(name: str) -> Callable[..., Any]:
    """The bindings' function; or, if it has changed since CUDA 12.0, the original, which takes pointers."""
    driver = bindings()
    return _original(name) if name in _ORIGINAL_PARAMETERS else getattr(driver, name)


@functools.cache
def _original(name: str) -> Callable[..., tuple[int]]:
    function = ctypes.CFUNCTYPE(ctypes.c_int, *_ORIGINAL_PARAMETERS[name])(entry_point(name))
    return lambda *arguments: (function(*arguments),)


def driver_version() -> tuple[int, int]:
    """The newest CUDA version that the driver supports, as (major, minor)."""
    return _split_version(call("cuDriverGetVersion"))
