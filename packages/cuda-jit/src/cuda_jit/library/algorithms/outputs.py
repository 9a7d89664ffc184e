"""Where an algorithm writes: straight into `out=` where it can, and else into a new array."""

import numpy as np

from cuda_codegen import language as cuda
from cuda_codegen.language.groups import Array
from cuda_jit.arrays import DeviceNDArray
from cuda_jit.arrays.layout import Shape, as_dtype
from cuda_jit.library.algorithms.dtypes import FLOAT32, is_half, require_conversion
from cuda_jit.library.basics.elementwise import assign
from cuda_jit.library.launching import library_kernel
from cuda_jit.library.work import Operand, Work, overlaps


def wanted_dtype(usual: np.dtype, dtype: object, out: Operand | None) -> np.dtype:
    """The dtype of the result: `dtype=`, or that of `out=` if the usual one casts to it, or the usual one."""
    wanted = usual if dtype is None else as_dtype(dtype)
    if dtype is not None:
        require_conversion(usual, wanted)
    if out is None or out.dtype == wanted:
        return wanted
    source, target = (FLOAT32 if is_half(each) else each for each in (wanted, out.dtype))
    if dtype is not None or not np.can_cast(source, target, "same_kind"):
        raise TypeError(f"out has dtype {out.dtype}, but the result has dtype {wanted}")
    require_conversion(wanted, out.dtype)
    return out.dtype


def require_shape(out: Operand | None, shape: Shape) -> None:
    if out is not None and out.shape != shape:
        raise ValueError(f"out has shape {out.shape}, but the result has shape {shape}")


def target_for(
    work: Work, out: Operand | None, size: int, dtype: np.dtype, *read: DeviceNDArray
) -> DeviceNDArray:
    """`read` are the arrays that the kernel must not overwrite."""
    if (
        isinstance(out, DeviceNDArray)
        and out.dtype == dtype
        and not any(overlaps(out, each) for each in read)
    ):
        return out
    return work.new(size, dtype)


def deliver(work: Work, result: DeviceNDArray, dtype: np.dtype, out: Operand | None) -> DeviceNDArray:
    """Brings the result to `out`, if it is not there yet. Gives it as a device array of this dtype."""
    if isinstance(out, DeviceNDArray):
        if out is not result:
            assign(out, result, work.stream)
        return out
    result = converted(work, result, dtype)
    if out is not None:
        result.copy_to_host(out, work.stream)
        work.queue.conclude(True, result, out)
    return result


def converted(work: Work, array: DeviceNDArray, dtype: np.dtype) -> DeviceNDArray:
    if array.dtype == dtype:
        return array
    result = work.new(array.shape, dtype)
    assign(result, array, work.stream)
    return result


@library_kernel
def _clear(words: Array) -> None:
    if cuda.grid(1) < words.size:
        words.flat[cuda.grid(1)] = 0


def zeros(work: Work, shape: Shape, dtype: np.dtype) -> DeviceNDArray:
    """Scratch memory. The pool follows a launch, but after a memset it would wait for the whole device."""
    array = work.new(shape, dtype)
    _clear[work.over(array.size)](array)
    return array
