"""Each test has a cache of its own. `load` makes new functions, of which the process remembers nothing."""

import json
import subprocess
import sys
import textwrap

import numpy as np
import pytest

from cuda_codegen.numba_target import numba_settings
from cuda_jit.cache import extensions
from cuda_jit.cache.store import Store

HEADER = "import enum, json, math, sys\nimport numpy as np\nfrom cuda_jit import cuda\n"


@pytest.fixture(autouse=True)
def store(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_JIT_CACHE_DIR", str(tmp_path / "caché dir"))
    monkeypatch.setenv("NUMBA_CUDA_LOW_OCCUPANCY_WARNINGS", "0")
    for name in ("CUDA_JIT_CACHE", "CUDA_JIT_CACHE_MB", "CUDA_JIT_LOG", "CUDA_JIT_RESPECIALIZE"):
        monkeypatch.delenv(name, raising=False)
    # Other tests leave extensions in this process. Ours of extensions run in processes of their own.
    monkeypatch.setattr(extensions, "require_none", lambda: None)
    monkeypatch.setattr(numba_settings, "used", set())
    return Store.configured()


@pytest.fixture
def load():
    def load(text, filename="<cell>", **names):
        scope = {"__name__": "notebook", **names}
        exec(compile(HEADER + textwrap.dedent(text), filename, "exec"), scope)
        return scope

    return load


@pytest.fixture
def launch():
    from cuda_jit import cuda

    def launch(kernel, *args, size=1, dtype=np.float64):
        """The kernel's first argument afterwards, and what `explain` last says of the cache."""
        out = cuda.to_device(np.zeros(size, dtype))
        kernel[1, 1](out, *args)
        note = kernel.explain().rpartition("disk cache: ")[2].splitlines()[0]
        return out.copy_to_host().tolist(), note

    return launch


@pytest.fixture
def script(tmp_path):
    def script(text):
        """The command that runs `text`."""
        path = tmp_path / "program.py"
        path.write_text(HEADER + textwrap.dedent(text), "utf-8")
        return [sys.executable, str(path)]

    return script


@pytest.fixture
def run():
    def run(command, *argv):
        """The JSON that a command prints."""
        done = subprocess.run([*command, *argv], capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    return run
