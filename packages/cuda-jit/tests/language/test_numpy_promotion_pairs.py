"""`promotion="numpy"`: every operator on every pair of types gives NumPy 2's type and value."""

import itertools
import operator
import os

import numpy as np
import pytest

from cuda_codegen import semantics
from cuda_codegen.frontend.signatures import kind_for
from cuda_codegen.ir.ops import Location
from cuda_codegen.ir.values import Parameter
from cuda_codegen.promotion.layer import LAYER
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.data import KindError
from cuda_codegen.semantics.numbers import Weak
from cuda_codegen.semantics.registry import apply
from cuda_codegen.source.text import function_from
from cuda_jit import cuda

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::RuntimeWarning")

# Each pair's values are tested with every ninth operator, or with ALL_PAIRS=1 with all, which takes a minute.
STRIDE = 1 if os.environ.get("ALL_PAIRS") else 9
PYTHONS = [bool, int, float, complex]
TYPES = [*(np.dtype(np.dtype(code).name).type for code in "?bhiqBHIQefdFD"), *PYTHONS]
BINARY = {
    "a + b": operator.add, "a - b": operator.sub, "a * b": operator.mul, "a / b": operator.truediv,
    "a // b": operator.floordiv, "a % b": operator.mod, "a ** b": operator.pow, "a << b": operator.lshift,
    "a >> b": operator.rshift, "a & b": operator.and_, "a | b": operator.or_, "a ^ b": operator.xor,
    "a < b": operator.lt, "a <= b": operator.le, "a > b": operator.gt, "a >= b": operator.ge,
    "a == b": operator.eq, "a != b": operator.ne,
}  # fmt: skip
UNARY = {
    "-a": operator.neg, "+a": operator.pos, "~a": operator.invert, "abs(a)": abs, "not a": operator.not_,
}  # fmt: skip


def in_python(function, *values):
    """None where it raises."""
    if function in (operator.pow, operator.lshift) and isinstance(values[1], int) and values[1] > 200:
        return None
    try:
        with np.errstate(all="ignore"):
            return function(*values)
    except (TypeError, ValueError, ArithmeticError):
        return None


def compiled_type(function, *types):
    """None where it is refused."""
    code = Code(Location("", 0, ""))
    code.promotion = LAYER
    kinds = [kind_for(("weak" if each in PYTHONS else "scalar", np.dtype(each)), None) for each in types]
    data = [kind.assemble(code, (Parameter(part, "") for part in kind.part_types())) for kind in kinds]
    try:
        kind = apply(code, function, *data).kind
    except KindError:
        return None
    return kind.python_type if isinstance(kind, Weak) else np.dtype(str(kind)).type


def expected_type(function, *types):
    result = in_python(function, *(each(3) for each in types))
    if isinstance(result, np.generic):  # some sizes have two classes, such as `int64` and `longlong`
        return np.dtype(result.dtype.name).type
    return None if result is None else type(result)


def is_taken_by_python(function, a, b):
    """A float64 is a Python float too, so there Python's complex answers before NumPy is asked."""
    return a is complex and b is np.float64


def test_types():
    semantics.load()
    for function, a, b in itertools.product(BINARY.values(), TYPES, TYPES):
        if not is_taken_by_python(function, a, b):
            assert compiled_type(function, a, b) is expected_type(function, a, b), (function, a, b)
    for function, a in itertools.product(UNARY.values(), TYPES):
        assert compiled_type(function, a) is expected_type(function, a), (function, a)


def samples(kind):
    dtype = np.dtype(kind)
    if dtype.kind == "b":
        return [kind(each) for each in (1, 0, 1, 1, 0, 1)]
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        return [
            kind(each)
            for each in (3, 0, 100, max(-7, limits.min + (limits.min == 0)), limits.max, limits.min)
        ]
    if dtype.kind == "f":
        return [kind(each) for each in (3, 0, 0.1, -7.5, 1000.25, np.nan)]
    return [kind(each) for each in (3, 1j, 0.1 - 2j, -7.5 + 1j, 2 + 2j, 0.5)]


def is_comparable(text, expected, values):
    """Python's integers have only 64 bits here, and its powers keep their type."""
    if expected is None or (type(expected) is int and not -(2**63) <= expected < 2**63):
        return False
    if "**" in text and np.iscomplexobj(expected):  # a large one magnifies the last bit of the angle
        return all(0 < abs(each) < 8 for each in values) and any(map(np.iscomplexobj, values))
    is_mixed = {type(each) for each in values} == {int, float}  # Python compares these exactly
    return not (is_mixed and any(abs(each) > 2**53 for each in values))


@pytest.mark.parametrize("left", TYPES, ids=lambda kind: f"{kind.__module__}.{kind.__name__}")
def test_values(left):
    cases = [
        (text, function, position, wanted)
        for position, right in enumerate(TYPES)
        for text, function in list(BINARY.items())[(position + TYPES.index(left)) % STRIDE :: STRIDE]
        if (wanted := expected_type(function, left, right)) and not is_taken_by_python(function, left, right)
    ]
    cases += [
        (text, each, None, wanted) for text, each in UNARY.items() if (wanted := expected_type(each, left))
    ]
    outs = {np.dtype(kind).name: np.zeros(len(cases), kind) for kind in TYPES}
    lines = [f"def kernel(a, rights, {', '.join(f'{name}_' for name in outs)}):"]
    for row, (text, _, position, wanted) in enumerate(cases):
        lines.append(f"{np.dtype(wanted).name}_[{row}] = {text.replace(' b', f' rights[{position}]')}")
    kernel = cuda.jit(function_from("\n    ".join(lines), "<pairs>", {}), promotion="numpy")
    if kernel.targetoptions["check"]:
        pytest.skip("the checker reports the integers that do not fit")
    on_device, checked = [cuda.to_device(out) for out in outs.values()], 0
    for a, rights in itertools.product(samples(left), zip(*map(samples, TYPES), strict=True)):
        kernel[1, 1](a, rights, *on_device)
        found = {name: out.copy_to_host() for name, out in zip(outs, on_device, strict=True)}
        for row, (text, function, position, wanted) in enumerate(cases):
            values = (a,) if position is None else (a, rights[position])
            expected, got = in_python(function, *values), found[np.dtype(wanted).name][row]
            if type(expected) is wanted and is_comparable(text, expected, values) and got != expected:
                is_from_library = "**" in text or any(map(np.iscomplexobj, values))
                is_exact = got.dtype.kind in "biu" or (got.dtype.kind == "f" and not is_from_library)
                tolerance = 0 if is_exact else 32 * np.finfo(got.dtype).eps
                assert np.isclose(got, np.array(expected), rtol=tolerance, atol=0, equal_nan=True), (
                    text,
                    values,
                )
            checked += expected is not None
    assert checked > 2000 / STRIDE
    assert len(kernel.signatures) == 1
