import collections
import enum
import inspect
import math
import subprocess
import sys

import numba
import numpy as np
import pytest
from numba import literal_unroll, types
from numba.core.errors import TypingError
from numba.extending import intrinsic, overload, overload_attribute, overload_method, register_jitable

from cuda_jit import cuda

Point = collections.namedtuple("Point", "x y")
ORIGIN = Point(1.5, 2)
TABLE = np.array([[1, 2, 3], [4, 5, 6]], np.int16)
SETTINGS = np.array([(2.5, 7)], [("scale", "f4"), ("count", "i4")])[0]


class Axis(enum.IntEnum):
    X, Y = 0, 1


class Mode(enum.Enum):
    FAST, SLOW = 1, 2


def test_enums_named_tuples_and_captured_data(run):
    @cuda.jit(device=True)
    def moved(point, by):
        return Point(point.x + by, y=point[1])

    def kernel(mode, point, out):
        out[Axis.X] = (mode == Mode.SLOW) + 2 * (mode is Mode.FAST) + 10 * mode.value
        out[Axis.Y] = TABLE[Axis.Y, -1] + Axis.Y
        out[2:4] = moved(point, ORIGIN.x)
        out[4] = SETTINGS.scale * SETTINGS["count"]
        out[5] = cuda.const.array_like(TABLE)[:, 1].sum()
        out[6] = int(Axis.Y)

    assert run(kernel, Mode.SLOW, Point(3, 4.5), np.zeros(7)).tolist() == [21, 7, 4.5, 4.5, 17.5, 7, 1]


def test_vector_types(run):
    @cuda.jit(device=True)
    def swapped(v):
        return cuda.float2(v.y, v.x)

    def kernel(out):
        kept = cuda.local.array(2, cuda.int32x4)
        kept[1] = cuda.int4(7, swapped(cuda.float32x2(1.5, 2.5)), cuda.uchar1(258))
        out[:] = kept[1].x, kept[1].y, kept[1].z, kept[1].w

    assert run(kernel, np.zeros(4)).tolist() == [7, 2, 1, 2]


@cuda.jit("i8(i8)", device=True)
def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


@cuda.jit(device=True)
def is_even(n):
    if n == 0:
        return True
    return is_odd(n - 1)


@cuda.jit(device=True)
def is_odd(n):
    if n == 0:
        return False
    return is_even(n - 1)


def test_recursion(run):
    def kernel(n, out):
        out[:] = fibonacci(n), is_even(n), is_odd(n)

    assert run(kernel, 7, np.zeros(3)).tolist() == [13, 0, 1]


def test_callees_of_every_kind(run):
    jitted = numba.njit(lambda x: math.floor(x) + 1)
    plain = register_jitable(lambda x, by=2: x * by)

    def picked(x): ...

    overload(picked)(lambda x: lambda x: 1)
    overload(picked, target="cuda")(lambda x: lambda x: cuda.blockDim.x + 1)
    overload_method(types.Array, "last_for_test", target="cuda")(lambda a: lambda a: a[-1])
    overload_attribute(types.Array, "twice_for_test", target="cuda")(lambda a: lambda a: 2 * a.size)

    @intrinsic
    def bits_of(typingctx, x):
        def emit(context, builder, signature, args):
            return builder.bitcast(args[0], context.get_value_type(types.int32))

        return types.int32(types.float32), emit

    def kernel(x, out):
        out[:] = jitted(x[0]), plain(3), picked(0), x.last_for_test(), x.twice_for_test, bits_of(x[1])

    assert run(kernel, np.array([2.5, 1]), np.zeros(6)).tolist() == [3, 6, 2, 1, 4, 0x3F800000]


def test_factories_closures_and_tuples_of_functions(run):
    def scaling(factor):
        return cuda.jit(device=True)(lambda x: x * factor)

    steps = (scaling(2), scaling(0.5), scaling(7))

    @cuda.jit(device=True)
    def total(first, *rest):
        for value in rest:
            first += value
        return first

    @cuda.jit(device=True)
    def named(x, how="double", limit=None):
        if limit is not None:
            return min(x, limit)
        return 2 * x if how == "double" else -x

    @cuda.jit(device=True, inline="always")
    def through(function, x):
        return function(x)

    def kernel(x, out):
        def inner(y):
            return y + x

        for step in literal_unroll(steps):
            out[0] += step(x)
        out[1] = steps[2](x) + through(steps[0], 1)
        out[2] = inner(1) + (lambda y: y * y)(x)
        out[3] = total(1, *(x, x))
        out[4:] = named(x), named(x, how="negate"), named(x, limit=1)

    assert run(kernel, 4, np.zeros(7)).tolist() == [38, 30, 21, 9, 8, -4, 1]


def test_assert_and_raise_reach_the_host_in_debug_kernels():
    class Refusal(Exception):
        pass

    @cuda.jit(device=True)
    def check(level):
        if level == 2:
            raise Refusal("100% wrong", 3)

    names = {"check": check}  # as text, since pytest rewrites the asserts of this file
    exec("def body(level, out):\n assert level != 1, 'one'\n check(level)\n out[0] = 5 // level", names)
    body = names["body"]
    kernel, out = cuda.jit(body, debug=True, opt=False), np.zeros(1)
    for level, kind, text in (
        (1, AssertionError, "one"),
        (2, Refusal, "100% wrong"),
        (0, ZeroDivisionError, "division by zero"),
    ):
        with pytest.raises(kind, match=text):
            kernel[1, 1](level, out)
    cuda.jit(body)[1, 1](2, out)
    assert out[0] == 0


def test_functions_return_views_but_not_their_local_arrays(run):
    def made(x):
        own = cuda.local.array((1, 2), np.float64)
        own[:] = x
        return own.ravel()[::-1], 1

    inlined, called = cuda.jit(made, device=True, inline="always"), cuda.jit(made, device=True)
    tail = cuda.jit(lambda x: x[1:], device=True)

    def kernel(out):
        tail(out)[:] = inlined(out[:2])[0]

    assert run(kernel, np.array([1.0, 2, 3])).tolist() == [1, 2, 1]
    with pytest.raises(TypingError, match="local array ends with its function"):
        cuda.jit(lambda x: called(x) and None)[1, 1](np.zeros(2))


def allocates_in_numba(x):
    x[0] = x.nonzero()[0][0]


def allocates_text(x):
    x[0] = len(str(int(x[0])) + "!")


@pytest.mark.parametrize("function", [f for name, f in globals().items() if name.startswith("allocates_")])
def test_allocation_is_refused_at_the_users_line(function):
    with pytest.raises(TypingError, match="allocate memory") as caught:
        cuda.jit(function)[1, 1](np.zeros(3))
    assert f'test_functions.py", line {inspect.getsourcelines(function)[1] + 1}' in str(caught.value)


PROGRAM = """
import sys
import numpy as np, numba
from cuda_jit import cuda
if sys.argv[1] == "after":
    numba.njit(lambda x: x.sum())(np.ones(2))

@cuda.jit
def kernel(x, names):
    print("100% %d \\u00e9", x[0], -x.size, np.uint64(2**63), x[0] > 1, (1, (2.5,)), cuda.blockDim, None)
    print(x.sum(), x.argmax(), np.float16(0.5), 1 - 2j, names[0] == "ab", len(names[1]), np.nanmax(x))
    print(*(x.shape + x.shape + x.shape + x.shape + x.shape), {many})
    print()

kernel[1, 1](np.array([1.5, 2]), np.array(["ab", "c"]))
cuda.synchronize()
kernel.inspect_sass()
""".replace("{many}", ", ".join(["x.size"] * 30))


@pytest.mark.parametrize("order", ["before", "after"])
def test_print_and_methods_before_and_after_a_cpu_function(order, tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_JIT_CACHE_DIR", str(tmp_path))
    done = subprocess.run([sys.executable, "-c", PROGRAM, order], capture_output=True, encoding="utf-8")
    assert done.stdout.splitlines() == [
        "100% %d é 1.500000 -2 9223372036854775808 True (1, (2.500000,)) (1, 1, 1) None",
        "3.500000 1 0.500000 (1.000000-2.000000j) True 1 2.000000",
        " ".join(["2"] * 35),
        "",
    ], done.stderr


@pytest.mark.parametrize(
    "function", [lambda x: x.fill(np.linalg.cond(x)), lambda x: x.fill(np.random.random())]
)
def test_what_only_the_cpu_has_is_refused(function):
    with pytest.raises(TypingError, match=r"test_functions\.py"):
        cuda.jit(function)[1, 1](np.zeros(3))
