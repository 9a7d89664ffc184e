"""The disk cache, pickles and the warning about stale functions see all that a kernel captures."""

import gc
import pickle
import subprocess
import sys

import numpy as np
import pytest

from cuda_jit import cuda
from cuda_jit.cache import extensions

PROGRAM = """
import dataclasses, types
from cuda_jit import cuda

WEIGHTS, SETTINGS = [1.0, 2.0], {"gain": 3.0, "rule": lambda v: v + 4}
SCALE, UNUSED = 5.0, 1.0
options = types.SimpleNamespace(bias=6.0, note=object())

@cuda.jit(device=True)
def leaf(v):
    return v * 7.0

class Base:
    offset = 8.0

@dataclasses.dataclass
class Body(Base):
    mass: float = 9.0

    def weight(self):
        return leaf(self.mass) + self.offset + SCALE

    def __neg__(self):
        return Body(-10.0 * self.mass)

    def plot(self):
        return print(open, UNUSED, options.note)

class Given(Base):
    def __init__(self):
        self.value = 11.0

@dataclasses.dataclass
class Passed:
    x: float

    @property
    def twice(self):
        return 12.0 * self.x

given, heavy = Given(), Body(13.0)

def helper(v):
    return v * 14.0

def passed(v):
    return v + 15.0

@cuda.jit
def kernel(out, struct, function):
    total = sum(WEIGHTS) + SETTINGS["rule"](SETTINGS["gain"]) + options.bias + given.value
    out[0] = total + (-Body()).weight() + heavy.mass + helper(struct.twice) + function(1.0)
"""


@pytest.fixture
def define(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_JIT_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(extensions, "registered_extensions", list)
    paths = (tmp_path / f"cell{number}.py" for number in range(100))

    def define(text, scope=None):
        path, scope = next(paths), scope or {"__name__": "__main__"}
        path.write_text(text)
        exec(compile(text, str(path), "exec"), scope)
        return scope

    return define


def launch(scope):
    out = np.zeros(1)
    scope["kernel"][1, 1](out, scope["Passed"](1.0), scope["passed"])
    return out[0], "disk cache: hit" in scope["kernel"].explain()


def test_each_change_is_a_miss_and_no_other(define):
    first, is_hit = launch(define(PROGRAM))
    assert not is_hit
    assert launch(define("\n" + PROGRAM.replace("5.0, 1.0", "5.0, 0.5").replace("open,", "id,"))) == (
        first,
        True,
    )
    for number in (
        "2.0",
        "3.0",
        "+ 4",
        "5.0,",
        "6.0",
        "7.0",
        "8.0",
        "9.0",
        "10.0",
        "11.0",
        "12.0",
        "13.0",
        "14.0",
        "15.0",
    ):
        result, is_hit = launch(
            define(PROGRAM.replace(number, number.replace(".0", ".5").replace("+", "-"), 1))
        )
        assert result != first and not is_hit, number


def test_values_are_those_of_the_first_compile_until_recompile(define):
    scope = define(PROGRAM)
    first, _ = launch(scope)
    scope["WEIGHTS"][0] += 100
    scope["Base"].offset += 1000
    out = np.zeros(1, np.float32)
    scope["kernel"][1, 1](out, scope["Passed"](1.0), scope["passed"])
    assert out[0] == first
    scope["kernel"].recompile()
    assert launch(scope)[0] == first + 1100


@pytest.mark.parametrize(
    ("cell", "name"),
    [
        ("def helper(v):\n    return v", "helper"),
        ("SETTINGS['rule'] = lambda v: v", r"SETTINGS\['rule'\]"),
        ("Body.weight = lambda self: 1.0", "Body.weight"),
        ("@dataclasses.dataclass\nclass Body:\n    mass: float = 1.0\ncuda.jit(lambda: None)", "Body"),
    ],
)
def test_a_redefinition_is_noticed(define, cell, name):
    scope = define(PROGRAM)
    first, _ = launch(scope)
    define(cell, scope)
    gc.collect()
    with pytest.warns(RuntimeWarning, match=f"{name} has been redefined"):
        assert launch(scope)[0] == first


def test_a_pickle_holds_the_helpers_and_classes_with_their_source(define, tmp_path):
    scope = define(
        PROGRAM.replace("object()", "None")
        + "@cuda.jit\ndef outer(out):\n    kernel(out, Passed(1.0), passed)"
    )
    expected, _ = launch(scope)
    (tmp_path / "kernel.pickle").write_bytes(pickle.dumps(scope["outer"]))
    (tmp_path / "cell0.py").unlink()
    worker = (
        "import pickle, sys, numpy as np; kernel, out = pickle.load(open(sys.argv[1], 'rb')), np.zeros(1); "
        "kernel[1, 1](out); print(out[0], 'front end: own' in kernel.explain())"
    )
    done = subprocess.run(
        [sys.executable, "-c", worker, tmp_path / "kernel.pickle"], capture_output=True, text=True
    )
    assert done.stdout.split() == [str(expected), "True"], done.stderr


def test_a_captured_device_array_in_a_struct_stays_live(define):
    scope = define(PROGRAM)
    holder = scope["Passed"](cuda.to_device(np.ones(1)))
    kernel, out = cuda.jit(lambda out: out.fill(holder.x[0])), np.zeros(1)
    kernel[1, 1](out)
    holder.x[0] = 5
    kernel[1, 1](out)
    assert out[0] == 5 and "not cached" in kernel.explain()
