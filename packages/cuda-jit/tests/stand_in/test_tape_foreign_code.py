"""Inline PTX has no derivative of its own. Only a GPU compiles it, so these run on the stand-in."""

import pytest

from cuda_jit import cuda

MACHINES = ["one_gpu"]

root = cuda.inline_ptx("sqrt.rn.f64 %0, %1;", "float64(float64)")


@cuda.with_derivative(lambda x: 0.5 / root(x))
def known_root(x):
    return root(x)


def test_inline_ptx_is_refused_with_its_line(driver):
    @cuda.jit
    def kernel(out, x):
        out[0] = root(x[0])

    out, x, seed = (cuda.device_array(1) for _ in range(3))
    with cuda.Tape() as tape:
        kernel[1, 1](out, x)
    with pytest.raises(cuda.GradientError, match=r"(?s)out\[0\] = root\(x\[0\]\).*with_derivative"):
        tape.gradient(out, x, seed)


def test_inline_ptx_with_a_derivative_has_an_adjoint(driver):
    @cuda.jit
    def kernel(out, x):
        out[0] = known_root(x[0])

    out, x, seed = (cuda.device_array(1) for _ in range(3))
    with cuda.Tape() as tape:
        kernel[1, 1](out, x)
    launched = driver.last()
    assert tape.gradient(out, x, seed).shape == (1,)
    assert driver.last() > launched
