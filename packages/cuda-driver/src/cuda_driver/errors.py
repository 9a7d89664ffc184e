"""The errors that driver calls raise."""

INVALID_VALUE = 1
OUT_OF_MEMORY = 2
NOT_READY = 600

_CONTEXT_LOST = (
    "a kernel faulted, so the context is lost: this process cannot use the GPU again, and its device arrays "
    "are gone.\nLaunches are asynchronous, so the kernel may be from before this call.\n"
    "To find the line, run the program again with CUDA_JIT_CHECK=1, or compile with lineinfo=True and run it "
    "under compute-sanitizer."
)
_ADVICE = {
    3: "a process made by fork cannot use CUDA if its parent already had",
    222: "the PTX is newer than the driver; load a cubin or update the driver",
    **dict.fromkeys((700, 702, 710, 714, 715, 716, 717, 718, 719), _CONTEXT_LOST),
}


class CudaDriverError(Exception):
    """The driver, or the device behind it, cannot do what was asked."""


class CudaAPIError(CudaDriverError):
    """A driver call failed; `code` is its `CUresult`."""

    def __init__(self, code: int, msg: str) -> None:
        super().__init__(code, msg)
        self.code = code
        self.msg = msg

    def __str__(self) -> str:
        return f"[{self.code}] {self.msg}"


class CudaSupportError(CudaDriverError, ImportError):
    """CUDA cannot be initialised in this process."""


class NoGpuError(CudaSupportError):
    """The machine has no GPU, as opposed to one that fails."""


class CaptureError(CudaDriverError, RuntimeError):
    """An operation cannot be part of a graph. Nothing was done, and the capture goes on."""


def api_error(code: int, call: str) -> CudaAPIError:
    # The bindings know the names without a driver, which cuGetErrorName does not.
    from cuda.bindings.driver import CUresult

    name = next((result.name for result in CUresult if result == code), "an unknown error")
    advice = f": {_ADVICE[code]}" if code in _ADVICE else ""
    return CudaAPIError(int(code), f"{call} failed with {name}{advice}")
