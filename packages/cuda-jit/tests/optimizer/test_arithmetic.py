"""Results at the edges of what the optimiser proves, in every variant."""

import itertools
import operator
import runpy

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from cuda_codegen.analysis import intervals
from cuda_jit import cuda

TABLE = np.array([2**31 - 1, -(2**31), 2**31, 5])


def sums(small, n, out):
    up = down = table = 0
    for i in range(8):
        up += 2**28
        down -= np.int64(small[i]) + 2**28
        for _ in range(i & 1):
            table += TABLE[i // 2]
    count = 0
    while count < n:
        count += 2**29 + 1
    out[0], out[1], out[2], out[3] = up, down, table, count * 3
    out[4], out[5] = divmod(np.int64(np.int32(down + 2**30)) - up, n)
    out[6] = (n + n + 2) >> 1


def test_sums_that_just_pass_32_bits(jit):
    small, (out, expected) = np.ones(8, np.int8), np.zeros((2, 7), np.int64)
    jit(sums)[1, 1](small, 2**30 - 1, out)
    sums(small, 2**30 - 1, expected)
    assert_array_equal(out, expected)


def test_index_whose_parts_pass_32_bits(jit):
    def gather(a, x, y, out):
        big = np.int64(x[0]) * 4
        out[0] = a[big + 3 - np.int64(y[0]) * 4]
        out[1] = a[(big - 4 * 2**30 - 1) * (x[1] & 7 | 1) + 2**30 + 2 - 2**30]
        start = np.int64(x[1] & 7) + (2**31 - 2)
        out[2] = a[start - (2**31 - 2) :][1]

    a, x, y = np.arange(10, 20), np.array([2**30, 5], np.int32), np.array([2**30], np.int32)
    out = np.zeros(3, np.int64)
    jit(gather)[1, 1](a, x, y, out)
    assert out.tolist() == [13, 17, 16]


def test_parameters_named_like_registers(jit):
    @jit
    def compare(gridDim, gridsize, out):
        out[0] = gridDim // 3 + (gridsize > 2)

    out = np.zeros(1, np.int64)
    compare[1, 1](2**40, 3, out)
    assert out[0] == 2**40 // 3 + 1


def test_float16_argument_is_not_taken_for_an_integer(jit):
    @jit
    def sign(x, out):
        out[0] = np.float16(x).view(np.int16) < 0

    out = np.zeros(1, np.bool_)
    for x in (-2.0, 3.0):
        sign[1, 1](np.float16(x), out)
        assert out[0] == (x < 0)


def test_line_tables_keep_a_path_with_a_percent_sign(tmp_path):
    path = tmp_path / "my%20kernels@1.py"
    path.write_text("def mark(a):\n    a[0] = 1")
    kernel = cuda.jit(runpy.run_path(str(path))["mark"], lineinfo=True).specialize(np.zeros(1))
    (ptx,) = kernel.inspect_asm().values()
    assert path.name in ptx


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_variants_round_alike(jit_as, dtype):
    """Constants, unrolling and dropped branches must not change which products are fused."""

    def polynomial(a, b, n, out):
        i = cuda.grid(1)
        total = a[i, 0] * b[i, 0]
        for k in range(a.shape[1]):
            product = a[i, k] * b[i, k]
            total = total * dtype(n) / dtype(7) + product - b[i, k] * a[i, k - 1]
            if n > 5:
                out[i, 1] = product
        out[i, 0] = total + a[i, 1] * dtype(n)

    a, b = np.random.default_rng(0).normal(size=(2, 256, 3)).astype(dtype)
    results = []
    for kind in ("general", "first", "hot"):
        results.append(np.zeros((256, 2), dtype))
        jit_as(kind, polynomial)[2, 128](a, b, 3, results[-1])
    expected = a[:, 0] * b[:, 0]
    for k in range(3):
        expected = expected * 3 / 7 + a[:, k] * b[:, k] - b[:, k] * a[:, k - 1]
    np.testing.assert_allclose(results[0][:, 0], expected + a[:, 1] * 3, atol=100 * np.finfo(dtype).eps)
    assert results[0].tobytes() == results[1].tobytes() == results[2].tobytes()


WHOLE = (-8, 7)
RANGES = [
    (low, high) for low, high in itertools.combinations_with_replacement([-8, -5, -1, 0, 1, 2, 3, 7], 2)
]
OPERATIONS = {
    **{name: getattr(operator, f"__{name}__") for name in ("add", "sub", "mul", "and", "or", "xor")},
    "shl": lambda a, b: a << b if 0 <= b < 4 else None,
    "ashr": lambda a, b: a >> b if 0 <= b < 4 else None,
    "lshr": lambda a, b: a % 16 >> b if 0 <= b < 4 else None,
    "udiv": lambda a, b: (a % 16) // (b % 16) if b else None,
    "urem": lambda a, b: (a % 16) % (b % 16) if b else None,
    "sdiv": lambda a, b: int(a / b) if b else None,
    "srem": lambda a, b: a - int(a / b) * b if b else None,
}


def pairs_in_ranges():
    for a, b in itertools.product(RANGES, RANGES):
        yield a, b, list(itertools.product(range(a[0], a[1] + 1), range(b[0], b[1] + 1)))


def test_ranges_hold_every_result_of_four_bits():
    for a, b, pairs in pairs_in_ranges():
        claims = [(intervals.exact(name, a, b, WHOLE), each) for name, each in OPERATIONS.items()]
        claims.append((intervals.quotient(a, b), lambda x, y: x // y if y else 0))
        claims.append((intervals.remainder(a, b), lambda x, y: x % y if y else 0))
        for number, (claim, operation) in enumerate(claims):
            results = set(itertools.starmap(operation, pairs)) - {None}
            assert not claim or all(claim[0] <= result <= claim[1] for result in results), (number, a, b)


def test_guards_exclude_no_value_of_four_bits():
    predicates = ["eq", "ne", *(sign + relation for sign in "su" for relation in ("lt", "le", "gt", "ge"))]
    for (a, b, pairs), predicate in itertools.product(pairs_in_ranges(), predicates):
        left = {holds: intervals.given(predicate, holds, a, b) for holds in (True, False)}
        for x, y in pairs:
            holds = getattr(operator, predicate[-2:])(*((x % 16, y % 16) if predicate[0] == "u" else (x, y)))
            assert all(low <= v <= high for v, (low, high) in zip((x, y), left[holds], strict=True))
