"""Partials, bound methods and generators, and the standard library's small functions."""

import dataclasses
import enum
import functools
import itertools
import math
import operator
import sys
import types

import numpy as np
import pytest

from cuda_jit import cuda


@dataclasses.dataclass
class Line:
    slope: float

    def at(self, x, offset=0.0):
        return self.slope * x + offset


def test_partials_and_methods_are_captured_and_passed():
    raised = functools.partial(Line(2.0).at, offset=1.0)

    @cuda.jit
    def kernel(out, function):
        out[0] = function(raised(3.0))

    out, line = np.zeros(1), Line(0.0)
    for line.slope in (2.0, 5.0):
        kernel[1, 1](out, line.at)
        assert out[0] == line.at(7.0)
    assert len(kernel.signatures) == 1
    kernel[1, 1](out, functools.partial(line.at, offset=0.5))
    assert out[0] == 35.5


def test_a_predicate_sees_the_present_attributes_of_objects():
    class Filter:
        least = 0

        def keeps(self, value):
            return self.least <= value < limit_of(settings)

    def limit_of(given):
        return given.limit

    x, settings, chosen = np.arange(8), types.SimpleNamespace(), Filter()
    for Filter.least, settings.limit in ((1, 3), (1, 4), (2, 4)):
        found = cuda.algorithms.select(x, chosen.keeps)
        assert found.copy_to_host().tolist() == list(filter(chosen.keeps, x))


class Material(enum.IntEnum):
    GLASS = 1
    METAL = 4


def pairs(count):
    for i in range(count):
        if i == 2:
            continue
        half = i // 2
        for j in range(half + 1):
            yield i, j


def mixed(x, n):
    return (
        sum(x[i] * x[j] for i, j in pairs(n)),
        list(itertools.accumulate(x, max))[2],
        min(enumerate(x), key=operator.itemgetter(1))[0],
        np.fromiter((v * v for v in x), float).sum(),
        math.comb(60, 7 * n) % 1000 + math.factorial(n),
        hasattr(Line(1.0), "at") + 2 * hasattr(Line(1.0), "other"),
        Material(n) is Material.METAL,
    )


def of_numbers(x, n):
    nearest = float("inf")
    for item in x:
        nearest = min(nearest, abs(item - 1))
    return (
        nearest * 0.1,
        x[0].item() * 0.1,
        type(x[0])(0.1) + x[1].dtype.type(0.2),
        np.isclose(x[0], 1.5) + sys.float_info.epsilon,
        x.dtype.itemsize * (x.dtype.kind == "f"),
        (n in range(10, 0, -3)) + 2 * (n in range(1, 9, 2)) + 4 * (n in range(n)),
        math.isqrt(3037000499**2 - n) + np.sum(n),
    )


def test_text_types_and_members_of_numbers():
    @cuda.jit(promotion="numpy")
    def kernel(out, x, n):
        out[:] = [float(each) for each in of_numbers(x, n)]

    x, out = np.array([1.5, 3, -2, 4], np.float32), np.zeros(7)
    kernel[1, 1](out, x, 4)
    assert out.tolist() == [float(each) for each in of_numbers(x, 4)]


def test_generators_enums_and_small_functions():
    @cuda.jit
    def kernel(out, x, n):
        out[:] = [float(each) for each in mixed(x, n)]

    x, out = np.array([1.5, 3, -2, 4]), np.zeros(7)
    kernel[1, 1](out, x, 4)
    assert out.tolist() == list(mixed(x, 4))
    with pytest.raises(ValueError, match="no value of Material"):
        kernel[1, 1](out, x, 3)


def test_enums_of_text():
    class Edge(enum.StrEnum):
        WRAP = "wrap"
        CLAMP = "clamp"

    @cuda.jit
    def kernel(out, edge: cuda.Static[Edge]):
        match edge:
            case Edge.WRAP:
                out[0] = sum(each.value for each in Material)
            case "clamp":
                out[0] = 10 + (edge is Edge.CLAMP) + (edge.name != "CLAMP")

    out = np.zeros(1)
    for edge, expected in ((Edge.WRAP, 5), (Edge.CLAMP, 11)):
        kernel[1, 1](out, edge)
        assert out[0] == expected
