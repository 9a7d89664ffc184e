import numpy as np
import pytest

from cuda_jit import cuda


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def check(rng):
    """`program(out, *arrays)` launches kernels. Compares its gradients with central differences."""

    def check(program, out_shape, *inputs, tolerance=2e-6):
        seed = rng.normal(size=out_shape)

        def run(values):
            arrays = [cuda.to_device(each) for each in (np.zeros(out_shape), *values)]
            program(*arrays)
            return [each.copy_to_host() for each in arrays]

        out, *arrays = everything = [cuda.to_device(each) for each in (np.zeros(out_shape), *inputs)]
        with cuda.Tape() as tape:
            program(*everything)
        gradients = [each.copy_to_host() for each in tape.gradient(out, arrays, seed=seed)]
        for array, expected in zip(everything, run(inputs), strict=True):
            np.testing.assert_allclose(array.copy_to_host().view(float), expected.view(float), rtol=1e-12)
        for number, (given, gradient) in enumerate(zip(inputs, gradients, strict=True)):
            flat = given.view(float)
            step = rng.normal(size=flat.shape) * 1e-6
            up, down = (
                run([*inputs[:number], (flat + sign * step).view(given.dtype), *inputs[number + 1 :]])[0]
                for sign in (1, -1)
            )
            expected = ((up - down) * seed).sum() / 2e-6
            assert (gradient.view(float) * step).sum() / 1e-6 == pytest.approx(expected, tolerance, 1e-7)
        assert any(each.view(float).any() for each in gradients)
        return gradients

    return check


@pytest.fixture
def gradient_of():
    """The gradient of the sum of what `program(out, x)` writes, on the host."""

    def gradient_of(program, x, out=None):
        x = cuda.to_device(x)
        out = cuda.to_device(np.zeros(x.shape, x.dtype) if out is None else out)
        with cuda.Tape() as tape:
            program(out, x)
        return tape.gradient(out, x).copy_to_host()

    return gradient_of


@pytest.fixture
def checked(monkeypatch):
    """Kernels that are decorated from now on, and their adjoints, run under the race checker."""
    monkeypatch.setenv("CUDA_JIT_CHECK", "1")


@pytest.fixture
def in_warps(monkeypatch):
    """Adjoints sum within warps, as they do on a GPU."""
    monkeypatch.setattr("cuda_jit.gradients.launches.sums_in_warps", lambda variants: True)
