"""The kernel generator's reference: what it refuses, what it allows, and that it stands alone."""

import math
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[4]


@pytest.fixture
def run(monkeypatch):
    """Runs a body in one block, and gives the buffer of `out`, which has a row for each thread."""
    monkeypatch.syspath_prepend(ROOT)
    from tools.fuzz import case, reference

    def run(body, dtype=np.int64, threads=2):
        arguments = {"out": case.View("out", 0, (threads, 1), (1, 1))}
        launch = case.Launch((1, 1, 1), (threads, 1, 1), {"out": np.zeros(threads, dtype)}, arguments)
        source = "def kernel(out):\n    t = cuda.grid(1)\n    " + body.replace("\n", "\n    ")
        return reference.run(case.Case(source, {}, [launch]), launch).buffers["out"]

    run.errors = reference.ERRORS
    return run


@pytest.mark.parametrize(
    "body, complaint",
    [
        ("out[0, 0] = 1", "a race"),
        ("out[t, 0] = out[t - 1, 0]", "a race"),
        ("out[t, 0] = out.view(uint8)[t - 1, 7]", "a race"),
        ("out[t, 99] = 1", "out of bounds"),
        ("out[t, 0] = cuda.local.array(2, int32)[0]", "before any write"),
        ("while t >= 0: pass", "too many steps"),
        ("if t: cuda.syncthreads()", "part at a barrier"),
        ("if t: cuda.syncwarp()\nelse: cuda.syncthreads()", "or a warp operation"),
        ("out[t, 0] = cuda.shfl_down_sync(-1, t, 1)", "took no part"),
        ("out.view(uint8)[t, 1:5].view(int32)[0] = 1", "misaligned"),
        ("out.view(float64)[t, 0] = 0.0 / 0.0\nx = out[t, 0]", "bits of a NaN"),
        (
            "out.view(float64)[t, 0] = math.sin(1.0)\nout.view(uint8)[t, 3] = 1",
            "part of a NaN or of an inexact",
        ),
        ("out[t, 0] = math.sin(1.0)", "steers"),
        ("if 0.5 < math.sin(1.0): pass", "steers"),
        ("x = out[math.sin(1.0), 0]", "steers"),
        ("if 0.1 * 10.0 - 1.0 == 0.0: pass", "depends on a rounding"),
    ],
)
def test_an_undefined_kernel_is_refused(run, body, complaint):
    with pytest.raises(run.errors, match=complaint):
        run(body)


@pytest.mark.parametrize(
    "expression, dtype, right, wrong",
    [
        ("math.sin(1.0)", "f8", math.sin(1) * (1 + 4 * 2.0**-52), math.sin(1) * (1 + 7 * 2.0**-52)),
        ("math.log(-1.0)", "f8", math.nan, 0),
        ("math.exp(float16(1))", "f4", np.float16(math.e), math.e),
        ("math.sin(1.0) * 3.0 + 1.0", "f8", math.sin(1) * 3 + 1, math.sin(1) * 3 + 1 + 1e-13),
        ("0.1 * 10.0 - 1.0", "f8", 2.0**-54, 2.0**-53),
        ("(0.1 * 10.0 - 0.0) - 1.0", "f8", 2.0**-54, 2.0**-53),
        ("(0.1 * 10.0 + 0.0) - 1.0", "f8", 0, 2.0**-54),
        ("0.1 * 10.0 * 1.0 / 1.0 - 1.0", "f8", 2.0**-54, 2.0**-53),
        ("float16(0.1) * float16(10) - float16(1)", "f8", 0, float(np.float16(0.1)) * 10 - 1),
        ("bfloat16(2) + bfloat16(255)", "f8", 256, 257),
        ("complex(1.0, 2.0) / complex(3.0, 4.0)", "c16", 0.44 + 0.08j, 0.44 + 0.0800000000001j),
        ("(uint8(3) - uint8(10)) // 2", "i8", -4, 2**63 - 4),
        ("uint64(3) * 0x9E3779B97F4A7C15 % 1000", "i8", 3 * 0x9E3779B97F4A7C15 % 2**64 % 1000, 455),
    ],
)
def test_only_right_results_are_allowed(run, expression, dtype, right, wrong):
    out = run(f"out[t, 0] = {expression}", dtype, threads=1)
    assert out.mismatch(np.array([right], dtype).tobytes()) is None
    assert out.mismatch(np.array([wrong], dtype).tobytes())


@pytest.mark.parametrize(
    "body, expected",
    [
        ("out[t, 0] = cuda.shfl_up_sync(-1, t, 1)", [0, *range(31), 32, 32]),
        ("out[t, 0] = uint32(cuda.ballot_sync(-1, t % 2))", [0xAAAAAAAA] * 32 + [2, 2]),
        ("if t % 32 > 1: return\nout[t, 0] = cuda.match_any_sync(-1, 5)", [3, 3] + [0] * 30 + [3, 3]),
    ],
)
def test_a_whole_warp_and_a_partial_one(run, body, expected):
    assert run(body, threads=34).mismatch(np.array(expected, np.int64).tobytes()) is None


@pytest.mark.parametrize("name", ["float16", "float32"])
def test_rounding_is_numpys(monkeypatch, name):
    monkeypatch.syspath_prepend(ROOT)
    from tools.fuzz.reference.formats import FORMATS

    random, limits = np.random.default_rng(0), np.finfo(name)
    # Two bits more than the format has, so that many are ties.
    digits = random.integers(-(2 ** (limits.nmant + 3)), 2 ** (limits.nmant + 3), 5000)
    values = np.ldexp(digits, random.integers(limits.minexp - 2 * limits.nmant - 6, limits.maxexp, 5000))
    with np.errstate(over="ignore"):
        expected = values.astype(name).astype(float)
    assert np.array([FORMATS[name].round(value) for value in values.tolist()]).tobytes() == expected.tobytes()


def test_generating_imports_no_compiler():
    script = "import sys, tools.fuzz.generate as g; g.generate(0); print(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True, check=True
    )
    assert not [name for name in done.stdout.split() if name.startswith(("cuda", "numba", "llvmlite"))]
