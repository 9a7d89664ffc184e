import re

import numpy as np
import pytest

from cuda_codegen.numba_target import extensions
from cuda_jit import cuda


@pytest.fixture(autouse=True)
def _fresh_choice(monkeypatch):
    monkeypatch.setenv("CUDA_JIT_CACHE", "0")
    monkeypatch.delenv("CUDA_JIT_FRONTEND", raising=False)
    # Other tests leave extensions in this process, such as rewrites. Ours run in processes of their own.
    monkeypatch.setattr(extensions, "registered", list)


@pytest.fixture
def launch():
    def launch(kernel, *args, size=1, dtype=np.float64):
        """The kernel's first argument afterwards, and what `explain` last says of the front end."""
        out = cuda.to_device(np.zeros(size, dtype))
        kernel[1, 1](out, *args)
        return out.copy_to_host().tolist(), re.findall("front end: (.*)", kernel.explain())[-1]

    return launch


@pytest.fixture(params=["own", "numba"])
def either_front_end(request, monkeypatch, _fresh_choice):
    monkeypatch.setenv("CUDA_JIT_FRONTEND", request.param)
