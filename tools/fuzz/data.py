"""Draws numbers, mostly those at the edges, and the dtypes of records."""

import math
from random import Random

import numpy as np

from .case import FLOATS, PART_OF, SIGNED, TYPES, UNSIGNED, Data, Dtype, dtype_of, name_of

_POWERS = (7, 8, 15, 16, 28, 29, 30, 30, 30, 31, 31, 31, 31, 32, 32, 32, 33, 62, 63, 63)
_TINY_REALS = (0.0, -0.0, 6e-8, 1e-40, 5e-324)
_HUGE_REALS = (65504.0, 2.0**31, -(2.0**31), 2.0**63, 3e38, 1e308, math.inf, math.nan)
_REALS = (1.0, -1.5, 0.1, *_TINY_REALS, *_HUGE_REALS)
_PADDING = 0xA5
# Kernels refuse a bfloat16 field, and a bool field with a shape: see docs/migration.md.
_FIELD_TYPES = [name for name in (*TYPES, *FLOATS, "float16") if name != "bfloat16"]
_FIELD_SHAPES = ((), (), (), (3,), (2, 2))


def edge(random: Random) -> int:
    """A number at or beside a power of two that the optimiser reasons about."""
    return random.choice((1, 1, -1)) * ((1 << random.choice(_POWERS)) + random.choice((-2, -1, -1, 0, 0, 1)))


def _integer(random: Random, least: int, most: int) -> int:
    value = random.choice((random.randint(-3, 9), edge(random), edge(random), random.randint(least, most)))
    if random.random() < 0.7:
        return min(max(value, least), most)
    return (value - least) % (most - least + 1) + least


def _reals(random: Random, name: str, count: int) -> Data:
    if name == "bfloat16":
        upper_halves = _reals(random, "float32", count).view(np.uint16)[1::2]
        return upper_halves.copy().view(dtype_of(name))
    reals = [random.choice(_REALS) if random.random() < 0.3 else random.uniform(-9, 9) for _ in range(count)]
    with np.errstate(over="ignore"):
        return np.array(reals).astype(name)


def _fill_fields(random: Random, records: Data) -> None:
    for name in records.dtype.names or ():
        field: Data = records[name]  # type: ignore[call-overload]
        if name_of(field.dtype) == "record":
            _fill_fields(random, field)
        else:
            field[...] = draw(random, field.dtype, field.size).reshape(field.shape)


def draw(random: Random, dtype: Dtype, count: int) -> Data:
    name = name_of(dtype)
    if name == "record":
        records = np.full(count * dtype.itemsize, _PADDING, np.uint8).view(dtype)
        _fill_fields(random, records)
        return records
    if name in PART_OF:
        return _reals(random, PART_OF[name], 2 * count).view(dtype)
    if name in FLOATS:
        return _reals(random, name, count)
    if name == "bool":
        return np.array([random.random() < 0.5 for _ in range(count)])
    limits = np.iinfo(name)
    return np.array([_integer(random, limits.min, limits.max) for _ in range(count)], dtype)


def large_table(random: Random) -> Data:
    """Just over a megabyte, with few equal items."""
    dtype = np.dtype(random.choice(("uint8", "int16", "int32", "int64", "float32", "float64")))
    count = (2**20 // dtype.itemsize // 24 + random.randint(20, 2000)) * 24  # so that it can be reshaped
    return np.random.default_rng(random.getrandbits(32)).integers(-(2**30), 2**30, count).astype(dtype)


def scalar_type(random: Random) -> str:
    return random.choice((*TYPES, *SIGNED, *UNSIGNED, *["int64", "int32"] * 5))


def record_type(random: Random, aligned: bool, depth: int = 1) -> Dtype:
    """It starts with one byte, so that packing puts the other fields at odd offsets."""
    fields: list[tuple[str, Dtype, tuple[int, ...]]] = [("tag", np.dtype(np.uint8), ())]
    for number in range(random.randint(1, 2) + depth):
        if depth and random.random() < 0.15:
            fields.append((f"f{number}", record_type(random, aligned, depth - 1), ()))
        else:
            name = random.choice(_FIELD_TYPES)
            shape = () if name == "bool" else random.choice(_FIELD_SHAPES)
            fields.append((f"f{number}", dtype_of(name), shape))
    return np.dtype(fields, align=aligned)
