"""Every operator on every pair of types and of edge values, by each front end, against Python and NumPy."""

import itertools
import operator

import numpy as np
import pytest

from cuda_codegen.source.text import function_from
from cuda_jit import cuda

INTEGERS = {
    "bool": [False, True, True, False, True, False],
    "int8": [0, 1, -1, 7, 127, -128],
    "int64": [0, 63, -1, -5, 2**63 - 1, -(2**63)],
    "uint8": [0, 1, 7, 64, 128, 255],
    "uint32": [0, 1, 33, 2**24 + 1, 2**31, 2**32 - 1],
    "uint64": [0, 1, 7, 2**63 - 1, 2**63, 2**64 - 1],
}
FLOATS = {
    "float16": [0.0, -0.0, 0.1, -65504, np.inf, np.nan],
    "float32": [-0.0, 1e-45, 0.1, 2**24, -np.inf, np.nan],
    "float64": [0.0, -7.5, 0.1, 2.0**63, np.inf, np.nan],
}
EDGES = {name: np.array(values, name) for name, values in (INTEGERS | FLOATS).items()}
COUNT = len(EDGES["bool"])


def shift_count(count):
    return count if 0 <= count < 64 else 64


EXACT = {
    "a + b": operator.add,
    "a - b": operator.sub,
    "a * b": operator.mul,
    "a // b": lambda a, b: a // b if b else 0,
    "a % b": lambda a, b: a % b if b else 0,
    "a << b": lambda a, b: a << shift_count(b),
    "a >> b": lambda a, b: a >> shift_count(b),
    "a & b": operator.and_,
    "a ^ b": operator.xor,
    "a < b": operator.lt,
    "a == b": operator.eq,
    "min(a, b)": min,
    "max(a, b)": max,
    "(a if a else b) < 0": lambda a, b: (a or b) < 0,
}
ROUNDED = {
    "a + b": np.add,
    "a - b": np.subtract,
    "a * b": np.multiply,
    "a / b": np.divide,
    "a <= b": np.less_equal,
    "a != b": np.not_equal,
}


@pytest.fixture(params=["own", "numba"])
def evaluate(request, monkeypatch):
    """Gives `out[pair, expression, i, j]`, from one kernel."""
    monkeypatch.setenv("CUDA_JIT_FRONTEND", request.param)

    def evaluate(pairs, expressions, dtype):
        lines = [f"def function(out, {', '.join(f'{name}s' for name in EDGES)}):", "i, j = cuda.grid(2)"]
        for row, (first, second) in enumerate(pairs):
            lines.append(f"a, b, cells = {first}s[i], {second}s[j], out[i, j, {row}]")
            lines += [f"cells[{column}] = {expression}" for column, expression in enumerate(expressions)]
        function = function_from(
            "\n    ".join(lines), "<pairs>", {"__name__": __name__, "cuda": cuda, "np": np}
        )
        out = np.zeros((COUNT, COUNT, len(pairs), len(expressions)), dtype)
        cuda.jit(function)[1, (COUNT, COUNT)](out, *EDGES.values())
        return out.transpose(2, 3, 0, 1)

    return evaluate


def test_integers_give_the_low_64_bits_of_pythons_result(evaluate):
    pairs = list(itertools.product(INTEGERS, repeat=2))
    for (first, second), results in zip(pairs, evaluate(pairs, EXACT, np.uint64), strict=True):
        for (expression, exact), found in zip(EXACT.items(), results, strict=True):
            for (i, a), (j, b) in itertools.product(enumerate(INTEGERS[first]), enumerate(INTEGERS[second])):
                assert int(found[i, j]) == exact(a, b) % 2**64, (expression, first, second, a, b)


@pytest.mark.parametrize(("whole", "real"), [("uint32", "float32"), ("int64", "float64")])
def test_a_view_has_the_same_bits(evaluate, whole, real):
    views = [
        f"b.view(np.{whole})",
        f"a.view(np.{real}).view(np.{whole})",
        "(np.uint64(a) - 1).view(np.int64)",
    ]
    ((of_real, of_whole, of_difference),) = evaluate([(whole, real)], views, np.int64)
    assert of_real[0].tolist() == EDGES[real].view(whole).tolist()
    assert of_whole[:, 0].tolist() == INTEGERS[whole]
    assert of_difference[:, 0].tolist() == (EDGES[whole].astype(np.int64) - 1).tolist()


def test_floats_are_rounded_in_numpys_common_type(evaluate):
    pairs = [pair for pair in itertools.product(EDGES, repeat=2) if not FLOATS.keys().isdisjoint(pair)]
    for (first, second), results in zip(pairs, evaluate(pairs, ROUNDED, np.float64), strict=True):
        common = np.result_type(first, second)
        a, b = EDGES[first].astype(common)[:, None], EDGES[second].astype(common)
        for (expression, ufunc), found in zip(ROUNDED.items(), results, strict=True):
            with np.errstate(all="ignore"):
                wanted = ufunc(a, b).astype(np.float64)
            assert repr(found.tolist()) == repr(wanted.tolist()), (expression, first, second)  # -0.0 and nan
