"""A quick run of the generator of kernels with small arrays, and proof that it can fail."""

from pathlib import Path

import pytest

from cuda_jit import cuda

# A seed that shows each planted fault. Changing the generator changes these.
SHOWN_BY = {"never-overlaps": 1, "one-place-in-a-loop": 3, "stale-copy": 5, "copies-for-all": 7}


@pytest.mark.parametrize(("fault", "seed"), SHOWN_BY.items())
def test_a_kernel_agrees_with_numpy_until_a_fault_is_planted(monkeypatch, fault, seed):
    monkeypatch.syspath_prepend(Path(__file__).parents[4])
    monkeypatch.setenv("CUDA_JIT_CACHE", "0")
    from tools.fuzz import faults
    from tools.fuzz.arrays import cases

    case = cases.generate(seed)
    assert case.compare(None) is None
    if cuda.get_current_device().is_cpu:
        take_out = faults.plant(fault)
        try:
            assert case.compare(None).kind == "wrong result"
        finally:
            take_out()
