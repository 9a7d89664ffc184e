"""Draws the launches of a kernel: its grid, views of every layout, and overlaps.

The first letter of an array's name gives its role. `a` is read, `w` has a row for each thread, and `c` takes
atomics. `r0` holds records that are read, and `r1` has a row of them for each thread.
"""

import math
from dataclasses import replace
from random import Random

import numpy as np

from .case import SIGNED, Data, Dtype, Extents, Launch, View, dtype_of, name_of
from .data import draw, record_type, scalar_type

SLOTS = 12  # of each thread's row of results
_LONG_AXES = (2**30 - 1, 2**30, 2**31 - 1, 2**31, 2**32 + 3)
_LONGEST_EXTENT = {1: 12, 2: 5, 3: 3}  # by the number of axes
_ONE = (1, 1, 1)
_CONFIGURATIONS = (
    *[(_ONE, _ONE)] * 3,
    (_ONE, (8, 1, 1)),
    (_ONE, (34, 1, 1)),
    ((2, 1, 1), (4, 1, 1)),
    ((3, 1, 1), (3, 1, 1)),
    ((2, 1, 1), (5, 1, 1)),
    ((1, 2, 1), (3, 2, 1)),
    ((2, 1, 2), (1, 1, 3)),
    ((2, 1, 1), (2, 2, 1)),
)
_WARP_BLOCKS = {
    "whole warps": ((32, 1, 1), (32, 1, 1), (8, 4, 1), (4, 2, 4), (64, 1, 1)),
    "partial warps": ((2, 1, 1), (7, 1, 1), (5, 4, 1), (31, 1, 1), (33, 1, 1), (3, 3, 4), (40, 1, 1)),
}
# What the arrays should hold, so that a topic has data.
_TOPIC_TYPES = {
    "float16": ("float16",),
    "bfloat16": ("bfloat16",),
    "complex": ("complex64", "complex128"),
    "math": ("float32", "float64"),
    "unsigned": ("uint8", "uint16", "uint32"),
    "hashing": ("uint64", "uint32", "uint8"),
}


def _scalar(random: Random, name: str) -> np.generic:
    """Mostly within what a first variant assumes, and often at its very ends."""
    if name not in ("int32", "int64", "uint32", "uint64") or random.random() < 0.3:
        drawn: np.generic = draw(random, dtype_of(name), 1)[0]
        return drawn
    value = random.choice((0, 1, 2, 3, 5, 8, 2**29 + 1, 2**30 - 2, 2**30 - 1, 2**30 - 1))
    return dtype_of(name).type(-value if name in SIGNED and random.random() < 0.25 else value)


def _view(random: Random, buffer: str, shape: tuple[int, ...], layout: str) -> tuple[View, int]:
    """A view in which no two items coincide, and the size of a buffer for it."""
    fastest_first = list(range(len(shape)))
    if layout == "C":
        fastest_first.reverse()
    elif layout == "A":
        random.shuffle(fastest_first)
    strides, size = [0] * len(shape), 1
    offset = padding = random.choice((0, 0, 1, 4))
    for axis in fastest_first:
        step = random.choice((1, 1, 2, -1, -2)) if layout == "A" else 1
        strides[axis] = size * step
        offset += max(-strides[axis], 0) * (shape[axis] - 1)
        size *= abs(step) * shape[axis]
    return View(buffer, offset, shape, tuple(strides)), size + padding + 1


def _overlapping(random: Random, view: View, axis: int) -> View:
    """The same memory: as it is, reversed along an axis, or a step further on it."""
    offset, shape, strides = view.offset, list(view.shape), list(view.strides)
    match random.choice(("same", "reversed", "further")):
        case "reversed":
            offset += strides[axis] * (shape[axis] - 1)
            strides[axis] = -strides[axis]
        case "further" if shape[axis] > 1:
            offset += strides[axis]
            shape[axis] -= 1
    return View(view.buffer, offset, tuple(shape), tuple(strides))


def _configuration(random: Random, topics: list[str], many_blocks: bool) -> tuple[Extents, Extents]:
    if many_blocks and "whole warps" not in topics:
        return (random.randint(8, 14), 1, 1), (random.randint(1, 3), 1, 1)
    for topic in topics:
        if topic in _WARP_BLOCKS:
            block = random.choice(_WARP_BLOCKS[topic])
            return (2 if math.prod(block) < 16 else 1, 1, 1), block
    if "loop limits" in topics and random.random() < 0.5:  # one thread has the steps for a long loop
        return _ONE, _ONE
    return random.choice(_CONFIGURATIONS)


class _Arguments:
    def __init__(self, random: Random, topics: list[str], threads: int) -> None:
        self._random, self._topics, self._threads = random, topics, threads
        self.buffers: dict[str, Data] = {}
        self.values: dict[str, View | np.generic] = {}
        self._add("out", dtype_of("int64"), (threads, SLOTS), "C")
        self._add("reals", dtype_of("float64"), (threads, SLOTS), "C")
        self._add_inputs()
        if random.random() < 0.6:
            self._add_rows()
        if random.random() < 0.3:
            counter_type = dtype_of(random.choice(("int32", "int64", "uint32", "uint64")))
            self._add("c0", counter_type, (random.randint(1, 5),))
        if "packed records" in topics or "aligned records" in topics:
            self._add_records()
        self.values["p0"] = _scalar(random, "int64")
        for number in range(1, random.randint(2, 4)):
            name = self._item_type().replace("bfloat16", "float16")  # NumPy has no such scalar
            self.values[f"p{number}"] = _scalar(random, name)

    def _item_type(self) -> str:
        wanted = [name for topic in self._topics for name in _TOPIC_TYPES.get(topic, ())]
        if wanted and self._random.random() < 0.5:
            return self._random.choice(wanted)
        return scalar_type(self._random)

    def _add(self, name: str, dtype: Dtype, shape: tuple[int, ...], layouts: str = "") -> View:
        usual = "CCCCFA" if "views" in self._topics else "CCFAA"  # only C order can be reshaped
        view, size = _view(self._random, name, shape, self._random.choice(layouts or usual))
        self.values[name] = view
        self.buffers[name] = draw(self._random, dtype, size)
        return view

    def _shape(self, ndim: int) -> tuple[int, ...]:
        return tuple(self._random.randint(1, _LONGEST_EXTENT[ndim]) for _ in range(ndim))

    def _add_inputs(self) -> None:
        random = self._random
        first, second = (
            self._add(name, dtype_of(self._item_type()), self._shape(random.choice((1, 1, 1, 2, 2, 3))))
            for name in ("a0", "a1")
        )
        if random.random() < 0.3:
            self.values["a1"] = _overlapping(random, first, 0)
        elif self._threads > 1 and random.random() < 0.3:  # a broadcast axis is long, and needs no memory
            shape = (random.choice(_LONG_AXES), *second.shape[1:])
            self.values["a1"] = second._replace(shape=shape, strides=(0, *second.strides[1:]))

    def _add_rows(self) -> None:
        random, dtype = self._random, dtype_of(self._item_type())
        first = self._add("w0", dtype, (self._threads, random.randint(2, 5)))
        if random.random() < 0.5:
            self.values["w1"] = _overlapping(random, first, 1)
        else:
            self._add("w1", dtype, (self._threads, random.randint(1, 4)))

    def _add_records(self) -> None:
        dtype = record_type(self._random, aligned="aligned records" in self._topics)
        self._add("r0", dtype, self._shape(self._random.choice((1, 1, 1, 2))))
        self._add("r1", dtype, (self._threads, self._random.randint(1, 3)))


def first_launch(random: Random, topics: list[str], many_blocks: bool) -> Launch:
    grid, block = _configuration(random, topics, many_blocks)
    arguments = _Arguments(random, topics, math.prod(grid + block))
    return Launch(grid, block, arguments.buffers, arguments.values)


def another_launch(random: Random, launch: Launch) -> Launch:
    """The same arrays with other inputs, and some other scalars."""
    inputs = {
        name: draw(random, data.dtype, data.size)
        for name, data in launch.buffers.items()
        if name not in ("out", "reals")
    }
    scalars = {
        name: _scalar(random, name_of(value.dtype))
        for name, value in launch.arguments.items()
        if not isinstance(value, View) and random.random() < 0.4
    }
    return replace(launch, buffers=launch.buffers | inputs, arguments=launch.arguments | scalars)
