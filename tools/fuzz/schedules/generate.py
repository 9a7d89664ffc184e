"""A kernel and its launch, from a seed."""

import math
from random import Random

import numpy as np

from ..case import PART_OF, Case, Data, Dtype, Launch, View
from .families import FAMILIES, HAZARDS, finish
from .sketch import Operand, Sketch

TOPICS = [write.__name__ for write in (*FAMILIES, *HAZARDS)]
_RECORDS = {
    "record": np.dtype([("x", "f4"), ("y", "f4"), ("n", "i4"), ("z", "f4")], align=True),
    "packed": np.dtype([("n", "u1"), ("x", "f4"), ("y", "f4")]),
}
_EXTREMES = (0.0, -0.0, 1e-30, 1e-40, 1e30, math.inf, math.nan)


def _numbers(random: np.random.Generator, dtype: Dtype, count: int, is_wild: bool) -> Data:
    if dtype.fields:
        records = np.zeros(count, dtype)
        for field, offset, *_ in dtype.fields.values():
            records.setfield(_numbers(random, field, count, is_wild), field, offset)
        return records
    if dtype.kind == "c":
        return _numbers(random, np.dtype(PART_OF[dtype.name]), 2 * count, is_wild).view(dtype)
    if dtype.kind == "f":
        reals = random.uniform(-9, 9, count)
        if is_wild:
            reals = np.where(random.random(count) < 0.01, random.choice(_EXTREMES, count), reals)
        with np.errstate(over="ignore"):
            return reals.astype(dtype)
    if dtype.kind == "b":
        return random.random(count) < 0.5
    bound = 2**62 if is_wild else 40
    return random.integers(-bound, bound, count).astype(dtype)


def _shape(sketch: Sketch, operand: Operand) -> list[int]:
    if not operand.width:
        return operand.shape
    if sketch.is_tidy and operand.width > 4:
        operand.width += -operand.width % 4
    if operand.form == "flat":
        return [math.prod(operand.shape) * operand.width]
    return [*operand.shape, operand.width] if operand.form == "rows" else [operand.width, *operand.shape]


def _laid_out(sketch: Sketch, operand: Operand) -> tuple[View, int]:
    """Also the number of items in its buffer."""
    random, shape = sketch.random, _shape(sketch, operand)
    is_odd = not operand.is_unordered and sketch.chance(0.1 if sketch.is_tidy else 0.35)
    order = random.sample(range(len(shape)), len(shape)) if is_odd else list(range(len(shape)))[::-1]
    strides, offset, size = [0] * len(shape), 0, 1
    for axis in order:
        step = size * (random.choice((1, 1, 1, 1, 2, -1)) if is_odd else 1)
        strides[axis], size = (
            step,
            abs(step) * max(1, shape[axis] + (random.choice((0, 1, 4)) if is_odd else 0)),
        )
        offset += -step * max(0, shape[axis] - 1) if step < 0 else 0
    if is_odd and operand.role == "input" and sketch.chance(0.15):
        strides[random.randrange(len(shape))] = 0
    start = random.choice((0, 1, 2, 4)) if is_odd else 0
    return View(operand.name, start + offset, tuple(shape), tuple(strides)), start + size


def _launch(sketch: Sketch) -> Launch:
    random, is_wild = np.random.default_rng(sketch.random.getrandbits(32)), sketch.chance(0.3)
    buffers: dict[str, Data] = {}
    views: dict[str, View] = {}
    for operand in sketch.operands:
        if operand.same_as:
            views[operand.name] = views[operand.same_as.name]
            continue
        views[operand.name], size = _laid_out(sketch, operand)
        dtype = _RECORDS.get(operand.dtype) or np.dtype(operand.dtype)
        if operand.contents == "any":
            buffers[operand.name] = _numbers(random, dtype, size, is_wild)
        else:
            buffers[operand.name] = random.integers(0, 9 if operand.contents == "small" else 1, size).astype(
                dtype
            )
    (gx, gy, gz), (bx, by, bz) = sketch.grid, sketch.block
    return Launch((gx, gy, gz), (bx, by, bz), buffers, {**views, **sketch.scalars})


def generate(seed: int) -> Case:
    sketch = Sketch(Random(f"schedules {seed}"))
    writers = sketch.random.choices(list(FAMILIES), list(FAMILIES.values()))
    if sketch.chance(0.15):
        writers += sketch.random.choices(list(HAZARDS), list(HAZARDS.values()))
    for write in (*writers, finish):
        write(sketch)
    launch = _launch(sketch)
    unordered = frozenset(each.name for each in sketch.operands if each.is_unordered)
    return Case(sketch.source(), {}, [launch], frozenset(write.__name__ for write in writers), unordered)
