"""A quick run of tools/fuzz, and proof that it can fail."""

import contextlib
import inspect
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[4]
SEEDS = range(36, 76)  # they have every topic
# A seed that shows each planted fault. Changing the generator changes these.
SHOWN_BY = {
    "fits-33-bits": 1,
    "guard-off-by-one": 91,
    "unsigned-as-signed": 36,
    "no-floor-fix-up": 1,
    "no-wraparound": 3,
    "half-the-repeats": 65,
    "table-range": 60,
    "overlap-ignored": 20,
}


def fuzz(*arguments, **environment):
    command = [sys.executable, "-m", "tools.fuzz", *map(str, arguments)]
    return subprocess.run(
        command, cwd=ROOT, env=os.environ | environment, capture_output=True, text=True, timeout=600
    )


def test_generated_kernels_agree_with_the_reference():
    done = fuzz(SEEDS.start, SEEDS.stop, "--assemble", 13)
    assert done.returncode == 0, done.stdout + done.stderr
    assert f"{len(SEEDS)} passed, 0 failed" in done.stdout
    kernels_by_topic = dict(re.findall(r"^(\S.*?) +(\d+) +0$", done.stdout, re.MULTILINE))
    assert len(kernels_by_topic) == 13
    assert "0" not in kernels_by_topic.values(), done.stdout


def test_generated_kernels_with_numpys_promotion_agree_with_numpy():
    done = fuzz(0, 10, "--promotion")
    assert "10 passed, 0 failed" in done.stdout, done.stdout + done.stderr


# A miscompiled kernel may write anywhere, so these stay off the GPU.
@pytest.mark.parametrize("fault", SHOWN_BY)
def test_planted_fault_is_caught(fault):
    done = fuzz(SHOWN_BY[fault], "--plant", fault, "--schedules", 0, CUDA_JIT_DEVICE="cpu")
    assert done.returncode == 1
    assert f"seed {SHOWN_BY[fault]}: wrong result" in done.stdout, done.stdout + done.stderr


def test_shrinking_keeps_what_fails_and_stays_well_defined(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    from tools.fuzz import generate, reference, shrink

    case = next(each for each in map(generate.generate, SEEDS) if " // " in each.source)
    small = shrink.shrink(case, lambda each: " // " in each.source, seconds=100)
    assert " // " in small.source
    assert len(small.source) < len(case.source) / 4
    reference.run(small, *small.launches)


def test_a_generated_kernel_has_a_readable_source(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    from tools.fuzz import generate, running

    cases = [generate.generate(seed) for seed in range(3)]
    for case, kernel in zip(cases, list(map(running.define, cases)), strict=True):
        text = inspect.getsource(kernel.py_func)
        assert text.startswith("@cuda.jit\ndef kernel(")
        assert text.endswith("out[t, 0] = h\n")
        assert text in case.source


def test_a_kernel_that_crashes_or_spins_is_one_failure(monkeypatch):
    """Each kernel is well defined for the reference, which has another `__name__`."""
    monkeypatch.syspath_prepend(ROOT)
    from tools.fuzz import case, worker

    def check(body):
        source = f"ON_DEVICE = 1 if __name__ == 'generated' else 0\n@cuda.jit\ndef kernel(out):\n    {body}\n"
        arguments = {"out": case.View("out", 0, (1,), (1,))}
        launch = case.Launch((1, 1, 1), (1, 1, 1), {"out": np.zeros(1, np.int64)}, arguments)
        return checker.check(case.Case(source, {}, [launch])).failure

    with contextlib.closing(worker.Worker(None, worker.Patience(launches=2))) as checker:
        stray = check("out[ON_DEVICE << 50] = 1")
        assert stray.kind == "crash" or "CUDA_ERROR" in stray.detail
        assert check("out[0] = 1") is None
        assert check("while out[0] < ON_DEVICE: cuda.atomic.and_(out, 0, 0)").kind == "hang"
        assert check("out[0] = 1") is None
        assert check("out[0] = ON_DEVICE") == (
            "wrong result",
            "launch 0, general variant: out[0] is 1, not 0",
        )


def test_structs_and_lists_agree_with_python():
    done = fuzz(0, 6, "--syntax", "--assemble", 5)
    assert "6 passed, 0 failed" in done.stdout, done.stdout + done.stderr
