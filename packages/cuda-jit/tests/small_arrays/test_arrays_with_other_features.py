"""Small arrays under each option and tool, and beside the rest of the language."""

import numpy as np
import pytest
from numba.core.errors import TypingError

from cuda_jit import cuda


def smoothed(out, x):
    i = cuda.grid(1)
    v = x[i]
    for _ in range(i % 3):
        v = (v + np.roll(v, 1)) / 2
    out[i] = np.linalg.solve(np.eye(len(v)) + np.outer(v, v), np.sort(v))


def smoothed_in_python(x):
    rows = []
    for i, v in enumerate(x):
        for _ in range(i % 3):
            v = (v + np.roll(v, 1)) / 2
        rows.append(np.linalg.solve(np.eye(len(v)) + np.outer(v, v), np.sort(v)))
    return rows


@pytest.mark.parametrize(
    ("options", "settings"),
    [
        ({"debug": True, "opt": False}, {}),
        ({"fastmath": True, "lineinfo": True}, {}),
        ({"boundscheck": True}, {}),
        ({}, {"CUDA_JIT_CHECK": "1"}),
        ({}, {"CUDA_JIT_SCHEDULE": "each"}),
        ({"cache": False}, {"CUDA_JIT_SKIP": "unroll-small,own-copies,promote,sharing"}),
    ],
    ids=str,
)
def test_options_and_settings(monkeypatch, options, settings):
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    x = np.random.default_rng(0).random((64, 3))
    kernel = cuda.jit(smoothed, **options)
    kernel[2, 32](out := np.zeros_like(x), x)
    np.testing.assert_allclose(out, smoothed_in_python(x))
    assert all(kernel.inspect_asm().values())


def test_the_checker_sees_into_small_arrays(monkeypatch):
    monkeypatch.setenv("CUDA_JIT_CHECK", "1")

    @cuda.jit
    def kernel(out, at):
        v = np.empty(3)
        v[:2] = out * 2
        out[0] = v[at[0]]

    kernel[1, 1](out := np.ones(2), np.array([1]))
    assert out[0] == 2
    with pytest.raises(Exception, match=r"(?s)index 3.*out\[0\] = v\[at\[0\]\]"):
        kernel[1, 1](out, np.array([3]))
    if cuda.get_current_device().is_cpu:
        with pytest.raises(Exception, match=r"(?s)stored in v\[2\].*out\[0\] = v\[at\[0\]\]"):
            kernel[1, 1](out, np.array([2]))


def test_atomics_take_vectors():
    @cuda.jit
    def scatter(totals, highest, owners, x):
        i = cuda.grid(1)
        cuda.atomic.add(totals, owners[i], 2 * x[i])
        cuda.atomic.max(highest, slice(None), x[i])

    draw = np.random.default_rng(0)
    owners, x = draw.integers(0, 4, 64), draw.integers(0, 99, (64, 3))
    totals, highest, expected = np.zeros((4, 3), int), np.zeros(3, int), np.zeros((4, 3), int)
    scatter[2, 32](totals, highest, owners, x)
    np.add.at(expected, owners, 2 * x)
    np.testing.assert_array_equal(totals, expected)
    np.testing.assert_array_equal(highest, x.max(axis=0))


def test_fields_of_records_and_shared_arrays_are_operands():
    @cuda.jit
    def step(bodies):
        i, pulls = cuda.threadIdx.x, cuda.shared.array((4, 3), np.float32)
        pulls[i] = -bodies[i].position
        cuda.syncthreads()
        bodies[i].velocity += pulls.mean(axis=0)
        bodies[i].position = bodies[i].position + 2 * bodies[i].velocity

    bodies = np.zeros(4, np.dtype([("position", "f4", 3), ("velocity", "f4", 3)], align=True))
    bodies["position"] = start = np.arange(12).reshape(4, 3)
    step[1, 4](bodies)
    np.testing.assert_array_equal(bodies["position"], start - 2 * start.mean(axis=0))


def test_printing(run_script):
    program = """
        cuda.jit(lambda x: print("is", x * 2, x.sum(axis=0)))[1, 1](np.array([[1, 2], [3, 4]]))
    """
    assert run_script(program) == "is [[2 4] [6 8]] [4 6]"


def test_without_a_launch_shapes_must_be_constants():
    def constant(x):
        return np.linalg.norm(np.cross(x[:3], np.array([0, 0, 1])))

    def whole(x):
        return (x * 2).sum()

    ptx, _ = cuda.compile_ptx(constant, "float64(float64[::1])", device=True)
    assert "sqrt.rn.f64" in ptx
    with pytest.raises(TypingError, match="an explicit signature has none"):
        cuda.compile_ptx(whole, "float64(float64[::1])", device=True)


def test_a_function_for_other_programs_cannot_return_one():
    with pytest.raises(TypingError):
        cuda.compile_ptx(lambda x: np.full(3, x), "(float64,)", device=True)
