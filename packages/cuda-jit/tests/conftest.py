"""Tests run on the device that CUDA_JIT_DEVICE selects; those marked `gpu` skip on the CPU device."""

import os
import subprocess
import sys
import tempfile
import textwrap

import pytest

from cuda_codegen import ToolchainError
from cuda_jit import runtime

_cache = tempfile.TemporaryDirectory()
os.environ["CUDA_JIT_CACHE_DIR"] = _cache.name
os.environ["CUDA_JIT_VERIFY"] = "1"


def pytest_configure(config):
    config.addinivalue_line("markers", "gpu: needs a GPU, and is skipped without one")
    config.addinivalue_line("markers", "posix: needs fork, /proc or the like, and is skipped on Windows")
    for message in ("Running on the CPU device", ".*Grid size", ".*Host array used"):
        config.addinivalue_line("filterwarnings", f"ignore:{message}")


def pytest_runtest_setup(item):
    if item.get_closest_marker("posix") and sys.platform == "win32":
        pytest.skip("needs what Windows lacks")
    if item.get_closest_marker("gpu") and runtime.devices()[0].is_cpu:
        pytest.skip("needs a GPU")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    try:
        return (yield)
    except (ToolchainError, AssertionError) as error:  # the second is from a script
        if "nvdisasm has not been found" in str(error):
            pytest.skip("needs nvdisasm")
        raise


@pytest.fixture
def run_script(tmp_path):
    """Runs source text in a new process, and gives what it printed."""

    def run(text, **environment):
        script = tmp_path / "script.py"
        script.write_text("import numpy as np\nfrom cuda_jit import cuda\n" + textwrap.dedent(text), "utf-8")
        command = [sys.executable, "-W", "ignore", script]
        environment = os.environ | {"PYTHONIOENCODING": "utf-8"} | environment
        done = subprocess.run(command, env=environment, capture_output=True, encoding="utf-8", timeout=200)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    return run
