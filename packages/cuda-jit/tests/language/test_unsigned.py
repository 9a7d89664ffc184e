"""Unsigned integers against Python's exact ones. Each kernel checks many expressions."""

import collections
import enum
import itertools
import math
import textwrap

import numpy as np
import pytest
from numba import literal_unroll, njit, types
from numba.extending import intrinsic, overload, register_jitable

from cuda_codegen.source.text import function_from
from cuda_jit import cuda

Pair = collections.namedtuple("Pair", "first second")
Size = enum.IntEnum("Size", {"ODD": 3})
Axis = enum.IntEnum("Axis", {"Y": 1})
CONSTANTS = {"BITS": 64, "TABLE": np.array([1, 2, 3]), "SIZES": (1, 2), "NARROW": np.uint8(3), "Size": Size}
MASK = 2**64 - 1
LARGE = [2**63, 2**63 + 12345, 0xDEADBEEFCAFEF00D, MASK - 1, MASK]

HELPERS = """
def darken(level): return max(0, min(level - 128, 255))
def difference(x, y): return x - y
def before(x, by=1): return x - by
def halved(x): return x // 2
def shifted(x): return x >> 1
def both(x, y): return x + y, x - y
def total(*terms): return terms[0] + terms[1] - 128
def first_of(pair): return pair.first // 2
def count_down(n): return 0 if n < 0 else 1 + count_down(n - 1)
def sink(n, x): return x - 1 if n == 0 else sink(n - 1, x) - 1
"""


def build(cases, jit):
    """A function that leaves the `r` of each case in a column of `out`."""
    text = "def function(rows, out):\n  for i in range(len(rows)):\n"
    for column, case in enumerate(cases):
        body = case if "r =" in case else f"r = {case}"
        text += textwrap.indent(
            f"a, b, c = rows[i][0], rows[i][1], rows[i][2]\n{body}\nout[i, {column}] = r\n", "    "
        )
    scope = {"__name__": __name__, "cuda": cuda, "np": np, "math": math, "Pair": Pair, **CONSTANTS}
    scope["literal_unroll"] = literal_unroll if jit else tuple
    scope["selp"] = cuda.selp if jit else lambda test, x, y: x if test else y
    for line in HELPERS.strip().splitlines():
        helper = function_from(line, "<helper>", scope)
        scope[helper.__name__] = cuda.jit(helper, device=True) if jit else helper
    return function_from(text, "<cases>", scope)


def assert_exact(cases, rows, dtype, result=np.float64, in_python=None, **options):
    expected, out = np.zeros((len(rows), len(cases)), object), np.zeros((len(rows), len(cases)), result)
    build(in_python or cases, jit=False)(rows, expected)
    cuda.jit(build(cases, jit=True), **options)[1, 1](np.array(rows, dtype), out)
    wanted = expected.astype(result).T.tolist()
    assert dict(zip(cases, out.T.tolist(), strict=True)) == dict(zip(cases, wanted, strict=True))


SMALL_ROWS = [(0, 5, 2), (3, 10, 200), (200, 3, 10), (7, 7, 1)]
ANY_WIDTH = [
    *("(a - b) // 2", "(a - b) % 360", "(a - b) * 3 + 1", "-(a + b) // 2", "(a - b) ** 3", "~(a + b) // 2"),
    *("int(a - b) // 2", "abs(a + b - c - 1)", "-(a // 2)"),
    *("a - 1", "10 - c", "2 * a - b", "a // 2 - c", "(a & 15) - c", "a * b - 1", "((a - b) << 2) // 3"),
    *(
        "(a - 1) % 10",
        "(a - 4) >> 1",
        "(a - 4) // c",
        "(a - 4) % c",
        "c // (a - 4)",
        "(a - 4) ^ 5",
        "(a - 4) | c",
    ),
    *("a - 1 < 0", "a + 1 - b >= -2", "a - 4 < c", "a - 1 == -1", "a - 4 < b - 6", "a - 1 < 0.5"),
    *("max(a - 1, 0)", "min(a - 1, b, c)", "max((a - 4, b - 20))", "abs(a - 4)", "min(a + b, 255) - c"),
    *("divmod(a - 4, c)[0]", "divmod(a - 4, -3)[1]", "divmod(a + b, c)[0] - 128", "pow(a - 4, 3)"),
    *("int(a) - int(b)", "int(a) - int(b) < c", "(int(a) - int(b)) >> 1", "round(a - 4)", "(a - 4).real"),
    *(
        "float(a - 4)",
        "np.float32(a - 4)",
        "(a - 4) / 2",
        "(a - 4) * 0.5",
        "2.0 ** (a % 3 - 1)",
        "math.fabs(a - 4)",
    ),
    *(
        "np.maximum(a - 4, 0)",
        "np.abs(a - 4)",
        "np.sign(a - 3)",
        "np.clip(a - 4, 0, 9)",
        "selp(c > 5, a - 4, b)",
    ),
    *("(a - 4).bit_length()", "(a - 4).bit_count()", "complex(a - 4, 1).real", "a - 1 in (-1, 2)"),
]
STATEMENTS = [
    "r = a\nr -= 1\nr *= 3\nr //= 2",
    "r = a + b\nr -= c\nr %= 7",
    "r = a - 1 if c > 1 else b",
    "r = a + b if c > 1 else 0\nr -= c",
    "r = a if c > 5 else -1",
    "t = (a + b, a - 4, c - 0)\nr = t[0] - 128 + t[1] // 2",
    "t = (a - 1, b - 1)\nr = t[i % 2]",
    "r = 0.0\nfor x in (a - 1, b * 2):\n  r += x",
    "r = 0.0\nfor k, x in enumerate((a - b, b + c)):\n  r += k + x // 2\n  a = a * b",
    "p = Pair(a + b, a + c)\nif c > 5:\n  p = Pair(a - b, b + c)\nr = p.first // 2 + p[1] - 300",
    *("darken(a + b)", "difference(a, b) // 2", "halved(a - b)", "halved(x=a - 4)", "before(a + b) - 20"),
    *("both(a, b)[1] // 2", "total(a + b, c)", "first_of(Pair(a - 4, c))"),
    *("rows[a % 2 - 1][0]", "rows[a % 2 - 2:][0][1]"),
    "r = 0\nj = b - 1\nwhile j >= 0:\n  j -= 1\n  r += 1",
]
ONLY_BY_NUMBA = ["r = None\nif c > 0:\n  r = a - 1\nr = r // 2", "count_down(a % 5)", "sink(2, a)"]
RANGES = [
    f"r = 0.0\nfor j in range({bounds}):\n  r += j + 1000 - c"
    for bounds in (
        *("a - 1", "a - b", "a, a + b", "a - b, a + b", "a - 1, a + 2", "b - 1, a - 1, -1", "b, a, -2"),
        *("0, a - 1, c", "a - 4, b, c"),
    )
] + ["len(range(a - 4, b))"]


@pytest.mark.parametrize("dtype", ["u1", "u4", "u8"])
@pytest.mark.parametrize("cases", [ANY_WIDTH, STATEMENTS, RANGES], ids=["operators", "statements", "ranges"])
def test_differences_are_negative_where_pythons_are(cases, dtype):
    assert_exact(cases, SMALL_ROWS, dtype)


@pytest.mark.parametrize("dtype", ["u1", "u8"])
def test_differences_in_optional_values_and_recursion(dtype):
    assert_exact(ONLY_BY_NUMBA, SMALL_ROWS, dtype)


def test_differences_in_a_debug_kernel_and_an_unrolled_loop():
    unrolled = "r = 0.0\nfor x in literal_unroll((1, 2.5)):\n  r += x * (a - 1)"
    assert_exact(
        ["(a - 4) // c", "halved(a - b)", RANGES[4], unrolled], SMALL_ROWS, "u8", debug=True, opt=False
    )


@pytest.mark.parametrize("dtype", ["u1", "u4"])
def test_differences_of_narrow_integers_need_no_constant_to_be_negative(dtype):
    cases = [
        "a - b",
        "abs(a - b)",
        "(a - b) // c",
        "(a - b) % c",
        "(a - b) >> 1",
        "(a - b) * c",
        "(a - b) / c",
    ]
    cases += [
        "a - b < 0",
        "max(a - b, 0)",
        "(a - b) * (c - a)",
        "difference(a, b)",
        "shifted(a - b)",
        "math.atan2(a - b, 0)",
    ]
    assert_exact(cases, SMALL_ROWS, dtype)


@pytest.mark.parametrize("dtype", ["u4", "u8"])
def test_idioms_that_need_wraparound_keep_it(dtype):
    size = 2 ** np.iinfo(dtype).bits
    cases = {
        "a - b < c": "0 <= a - b < c",
        "min(a - b, b - a)": "abs(a - b)",
        "-b % b": f"({size} - b) % b",
        "b & -b": "b & -b",
        "~a >> 24": f"({size} - 1 - a) >> 24",
    }
    assert_exact(list(cases), SMALL_ROWS, dtype, np.uint64, in_python=list(cases.values()))


def test_values_past_the_signed_limit_stay_positive():
    cases = [
        "a - 1",
        "(a - 1) >> 3",
        "(a - 1) % 10",
        "(a - 1) // 7",
        "a % c",
        "a >> 33",
        "max(a - 1, 0)",
        "a - 1 > 0",
    ]
    cases += ["before(a) // 2", "halved(a - 1)", "abs(a - 1)", "(a & ((1 << BITS) - 1)) >> 1", "a - b + 1"]
    cases += ["r = a if c > 5 else -1", "r = 0\nfor j in range(a - 2, a):\n  r = j"]
    cases += ["r = 0\nfor j in range(a, a - 3, -1):\n  r = j"]
    rows = [(value, 3, 10) for value in LARGE]
    assert_exact(cases, rows, "u8")
    assert_exact(cases, rows, "u8", np.uint64)


def test_products_of_two_uint32_are_exact():
    cases = [
        "a * b",
        "a * b % 1000",
        "(a * b - 1) % 1000",
        "a * b >> 32",
        "(a - c) * b >> 32",
        "(a << 32 | b) // 3",
        "(difference(a, c) + 1) * b",
    ]
    assert_exact(cases, [(2**32 - 1, 2**32 - 5, 7), (3_000_000_000, 4_000_000_000, 0)], "u4")


HASHES = [
    "r = 14695981039346656037\nfor x in (a, b, c):\n  r = W((r ^ x) * 1099511628211)\nr = r % 1000003",
    "r = W(a + 0x9E3779B97F4A7C15)\nr = W((r ^ (r >> 30)) * 0xBF58476D1CE4E5B9)\nr = r ^ (r >> 31)",
    "r = W(c - 0x61C8864680B583EB)\nr = r ^ (r >> 30)",
    "r = a ^ W(a << 13)\nr ^= r >> 7\nr = W(r * 0x2545F4914F6CDD1D) >> 32",
    "r = a\nfor _ in range(3):\n  r = W(r * 6364136223846793005 + 1442695040888963407)\nr = (r - 1) >> 33",
    "r = a\nfor x in (b, c, b):\n  r = W(x + (r << 6) + (r << 16) - r)\nr = r % 1000",
    *(
        "W(a * 31 - b * 17) >> 5",
        "W(b - a) >> 3",
        "W(b - a) % c",
        "W(c - b)",
        "W(-b) >> 1",
        "halved(W(a * 5))",
    ),
]


def test_hashes_wrap_at_64_bits_and_stay_unsigned():
    rows = [(a, b, 12345) for a, b in itertools.permutations(LARGE, 2)]
    wrapped = [case.replace("W(", f"({MASK}).__and__(") for case in HASHES]
    assert_exact([case.replace("W(", "(") for case in HASHES], rows, "u8", np.uint64, in_python=wrapped)


def test_whatever_python_makes_an_integer_of_is_a_constant():
    """Beside a constant the product stays a uint64, and beside any other int64 its shift would be signed."""
    threes = [
        "len(TABLE)",
        "TABLE.size",
        "TABLE.shape[0]",
        "int(TABLE[2])",
        "len(SIZES) + 1",
        "Size.ODD.value",
    ]
    threes += ["divmod(BITS, 61)[1]", "int(NARROW)", "int(math.ceil(BITS / 30))"]
    assert_exact([f"a * ({three}) >> 1" for three in threes], [(2**62, 0, 0)], "u8", np.uint64)


def test_results_of_array_methods_can_go_negative():
    @cuda.jit
    def kernel(x, out):
        out[:] = x.sum() - 128, (x.prod() - x.sum() * x.max()) // 2, x.min() - 4

    for dtype in ("u1", "u8"):
        out = np.zeros(3)
        kernel[1, 1](np.array([3, 10], dtype), out)
        assert out.tolist() == [-115, -50, -1]


def test_stores_keep_the_sign_of_a_difference():
    @cuda.jit
    def kernel(x, records, out):
        a = x[0]
        out[0, :2] = a - 1, a - 2
        out[0, 2:] = a - 3
        out[1].fill(a - 4)
        cuda.atomic.add(out, (a - 1, a - 1), a - 1)
        out[a - 1, 0] = np.float16(a - 6)
        records[0].x = a - 7
        records[1]["x"] = a - 8
        cuda.atomic.sub(out[0], Axis.Y, np.uint8(3) - np.uint8(9))
        cuda.atomic.add(out[1], Axis.Y, a - 1)

    records, out = np.zeros(2, [("x", "f8")]), np.zeros((2, 3))
    kernel[1, 1](np.zeros(1, np.uint64), records, out)
    assert (out.tolist(), records["x"].tolist()) == ([[-1, 4, -3], [-6, -5, -5]], [-7, -8])


def test_calls_with_signatures_and_of_cpu_functions_and_overloads():
    as_float = cuda.jit("float64(float64)", device=True)(lambda x: x)
    as_signed = cuda.jit("int64(uint64)", device=True)(lambda x: x - 1)
    to_float = cuda.jit("float64(uint64)", device=True)(lambda x: x - 2)
    halved = njit(lambda x: x // 2)
    quartered = register_jitable(lambda x: x // 4)

    def third(x):
        raise NotImplementedError

    overload(third, target="generic")(lambda x: lambda x: (x - 1) // 3)

    @cuda.jit
    def kernel(x, out):
        out[:] = (
            as_float(x[0] - 3),
            as_signed(x[0] + 0),
            to_float(x[0]),
            halved(x[0] - 7),
            third(x[0] - 8),
            third(x[0]),
            quartered(x[0] - 5),
        )

    out = np.zeros(7)
    kernel[1, 1](np.zeros(1, np.uint64), out)
    assert out.tolist() == [-3, -1, -2, -4, -3, -1, -2]


def test_users_and_extensions_see_plain_types():
    seen = []

    def probe(x):
        raise NotImplementedError

    @overload(probe, target="generic")
    def _(x):
        seen.append(x)
        return lambda x: x

    @intrinsic
    def raw(context, x):
        seen.append(x)
        return x(x), lambda context, builder, signature, args: args[0]

    helper = cuda.jit(device=True)(lambda x: x - 1)

    @cuda.jit
    def kernel(pixels, words):
        words[1] = probe(pixels[0] + pixels[1]) + raw(words[0] - 1) + probe((words[0] * 3, words[0]))[0]
        words[2] = helper(words[0] * 2) + helper(pixels[0] + pixels[1])

    words = np.array([5, 0, 0], np.uint64)
    kernel[1, 1](np.array([1, 2], np.uint8), words)
    assert words.tolist() == [5, 22, 11]
    assert set(seen) == {types.uint64, types.UniTuple(types.uint64, 2)}
    assert helper.signatures == [(types.uint64,)]
    assert helper.nopython_signatures == [types.uint64(types.uint64)]
    for function, kind, result in [
        (lambda a, b: a - b, types.uint32, types.uint64),
        (lambda a, b: a * b - 1, types.uint32, types.int64),
        (lambda a, b: (helper(a), b), types.uint64, types.UniTuple(types.uint64, 2)),
    ]:
        assert cuda.compile_ptx(function, (kind, kind), device=True, cc=(8, 0))[1] == result


@pytest.mark.parametrize("dtype", ["i1", "u2", "i8", "u8"])
def test_bit_count_and_bit_length(dtype):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    cases = [
        "a.bit_count()",
        "a.bit_length()",
        "int.bit_count(b)",
        "(c > 0).bit_length()",
        "(255).bit_count()",
    ]
    in_python = [*cases, "a.bit_count()"]
    assert_exact(
        [*cases, "np.bitwise_count(a)"],
        [(low, high, 0), (high, 6, 1), (low + 5, 0, 1)],
        dtype,
        in_python=in_python,
    )


def test_shapes_have_the_values_that_the_kernel_computes():
    scope = {"__name__": __name__, "cuda": cuda, "T": np.uint8(16), "N": np.int8(100), "F": np.float32(0.1)}
    scope |= {"ON": np.True_, "H": np.float16(2.5), "math": math, "SIZES": (np.uint16(300), np.uint16(2))}
    shapes = {
        "T * T + T": 272,
        "N + N": 200,
        "T << 5": 512,
        "T**2": 256,
        "ON + ON": 2,
        "abs(T - 20)": 4,
        "~T": 239,
        "SIZES[0] * SIZES[0] // 1000": 90,
        "max(T, 300)": 300,
        "divmod(T * T, 3)[0]": 85,
        "int(F * 1e9) - 10**8": 1,
        "2 ** math.ceil(math.log2(N))": 128,
        "math.ceil(N / 32) * 32 + 1": 129,
        "T ** (ON + ON) % 100": 56,
        "round(math.sqrt(N) // 3 + 7.5 % 2)": 4,
        "int(H * H) + (-N // 7) % 5": 6,
    }
    lines = (
        f"    out[{i}] = cuda.local.array({shape}, 'u1').size, {shape}\n" for i, shape in enumerate(shapes)
    )
    function = function_from("def function(out):\n" + "".join(lines), "<shapes>", scope)
    out = np.zeros((len(shapes), 2), np.int64)
    cuda.jit(function)[1, 1](out)
    assert out.tolist() == [[size, size] for size in shapes.values()]


def test_a_difference_of_passed_quotients_and_sums_keeps_its_sign(run):
    @cuda.jit(device=True)
    def difference(a, b):
        return a - b

    def kernel(x, out):
        out[0] = difference(x[0], x[1] // x[0]) >> 1
        out[1] = difference(x[0] + x[0], x[1] + x[1]) >> 3
        out[2] = difference(x[0] + x[0], x[1] + x[1]) ^ x[0]

    p, q = 8, 65528
    expected = [(p - q // p) >> 1, (2 * p - 2 * q) >> 3, (2 * p - 2 * q) ^ p]
    assert run(kernel, np.uint16([p, q]), np.zeros(3)).tolist() == expected
