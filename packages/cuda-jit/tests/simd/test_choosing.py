"""When launches on the CPU device get SIMD code without being told to."""

import numpy as np
import pytest

from cuda_jit import cuda, runtime
from cuda_jit.variants import hot

pytestmark = pytest.mark.skipif(not runtime.devices()[0].is_cpu, reason="only the CPU device does this")
IN_LANES = "simd: it runs as"


@pytest.fixture(autouse=True)
def usual_settings(monkeypatch):
    for name in ("CUDA_JIT_SCHEDULE", "CUDA_JIT_RESPECIALIZE"):
        monkeypatch.delenv(name, raising=False)


def counting():
    @cuda.jit(cache=False)
    def count(out, repeats):
        i, total = cuda.grid(1), 0
        for k in range(repeats):
            total += (i ^ k) & 1
        out[i] = total

    return count


def test_only_a_first_launch_that_would_take_long_waits_for_simd_code(monkeypatch):
    monkeypatch.setattr(hot, "LARGE_SECONDS", 1e-3)
    for repeats, is_large in ((2, False), (40_000, True)):
        kernel, out = counting(), np.zeros(2**15, np.int64)
        kernel[128, 256](out, repeats)
        assert (out == repeats // 2).all()
        assert (IN_LANES in kernel.explain()) == is_large


def test_simd_code_is_among_what_a_hot_launch_times():
    kernel, out = counting(), cuda.to_device(np.zeros(512, np.int64))
    kernel.optimize(2, 256, out, 100)
    kernel[2, 256](out, 100)
    assert (out.copy_to_host() == 50).all()
    assert "schedule simd" in kernel.explain() or "also timed: simd" in kernel.explain()


def test_the_checker_still_reports_a_race_when_simd_code_is_forced(monkeypatch):
    monkeypatch.setenv("CUDA_JIT_SCHEDULE", "simd")
    monkeypatch.setenv("CUDA_JIT_CHECK", "1")

    @cuda.jit
    def race(out):
        out[0] = cuda.threadIdx.x

    with pytest.raises(RuntimeError, match="race"):
        race[1, 64](np.zeros(1))


@pytest.mark.parametrize("stage", ["LLVM", "ASSEMBLY"])
def test_a_dump_leaves_a_kernel_its_simd_code(stage, monkeypatch, capsys):
    monkeypatch.setattr(f"numba.core.config.DUMP_{stage}", 1)
    monkeypatch.setenv("CUDA_JIT_SCHEDULE", "simd")
    kernel, out = counting(), np.zeros(512, np.int64)
    kernel[2, 256](out, 10)
    assert (out == 5).all()
    assert IN_LANES in kernel.explain()
    assert f"--{stage}" in capsys.readouterr().out
