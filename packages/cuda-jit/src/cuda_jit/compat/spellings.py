"""Functions of `numba.cuda` that `cuda_jit.cuda` spells otherwise."""

from typing import Any

from cuda_jit.arrays import DeviceNDArray
from cuda_jit.kernel import In, InOut, Out

HAS_NUMBA = True
implementation = "cuda-jit"


class KernelRuntimeError(RuntimeError):
    """For programs that catch it. As in numba.cuda, a debug kernel raises its exception's own class."""


def is_fp8_supported() -> bool:
    return False


def wrap_arg(value: Any, default: Any = InOut) -> Any:
    """`value` with a direction: its own, or else `default`."""
    return value if isinstance(value, In | Out | InOut) else default(value)


def intrinsic(*args: object, **options: object) -> Any:
    """Numba's `intrinsic`, for kernels alone."""
    from numba import extending

    decorate = extending.intrinsic(**{"target": "cuda", **options})
    return decorate(*args) if args else decorate


def transpose(a: DeviceNDArray, b: DeviceNDArray | None = None) -> Any:
    """The transpose of `a`, in `b` or else in a new array."""
    view = a._view(a._region.layout.permute(reversed(range(a.ndim))))
    if b is None:
        return view.copy()
    b.copy_to_device(view)
    return b
