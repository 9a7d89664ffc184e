"""A device function means the same, and tells the same of itself, after either front end."""

import itertools

import numba
import numpy as np
import pytest
from numba import types
from numba.core.errors import TypingError
from numba.core.registry import cpu_target

from cuda_codegen.frontend import signatures
from cuda_codegen.semantics.compile_time.constants import element_of
from cuda_jit import cuda

both = pytest.mark.usefixtures("either_front_end")
LATE = None


def test_numbers_convert_as_numba_rates_them():
    dtypes = [np.dtype(code) for code in "?bhiqBHIQfdFD"]
    for given, wanted in itertools.product(dtypes, repeat=2):
        theirs = cpu_target.typing_context.can_convert(numba.from_dtype(given), numba.from_dtype(wanted))
        ours = signatures.conversion(element_of(given), element_of(wanted))
        assert ours.name.lower() == (theirs.name if theirs else "impossible"), (given, wanted)


@both
@pytest.mark.parametrize("spell", [str, lambda text: eval(text, vars(types).copy())], ids=["text", "objects"])
def test_the_best_declared_signature_converts_arguments_and_result(launch, spell):
    @cuda.jit([spell("int8(int32)"), spell("float32(float64)"), spell("int64(float64[:])")], device=True)
    def keep(value):
        return np.float64(0.1) + first(value)

    @cuda.jit
    def kernel(out):
        out[0], out[1] = keep(np.int16(300)), keep(np.float32(2))
        out[2] = keep(out)

    assert launch(kernel, size=3)[0] == [44, float(np.float32(2.1)), 44]
    assert keep.signatures == [(types.int32,), (types.float64,), (types.float64[:],)]
    assert [each.return_type for each in keep.nopython_signatures] == [types.int8, types.float32, types.int64]


def first(value):
    raise NotImplementedError


@numba.extending.overload(first)
def _first(value):
    return (lambda value: value[0]) if isinstance(value, types.Array) else (lambda value: value)


@both
def test_each_return_converts_by_itself(launch):
    @cuda.jit("int64(int64)", device=True)
    def large(n):
        if n:
            return n + 1
        return 0.5

    @cuda.jit
    def kernel(out, n):
        out[0] = large(n)

    assert launch(kernel, 2**60, dtype=np.int64)[0] == [2**60 + 1]


@both
def test_signatures_that_were_fixed_later_or_by_njit(launch):
    on_host = numba.njit("int32(int32)")(lambda x: x)
    frozen, rounded = (cuda.jit(lambda x: x, device=True) for _ in range(2))
    frozen.compile("(int64,)")
    frozen.disable_compile()
    rounded.compile("int64(float64)")

    @cuda.jit
    def kernel(out, x):
        out[0], out[1], out[2], out[3] = on_host(x), frozen(x), rounded(x), rounded(np.float32(x))

    assert launch(kernel, 2.5, size=4)[0] == [2, 2, 2, 2.5]


def test_a_mistake_shows_when_a_signature_is_declared():
    with pytest.raises(TypingError, match="undefined"):
        cuda.jit("int32(int32)", device=True)(lambda x: undefined)  # noqa: F821


def test_plain_signatures_and_the_library_import_no_numba(run_script):
    assert run_script("""
        import sys
        from cuda_jit.cuda import random

        @cuda.jit(["float32(float32[:], int32)", "f8(f8[:], i4)"], device=True)
        def item(items, index):
            return items[index]

        @cuda.jit("void(float64[::1])")
        def kernel(out):
            out[0] = item(out, 1)

        @cuda.jit
        def draw(states, out):
            out[0] = random.xoroshiro128p_uniform_float32(states, 0) < 1

        @cuda.guvectorize(["void(float64[:], float64[:])"], "(n)->()")
        def last(row, out):
            out[0] = row[-1]

        items, drawn = np.arange(3.0), np.zeros(1)
        kernel[1, 1](items)
        draw[1, 1](random.create_xoroshiro128p_states(1, seed=1), drawn)
        add = cuda.vectorize(["float64(float64, float64)"])(lambda a, b: a + b)
        halve = cuda.vectorize(lambda a: a / 2)
        total = cuda.reduce(lambda a, b: a + b)
        print(items[0], drawn[0], add(items, items)[2], halve(items)[2], last(items), total(items))
        print("numba" in sys.modules)
    """).split() == ["1.0", "1.0", "4.0", "1.0", "2.0", "4.0", "False"]


@both
def test_overloads_list_the_calls(launch):
    @cuda.jit(device=True)
    def scale(x, *rest, by=2):
        return x * by + len(rest)

    @cuda.jit(device=True, inline=True)
    def inlined(x):
        return x

    @cuda.jit
    def kernel(out):
        out[0] = scale(1.5) + scale(1, 7, by=3) + inlined(1)

    assert launch(kernel)[0] == [8]
    assert [tuple(map(str, args)) for args in scale.signatures] == [
        ("float64", "StarArgTuple()", "omitted(default=2)"),
        ("int64", "StarArgUniTuple(Literal[int](7) x 1)", "int64"),
    ]
    assert all("define" in text for text in scale.inspect_llvm().values())
    assert inlined.signatures == []


@both
def test_defaults_and_items_of_tuples_stay_constants(launch):
    @cuda.jit(device=True)
    def masks(x, plain, *rest, default=255):
        return x & plain, x & rest[0], x & default

    @cuda.jit
    def kernel(out, x):
        a, b, c = masks(x, 255, 255)
        out[0], out[1], out[2] = a << 63 > 0, b << 63 > 0, c << 63 > 0

    assert launch(kernel, np.uint64(1), size=3)[0] == [0, 1, 1]


@both
def test_an_inlined_function_sees_its_callers_constants(launch):
    def choose(x, wide):
        result = x
        if wide:
            result = np.float64(x)
        return result * result

    inlined, called = (cuda.jit(choose, device=True, inline=inline) for inline in (True, False))

    @cuda.jit
    def kernel(out, x):
        out[0], out[1] = inlined(x, False), called(x, False)

    x = np.float32(0.1)
    assert launch(kernel, x, size=2)[0] == [float(x * x), float(x) ** 2]


@both
def test_inline_true_keeps_declared_types(launch):
    truncate = cuda.jit("int32(int32)", device=True, inline=True)(lambda x: x)

    @cuda.jit
    def kernel(out):
        out[0] = truncate(2.5)

    assert launch(kernel)[0] == [2]


@both
def test_inline_true_gives_up_before_the_code_explodes(launch):
    def doubled(inner):
        return cuda.jit(lambda x: inner(x) + inner(x), device=True, inline=True)

    function = cuda.jit(lambda x: x, device=True, inline=True)
    for _ in range(10):
        function = doubled(function)

    @cuda.jit
    def kernel(out):
        out[0] = function(1.0)

    assert launch(kernel)[0] == [1024]
    assert function.signatures == [(types.float64,)]


@both
def test_a_failed_compile_forgets_a_function_that_was_an_argument(launch, monkeypatch):
    @cuda.jit(device=True)
    def apply(function, x):
        return function(x)

    @cuda.jit(device=True)
    def shift(x):
        return x + LATE

    @cuda.jit
    def settles_apply(out, function):
        out[0] = apply(function, 1)

    @cuda.jit
    def wrong(out, function):
        out[apply(function, 0.5)] = 1

    assert launch(settles_apply, cuda.jit(lambda x: -x, device=True))[0] == [-1]
    monkeypatch.setitem(globals(), "LATE", 10)
    with pytest.raises(TypingError):
        launch(wrong, shift)
    monkeypatch.setitem(globals(), "LATE", 20)

    @cuda.jit
    def right(out, function):
        out[0] = apply(function, 0.5)

    assert launch(right, shift)[0] == [20.5]


@both
def test_recompile_reads_globals_again_and_keeps_the_signatures(launch, monkeypatch):
    monkeypatch.setitem(globals(), "LATE", 1.5)
    late = cuda.jit("int64()", device=True)(lambda: LATE)

    @cuda.jit
    def kernel(out):
        out[0] = late()

    monkeypatch.setitem(globals(), "LATE", 2.5)
    assert launch(kernel)[0] == [1]
    late.recompile()
    kernel.recompile()
    assert launch(kernel)[0] == [2]
    assert [each.return_type for each in late.nopython_signatures] == [types.int64]
