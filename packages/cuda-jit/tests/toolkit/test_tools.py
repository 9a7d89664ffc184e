"""NVIDIA's profiler, sanitizer and debugger see Python's lines and variables."""

import os
import re
import shutil
import subprocess
import sys

import pytest

pytestmark = pytest.mark.gpu

PROGRAM = """import numpy as np
from cuda_jit import cuda

@cuda.jit({options})
def scale(out, count):
    total = 0
    for step in range(count):
        total += step * 0.5
    large = total > 1
    out[count + {offset}] = total if large else 0

out = cuda.to_device(np.zeros(8))
scale[1, 1](out, 5)
print("result", out.copy_to_host()[5])
"""
STORE_LINE = 10


@pytest.fixture
def run_under(tmp_path):
    def run(tool, *arguments, options, offset=0):
        folders = [os.environ["PATH"], os.path.join(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "bin")]
        if not (path := shutil.which(tool, path=os.pathsep.join(folders))):
            pytest.skip(f"needs {tool}")
        (script := tmp_path / "program.py").write_text(PROGRAM.format(options=options, offset=offset))
        command = [path, *arguments, sys.executable, "-W", "ignore", script]
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return subprocess.run(command, cwd=tmp_path, **streams, text=True, timeout=180).stdout

    return run


def test_nsight_compute_maps_instructions_to_lines(run_under):
    profile = "--clock-control none --section SourceCounters --import-source yes"
    report = "--page source --print-source cuda,sass --csv"
    output = run_under("ncu", *profile.split(), *report.split(), options="lineinfo=True")
    if "ERR_NVGPUCTRPERM" in output:
        pytest.skip("this user may not read the GPU's performance counters")
    _, found, rest = output.partition("= total if large else 0")
    assert found and "program.py" in output and "STG" in rest, output


def test_compute_sanitizer_names_the_line(run_under):
    output = run_under("compute-sanitizer", options="lineinfo=True", offset=2**26)
    assert re.search(rf"(?s)Invalid __global__ write.*program\.py:{STORE_LINE}\b", output), output


def test_cuda_gdb_stops_on_a_line_and_prints_variables(run_under):
    commands = ["set breakpoint pending on", f"break program.py:{STORE_LINE}", "run"]
    commands += ["print count", "print total", "print large", "print out.shape[0]", "delete", "continue"]
    arguments = [word for command in commands for word in ("-ex", command)]
    output = run_under("cuda-gdb", "-nx", "-batch", *arguments, "--args", options="debug=True, opt=False")
    assert f"program.py:{STORE_LINE}" in output, output
    assert re.findall(r"^\$\d = (.*)", output, re.MULTILINE) == ["5", "5", "true", "8"], output
    assert "result 5.0" in output
