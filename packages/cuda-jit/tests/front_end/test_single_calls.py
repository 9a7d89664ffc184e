"""Numba compiles the callees that only it can, within a kernel that our front end compiles."""

import warnings

import numpy as np
import pytest
from llvmlite import ir
from numba import extending, types
from numba.core import errors

from cuda_jit import cuda

TABLE = np.array([3.0, 5.0, 7.0])


def clamp(value, low=0.0, high=1.0):
    raise NotImplementedError


@extending.overload(clamp)
def _clamp(value, low=0.0, high=1.0):
    return lambda value, low=0.0, high=1.0: min(max(value, low), high)


@cuda.jit(device=True)
def twice(value):
    return 2 * value


@extending.register_jitable
def ends(items, index):
    scratch = cuda.local.array(2, np.float64)
    scratch[0], scratch[1] = items[0], twice(TABLE[index])
    return scratch[index % 2], items[1:]


@extending.register_jitable
def checked(value):
    if value < 0:
        raise ValueError("negative")
    return value


@cuda.jit(device=True)
def recursive(n):
    return 1 if n < 2 else n * recursive(n - 1)


@extending.register_jitable
def factorial(n):
    return recursive(n)


@extending.intrinsic
def reverse_bytes(context, value):
    return value(value), lambda context, builder, signature, args: builder.bswap(args[0])


@extending.intrinsic(prefer_literal=True)
def width_of(context, text):
    size = len(text.literal_value)
    return types.int64(text), lambda *_: ir.IntType(64)(size)


def test_an_overload_with_keywords_and_defaults(launch):
    @cuda.jit
    def kernel(out, x):
        for i in range(3):
            out[i] = clamp(x * (i - 1), high=2.0) + clamp(x)

    assert launch(kernel, 5.0, size=3) == ([1, 1, 3], "own, and Numba's for clamp")


def test_arrays_tuples_and_callees_come_along(launch):
    @cuda.jit
    def kernel(out, index):
        first, rest = ends(out, index)
        rest[0] = first

    assert launch(kernel, 1, size=2) == ([0, 10], "own, and Numba's for ends")


def test_intrinsics_get_their_constants(launch):
    @cuda.jit
    def kernel(out, value):
        out[0] = reverse_bytes(value) + width_of("four")

    result, front_end = launch(kernel, np.uint32(0x01020304), dtype=np.int64)
    assert (result, front_end) == ([0x04030201 + 4], "own, and Numba's for reverse_bytes, width_of")


def test_a_callee_without_source(launch):
    scope = {}
    exec("def scale(x, *rest, by=3): return x * by + len(rest)", scope)
    scale = cuda.jit(scope["scale"], device=True)

    @cuda.jit
    def kernel(out):
        out[0] = scale(2) + scale(1, 0, 0, by=10)

    assert launch(kernel) == ([18], "own, and Numba's for scale")


def test_a_function_of_numpy_that_only_numba_has(launch):
    @cuda.jit
    def kernel(out, items):
        out[0] = np.digitize(6.0, items)

    assert launch(kernel, TABLE) == ([2], "own, and Numba's for digitize")


@pytest.mark.filterwarnings("ignore:.*debug=True with opt=True")
def test_an_exception_reaches_the_host(launch):
    @cuda.jit(debug=True, opt=True)
    def kernel(out, value):
        out[0] = checked(value)

    assert launch(kernel, 4) == ([4], "own, and Numba's for checked")
    with pytest.raises(ValueError, match=r'"checked".*negative'):
        launch(kernel, -4)


@pytest.mark.filterwarnings("error:.*Could not find source", "ignore:.*debug=True with opt=True")
def test_an_inlined_overload_has_the_errors_of_its_caller(launch):
    share = extending.register_jitable(inline="always")(lambda a, b: a // b)

    def kernel(out, b):
        out[0] = share(6, b)

    assert launch(cuda.jit(kernel), 3) == ([2], "own, and Numba's for <lambda>")
    launch(cuda.jit(kernel), 0)
    with pytest.raises(ZeroDivisionError):
        launch(cuda.jit(kernel, debug=True, opt=True), 0)


def test_an_exception_ends_the_thread(launch):
    @cuda.jit
    def kernel(out, value):
        out[0] = 1
        out[1] = checked(value) + 9

    assert launch(kernel, -4, size=2)[0] == [1, 0]


def test_a_product_is_fused_across_the_call_as_in_numbas_front_end(launch, monkeypatch):
    times = extending.register_jitable(lambda a, b: a * b)

    def kernel(out, a, b):
        out[0] = times(a, a) + b

    a = 1 + 2.0**-30
    ours = launch(cuda.jit(kernel), a, -(a * a))
    monkeypatch.setenv("CUDA_JIT_FRONTEND", "numba")
    assert ours[1].startswith("own") and ours[0] == launch(cuda.jit(kernel), a, -(a * a))[0] == [2.0**-60]


def test_a_recursive_callee_sends_the_kernel_to_numba(launch):
    @cuda.jit
    def kernel(out, n):
        out[0] = factorial(n)

    result, front_end = launch(kernel, 5)
    assert result == [120] and front_end.startswith("Numba's")


def test_a_shared_array_stays_one_array(launch):
    @cuda.jit(device=True)
    def board():
        return cuda.shared.array(1, np.float64)

    read = extending.register_jitable(lambda: board()[0])

    @cuda.jit
    def kernel(out):
        board()[0] = 8
        out[0] = read()

    assert launch(kernel)[0] == [8]


def test_a_plain_function_is_still_a_mistake(launch):
    def plain(x):
        return x

    with pytest.raises(errors.TypingError, match="plain"):
        launch(cuda.jit(lambda out: plain(out)))


def test_numbas_warnings_are_kept_for_the_cache(launch):
    def noisy():
        raise NotImplementedError

    @extending.overload(noisy)
    def _noisy():
        warnings.warn(errors.NumbaPerformanceWarning("slow way"), stacklevel=1)
        return lambda: 1

    @cuda.jit
    def kernel(out):
        out[0] = noisy()

    with pytest.warns(errors.NumbaPerformanceWarning, match="slow way"):
        assert launch(kernel) == ([1], "own, and Numba's for noisy")
    (overload,) = kernel.overloads.values()
    assert any("slow way" in warning["message"] for warning in overload.program.warnings)


def test_the_checker_sees_into_the_callee(run_script):
    report = run_script(
        """
        from numba import extending

        @extending.register_jitable
        def item(items, index):
            return items[index]

        @cuda.jit
        def kernel(out, index):
            out[0] = item(out, index)

        kernel[1, 1](np.zeros(2), 1)
        print(kernel.explain())
        try:
            kernel[1, 1](np.zeros(2), 2)
            cuda.synchronize()
        except IndexError as error:
            print(error)
        """,
        CUDA_JIT_CHECK="1",
    )
    assert "own, and Numba's for item" in report
    assert "items" in report and "line 8" in report
