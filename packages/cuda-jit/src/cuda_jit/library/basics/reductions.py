"""`sum`, `min`, `max`, `mean`, `any` and `all` of a device array, over any of its axes."""

import math
import operator
import warnings
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from cuda_codegen.language.groups import maximum, minimum
from cuda_jit.arrays import DeviceNDArray
from cuda_jit.arrays.layout import Layout, Shape, as_dtype
from cuda_jit.arrays.ndarray import StreamLike
from cuda_jit.arrays.operations import operation
from cuda_jit.arrays.tracing import tracer
from cuda_jit.library.algorithms import dtypes, outputs
from cuda_jit.library.algorithms.functions import Function
from cuda_jit.library.algorithms.reduction import reduction_for
from cuda_jit.library.basics.elementwise import apply, assign
from cuda_jit.library.work import Work

Axes = int | tuple[int, ...] | None
# For each, its operator and its result over no items.
_REDUCTIONS: dict[str, tuple[Function, float | None]] = {
    "sum": (operator.add, 0),
    "mean": (operator.add, math.nan),
    "min": (minimum, None),
    "max": (maximum, None),
    "any": (maximum, False),
    "all": (minimum, True),
}


def _result_dtype(name: str, items: np.dtype) -> np.dtype:
    if name in ("any", "all"):
        return np.dtype(bool)
    if items.kind not in "biu" or name in ("min", "max"):
        return items
    if name == "mean":
        return np.dtype(np.float64)
    return np.dtype(np.uint64 if items.kind == "u" else np.int64)


def _merged(array: DeviceNDArray, axes: list[int]) -> list[tuple[int, int]]:
    """(extent, stride) of as few axes as go through the same items in the same order."""
    merged: list[tuple[int, int]] = []
    for extent, stride in array._layout.permute(axes).axes:
        if merged and merged[-1][1] == extent * stride:
            extent *= merged.pop()[0]
        merged.append((extent, stride))
    return merged


def _as_lines(work: Work, array: DeviceNDArray, axes: tuple[int, ...]) -> DeviceNDArray:
    """Three axes, of which the middle one is reduced. It is a copy only where strides cannot express that."""
    kept = [axis for axis in range(array.ndim) if axis not in axes]
    reduced = sorted(axes, key=lambda axis: -abs(array.strides[axis]))
    across, along = _merged(array, kept), _merged(array, reduced)
    if len(across) > 2 or len(along) > 1:
        source = array._view(array._layout.permute(kept + reduced))
        packed = work.new(source.shape, array.dtype)
        assign(packed, source, work.stream)
        return _as_lines(work, packed, tuple(range(len(kept), array.ndim)))
    single = (1, array.itemsize)
    outer, inner = [single, single, *across][-2:]
    shape, strides = zip(outer, along[0] if along else single, inner, strict=True)
    return array._view(Layout(shape, strides, array.itemsize))


def _totals(
    work: Work, op: Function, array: DeviceNDArray, axes: tuple[int, ...], dtype: np.dtype
) -> DeviceNDArray:
    if array.dtype.kind == "c" and dtype.kind != "c":
        array = outputs.converted(work, array, dtype)
    reduction, lines = reduction_for(op, array.dtype, dtype), _as_lines(work, array, axes)
    if lines.size > lines.shape[1]:
        return reduction.totals(work, lines)
    return reduction.total(work, lines[0, :, 0])


def _of_all_items(name: str, items: DeviceNDArray, dtype: np.dtype, stream: StreamLike) -> np.generic:
    """The usual case, which needs no view and no copy to the host."""
    reduction = reduction_for(_REDUCTIONS[name][0], items.dtype, dtype)
    with Work(stream, items) as work:
        mailbox = work.mailbox(reduction.working, f"{name}() over all axes")
        reduction.reduce_into(work, mailbox.array, items, None)
        total = mailbox.collect(work.stream)
    if name == "mean":
        total = np.divide(total, items.size)
    result: np.generic = total.astype(dtype)
    return result


def _result_shape(array: DeviceNDArray, axes: tuple[int, ...], keepdims: bool) -> Shape:
    if keepdims:
        return tuple(1 if axis in axes else extent for axis, extent in enumerate(array.shape))
    return tuple(extent for axis, extent in enumerate(array.shape) if axis not in axes)


@operation
def reduce_axes(
    name: str,
    array: DeviceNDArray,
    axis: Axes = None,
    dtype: object = None,
    keepdims: bool = False,
    out: DeviceNDArray | None = None,
    stream: StreamLike = 0,
) -> Any:
    """As NumPy's method of this name. A result with no axes is a host scalar, but for `out` or a tape."""
    op, of_nothing = _REDUCTIONS[name]
    dtypes.require_kind(f"An array whose {name}() is taken", array.dtype, "biufcmM")
    axes = tuple(range(array.ndim)) if axis is None else normalize_axis_tuple(axis, array.ndim)
    wanted = _result_dtype(name, array.dtype) if dtype is None else as_dtype(dtype)
    is_scalar = len(axes) == array.ndim and not keepdims and out is None and not tracer.get()
    if is_scalar and array.size and array.dtype.kind in "biuf" and (array.ndim == 1 or array.layout != "A"):
        return _of_all_items(name, array if array.ndim == 1 else array.ravel("A"), wanted, stream)
    shape = _result_shape(array, axes, keepdims)
    count = math.prod(array.shape[axis] for axis in axes)
    outputs.require_shape(out, shape)
    if not count and of_nothing is None:
        raise ValueError(f"{name}() of no items has no value: the array has shape {array.shape}")
    if not count and name == "mean":
        warnings.warn("Mean of empty slice", RuntimeWarning, stacklevel=5)
    with Work(stream, array, out) as work:
        if array.size:
            result = _totals(work, op, array, axes, wanted).reshape(shape)
        else:
            result = work.new(shape, wanted)
            result.fill(of_nothing or 0)
        if count and name == "mean":
            result = apply(np.divide, result, count, stream=work.stream)
        result = outputs.deliver(work, result, wanted, out)
        return result if shape or out is not None or tracer.get() else result.copy_to_host()[()]
