import pytest

from cuda_jit import cuda, runtime


@pytest.fixture
def run(monkeypatch):
    """Launches with a forced schedule. A GPU has no such step, and runs the kernel as it is."""

    def launch(function, grid, block, *arguments, schedule="simd", applies=True):
        monkeypatch.setenv("CUDA_JIT_SCHEDULE", schedule)
        kernel = cuda.jit(function, cache=False)
        kernel[grid, block](*arguments)
        if runtime.devices()[0].is_cpu and schedule != "off":
            assert (f"{schedule}: it runs as" in kernel.explain()) == applies
        return kernel

    return launch
