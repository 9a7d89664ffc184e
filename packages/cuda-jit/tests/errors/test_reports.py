"""What every report has, whichever way the compile began and wherever the mistake is."""

import pickle
import sys
import traceback

import numba
import numpy as np
import pytest
from numba.core.errors import TypingError
from numba.extending import overload, register_jitable

from cuda_driver.errors import api_error
from cuda_jit import cuda


def report(action, kind=TypingError):
    with pytest.raises(kind) as caught:
        action()
    assert {frame.filename for frame in traceback.extract_tb(caught.tb)} == {__file__}
    printed = "".join(traceback.format_exception(caught.value))
    assert printed.count("Traceback") == 1
    assert len(printed.splitlines()) <= 22
    lines = str(caught.value).splitlines()
    assert len(lines) <= 10
    return lines


def launch(function, *args):
    return lambda: cuda.jit(function)[1, 1](*(args or [np.zeros(2)]))


def mistaken(array):
    array[0.5] = 1


def place(function, offset=1):
    return f'File "{__file__}", line {function.__code__.co_firstlineno + offset}, in {function.__name__}'


MESSAGE = [
    "an index of `array` must be an integer, but `0.5` is a float64",
    f"  {place(mistaken)}",
    "    array[0.5] = 1",
    "Fix: divide with // instead of /, or convert with int(...)",
]


@pytest.mark.parametrize(
    "action",
    [
        launch(mistaken),
        lambda: cuda.jit("void(float64[:])")(mistaken),
        lambda: cuda.jit(["void(float64[:])"], device=True)(mistaken),
        lambda: cuda.jit(mistaken).forall(4)(np.zeros(2)),
        lambda: cuda.jit(mistaken).specialize(np.zeros(2)),
        lambda: cuda.jit(mistaken, debug=True, opt=False).compile("void(float64[:])"),
        lambda: cuda.compile_ptx(mistaken, "void(float64[:])"),
        lambda: cuda.compile_ptx_for_current_device(mistaken, "void(float64[:])", device=True),
    ],
)
def test_every_way_to_compile_gives_the_same_message(action):
    assert report(action) == report(action) == MESSAGE


@pytest.mark.parametrize("decorate", [cuda.jit(device=True), numba.njit, register_jitable])
def test_a_mistake_in_a_callee_shows_the_calls(decorate):
    inner = decorate(mistaken)

    def middle(array, count):
        inner(array)

    device_function = cuda.jit(middle, device=True)

    def kernel(array):
        device_function(array, 1)
        device_function(array, 2)

    assert report(launch(kernel)) == [
        *MESSAGE[:3],
        f"  called from {place(middle)}: inner(array)",
        f"  called from {place(kernel)}: device_function(array, 1)",
        MESSAGE[3],
    ]


def test_a_long_chain_of_calls_is_cut_in_the_middle():
    def calling(callee):
        return lambda array: callee(array)

    function = mistaken
    for _ in range(12):
        function = calling(cuda.jit(function, device=True))
    lines = report(launch(function))
    assert lines[:3] == MESSAGE[:3]
    assert lines[6] == "  ... through 8 more calls"


def test_an_inlined_callee_keeps_its_own_names_and_line():
    inlined = cuda.jit(mistaken, device=True, inline="always")
    lines = report(launch(lambda values: inlined(values)))
    assert (lines[0], lines[2]) == (MESSAGE[0], MESSAGE[2])


def test_returns_of_two_types():
    @cuda.jit(device=True)
    def choose(array):
        if array[0]:
            return array
        return 1.0

    first = choose.py_func.__code__.co_firstlineno
    lines = report(launch(lambda array: choose(array)))
    assert lines[0].endswith(f"float64[:] on line {first + 3}, float64 on line {first + 4}")


def test_an_overload_that_refuses_or_fails():
    def picky(x):
        pass

    @overload(picky, target="cuda")
    def _(x):
        raise TypingError("picky() wants text") if isinstance(x, numba.types.Array) else LookupError("mine")

    assert report(launch(lambda array: picky(array)))[0] == "picky() wants text"
    assert report(launch(lambda array: picky(1.0)), LookupError) == ["mine"]


def test_a_fault_of_the_compiler_is_short_too(monkeypatch):
    from cuda_codegen.numba_target.lowering.lower import Lower

    def kernel(array):
        array[0] = 1

    monkeypatch.setenv("CUDA_JIT_FRONTEND", "numba")
    monkeypatch.setattr(Lower, "lower_setitem", {}.pop)
    lines = report(launch(kernel))
    assert lines[0].startswith("the compiler failed here with TypeError")
    assert lines[1] == f"  {place(kernel)}"
    assert "CUDA_JIT_TRACEBACK=1" in lines[-1]


def test_a_setting_shows_the_compilers_frames(monkeypatch):
    monkeypatch.setenv("CUDA_JIT_TRACEBACK", " True")
    with pytest.raises(TypingError) as caught:
        launch(mistaken)()
    printed = "".join(traceback.format_exception(caught.value))
    assert str(caught.value).splitlines() == MESSAGE
    assert "typeinfer.py" in printed and "No implementation of function" in printed


def test_a_program_that_imports_numba_cuda_gets_numbas_words_too(monkeypatch):
    monkeypatch.setitem(sys.modules, "numba.cuda", cuda)
    lines = report(launch(mistaken))
    assert lines[:4] == MESSAGE
    assert lines[4].startswith("In Numba's words: No implementation of function")


def sized_by_data(sizes):
    sizes[0] = cuda.shared.array(sizes[0], np.float32)[0]


@pytest.mark.parametrize(
    "attempt",
    [
        lambda: cuda.jit(sized_by_data)[1, 1](np.ones(1, np.int32)),
        lambda: cuda.compile_ptx(sized_by_data, "void(int32[:])"),
    ],
    ids=["launch", "compile_ptx"],
)
def test_numbas_words_follow_a_refusal_by_our_front_end_too(attempt, monkeypatch):
    monkeypatch.delitem(sys.modules, "numba.cuda", raising=False)
    ours = report(attempt)
    assert "depends on data" in ours[0] and ours[-1].startswith("Fix:")
    monkeypatch.setitem(sys.modules, "numba.cuda", cuda)
    lines = report(attempt)
    assert lines[: len(ours)] == ours
    assert lines[len(ours)].startswith("In Numba's words: No implementation of function")


def test_an_error_can_go_to_another_process():
    with pytest.raises(TypingError) as caught:
        launch(mistaken)()
    assert MESSAGE[2] in str(pickle.loads(pickle.dumps(caught.value)))


def test_a_kernel_that_returns_a_value_is_refused_by_compile_ptx_too():
    def kernel(array):
        return array[0]

    lines = report(lambda: cuda.compile_ptx(kernel, "(float64[:],)"), TypeError)
    assert lines[1:3] == [f"  {place(kernel)}", "    return array[0]"]


def test_what_a_debug_kernel_raises_is_not_taken_for_a_compile_error():
    @cuda.jit(debug=True, opt=False)
    def kernel():
        raise TypeError("mine")

    (line,) = report(lambda: kernel[1, 1](), TypeError)
    assert line.endswith("mine")


def test_mistakes_on_the_host():
    @cuda.jit
    def fill(array):
        array[0] = 1

    array = np.zeros(2)
    assert "fill[blockspergrid, threadsperblock]" in report(lambda: fill(array), ValueError)[0]
    assert "1024" in report(lambda: fill[1, 2048](array), Exception)[0]
    assert "'array'" in report(lambda: fill[1, 1](), TypeError)[0]
    assert "pass a tuple or an array" in report(lambda: fill[1, 1]([1.0]), TypeError)[0]
    opaque = np.zeros(2, "V4")
    assert report(lambda: fill[1, 1](opaque)) == ["a kernel cannot take values of dtype |V4"]
    what, fix = report(lambda: cuda.grid(1), NotImplementedError)
    assert what.startswith("grid() cannot be called from host code") and "@cuda.jit" in fix


@pytest.mark.parametrize("code", [700, 710, 716, 719])
def test_a_fault_that_ends_the_context_says_how_to_find_the_line(code):
    message = str(api_error(code, "cuCtxSynchronize"))
    assert all(phrase in message for phrase in ("the context is lost", "CUDA_JIT_CHECK=1", "lineinfo=True"))


@pytest.mark.gpu
def test_a_real_fault_on_a_gpu(run_script):
    script = """
    @cuda.jit
    def stray(array, index):
        array[index] = 1

    array = cuda.device_array(1)
    try:
        stray[1, 1](array, 1 << 30)
        cuda.synchronize()
    except Exception as error:
        print(error)
    """
    assert "CUDA_JIT_CHECK=1" in run_script(script)
