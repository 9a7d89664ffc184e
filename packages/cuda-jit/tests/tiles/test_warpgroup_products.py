"""Products whose shapes suit Hopper's warpgroups. The CPU device models those, and other GPUs use `mma`."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from cuda_jit import cuda

rng = np.random.default_rng(0)
tile = cuda.tile


def matmul(c, a, b, rows, columns, depth):
    i, j = cuda.blockIdx.y * rows, cuda.blockIdx.x * columns
    total = tile.zeros((rows, columns), c.dtype)
    for k in range(0, a.shape[1], depth):
        first, second = tile.load(a, (i, k), (rows, depth)), tile.load(b, (k, j), (depth, columns))
        total += tile.matmul(first, second, "tf32")
    tile.store(c, (i, j), total)


def dtype_of(name):
    return np.dtype(getattr(np, name, None) or getattr(pytest.importorskip("ml_dtypes"), name))


def whole_numbers(shape, dtype=np.float16, order="C"):
    """Their products are exact in every format."""
    return np.asarray(rng.integers(0 if dtype == np.uint8 else -4, 5, shape).astype(dtype), order=order)


def instructions_of(kernel):
    """What Hopper runs."""
    return "".join(each.inspect_asm((9, 0)) for each in kernel.overloads.values())


# The dtypes and the orders of the operands, the tiles' rows, columns and depth, and the block.
CASES = [
    ("float16", "CC", (64, 64, 64), 128),
    ("float16", "CF", (64, 24, 32), 128),
    ("float16", "FC", (128, 32, 16), (32, 4)),
    ("float16", "FF", (64, 16, 128), 256),
    ("float16", "CC", (128, 80, 48), 256),
    ("float16", "FC", (128, 16, 32), 256),
    ("bfloat16", "CC", (64, 128, 16), 256),
    ("int8", "CF", (64, 32, 64), 128),
    ("uint8", "FF", (64, 16, 32), 128),
    ("float8_e4m3fn float8_e5m2", "CF", (128, 16, 128), 128),
    ("float8_e4m3fn", "FF", (64, 16, 32), 128),
    ("float32", "CF", (64, 16, 16), 128),
]


@pytest.mark.parametrize(("dtypes", "orders", "shape", "block"), CASES)
def test_each_kind_of_operand(dtypes, orders, shape, block):
    kernel, names = cuda.jit(matmul, promotion="numpy", fastmath="float8" in dtypes), dtypes.split()
    rows, columns, depth = shape
    for m, n, k in [(rows, columns, 6 * depth), (rows + 3, columns - 1, depth + 5)]:
        a = whole_numbers((m, k), dtype_of(names[0]), orders[0])
        b = whole_numbers((k, n), dtype_of(names[-1]), orders[1])
        c = np.full((m, n), 7, np.int32 if "int" in dtypes else np.float32)
        kernel[(1, -(-m // rows)), block](c, a, b, *shape)
        assert_array_equal(c, a.astype(float) @ b.astype(float))
    assert "wgmma.mma_async" in instructions_of(kernel)


def test_sums_of_fp8_keep_all_their_bits_without_fastmath():
    a, b = (rng.normal(size=(64, 64)).astype(dtype_of("float8_e4m3fn")) for _ in range(2))
    c, kernel = np.zeros((64, 64), np.float32), cuda.jit(matmul)
    kernel[1, 128](c, a, b.T, 64, 64, 64)
    assert_allclose(c, a.astype(float) @ b.astype(float).T, atol=2e-5)
    assert "wgmma" not in instructions_of(kernel)


def test_tf32_rounds_to_the_nearest():
    a, b = rng.normal(size=(2, 64, 64)).astype(np.float32)
    c = np.zeros((64, 64), np.float32)
    cuda.jit(matmul)[(4, 1), 128](c, a, b.T, 64, 16, 32)
    short_a, short_b = (((x.view(np.int32) + 0x1000) & -0x2000).view(np.float32) for x in (a, b))
    assert_allclose(c, short_a.astype(float) @ short_b.T, atol=1e-4)


def test_computed_operands():
    @cuda.jit(promotion="numpy")
    def chain(out, x, y):
        a, b = tile.load(x, (0, 0), x.shape), tile.load(y, (0, 0), y.shape)
        scores = a @ b.T
        weights = (scores - scores.max(axis=1, keepdims=True)).astype(np.float16)
        tile.store(out, (0, 0), weights @ (b + 1) + (a * 2) @ b[:16] + scores.sum(axis=0)[:16])

    x, y, out = whole_numbers((64, 16)), whole_numbers((48, 16)), np.zeros((64, 16), np.float32)
    chain[1, 128](out, x, y)
    x, y = x.astype(float), y.astype(float)
    scores = x @ y.T
    weights = scores - scores.max(axis=1, keepdims=True)
    assert_array_equal(out, weights @ (y + 1) + 2 * x @ y[:16] + scores.sum(axis=0)[:16])
    assert "mma.sync" not in instructions_of(chain)


def test_two_sums_in_a_loop_that_is_itself_repeated():
    @cuda.jit(promotion="numpy")
    def gated(out, x, w, turns):
        for n in range(len(out)):
            left = right = tile.zeros((64, 16), np.float32)
            for k in range(16, 16 * (turns + n), 16):
                rows = tile.load(x, (0, k), (64, 16))
                left += rows @ tile.load(w, (k, 0), (16, 16))
                right += rows @ tile.load(w, (k, 16), (16, 16))
            tile.store(out[n], (0, 0), left * right)

    x, w, out = whole_numbers((64, 160)), whole_numbers((160, 32)), np.ones((3, 64, 16), np.float32)
    for turns in (0, 7):
        gated[1, 128](out, x, w, turns)
        for n, found in enumerate(out):
            both = x[:, 16 : 16 * (turns + n)].astype(float) @ w[16 : 16 * (turns + n)]
            assert_array_equal(found, both[:, :16] * both[:, 16:])
    assert "wgmma.wait_group.sync.aligned 2" in instructions_of(gated)


def test_an_exponential_of_sums_is_within_a_rounding_of_its_argument():
    @cuda.jit(promotion="numpy")
    def exponentials(out, x, y):
        tile.store(out, (0, 0), np.exp(tile.load(x, (0, 0), (64, 16)) @ tile.load(y, (0, 0), (16, 16))))

    x, out = rng.uniform(-80, 80, (64, 16)).astype(np.float16), np.zeros((64, 16), np.float32)
    x[0, :3] = 0, -200, 200
    exponentials[1, 128](out, x, np.eye(16, dtype=np.float16))
    assert_array_equal(out[0, :3], [1, 0, np.inf])
    x, out = x[1:].astype(float), out[1:]
    assert (abs(out / np.exp(x) - 1) < (abs(x) + 3) * 2.0**-23).all()


PIPELINE = """
    @cuda.jit
    def gram(out, x):
        total = cuda.tile.zeros((128, 16), np.float32)
        for k in range(0, x.shape[1], 48):
            total += cuda.tile.load(x, (0, k), (128, 48)) @ cuda.tile.load(x, (0, k), (16, 48)).T
        cuda.tile.store(out, (0, 0), total.astype(np.float16))

    x, out = (np.arange(128 * 296) % 3).reshape(128, 296).astype(np.float16), np.zeros((128, 16), np.float16)
    gram[1, 256](out, x)
    code = gram.overloads[gram.signatures[0]].inspect_asm((9, 0))
    print((out == x.astype(float) @ x[:16].T).all(), "wgmma" in code)
"""


def test_the_checker_finds_no_race_with_products_that_lag(run_script):
    assert run_script(PIPELINE, CUDA_JIT_CHECK="1") == "True True"


def test_hopper_can_run_the_products_of_other_gpus(run_script):
    assert run_script(PIPELINE, CUDA_JIT_SKIP="warpgroups") == "True False"


@pytest.mark.parametrize("threads", [64, 128])
def test_a_computed_operand_that_a_loop_reuses(threads):
    @cuda.jit(promotion="numpy")
    def kernel(out, x, y):
        doubled, total = tile.load(x, (0, 0), (64, 32)) * 2, tile.zeros((64, 16), np.float32)
        for j in range(0, len(y), 16):
            total += np.exp2(doubled @ tile.load(y, (j, 0), (16, 32)).T / 64)
        tile.store(out, (0, 0), total)

    x, y, out = whole_numbers((60, 30)), whole_numbers((48, 30)), np.zeros((60, 16), np.float32)
    kernel[1, threads](out, x, y)
    assert_allclose(out, np.exp2(x.astype(float) @ y.T / 32).reshape(60, 3, 16).sum(axis=1), rtol=1e-6)


@pytest.mark.filterwarnings("ignore:.*debug=True with opt=True")
@pytest.mark.parametrize("is_of_each_thread", [False, True])
def test_no_warpgroup_waits_for_threads_that_an_exception_has_ended(is_of_each_thread):
    @cuda.jit(debug=True)
    def kernel(out, x, limit):
        if (cuda.threadIdx.x if is_of_each_thread else len(x)) >= limit:
            raise ValueError
        rows = tile.load(x, (0, 0), (64, 16))
        tile.store(out, (0, 0), rows @ rows.T)

    x, out = whole_numbers((64, 16)), np.zeros((64, 64), np.float32)
    kernel[1, 128](out, x, 128)
    assert_array_equal(out, x.astype(float) @ x.T)
    with pytest.raises(ValueError):
        kernel[1, 128](out, x, 32)
    assert ("wgmma" in instructions_of(kernel)) != is_of_each_thread
