"""A named tuple has its defaults, and the tuple's methods never stand in for its own."""

import collections
import operator
from typing import NamedTuple

import numpy as np
import pytest
from numba import extending, types
from numba.core.errors import TypingError

from cuda_codegen.source.text import function_from
from cuda_jit import cuda

Pair = collections.namedtuple("Pair", "x y", defaults=[2])


class Body(NamedTuple):
    charge: float
    mass: float = 7.0
    where: Pair = Pair(1.5)
    tag: None = None

    def __lt__(self, other):
        return self.mass < other.mass


def test_defaults(run):
    @cuda.jit(device=True)
    def make(kind, x):
        return kind(x)

    def kernel(n, out):
        body = Body(n, where=Pair(3.5, n))
        out[0], out[1], out[2], out[3] = len(body), body.mass, body.where.x, Body(charge=1).where.x
        x, y = make(Pair, n)
        out[4], out[5], out[6] = x, y, Pair(*(n,))[-1]
        out[7] = Pair(y=n, x=1) == (1, n)

    assert run(kernel, 3, np.zeros(8)).tolist() == [4, 7, 3.5, 1.5, 3, 2, 2, 1]


@pytest.fixture
def through_numba(monkeypatch):
    monkeypatch.setenv("CUDA_JIT_FRONTEND", "numba")


def with_own(name, value=lambda self, *others: iter((0, 0))):
    return type("Own", (Pair,), {name: value})


def kernel_of(statement, **names):
    scope = {"__name__": __name__, "operator": operator, **names}
    return cuda.jit(function_from(f"def kernel(a, b, out):\n    {statement}", "<statement>", scope))


@pytest.mark.parametrize(
    ("method", "statement"),
    [
        ("__lt__", "out[0] = a < b"),
        ("__lt__", "out[0] = (1, 2) > b"),
        ("__lt__", "out[0] = min(a, b).x"),
        ("__ge__", "out[0] = operator.ge(a, b)"),
        ("__ne__", "out[0] = a != b"),
        ("__eq__", "out[0] = (a, 1) == (b, 1)"),
        ("__eq__", "out[0] = a in (b, b)"),
        ("__add__", "out[0] = (a + b)[0]"),
        ("__add__", "out[0] = (a + b).x"),
        ("__iadd__", "a += b"),
        ("__rmul__", "out[0] = (2.0 * a).x"),
        ("__neg__", "out[0] = (-a).x"),
        ("__len__", "out[0] = len(a)"),
        ("__len__", "out[0] = 1 if a else 2"),
        ("__bool__", "out[0] = not a"),
        ("__getitem__", "out[0] = a[0]"),
        ("__getitem__", "out[0] = a[b.x]"),
        ("__iter__", "out[0], out[1] = a"),
        ("__iter__", "for item in a: out[0] += item"),
        ("__iter__", "out[0] = max(*a)"),
        ("__iter__", "for i, item in enumerate(a): out[i] = item"),
        ("__contains__", "out[0] = 1 not in a"),
        ("__hash__", "out[0] = hash(a)"),
        ("index", "out[0] = a.index(1)"),
        ("norm", "out[0] = a.norm()"),
    ],
)
@pytest.mark.usefixtures("through_numba")
def test_numbas_front_end_refuses_an_own_method_by_name(method, statement):
    own = with_own(method)
    with pytest.raises(TypingError, match=rf"(?s)`Own\.{method}`.*line 2"):
        kernel_of(statement)[1, 1](own(1, 2), own(0, 3), np.zeros(2))


@pytest.mark.usefixtures("through_numba")
def test_a_property_that_hides_a_field_and_a_constructor_are_refused():
    with pytest.raises(TypingError, match=r"`Own\.x`"):
        kernel_of("out[0] = a.x")[1, 1](with_own("x", property(lambda self: 5))(1, 2), 0, np.zeros(1))
    swapped = with_own("__new__", lambda cls, x, y: Pair.__new__(cls, y, x))
    with pytest.raises(TypingError, match=r"(?s)`Own\.__new__`.*line 2"):
        kernel_of("out[0] = Own(a, b).x", Own=swapped)[1, 1](1, 2, np.zeros(1))


def test_methods_that_python_would_not_call_are_no_obstacle():
    methods = {name: lambda self, *others: 0 for name in ("__getitem__", "__lt__", "__len__", "__radd__")}
    own, out = type("Own", (Pair,), methods), np.zeros(4)
    kernel_of("out[0], out[1] = a; out[2] = a > b; out[3] = b.y")[1, 1](own(1, 2), own(0, 3), out)
    assert out.tolist() == [1, 2, 1, 3]


def test_an_argument_with_its_own_iteration_keeps_the_order_of_its_fields():
    backwards, out = with_own("__iter__", lambda self: iter((self.y, self.x))), np.zeros(2)
    kernel_of("out[0], out[1] = a.x, a.y")[1, 1](backwards(1, 2), 0, out)
    assert out.tolist() == [1, 2]


def test_an_overload_stands_for_the_method():
    class Vector(Pair):
        def __sub__(self, other):
            return Vector(self.x - other.x, self.y - other.y)

    @extending.overload(operator.sub, target="generic")
    def subtract(a, b):
        if isinstance(a, types.BaseNamedTuple) and a.instance_class is Vector:
            return lambda a, b: Vector(a.x - b.x, a.y - b.y)

    out = np.zeros(2)
    kernel_of("out[0], out[1] = a - b")[1, 1](Vector(5, 7), Vector(1, 2), out)
    assert out.tolist() == [4, 5]


def test_the_disk_cache_sees_defaults_and_methods(run_script):
    program = """
        import os
        from typing import NamedTuple

        class Point(NamedTuple):
            x: int
            y: int = int(os.environ["DEFAULT"])

        if os.environ.get("OWN"):
            Point.__eq__ = lambda self, other: False

        @cuda.jit
        def kernel(out):
            out[0] = Point(1).y + (Point(1) == Point(1))

        out = np.zeros(1, int)
        try:
            kernel[1, 1](out)
            print(out[0])
        except Exception as error:
            print(error)
    """
    assert run_script(program, DEFAULT="5") == "6"
    assert run_script(program, DEFAULT="8") == "9"
    assert run_script(program, DEFAULT="8", OWN="1") == "8"
