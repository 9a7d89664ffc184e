"""Dataclasses, named tuples and plain classes do in a kernel what they do in Python."""

import collections
import copy
import dataclasses
import math
import types
from dataclasses import KW_ONLY, InitVar, dataclass, field, replace
from typing import ClassVar, NamedTuple

import numpy as np
import pytest

from cuda_jit import cuda

X = np.array([3.0, -1.5, 0.25, 8.0])


@dataclass(order=True)
class Point:
    x: float
    y: float = 2.0
    dimensions: ClassVar[int] = 2

    @classmethod
    def on_diagonal(cls, t):
        return cls(t, t)

    @staticmethod
    def gap(a, b):
        return math.hypot(a.x - b.x, a.y - b.y)

    @property
    def total(self):
        return self.x + self.y

    @total.setter
    def total(self, value):
        self.y = value - self.x

    def __mul__(self, other):
        if isinstance(other, Point):
            return self.x * other.x + self.y * other.y
        if isinstance(other, int | float):
            return type(self)(self.x * other, self.y * other)
        return NotImplemented

    def __iadd__(self, other):
        self.x += other.x
        return self

    def __iter__(self):
        yield self.x
        yield from [self.y]


@dataclass
class Labelled(Point):
    label: int = field(default=7, compare=False)

    @property
    def total(self):
        return super().total + self.label


@dataclass(frozen=True, slots=True)
class Scale:
    factor: float
    power: InitVar[int] = 1
    _: KW_ONLY
    shift: float = 0.5
    inverse: float = field(init=False)

    def __post_init__(self, power):
        object.__setattr__(self, "inverse", self.factor**-power)

    def __rmul__(self, point):
        return Point(point.x * self.factor + self.shift, point.y * self.inverse)


class Span(NamedTuple):
    low: float
    high: float = 10.0

    def __contains__(self, value):
        return self.low <= value < self.high

    def __len__(self):
        return 1 if self.low < self.high else 0

    def __add__(self, other):
        return Span(min(self.low, other.low), max(self.high, other.high))


Pair = collections.namedtuple("Pair", "a b")


class Counter:
    step = 2

    def __init__(self, start):
        self.count, self.__start = start, start

    def __len__(self):
        return int(self.count - self.__start)

    def __call__(self):
        self.count += self.step
        return self.count


@dataclass
class Box:
    corner: Point
    tags: list = field(default_factory=list)


def members(i, out, x):
    p, q = Point(x[i]), Labelled.on_diagonal(x[i] + 1)
    p.total = 10
    out[i, :4] = p.y, q.total, Point.gap(p, q), p.dimensions + q.gap(q, q)
    out[i, 4:7] = replace(q, y=5.0).total, *dataclasses.astuple(p)


def operators(i, out, x):
    p = Point(x[i], 1.0)
    scaled = p * Scale(2.0, 3, shift=x[i])
    out[i, :5] = p * p, (p * 3).y, scaled.x, scaled.y, (Labelled(1.0) * 2.0).total
    out[i, 5:] = p == Point(3.0, 1.0), p < Point(0.25, 2.0), p != Labelled(x[i], 1.0), sum(p)
    out[i, 8] += 100 * (Labelled(x[i], label=1) == Labelled(3.0, label=2))


def named_tuples(i, out, x):
    span = Span(x[i]) + Span(1.0, 2.0)
    low, high = Pair(*span)._replace(b=x[i])
    out[i, :5] = low, high, 0.0 in span, bool(Span(x[i], 1.0)), Pair._make([x[i], 4]).b
    out[i, 5:8] = span._asdict()["high"], span[-1], span == (1.0, 10.0)


def plain_classes(i, out, x):
    counter = Counter(x[i])
    for _ in range(i):
        counter()
    out[i, :3] = counter(), counter.count, len(counter)


def two_names(i, out, x):
    a = Point(x[i])
    b, kept, box = a, copy.copy(a), Box(a)
    b += Point(1.0)
    box.corner.y *= 3
    deep = copy.deepcopy(box)
    a.x *= 2
    out[i, :7] = a.x, a.y, kept.x, box.corner.x, deep.corner.x, a is b, a is kept


def a_name_that_a_branch_chooses(i, out, x):
    a, b = Point(1.0), Point(2.0)
    first, second = (a, b) if x[i] > 1 else (b, b)
    first.x += 10
    second.x *= 2
    a.y = 9.0
    out[i, :7] = a.x, b.x, first.x, first.y, second.y, first is second, first is a


def a_name_that_a_loop_moves(i, out, x):
    start = best = Point(0.0)
    previous = Point(-1.0)
    for value in x[: i + 1]:
        fresh = Point(value)
        if value > best.x:
            best = fresh
        previous.y += 1
        previous = fresh
        fresh.y += 10
    best.x += 100
    out[i, :6] = start.x, start.y, best.x, best.y, previous.x, previous.y


def swapped_in_a_loop(i, out, x):
    front, back = a, b = Point(1.0), Point(5.0)
    for _ in range(i):
        back.x = front.x * 2 + back.x
        front, back = back, front
    out[i, :3] = a.x, b.x, front.x


def changed_while_an_argument_waits(i, out, x):
    def bump(p):
        p.x += 1
        return p.x

    def weigh(p, amount):
        return p.x * amount

    p = Point(x[i])
    out[i, :3] = weigh(p, bump(p)), p.x + bump(p), (x[i] > 0 and bump(p)) + p.x


def chosen_by_an_index(i, out, x):
    points = [Point(value) for value in (1.0, 2.0, 3.0)]
    points.append(points[0])
    for k in range(i + 1):
        points[(k * 3) % 4].x += x[k]
    out[i, :4] = [p.x for p in points]


def patterns(i, out, x):
    shapes = Point(x[i], 0.0), Span(x[i]), None, Labelled(1.0, label=i)
    match shapes[i]:
        case Labelled(label=n):
            out[i, 0] = n
        case Point(x=3.0, y=y) | Span(_, y):
            out[i, 1] = y + 1
        case None:
            out[i, 2] = 1


@pytest.mark.parametrize(
    "item",
    [
        *(members, operators, named_tuples, plain_classes, two_names, a_name_that_a_branch_chooses),
        *(a_name_that_a_loop_moves, swapped_in_a_loop, changed_while_an_argument_waits),
        *(chosen_by_an_index, patterns),
    ],
)
def test_as_in_python(agree, item):
    assert ".local" not in agree(item, np.zeros((4, 9)), X)


@dataclass
class Grid:
    cells: np.ndarray
    origin: Point

    def __getitem__(self, at):
        return self.cells[at] + self.origin.x


CAPTURED = Grid(np.arange(4.0), Point(0.5))
SETTINGS = types.SimpleNamespace(gain=3.0, counter=Counter(4), grid=CAPTURED)


def test_arguments_and_captured_values(agree):
    def item(i, out, grid, span):
        where = grid.origin if i % 2 else replace(grid.origin, x=9.0)
        own = copy.copy(where)
        own.x += SETTINGS.gain
        out[i] = (
            grid[i],
            CAPTURED[i] + SETTINGS.grid[0],
            where.x,
            own.total,
            len(span),
            SETTINGS.counter.count,
        )

    agree(item, np.zeros((4, 6)), Grid(X, Point(1.0, 4.0)), Span(1.0, 0.0))


def test_an_array_in_an_argument_changes_in_place():
    @cuda.jit
    def kernel(grid):
        grid.cells += grid.origin.x

    grid = Grid(np.arange(3.0), Point(0.5))
    kernel[1, 1](grid)
    assert grid.cells.tolist() == [0.5, 1.5, 2.5]


def test_device_functions_take_change_and_return_structs():
    @cuda.jit(device=True)
    def moved(p, by):
        return Point(p.x + by, p.y)

    @cuda.jit(device=True)
    def twice(p):
        p.x *= 2
        return p, p

    @cuda.jit
    def kernel(out):
        p = moved(Point(out[0]), 1.0)
        a, b = twice(p)
        a.y = 7.0
        out[0], out[1] = p.x, b.y

    out = np.array([3.0, 0.0])
    kernel[1, 1](out)
    assert out.tolist() == [8, 7]


def test_records():
    @dataclass
    class Particle:
        mass: float
        place: Point
        speed: np.ndarray

    @cuda.jit
    def kernel(table, backwards):
        place, speed, mass = table[0]
        particle = Particle(mass + 1, Point(*place), speed * 2)
        table[1] = particle
        table[2] = (Span(5.0), (7, 8), 9)
        table[3].place = particle.place * 2
        backwards[0] = 1, 2

    layout = np.dtype([("place", [("x", "f4"), ("y", "f8")]), ("speed", "f4", 2), ("mass", "i2")], align=True)
    table, expected = np.zeros(4, layout), np.zeros(4, layout)
    table[0] = expected[0] = (1, 2), (3, 4), 5
    expected[1], expected[2], expected["place"][3] = ((1, 2), (6, 8), 6), ((5, 10), (7, 8), 9), (2, 4)
    backwards = np.zeros(1, {"names": ["a", "b"], "formats": ["i4", "i4"], "offsets": [4, 0]})
    kernel[1, 1](table, backwards)
    np.testing.assert_array_equal(table, expected)
    assert backwards.tolist() == [(1, 2)]
