"""The floats of 8 bits convert as those of ml_dtypes and PyTorch do."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from cuda_jit import cuda

ml_dtypes = pytest.importorskip("ml_dtypes")
pytestmark = pytest.mark.parametrize("name", ["float8_e4m3fn", "float8_e5m2"])


@cuda.jit
def copy(out, x):
    if (i := cuda.grid(1)) < x.size:
        out[i] = x[i]


def every_number(name):
    return np.arange(256, dtype=np.uint8).view(getattr(ml_dtypes, name))


def test_every_number_is_read_exactly(name):
    x, out = every_number(name), np.zeros(256, np.float32)
    copy[1, 256](out, x)
    assert_array_equal(out, x.astype(np.float32))
    assert np.signbit(out[128])


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_numbers_round_to_the_nearest_with_ties_to_even(name, dtype):
    exact = every_number(name).astype(dtype)
    exact = np.sort(exact[np.isfinite(exact)])
    ties = exact[:-1] / 2 + exact[1:] / 2
    step = np.maximum(np.abs(ties) / 512, 2.0**-24)
    limits = np.array([464, 465, 61408, 61440, np.inf, -np.inf, np.nan, 1e-7], dtype)
    x = np.concatenate([exact, ties, ties + step, ties - step, limits])
    out = np.zeros(x.size, getattr(cuda, name).dtype)
    copy[8, 256](out, x)
    with np.errstate(invalid="ignore"):
        expected = x.astype(getattr(ml_dtypes, name))
    assert_array_equal(out.view(expected.dtype).astype(float), expected.astype(float))


def test_a_cast_rounds_and_shared_arrays_hold_them(name):
    kind = getattr(cuda, name)

    @cuda.jit
    def kernel(out, x):
        staged = cuda.shared.array(1, kind)
        staged[0] = 3
        staged[0] += x[0]
        out[0], out[1] = kind(x[0]) * 1000, staged[0]

    out, theirs = np.zeros(2), getattr(ml_dtypes, name)
    kernel[1, 1](out, np.array([1.3]))
    assert out.tolist() == [float(theirs(1.3)) * 1000, float(theirs(4.3))]


def test_tensors_and_device_arrays(name):
    torch = pytest.importorskip("torch")
    device = "cpu" if cuda.gpus[0].is_cpu else "cuda"
    x = torch.linspace(-300, 300, 200, device=device)
    out = torch.zeros(200, dtype=getattr(torch, name), device=device)
    copy[1, 256](out, x)
    assert torch.equal(out.float(), x.to(out.dtype).float())
    there, back = cuda.to_device(x.cpu().numpy()).astype(getattr(cuda, name)), np.zeros(200, np.float32)
    copy[1, 256](back, there)
    assert_array_equal(back, out.float().cpu())
    assert torch.from_dlpack(there).dtype == out.dtype
