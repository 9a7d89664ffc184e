"""A quick run of tools/fuzz/gradients/, which compares with finite differences."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[4]


def test_generated_kernels_under_schedules():
    """In the adjoint of 1019, a schedule can fold the opposite of a branch's test, but not the test."""
    command = [sys.executable, "-m", "tools.fuzz", "1018", "1021", "--gradients"]
    environment = os.environ | {"CUDA_JIT_SCHEDULE": "each"}
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert "3 passed, 0 failed" in done.stdout, done.stdout + done.stderr
