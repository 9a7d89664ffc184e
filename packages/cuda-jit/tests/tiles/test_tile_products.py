"""Matrix products of tiles, against NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from cuda_jit import cuda

rng = np.random.default_rng(0)
tile = cuda.tile


@cuda.jit(promotion="numpy")
def matmul(c, a, b, rows, columns, depth, precision: cuda.Static[str] = "exact"):
    i, j = cuda.blockIdx.y * rows, cuda.blockIdx.x * columns
    total = tile.zeros((rows, columns), c.dtype)
    for k in range(0, a.shape[1], depth):
        total += tile.matmul(
            tile.load(a, (i, k), (rows, depth)), tile.load(b, (k, j), (depth, columns)), precision
        )
    tile.store(c, (i, j), total)


def product(a, b, dtype, shape, threads, *precision):

    c = np.full((len(a), b.shape[1]), 7, dtype)
    matmul[(-(-c.shape[1] // shape[1]), -(-len(c) // shape[0])), threads](c, a, b, *shape, *precision)
    return c


def whole_numbers(shape, dtype):
    """Their products are exact in every format."""
    return rng.integers(-4, 5, shape).astype(dtype)


@pytest.mark.parametrize(
    ("shape", "threads", "orders"),
    [((32, 32, 32), 64, "CC"), ((32, 16, 16), 32, "FF"), ((48, 24, 16), 96, "CF"), ((5, 3, 7), 64, "CC")],
)
def test_float16_at_aligned_and_odd_sizes(shape, threads, orders):
    for m, n, k in [(64, 48, 208), (37, 29, 51), (8, 8, 8), (9, 8, 0)]:
        a, b = (
            np.asarray(whole_numbers(s, np.float16), order=o)
            for s, o in zip([(m, k), (k, n)], orders, strict=True)
        )
        assert_array_equal(product(a, b, np.float32, shape, threads), a.astype(float) @ b.astype(float))


@pytest.mark.parametrize(
    ("first", "second"),
    [("bfloat16", "bfloat16"), ("float8_e4m3fn", "float8_e5m2"), ("float8_e4m3fn", "float16")],
)
def test_floats_that_numpy_lacks(first, second):
    ml_dtypes = pytest.importorskip("ml_dtypes")
    a, b = (
        whole_numbers((40, 80), getattr(ml_dtypes, first)),
        whole_numbers((80, 16), getattr(ml_dtypes, second, second)),
    )
    assert_array_equal(product(a, b, np.float32, (16, 16, 32), 32), a.astype(float) @ b.astype(float))


@pytest.mark.parametrize(("dtype", "order"), [(np.int8, "F"), (np.uint8, "C")])
def test_bytes_give_int32(dtype, order):
    a = rng.integers(0, 256, (40, 112)).astype(dtype)
    b = np.asarray(rng.integers(-128, 128, (112, 48)), np.int8, order=order)
    assert_array_equal(product(a, b, np.int32, (32, 48, 32), 64), a.astype(int) @ b.astype(int))


def test_float32_is_exact_unless_tf32_is_asked_for():
    a, b = rng.normal(size=(2, 36, 36)).astype(np.float32)
    assert_allclose(product(a, b, np.float32, (16, 16, 8), 64), a.astype(float) @ b, atol=1e-5)
    short_a, short_b = (((x.view(np.int32) + 0x1000) & -0x2000).view(np.float32) for x in (a, b))
    found = product(a, b, np.float32, (16, 16, 8), 64, " TF32")
    assert_allclose(found, short_a.astype(float) @ short_b, atol=3e-5)


def test_strided_float64_operands():
    a, b = rng.normal(size=(2, 40, 40))
    found = product(cuda.to_device(a)[::2, ::-1], cuda.to_device(b)[:, 1::3], np.float64, (8, 12, 6), 32)
    assert_allclose(found, a[::2, ::-1] @ b[:, 1::3], atol=1e-12)


@pytest.mark.parametrize("threads", [32, (32, 3)])
def test_products_that_feed_products(threads):
    @cuda.jit(promotion="numpy")
    def chain(out, vector, x, y):
        a, b = tile.load(x, (0, 0), x.shape), tile.load(y, (0, 0), y.shape)
        scores = a @ b.T
        weights = (scores - scores.max(axis=1, keepdims=True)).astype(np.float16)
        tile.store(out, (0, 0), weights @ b + (b.T @ weights.T).T + a)
        tile.store(vector, 0, b @ a[3])

    x, y = whole_numbers((32, 16), np.float16), whole_numbers((24, 16), np.float16)
    out, vector = np.zeros((32, 16), np.float32), np.zeros(24, np.float32)
    chain[1, threads](out, vector, x, y)
    scores = x.astype(float) @ y.T
    assert_array_equal(out, 2 * (scores - scores.max(axis=1, keepdims=True)) @ y + x)
    assert_array_equal(vector, y.astype(float) @ x[3])


def test_a_loop_that_writes_what_it_loads_next():
    @cuda.jit
    def powers(chain):
        first = tile.load(chain, (0, 0, 0), (16, 16))
        for n in range(1, len(chain)):
            tile.store(chain, (n, 0, 0), tile.load(chain, (n - 1, 0, 0), (16, 16)) @ first)

    chain = np.zeros((5, 16, 16), np.float16)
    chain[0] = np.eye(16)[rng.permutation(16)]
    powers[1, 64](chain)
    assert_array_equal(chain, [np.linalg.matrix_power(chain[0].astype(int), n + 1) for n in range(5)])


def test_tiles_may_pass_48_kib_beside_the_launchs_dynamic_memory():
    @cuda.jit
    def kernel(out, sizes, a):
        own = cuda.shared.array(0, np.int32)
        own[cuda.threadIdx.x] = cuda.threadIdx.x
        rows = tile.load(a, (0, 0), (8, 1664))
        tile.store(out, (0, 0), rows @ rows.T)
        sizes[cuda.threadIdx.x] = own.size + own[cuda.threadIdx.x]

    a, out, sizes = whole_numbers((8, 1664), np.float32), np.zeros((8, 8), np.float32), np.zeros(32, int)
    kernel[1, 32, 0, 400](out, sizes, a)
    assert_array_equal(out, a @ a.T)
    assert_array_equal(sizes, 100 + np.arange(32))
