"""A hit gives what a fresh compile would."""

import random
import types

import numpy as np
import pytest

from cuda_jit import cuda

STORED = "miss, compiled and stored"

PROGRAM = """
import collections, types
import numba

config = types.ModuleType("config")
config.inner = types.ModuleType("config.inner")
config.WIDTH, config.inner.DEPTH = {module}, {submodule}
SCALE, ZERO, NARROW = {scalar}, {zero}, {number_class}
TABLE = np.arange(6.0).reshape(2, 3).copy(order="{order}")
TABLE[1, 2] = {element}
NESTED = (1, (np.array([{nested}]), 2.5))
RECORDS = np.array([(1, 2)], [("{fields[0]}", "i4"), ("{fields[1]}", "i4")])
Pair = collections.namedtuple("Pair", "{names}")
PAIR = Pair(3, 4)
Colour = enum.IntEnum("Colour", {{"RED": {member}}})
KIND, DTYPE, FUNCTION = numba.{numba_type}, np.dtype("{dtype}"), {function}

@cuda.jit(device=True)
def leaf(x, y={default}):
    return x * {leaf} + y

@cuda.jit(device=True, inline="always")
def inlined(x):
    return leaf(x) + OFFSET
OFFSET = {inlined}

@numba.njit
def on_cpu_too(x):
    return x + {njit}

@cuda.jit("{signature}", device=True)
def typed(x):
    return x

config.callee = inlined

def make(captured):
    @cuda.jit
    def kernel(out):
        def inner(x):
            return x + ONLY_INSIDE
        out[0] = {constant} {operator} SCALE
        out[1] = math.copysign(1.0, ZERO) + config.WIDTH + 10 * config.inner.DEPTH
        out[2] = TABLE[1, 2] + 10 * TABLE.strides[0] + 1000 * NESTED[1][0][0]
        out[3] = RECORDS[0].a + 10 * PAIR.a + 100 * Colour.RED.value
        out[4] = NARROW(0.1) + KIND(0.7) + FUNCTION(0.5)
        scratch = cuda.local.array(1, DTYPE)
        scratch[0] = 0.1
        out[5] = scratch[0] + typed(0.3)
        out[6] = config.callee(1) + 10 * on_cpu_too(1) + 100 * captured + 1000 * inner(0)
    return kernel

ONLY_INSIDE = {inside}
kernel = make({closure})
"""
NUMBERS = "module submodule scalar element nested member default leaf inlined njit constant inside closure"
CHOICES = dict.fromkeys(NUMBERS.split(), (2, 3, 5, 7)) | {
    "zero": ("0.0", "-0.0"),
    "number_class": ("np.float32", "np.float64"),
    "order": "CF",
    "fields": ("ab", "ba"),
    "names": ("a b", "b a"),
    "numba_type": ("float32", "float64"),
    "dtype": ("f4", "f8"),
    "function": ("math.sin", "math.cos", "np.exp"),
    "signature": ("f4(f8)", "f8(f8)"),
    "operator": "-/",
}


def test_changing_one_thing_that_a_kernel_reaches(load, launch, monkeypatch):
    chance = random.Random(20)
    state = {name: chance.choice(choices) for name, choices in CHOICES.items()}

    def result():
        return launch(load(PROGRAM.format(**state))["kernel"], size=7)

    before, note = result()
    assert note == STORED
    for name in chance.sample(list(CHOICES), len(CHOICES)):
        state[name] = chance.choice([other for other in CHOICES[name] if other != state[name]])
        with monkeypatch.context() as patch:
            patch.setenv("CUDA_JIT_CACHE", " Off ")
            fresh, _ = result()
        assert fresh != before, f"{name} does not reach the result"
        assert [result(), result()] == [(fresh, STORED), (fresh, "hit")], name
        before = fresh


def test_argument_types_and_options_are_in_the_key(load, launch):
    text = "@cuda.jit({})\ndef kernel(out, x):\n    out[0] = x * x"
    cases = [("", 0.1), ("", np.float32(0.1)), ("max_registers=32", 0.1), ("fastmath=True", 0.1)]
    for expected in (STORED, "hit"):
        for options, x in cases:
            assert launch(load(text.format(options))["kernel"], x) == ([float(x * x)], expected)


def test_what_a_kernel_does_not_reach_leaves_it_a_hit(load, launch):
    text = "x = {}\n@cuda.jit\ndef kernel(out, y):\n    {}\n    out[0] = y * 0.5 + cuda.threadIdx.x"
    launch(load(text.format("1", "# one"))["kernel"], np.float32(4))
    moved = load(text.format("object()\n\n", "# one\n    # two"), "<other cell>")["kernel"]
    assert launch(moved, np.float32(4)) == ([2.0], "hit")
    assert "<other cell>:11: float32 is widened" in moved.explain()


def test_functions_of_our_libraries_and_recursion_are_cached(load, launch):
    text = """
    from cuda_jit.cuda import libdevice, random

    @cuda.jit("int64(int64)", device=True)
    def factorial(n):
        return 1 if n < 2 else n * factorial(n - 1)

    @cuda.jit
    def kernel(out, states):
        out[0] = factorial(5) + libdevice.fabs(-1.0) + cuda.float32x2(1, 2).y
        cuda.atomic.add(out, 1, random.xoroshiro128p_uniform_float64(states, 0))

    states = random.create_xoroshiro128p_states(1, seed=1)
    """
    first, second = (launch(s["kernel"], s["states"], size=2) for s in (load(text), load(text)))
    assert first[0][0] == 123 and first[1] == STORED
    assert second == (first[0], "hit")


def test_a_declared_return_type_of_a_callee_counts(load, launch):
    text = "f = cuda.jit(lambda x: x, device=True)\n@cuda.jit\ndef kernel(out):\n    out[0] = f(0.1)"
    assert launch(load(text)["kernel"])[0] == [0.1]
    scope = load(text)
    scope["f"].compile("float32(float64)")
    assert launch(scope["kernel"]) == ([float(np.float32(0.1))], STORED)


def test_debug_kernels_hold_their_lines_and_raise_the_users_class(load, launch):
    text = """
    def make():
        class Refused(ValueError):
            pass
        @cuda.jit(debug=True, opt=False)
        def kernel(out):
            raise Refused("no")
        return kernel, Refused
    """
    for blank, note in ((0, STORED), (0, "hit"), (3, STORED)):
        kernel, refused = load("\n" * blank + text)["make"]()
        with pytest.raises(refused, match=f"line {10 + blank},.*: no"):
            launch(kernel)
        assert f"disk cache: {note}" in kernel.explain()


def test_inspection_and_warnings_are_the_same_after_a_hit(load, launch, capsys):
    text = "@cuda.jit\ndef kernel(out, n):\n    if n:\n        x = 1\n    out[0] = x"
    seen = []
    for expected in (STORED, "hit"):
        kernel = load(text)["kernel"]
        assert launch(kernel, 1) == ([1.0], expected)
        kernel.inspect_types()
        printed = capsys.readouterr().out
        seen.append((kernel.inspect_asm(), kernel.inspect_llvm(), kernel.get_regs_per_thread(), printed))
    assert seen[0] == seen[1]


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("out[0] = 1 if True or thing else 2\n    if NEVER: thing", "thing holds an object of type object"),
        ("alias = config\n    out[0] = alias.ONE", "the module config is used as a value"),
        ("out[0] = helper()", "helper holds a function of another library"),
    ],
)
def test_what_has_no_sure_fingerprint_is_compiled_and_not_stored(load, launch, store, body, reason):
    from numba.extending import register_jitable

    config = types.ModuleType("config")
    config.ONE = 1
    names = {"thing": object(), "NEVER": False, "config": config, "helper": register_jitable(lambda: 1)}
    result, note = launch(load(f"@cuda.jit\ndef kernel(out):\n    {body}", **names)["kernel"])
    assert result == [1] and note.startswith("not cached") and reason in note
    assert not store.entries()


SNAPSHOT = """
import types
config = types.ModuleType("config")
config.A, B, C, TABLE = 1, 10, 100, np.array([1000])

@cuda.jit(device=True, inline="always")
def inlined():
    return B

@cuda.jit(device=True)
def called(x):
    return C

@cuda.jit(cache=cache)
def kernel(out):
    out[0] = config.A + inlined() + called(out[0]) + TABLE[0]

@cuda.jit(cache=cache)
def later(out):
    out[0] = config.A + inlined() + called(out[0]) + TABLE[0]
"""


@pytest.mark.parametrize("history", ["off", "miss", "hit"])
def test_captured_values_are_those_of_the_first_compile_or_hit(load, launch, history):
    if history == "hit":
        launch(load(SNAPSHOT, cache=True)["kernel"])
    scope = load(SNAPSHOT, cache=history != "off")
    assert launch(scope["kernel"])[0] == [1111]
    scope["config"].A, scope["B"], scope["C"], scope["TABLE"][0] = 2, 20, 200, 2000
    assert launch(scope["kernel"], dtype=np.int32)[0] == [1111]
    assert launch(scope["later"], dtype=np.int64)[0] == [2112]
    assert scope["kernel"].py_func.__globals__ is scope

    again = load(SNAPSHOT, cache=True)
    again["config"].A, again["B"], again["C"], again["TABLE"][0] = 2, 20, 200, 2000
    assert launch(again["kernel"], dtype=np.int32)[0] == launch(again["later"], dtype=np.int64)[0] == [2222]


def test_a_failed_compile_leaves_no_snapshot(load, launch):
    from numba.core.errors import TypingError

    scope = load("f = cuda.jit(lambda: LATE, device=True)\n@cuda.jit\ndef kernel(out):\n    out[0] = f()")
    with pytest.raises(TypingError, match="LATE"):
        launch(scope["kernel"])
    scope["LATE"] = 4
    assert launch(scope["kernel"]) == ([4], STORED)


def test_the_cache_can_be_turned_off(launch, store):
    @cuda.jit(cache=False)
    def kernel(out):
        out[0] = 1

    assert launch(kernel) == ([1], "not cached: turned off by cache=False")
    assert not store.entries()


def test_the_log_has_each_decision_and_stage(load, launch, monkeypatch, capsys):
    monkeypatch.setenv("CUDA_JIT_LOG", "1")
    for _ in range(2):
        launch(load("@cuda.jit\ndef kernel(out):\n    out[0] = 1")["kernel"])
    front, variant, *hits = capsys.readouterr().err.splitlines()
    assert all(word in front for word in ("kernel(", STORED, "front end", "shared passes"))
    assert STORED in variant and "optimiser" in variant
    assert len(hits) == 2 and all(": hit;" in line for line in hits)


def test_a_callee_is_compiled_once_for_all_its_callers(load, launch, monkeypatch):
    from cuda_codegen.frontend.translator import Translator

    compiled, translate = [], Translator._translate

    def counting(self, source, *args):
        compiled.append(source.function.__name__)
        return translate(self, source, *args)

    monkeypatch.setattr(Translator, "_translate", counting)
    kernels = "".join(f"@cuda.jit\ndef k{n}(out):\n    out[0] = twice({n})\n" for n in (1, 2))
    scope = load(f"@cuda.jit(device=True)\ndef twice(x):\n    return 2 * x\n{kernels}")
    assert [launch(scope[name])[0] for name in ("k1", "k2")] == [[2], [4]]
    assert compiled == ["k1", "twice", "k2"]
