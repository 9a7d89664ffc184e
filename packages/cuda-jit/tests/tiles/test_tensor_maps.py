"""Loads that hot variants make by tensor map on Hopper. The CPU device models those too."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import cuda_codegen
from cuda_jit import cuda

rng = np.random.default_rng(0)
tile = cuda.tile


@pytest.fixture(autouse=True)
def hot_at_once(monkeypatch):
    monkeypatch.setenv("CUDA_JIT_RESPECIALIZE", "always")


def whole_numbers(shape, dtype=np.float16, order="C"):
    return np.asarray(rng.integers(-4, 5, shape).astype(dtype), order=order)


def hot_variant_of(kernel):
    """The program, Hopper's target, and the facts."""
    (compiled,) = kernel._kernels.values()
    (variants,) = compiled._loaded.values()
    (facts,) = (variant.facts for variant in variants.all if variant.hot)
    return compiled.program, "sm_90", facts


def maps_of(kernel):
    """The arrays that Hopper would copy by tensor map."""
    manifest = cuda_codegen.build(*hot_variant_of(kernel)).manifest
    return [each["array"] for each in manifest.get("tensor_maps", ())]


def matmul(c, a, b, rows, columns, depth):
    i, j = cuda.blockIdx.y * rows, cuda.blockIdx.x * columns
    total = tile.zeros((rows, columns), c.dtype)
    for k in range(0, a.shape[1], depth):
        total += tile.load(a, (i, k), (rows, depth)) @ tile.load(b, (k, j), (depth, columns))
    tile.store(c, (i, j), total)


@pytest.mark.parametrize(
    ("dtype", "orders", "shape", "threads", "sizes"),
    [
        (np.float16, "CC", (128, 80, 64), 256, (136, 88, 600)),
        (np.float16, "FF", (128, 16, 16), 128, (72, 24, 40)),
        (np.int8, "CF", (64, 32, 64), 256, (70, 40, 400)),
    ],
)
def test_products_with_ragged_edges(dtype, orders, shape, threads, sizes):
    kernel, (m, n, k) = cuda.jit(matmul), sizes
    c = np.zeros((m, n), np.int32 if dtype is np.int8 else np.float32)
    for _ in range(2):  # the second launch has other addresses
        a, b = whole_numbers((m, k), dtype, orders[0]), whole_numbers((k, n), dtype, orders[1])
        kernel[(-(-n // shape[1]), -(-m // shape[0])), threads](c, a, b, *shape)
        assert_array_equal(c, a.astype(float) @ b.astype(float))
    assert maps_of(kernel) == ["a", "b"]


def test_a_plain_product_of_whole_tiles_does_without():
    kernel, (a, b), c = cuda.jit(matmul), whole_numbers((2, 64, 64)), np.zeros((64, 64), np.float32)
    kernel[1, 128](c, a, b, 64, 64, 16)
    assert_array_equal(c, a.astype(float) @ b)
    assert maps_of(kernel) == []


def test_parts_of_arrays_in_nested_loops():
    """The products are waited for in each turn, and some tiles lie outside their arrays."""

    @cuda.jit(promotion="numpy")
    def kernel(out, x, y):
        first = tile.load(x[1], (0, 0), (64, 16))
        for part in range(len(out)):
            total = tile.zeros((64, 16), np.float32)
            for j in range(-16, x.shape[1], 16):
                scores = first @ tile.load(x, (part, j, 0), (16, 16)).T
                total = scores.astype(np.float16) @ tile.load(y[-1], (j, 16), (16, 16)) - total
            tile.store(out[part], (0, 0), total)

    x, y, out = whole_numbers((2, 96, 16)), whole_numbers((3, 96, 32)), np.ones((3, 64, 16), np.float32)
    kernel[1, 128](out, x, y)
    signs = np.repeat([-1.0, 1] * 3, 16)
    assert_array_equal(out[:2], x[1, :64].astype(float) @ x.mT * signs @ y[-1, :, 16:])
    assert not out[2].any()
    assert maps_of(kernel) == ["x", "y"]


@pytest.mark.parametrize(("length", "start", "fill"), [(68, 0, 0), (72, 4, 0), (72, 0, 1)])
def test_what_a_tensor_map_cannot_copy(length, start, fill):
    @cuda.jit
    def gram(out, x):
        total = tile.zeros((64, 64), np.float32)
        for k in range(start, x.shape[1], 32):
            rows = tile.load(x, (0, k), (64, 32), fill)
            total += rows @ rows.T
        tile.store(out, (0, 0), total)

    x, out = whole_numbers((64, length)), np.zeros((64, 64), np.float32)
    gram[1, 128](out, x)
    padded = np.pad(x.astype(float), [(0, 0), (0, 32)], constant_values=fill)[:, start : start + 96]
    assert_array_equal(out, padded @ padded.T)
    assert maps_of(gram) == []


@pytest.mark.parametrize("turns", [0, 1, 5])
def test_two_warpgroups_that_take_turns(turns):
    @cuda.jit
    def kernel(out, x, y, length):
        first, total = tile.load(x, (0, 0), (128, 16)), tile.zeros((128, 128), np.float32)
        for j in range(0, length[0], 80):
            scores = first @ tile.load(x, (j, 0), (80, 16)).T
            total += scores.astype(np.float16) @ tile.load(y, (j, 0), (80, 128))
        tile.store(out, (0, 0), total)

    x, y, out = whole_numbers((400, 16)), whole_numbers((400, 128)), np.ones((128, 128), np.float32)
    kernel[1, 256](out, x, y, np.array([end := 80 * turns]))
    assert_array_equal(out, x[:128].astype(float) @ x[:end].T @ y[:end])
    assert "bar.arrive" in cuda_codegen.ptx_text(*hot_variant_of(kernel))
