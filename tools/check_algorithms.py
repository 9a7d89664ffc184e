"""Compares cuda.algorithms and the operations on device arrays with NumPy, for every dtype.

Usage: check_algorithms.py [DTYPE ...]   or   check_algorithms.py huge

The tests cover a few dtypes, since each takes its own compiles. `huge` runs each algorithm on more than 2**32
items, and needs a GPU with 60 GB.
"""

import functools
import itertools
import operator
import sys
import traceback
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from cuda_jit import cuda
from cuda_jit.library.algorithms.kernels.tiling import TILINGS

DTYPES = [
    "?",
    "i1",
    "u1",
    "i2",
    "u2",
    "i4",
    "u4",
    "i8",
    "u8",
    "f2",
    "f4",
    "f8",
    "c8",
    "c16",
    "m8[s]",
    "M8[s]",
]
OPERATORS = "add sub mul truediv floordiv mod pow and_ or_ xor lshift rshift lt le gt ge"
ON_TIMES = "add sub mul truediv lt le gt ge"
run, rng = cuda.algorithms, np.random.default_rng(0)


def sizes_for(kernel: str) -> list[int]:
    tiles = {tiling.tile for tiling in TILINGS[kernel]}
    return [0, 1, 33, *(tile + step for tile in tiles for step in (-1, 0, 1)), 33 * max(tiles) + 5]


def small(dtype: np.dtype, size: int | tuple[int, ...]) -> np.ndarray:
    """Whole numbers, whose float sums are exact however they are grouped."""
    values = rng.integers(0 if dtype.kind in "bu" else -2, 3, size)
    return (values + 1j * rng.permutation(values) if dtype.kind == "c" else values).astype(dtype)


def wild(dtype: np.dtype, size: int) -> np.ndarray:
    """Any bits, with many repeats and special values."""
    if dtype.kind == "b":
        return small(dtype, size)
    values = rng.integers(0, 256, size * dtype.itemsize, np.uint8).view(dtype)
    if dtype.kind in "fc":
        parts = values.view(values.real.dtype)
        parts[::3] = rng.choice([0.0, -0.0, np.inf, -np.inf, np.nan, -np.nan, 1], parts[::3].size)
    else:
        values[::3] = np.array(rng.choice([0, -1, 2**63 - 1, -(2**63)], values[::3].size)).astype(dtype)
    return values


def same(got: Any, want: Any, tolerance: float = 0) -> None:
    got, want = np.asarray(got), np.asarray(want)
    assert (got.dtype, got.shape) == (want.dtype, want.shape), (got.dtype, want.dtype, got.shape, want.shape)
    if tolerance and want.dtype.kind in "fc":
        assert_allclose(got, want, tolerance * np.finfo(want.dtype).eps)
    else:
        assert_array_equal(got, want)


def sums(dtype: np.dtype) -> None:
    if dtype.kind == "M":
        return
    result = dtype if dtype.itemsize >= 4 or dtype.kind == "f" else None
    for size in sizes_for("scan") + sizes_for("reduce"):
        x = small(dtype, size)
        d, total = cuda.to_device(x), x.cumsum(dtype="f4").astype(dtype) if dtype == "f2" else x.cumsum()
        total = total.astype(result or total.dtype)
        same(run.scan(d), total)
        same(run.reduce(d), total[-1] if size else total.sum().astype(total.dtype))
        same(run.scan(d, exclusive=True), np.concatenate([np.zeros(1, total.dtype), total])[:-1])
    offsets = np.sort(rng.integers(0, size, 40))
    wide = x.astype("f4") if dtype == "f2" else x
    want = [wide[a:b].sum() for a, b in itertools.pairwise(offsets)]
    same(run.reduce_segments(d, offsets), np.array(want).astype(total.dtype))


def sorts(dtype: np.dtype) -> None:
    for size in [4096, 4097, *sizes_for("sort"), *sizes_for("argsort")]:
        x = wild(dtype, size)
        d, order = cuda.to_device(x), np.argsort(x, kind="stable")
        same(run.argsort(d), order)
        assert run.sort(d).copy_to_host().tobytes() == x[order].tobytes()
        if dtype.kind != "c":  # NumPy's choice among complex NaNs differs by version
            same(run.unique(d), np.unique(x))


def selections(dtype: np.dtype) -> None:
    zero = np.zeros((), dtype)[()]
    for size in sizes_for("select"):
        x = wild(dtype, size)
        d = cuda.to_device(x)
        same(run.select(d, lambda item: item != zero), x[x != zero])
        if dtype.kind in "biuf":
            x = (rng.normal(size=size) * 40).astype(dtype)
            for bins, limits in (7, (-10, 61)), (9, None), ([-3, 0, 1, 50], None):
                same(run.histogram(cuda.to_device(x), bins, limits), np.histogram(x, bins, limits)[0])


def reductions(dtype: np.dtype) -> None:
    x = small(dtype, (3, 70, 40))
    d = cuda.to_device(x)
    names = {"M": "min max", "m": "min max sum mean"}.get(dtype.kind, "min max sum mean any all")
    for name in names.split():
        for axis in None, 1, -1, (0, 2):
            same(getattr(d, name)(axis), getattr(x, name)(axis), tolerance=4)


def operators(dtype: np.dtype) -> None:
    x, y = small(dtype, 50), abs(small(np.dtype("i1"), 50))
    for function in (
        getattr(operator, name) for name in (ON_TIMES if dtype.kind in "mM" else OPERATORS).split()
    ):
        for other in y.astype(dtype), 3:
            try:
                want = function(x, other)
            except TypeError:
                continue
            same(function(cuda.to_device(x), other if np.isscalar(other) else cuda.to_device(other)), want, 8)
    for target in "?", "i2", "f2", "c8":
        same(cuda.to_device(x).astype(target), x.astype(target))


def huge() -> None:
    size = 2**32 + 12_345

    @cuda.jit
    def number(x: Any) -> None:
        for i in range(cuda.grid(1), len(x), cuda.gridsize(1)):
            x[i] = i % 251

    x = cuda.device_array(size, np.uint8)
    number[4096, 256](x)
    counts = size // 251 + (np.arange(251) < size % 251)
    total, ends = int(counts @ np.arange(251)), counts.cumsum()
    assert run.reduce(x) == x.sum() == total
    assert run.scan(x)[-1] == total
    cuda.synchronize()
    same(run.histogram(x, 251, (0, 251)), counts)
    same(run.reduce_segments(x, np.array([0, 3, size])), np.array([3, total - 3], np.uint64))
    assert run.select(x, lambda item: item < 251).size == size
    same(run.unique(x), np.arange(251, dtype=np.uint8))
    same(run.sort(x)[ends - 1], np.arange(251, dtype=np.uint8))
    same(run.argsort(x)[ends - 1], np.arange(251) + 251 * (counts - 1))


def checks(names: list[str]) -> Iterator[tuple[str, Callable[[], None]]]:
    if names == ["huge"]:
        yield "huge", huge
        return
    for dtype in map(np.dtype, names or DTYPES):
        for check in sums, sorts, selections, reductions, operators:
            yield f"{check.__name__} of {dtype}", functools.partial(check, dtype)


def main() -> int:
    warnings.simplefilter("ignore")
    failed = 0
    for name, check in checks(sys.argv[1:]):
        try:
            check()
            print(f"{name}: right", flush=True)
        except Exception:
            failed += 1
            print(f"{name}: FAILED\n{traceback.format_exc(limit=3)}", flush=True)
    return failed


if __name__ == "__main__":
    sys.exit(main())
