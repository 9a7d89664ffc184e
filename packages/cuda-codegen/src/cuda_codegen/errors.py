"""Errors of the stages after Numba's front end, which raises Numba's own."""


class ToolchainError(RuntimeError):
    """One of NVIDIA's libraries or programs is missing, or cannot serve the request."""


class NvvmError(RuntimeError):
    """libNVVM refused a program. The message holds its log."""


class LinkerError(RuntimeError):
    """ptxas or the linker refused a program. The message holds its log."""


class NvrtcError(LinkerError):
    """NVRTC refused CUDA C++ source. The message holds its log."""


class ResourceError(LinkerError):
    """A kernel needs more of something than any launch can have."""


class HostCodeError(NotImplementedError):
    """A kernel uses something that only a GPU can run."""


class DeclinedError(RuntimeError):
    """CUDA_JIT_FRONTEND=own is set, and only Numba's front end can compile the kernel."""


class ScheduleError(ValueError):
    """A schedule cannot be read, or is not legal for a kernel and its launch."""


class GradientError(RuntimeError):
    """A gradient would flow through something that has no derivative. The message says where."""
