"""A quick run of the kernels that tools/fuzz builds for the schedules."""

import re
import subprocess
import sys
from pathlib import Path

from cuda_codegen.variants import schedule

COUNT = 50


def test_generated_kernels_give_the_same_bits_with_every_step():
    command = [sys.executable, "-m", "tools.fuzz", "0", str(COUNT), "--for-schedules", "--assemble", "25"]
    done = subprocess.run(command, cwd=Path(__file__).parents[4], capture_output=True, text=True, timeout=900)
    assert f"{COUNT} passed, 0 failed" in done.stdout, done.stdout + done.stderr
    applied = re.search(r"schedules applied to \d+ kernels: (.*)", done.stdout)[1]
    # Which steps a seed draws changes with the compiler, so the rare ones are left to test_steps.py.
    assert set(re.findall(r"([a-z-]+) \d+", applied)) >= schedule._AMOUNTS.keys() - {
        "pad",
        "jam",
        "speculate",
        "fit",
        "merge-blocks",
        "simd",
    }
