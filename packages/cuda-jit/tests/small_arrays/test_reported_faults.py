"""What the next synchronisation raises, with or without debug=True."""

import inspect

import numpy as np
import pytest

import cuda_codegen
from cuda_codegen.embedding import REPORT_MARK
from cuda_jit import cuda


def window(out, x, i):
    out[0] = (x[i[0] : i[0] + 3] * 2).sum()


def reverse(out, x, i):
    x[: i[0]] = x[: i[0]][::-1]


def solve(out, x, i):
    out[0] = np.linalg.solve(np.array(((1.0, 2.0), (3.0, x[i[0]]))), np.ones(2))[0]


def factor(out, x, i):
    out[0] = np.linalg.cholesky(np.array(((1.0, 2.0), (2.0, x[i[0]]))))[1, 1]


# An index that works, one that does not, and the exception.
FAULTS = {
    window: (1997, 1998, IndexError, "cuts this slice short"),
    reverse: (1024, 1025, ValueError, "more than the 1024 items"),
    solve: (5, 6, np.linalg.LinAlgError, "Singular matrix"),
    factor: (5, 3, np.linalg.LinAlgError, "not positive definite"),
}


def arguments(index):
    return np.zeros(1), np.arange(2000.0), np.array([index])


@pytest.mark.parametrize("debug", [False, True])
@pytest.mark.parametrize("function", FAULTS, ids=lambda function: function.__name__)
def test_pythons_result_or_an_exception_with_the_line(function, debug):
    good, bad, kind, words = FAULTS[function]
    kernel, (lines, first) = cuda.jit(function, debug=debug), inspect.getsourcelines(function)
    with pytest.raises(kind, match=words) as caught:
        kernel[1, 1](*map(cuda.to_device, arguments(bad)))
        cuda.synchronize()
    assert f"{__file__}, line {first + 1}" in str(caught.value)
    assert lines[1].strip() in str(caught.value)
    kernel[1, 1](*(found := arguments(good)))
    function(*(expected := arguments(good)))
    np.testing.assert_allclose(np.concatenate(found), np.concatenate(expected))


def after_an_event(out, stream):
    event = cuda.event()
    event.record(stream)
    event.synchronize()


WAITS = {
    "stream": lambda out, stream: stream.synchronize(),
    "event": after_an_event,
    "copy": lambda out, stream: out.copy_to_host(),
    "item": lambda out, stream: out[0],
}


@pytest.mark.parametrize("wait", WAITS)
def test_every_wait_raises_and_only_once(wait):
    stream = cuda.stream() if wait in ("stream", "event") else cuda.default_stream()
    out, *others = map(cuda.to_device, arguments(1999))
    cuda.jit(window)[1, 1, stream](out, *others)
    with pytest.raises(IndexError):
        WAITS[wait](out, stream)
    assert out.copy_to_host() == 0


def test_a_window_is_tested_where_its_length_is_needed():
    doubled = cuda.jit(lambda w: (w * 2).sum(), device=True)

    @cuda.jit
    def kernel(out, x, start, radius):
        w = x[start[0] - radius : start[0] + radius + 1]
        out[0] = doubled(w[1:]) if len(w) > 2 * radius else w.sum()

    out, x = np.zeros(1), np.arange(6.0)
    for start, radius, expected in (2, 1, 10), (5, 1, 9), (-3, 1, 14), (0, 1, 0), (3, 2, 28):
        kernel[1, 1](out, x, np.array([start]), radius)
        assert out[0] == expected


def test_an_explicit_signature_tests_shapes_as_it_runs():
    @cuda.jit("void(float64[:, :])")
    def fill(out):
        out[0] = np.arange(3)

    fill[1, 1](out := np.zeros((1, 3)))
    assert out.tolist() == [[0, 1, 2]]
    with pytest.raises(ValueError, match="shapes of the two sides do not fit"):
        fill[1, 1](np.zeros((1, 4)))


def test_a_cached_kernel_that_has_moved_reports_its_new_line(run_script, tmp_path):
    program = """
        @cuda.jit(cache=True)
        def kernel(x):
            x[0] = np.linalg.inv(np.diag(x))[0, 0]
        try:
            kernel[1, 1](np.zeros(2))
        except np.linalg.LinAlgError as error:
            print(str(error).split("line ")[1][0], sum(kernel.stats.cache_hits.values()))
    """
    cache = str(tmp_path / "cache")
    assert run_script(program, CUDA_JIT_CACHE_DIR=cache) == "6 0"
    assert run_script("\n\n" + program, CUDA_JIT_CACHE_DIR=cache) == "8 1"


@pytest.mark.parametrize("target", ["sm_75", "sm_90", "sm_120"])
def test_only_a_kernel_that_may_report_has_the_mark_in_its_cubin(target):
    def image_of(function):
        kernel = cuda.jit(function)
        kernel[1, 1](*arguments(5))
        (program,) = (overload.program for overload in kernel.overloads.values())
        return cuda_codegen.build(program, target, cuda_codegen.usual_facts(program)).image

    mark = REPORT_MARK.to_bytes(8, "little")
    assert mark in image_of(solve)
    assert mark not in image_of(lambda out, x, i: out.fill((np.ones(3) * x[0]).sum()))
