"""What our front end cannot compile has a short error, with the line, the cause and a fix."""

import dataclasses
import math

import numpy as np
import pytest
from numba.core.errors import TypingError

from cuda_codegen.source.text import function_from
from cuda_jit import cuda

TABLE = [1.0, 2.0]
HUGE = [0.0] * 5000
NAMES = {"gain": 2.0}


@dataclasses.dataclass
class Body:
    mass: float

    def heavier(self):
        self.mass *= 2


@dataclasses.dataclass(frozen=True)
class Fixed:
    mass: float


def recursive(n):
    if n < 2:
        return 1
    return n * recursive(n - 1)


def from_text(text):
    scope = {"__name__": __name__}
    exec(text, scope)
    return scope["f"]


sourceless = from_text("def f(values):\n    if len(values):\n        return values[0]\n    return 0.0")

# The body: the cause, the text of the line that is named, and the fix.
CASES = {
    "t = []\nfor v in x[: int(x[0])]:\n    t.append(v)\nout[0] = t[0]": (
        "grows",
        "t.append(v)",
        "full length",
    ),
    "t = [1]\nif x[0]:\n    t.pop()\nout[0] = len(t)": ("grows or shrinks", "t.pop()", "full length"),
    "t = [v for v in x if v > 0]": ("depends on a condition", "t = [v", "generator"),
    "t = [0.0] * int(x[0])": ("length of a list .* must be a constant", "t = [0.0]", "constants"),
    "t = [1]\nfor v in t:\n    t.append(v)": ("changes its length", "t.append", "copy"),
    "t = [k for k in range(10**9)]": ("4096", "t = [k", "arrays"),
    "a = [1]\nb = a if x[0] else [2]\nb.append(3)\nout[0] = len(a)": (
        "may have another name",
        "len(a)",
        "copy",
    ),
    "out[0] = HUGE[i]": ("5000 items; the limit is 4096", "HUGE", "NumPy array"),
    "out[0] = [1, 2][2]": ("list index out of range", "[1, 2]", None),
    "out[0] = NAMES['gian']": ("no key 'gian'", "gian", "'gain'"),
    "TABLE[0] = 1": ("cannot assign to an item of .* a captured value", "TABLE", "list(...)"),
    "body.heavier()": ("cannot assign to a field of an argument", "self.mass *= 2", "replace"),
    "Fixed(1.0).mass = 2": ("`Fixed` is frozen", "Fixed", "replace"),
    "Body(1.0).speed = 2": ("no field 'speed'", "speed", "declare"),
    "out[0] = body.mas": ("`Body` has no attribute 'mas'", "body.mas", "`mass`"),
    "t = Body()": ("does not fit `Body.mass.`: missing", "Body()", None),
    "t = body + body": (r"\+ does not work for a Body and a Body", "body + body", "__add__"),
    "out[0] = body": ("holds a float64, not a Body", "out[0]", None),
    "out[0] = len(body)": ("a Body, which has no length", "len", None),
    "t = [1]\nout[i / 2] = t[0]": ("an index of `out` must be an integer", "out[i / 2]", "//"),
    "t = [1]\nout[0] = math.sqrt(x)": ("cannot call `sqrt` with a 1-dimensional array", "math.sqrt", None),
    "t = [1]\nout[0] = totl": ("name 'totl' is not defined", "totl", None),
    "t = [1]\ncuda.synchronize()": ("runs only on the host", "synchronize", "on the host"),
    "g = (v for v in x)\nout[0] = sum(g) + sum(g)": ("only one loop", "sum(g)", "square brackets"),
    "p = None\nfor v in x:\n    out[0] = v - p": ("- does not work for a float64 and None", "v - p", "None"),
    "print(f'{x[0]:^9}')": (r"with the format '\^9'", "print", "width"),
    "out[0] = sourceless([x[0]])": ("`f` has no source", "sourceless", "in a file"),
    "t = [x[0]]\nout[0] = t[0] + recursive(int(x[1]))": (
        "cannot compile a dataclass",
        "def item",
        "calls itself",
    ),
}


@pytest.mark.parametrize("text", CASES)
def test_the_message(refused, text, tmp_path):
    path = tmp_path / "program.py"
    path.write_text("def item(i, out, x, body):\n" + "".join(f"    {line}\n" for line in text.splitlines()))
    item = function_from(path.read_text(), str(path), {**globals(), "math": math})
    refused(item, *CASES[text], np.ones(3), Body(1.0))


def test_the_calls_that_lead_to_a_mistake_are_shown():
    def weigh(bodies):
        return sum(body.weight for body in bodies)

    @cuda.jit
    def kernel(out):
        out[0] = weigh([Body(1.0)])

    with pytest.raises(TypingError) as caught:
        kernel[1, 1](np.zeros(1))
    what, place, text, caller = str(caught.value).splitlines()
    assert what == "`Body` has no attribute 'weight'"
    assert place.endswith("in weigh") and text.strip() == "return sum(body.weight for body in bodies)"
    assert caller.endswith("in kernel: out[0] = weigh([Body(1.0)])")


def test_without_optimisation_ours_compiles_what_numbas_front_end_cannot():
    @cuda.jit(debug=True, opt=False)
    def kernel(out):
        body = Body(sum(v for v in TABLE))
        body.heavier()
        out[0] = body.mass
        if out[1]:
            raise ValueError(f"{body.mass:.1f} is not {len(TABLE)}")

    out = np.zeros(2)
    kernel[1, 1](out)
    assert out[0] == 6
    with pytest.raises(ValueError, match="<float64> is not 2"):
        kernel[1, 1](np.ones(2))
