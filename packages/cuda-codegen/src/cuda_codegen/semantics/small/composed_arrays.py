"""NumPy's functions for choosing, counting and sampling, in the kernel language."""
# mypy: disable-error-code="no-any-return"

import math
from collections.abc import Callable, Sequence
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from cuda_codegen.semantics.small.composing import (
    AnySize,
    Constant,
    Fixed,
    as_floats,
    composes,
    refuse,
    require,
)

Array = np.ndarray


def _in_dtype_of(a: Array, number: float) -> float:
    return a.dtype.type(number)


# Axes and positions


@composes(np.atleast_1d, takes_numbers=True)
def _atleast_1d(a: AnySize, /) -> Array:
    return np.expand_dims(a, 0) if a.ndim == 0 else a


@composes(np.atleast_2d, takes_numbers=True)
def _atleast_2d(a: AnySize, /) -> Array:
    return np.expand_dims(_atleast_1d(a), 0) if a.ndim < 2 else a


@composes(np.unravel_index)
def _unravel_index(indices: int, shape: Sequence[int]) -> tuple[int, ...]:
    positions = []
    for extent in shape[::-1]:
        positions.append(indices % extent)
        indices = indices // extent
    require(np.all(indices == 0), "np.unravel_index is given an index outside the shape")
    return tuple(positions[::-1])


@composes(np.ravel_multi_index)
def _ravel_multi_index(multi_index: Sequence[int], dims: Sequence[int]) -> int:
    return sum([multi_index[axis] * math.prod(dims[axis + 1 :]) for axis in [*range(len(dims))]])


@composes(np.ix_)
def _mesh(rows: Fixed, columns: Fixed, /) -> tuple[Array, Array]:
    return rows[:, None], columns[None, :]


@composes(np.take_along_axis)
def _take_along_axis(arr: Fixed, indices: Fixed, axis: Constant = -1) -> Array:
    source, picks = np.swapaxes(arr, axis, -1), np.swapaxes(indices, axis, -1)
    if source.shape[:-1] != picks.shape[:-1]:
        refuse("np.take_along_axis needs the same extents on the other axes")
    found = np.empty(picks.shape, arr.dtype)
    for at in np.ndindex(picks.shape):
        found[at] = source[(*at[:-1], picks[at])]
    return np.swapaxes(found, axis, -1)


@composes(np.fromfunction)
def _fromfunction(function: Callable[..., Array], shape: Sequence[int], *, dtype: DTypeLike = float) -> Array:
    return function(*np.indices(shape).astype(dtype))


# Choosing


@composes(np.select)
def _select(
    condlist: Sequence[Array], choicelist: Sequence[Array], default: ArrayLike | None = None
) -> Array:
    if len(condlist) != len(choicelist):
        refuse("np.select needs one choice for each condition")
    found = np.zeros_like(choicelist[0]) if default is None else default
    for position in [*range(len(condlist))][::-1]:
        found = np.where(condlist[position], choicelist[position], found)
    return np.asarray(found)


@composes(np.choose)
def _choose(a: Fixed, choices: Sequence[Array]) -> Array:
    require(((a >= 0) & (a < len(choices))).all(), "np.choose is given a position that it has no choice for")
    return _select([a == position for position in [*range(len(choices))]], choices)


@composes(np.isin)
def _isin(element: Fixed, test_elements: AnySize) -> Array:
    found = np.zeros(element.shape, np.bool_)
    for item in test_elements.flat:
        found |= element == item
    return found


@composes(np.partition)
def _partition(a: Fixed, kth: int, axis: Constant = -1) -> Array:
    """A sorted array is partitioned at every position."""
    return np.sort(a, axis)


@composes(np.argpartition)
def _argpartition(a: Fixed, kth: int, axis: Constant = -1) -> Array:
    return np.argsort(a, axis)


# Counting


@composes(np.bincount)
def _bincount(x: AnySize, weights: Array | None = None, minlength: Constant | None = None) -> Array:
    if minlength is None:
        return refuse("the length of np.bincount depends on data, unless `minlength` is above every item")
    counts = np.zeros(minlength, np.int64) if weights is None else np.zeros(minlength)
    for position in range(len(x)):
        require(
            0 <= x[position] < minlength, "in a kernel, np.bincount needs items from 0 to below `minlength`"
        )
        counts[x[position]] += 1 if weights is None else weights[position]
    return counts


def _even_edges(a: Array, count: int, ends: Sequence[float] | None) -> Array:
    low, high = (a.min(), a.max()) if ends is None else ends
    margin = 0.5 if low == high else 0.0
    return np.linspace(low - margin, high + margin, count + 1).astype(as_floats(np.zeros(1, a.dtype)).dtype)


@composes(np.histogram)
def _histogram(
    a: AnySize, bins: Constant | Fixed = 10, range: Sequence[float] | None = None
) -> tuple[Array, Array]:
    edges = _even_edges(a, bins, range) if isinstance(bins, int) else bins
    counts = np.zeros(len(edges) - 1, np.int64)
    for item in a.flat:
        if edges[0] <= item <= edges[-1]:
            counts[np.count_nonzero(edges[1:-1] <= item)] += 1
    return counts, edges


# Skipping NaN


def _without_nan(a: Array, filler: float) -> Array:
    return np.where(a != a, _in_dtype_of(a, filler), a)


@composes(np.nansum, numba_has_it=True)
def _nansum(a: AnySize, axis: Constant | None = None) -> Array:
    if axis is not None:
        return _without_nan(a, 0).sum(axis)
    total = np.zeros(1, a.dtype).sum()
    for item in a.flat:
        if item == item:
            total += item
    return total


@composes(np.nanmean, numba_has_it=True)
def _nanmean(a: AnySize, axis: Constant | None = None) -> Array:
    if axis is not None:
        return _nansum(as_floats(a), axis) / as_floats((a == a).astype(a.dtype)).sum(axis)
    return _nansum(a) / _in_dtype_of(as_floats(np.zeros(1, a.dtype)), sum(item == item for item in a.flat))


def _extreme(a: Array, axis: int | None, ufunc: np.ufunc) -> Array:
    if axis is not None:
        return ufunc.reduce(a, axis)
    require(a.size > 0, "an empty array has no least or greatest item")
    found = a.flat[0]
    for item in a.flat:
        found = ufunc(found, item)
    return found


@composes(np.nanmax, numba_has_it=True)
def _nanmax(a: AnySize, axis: Constant | None = None) -> Array:
    return _extreme(a, axis, np.fmax)


@composes(np.nanmin, numba_has_it=True)
def _nanmin(a: AnySize, axis: Constant | None = None) -> Array:
    return _extreme(a, axis, np.fmin)


# Item by item


@composes(np.sinc)
def _sinc(x: Fixed) -> Array:
    floats = as_floats(x)
    angle = _in_dtype_of(floats, math.pi) * floats
    return np.where(angle == 0, _in_dtype_of(floats, 1), np.sin(angle) / angle)


@composes(np.fix)
def _fix(x: Fixed) -> Array:
    return np.trunc(x)


@composes(np.isposinf)
def _isposinf(x: Fixed) -> Array:
    return x == math.inf


@composes(np.isneginf)
def _isneginf(x: Fixed) -> Array:
    return x == -math.inf


# Samples of a function


@composes(np.logspace, takes_numbers=True)
def _logspace(
    start: float, stop: float, num: Constant = 50, endpoint: bool = True, base: float = 10.0
) -> Array:
    return base ** np.linspace(start, stop, num, endpoint)


@composes(np.geomspace, takes_numbers=True)
def _geomspace(start: float, stop: float, num: Constant = 50, endpoint: bool = True) -> Array:
    return start * (stop / start) ** np.linspace(0, 1, num, endpoint)


@composes(np.trapezoid)
def _trapezoid(y: Fixed, x: Fixed | None = None, dx: float = 1.0, axis: Constant = -1) -> Array:
    heights = np.moveaxis(as_floats(y), axis, -1)
    if x is None:
        widths = np.full(1, dx, heights.dtype)
    else:
        widths = np.diff(x if x.ndim == 1 else np.moveaxis(x, axis, -1))
    return (widths * (heights[..., 1:] + heights[..., :-1]) * _in_dtype_of(heights, 0.5)).sum(-1)


def _slopes(f: Array, spacing: float, axis: int) -> Array:
    found = np.empty_like(f)
    values, slopes, step = np.swapaxes(f, 0, axis), np.swapaxes(found, 0, axis), _in_dtype_of(f, spacing)
    if len(values) < 2:
        refuse("np.gradient needs two items along each axis")
    slopes[1:-1] = (values[2:] - values[:-2]) / (step + step)
    slopes[0], slopes[-1] = (values[1] - values[0]) / step, (values[-1] - values[-2]) / step
    return found


@composes(np.gradient)
def _gradient(f: Fixed, *spacings: float, axis: Constant | None = None) -> Array | tuple[Array, ...]:
    axes = [*range(f.ndim)] if axis is None else [axis]
    steps = spacings if len(spacings) > 1 else (*spacings, 1.0)[:1] * len(axes)
    found = [_slopes(as_floats(f), steps[position], axes[position]) for position in [*range(len(axes))]]
    return found[0] if len(found) == 1 else tuple(found)


@composes(np.correlate)
def _correlate(a: Fixed, v: Fixed, mode: Literal["valid", "same", "full"] = "valid") -> Array:
    if len(a) < len(v):
        return np.convolve(v.conj(), a[::-1], mode)[::-1].copy()
    return np.convolve(a, v[::-1].conj(), mode)


@composes(np.corrcoef)
def _corrcoef(x: Fixed, y: Fixed | None = None, rowvar: bool = True) -> Array:
    covariances = np.cov(x, y, rowvar=rowvar)
    spreads = np.sqrt(np.diag(covariances))
    return np.clip(covariances / spreads[:, None] / spreads, -1, 1)
