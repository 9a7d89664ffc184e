"""A function of tiles gives what it gives for NumPy's arrays."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from cuda_jit import cuda

rng = np.random.default_rng(0)
tile = cuda.tile


@cuda.jit(promotion="numpy")
def on_tiles(outs, x, function):
    results = function(tile.load(x, (0, 0), x.shape))
    for out, result in zip(outs, results):  # noqa: B905
        tile.store(out, 0, result.ravel())


def arithmetic(x):
    y = x * 2 - x[:1] / 3
    y += 1
    return (
        y,
        np.where(x > 0, x, -np.inf),
        np.float16(np.exp(x)),
        np.clip(x, -1, 0.5),
        (x * 9).astype(np.int8) // 2,
    )


def reductions(x):
    return (
        x.sum(axis=0),
        x.max(axis=1),
        x - x.mean(),
        np.min(x, axis=0, keepdims=True) + x.std(axis=1)[:, None],
    )


def searches(x):
    return x.argmax(axis=1), (x > 0).sum(axis=1), (x > 1).any(axis=0), x[0] * 0 + x.argmin(), x.cumsum(axis=1)


def composed(x):
    return (
        np.tril(x, 1),
        np.outer(x[0], x[1]).mT,
        np.stack((np.flip(x, 0), x)),
        np.linalg.norm(x, axis=1) + np.ptp(x),
    )


def arrangements(x):
    return (
        x.T,
        x[1:, ::-2],
        x[-1],
        x.reshape(-1, x.shape[0]),
        np.concatenate((x, x[:2])),
        x[..., None] * x[0, 1],
    )


@pytest.mark.parametrize(
    ("function", "shape", "threads"),
    [
        (arithmetic, (6, 20), 64),
        (reductions, (3, 200), 96),
        (reductions, (37, 5), 64),
        (reductions, (2, 256), 128),
        (composed, (3, 4), 32),
        (searches, (5, 12), 64),
        (arrangements, (4, 10), 32),
    ],
)
def test_as_numpy(function, shape, threads):
    x = rng.normal(size=shape).astype(np.float32)
    expected = function(x)
    outs = tuple(np.zeros(each.size, each.dtype) for each in expected)
    on_tiles[1, threads](outs, x, function)
    for out, each in zip(outs, expected, strict=True):
        assert_allclose(out, each.ravel(), rtol=1e-3 if out.itemsize == 2 else 1e-5, atol=1e-5)


def test_extremes_keep_a_nan():
    x = rng.normal(size=(4, 70)).astype(np.float32)
    x[1, 69] = x[2, 3] = np.nan
    outs = np.zeros(4, np.float32), np.zeros(4, int)
    on_tiles[1, 64](outs, x, lambda t: (t.max(axis=1), t.argmin(axis=1)))
    assert_array_equal(outs[0], x.max(axis=1))
    assert_array_equal(outs[1], x.argmin(axis=1))


@pytest.mark.parametrize(("dtype", "shape"), [(np.int8, (8, 32)), (np.float32, (40, 32))])
def test_items_outside_the_array_are_filled_or_skipped(dtype, shape):
    @cuda.jit
    def move(window, target, x, i, j):
        held = tile.load(x, (i, j), window.shape, fill=-1)
        tile.store(window, (0, 0), held)
        tile.store(target, (i, j), held)

    x = rng.integers(0, 100, (20, 48)).astype(dtype)
    for i, j in [(0, 0), (-3, -16), (15, 32), (2, 5), (-1, 41), (50, 0)]:
        window, target = np.zeros(shape, dtype), np.zeros_like(x)
        move[1, 32](window, target, x, i, j)
        part = np.s_[60 + i : 60 + i + shape[0], 60 + j : 60 + j + shape[1]]
        covered = np.zeros((200, 200), bool)
        covered[part] = True
        assert_array_equal(window, np.pad(x, 60 + 40, constant_values=-1)[40:, 40:][part])
        assert_array_equal(target, x * covered[60:80, 60:108])


def test_a_tile_with_fewer_axes_covers_the_last_ones():
    @cuda.jit
    def shift(out, x):
        plane = cuda.blockIdx.x
        tile.store(out, (plane, 0, 0), tile.load(x, (plane - 1, 0, 0), (2, 4), fill=-1))

    x, out = np.arange(16).reshape(2, 2, 4), np.zeros((5, 2, 4), int)
    shift[6, 32](out[:4], x)
    assert_array_equal(out, np.concatenate([np.full((1, 2, 4), -1), x, np.full((1, 2, 4), -1), x[:1] * 0]))


def test_each_item_is_added_once_though_many_threads_hold_it():
    @cuda.jit
    def column_sums(totals, x):
        tile.atomic_add(totals, 0, tile.load(x, (8 * cuda.blockIdx.x, 0), (8, 6)).sum(axis=0))

    x, totals = rng.integers(0, 2**40, (30, 5)), np.zeros(5, int)
    column_sums[4, 160](totals, x)
    assert_array_equal(totals, x.sum(axis=0))


def test_tile_code_and_thread_code_mix():
    @cuda.jit
    def kernel(out, x):
        t = cuda.threadIdx.y * cuda.blockDim.x + cuda.threadIdx.x
        staged = cuda.shared.array(96, np.float64)
        staged[95 - t] = x[t]
        mine = tile.from_threads(x[t])
        total = mine.sum()
        if total > 0:
            mine = mine - tile.load(staged, 0, 96)
        tile.store(staged, 0, mine[::-1])
        out[t] = tile.to_threads(mine) + 2 * staged[t] + total + mine[t // 2]

    x, out = rng.random(96), np.zeros(96)
    kernel[1, (48, 2)](out, x)
    mine = x - x[::-1]
    assert_allclose(out, mine + 2 * mine[::-1] + x.sum() + mine[np.arange(96) // 2])


@pytest.mark.parametrize("debug", [False, True])
def test_tiles_pass_through_functions_and_loops(debug):
    @cuda.jit(device=True)
    def halved(values, count):
        if count == 0:
            return values, 1
        return values / 2, count + 1

    def bent(value):
        steps = 0
        while value > 0.25 * steps:
            steps += 1
        return steps + table[steps % 3] if steps else math.sqrt(-value)

    table = np.array([10.0, 20.0, 30.0])

    @cuda.jit(debug=debug, opt=not debug)
    def kernel(out, x):
        values, count = tile.load(x, 0, 50), 0
        while True:
            values, count = halved(values, count)
            if np.abs(values).max() < 1:
                break
        tile.store(out, 0, tile.map(bent, values) + count * tile.arange(50))

    x, out = np.linspace(-7, 7, 50), np.zeros(50)
    kernel[1, 32](out, x)
    assert_allclose(out, np.array([bent(each) for each in x / 8]) + 4 * np.arange(50))
