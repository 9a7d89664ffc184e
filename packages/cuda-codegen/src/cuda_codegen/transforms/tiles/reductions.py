"""Reduces a tile along an axis: in each thread, then among lanes, and then among warps.

Every thread that holds an item of the result holds the same number, since each step is symmetric.
"""

import math
from collections import defaultdict
from collections.abc import Sequence

from cuda_codegen.ir.types import I32, I64, Float, Int, Tile, Type
from cuda_codegen.ir.values import ALL_LANES, Value, integer, real
from cuda_codegen.semantics.numbers import Num, where
from cuda_codegen.transforms.tiles.holders import Registers
from cuda_codegen.transforms.tiles.layouts import Axis, Place, replaced
from cuda_codegen.transforms.tiles.writer import Writer

_NEUTRAL_FLOATS = {"fadd": -0.0, "fmul": 1.0, "fmax": -math.inf, "fmin": math.inf}


def _neutral(combiner: str, kind: Type) -> Value:
    if not isinstance(kind, Int):
        return real(kind, _NEUTRAL_FLOATS[combiner])
    least, most = kind.limits
    return integer(kind, {"add": 0, "mul": 1, "smax": least, "smin": most, "umax": 0, "umin": -1}[combiner])


def _combined(writer: Writer, combiner: str, values: Sequence[Value]) -> Value:
    """As a tree, whose branches can run side by side."""
    if len(values) == 1:
        return values[0]
    halves = values[: len(values) // 2], values[len(values) // 2 :]
    a, b = (Num(writer, _combined(writer, combiner, half), combiner[0] != "u") for half in halves)
    if combiner.endswith(("add", "mul")):
        return (a + b if combiner.endswith("add") else a * b).ir
    if a.is_float:
        return writer.primitive(f"extreme_{combiner[1:]}_{a.ir.type}", a.ir.type, a.ir, b.ir)
    return where(a > b if combiner.endswith("max") else a < b, a, b).ir


def _of_other_lane(writer: Writer, value: Value, distance: int) -> Value:
    def shuffled(word: Num) -> Num:
        apart = integer(I32, distance)
        return writer.number(writer.primitive("warp_shuffle_xor", I32, ALL_LANES, word.to(I32).ir, apart))

    number = writer.number(value)
    bits = number.reinterpreted() if number.is_float else number
    found = shuffled(bits).to(bits.ir.type)
    if bits.bits == 64:
        found |= shuffled(bits >> 32).to(I64) << 32
    return (found.reinterpreted() if isinstance(value.type, Float) else found).ir


def reduced(tile: Registers, combiner: str, number: int) -> Registers:
    """The axis of this number is left with one item."""
    writer = tile.writer
    element, shape = (tile.kind.element, tile.kind.shape)
    axis = tile.layout[number]
    lines: dict[Place, list[Value]] = defaultdict(list)
    for place, item in tile.items.items():
        is_inside = writer.is_inside([writer.index(axis, place[number])], [shape[number]])
        lines[replaced(place, number, 0)].append(
            writer.select(is_inside.ir, item, _neutral(combiner, element))
        )
    totals = {place: _combined(writer, combiner, items) for place, items in lines.items()}
    for bit in range(axis.lanes.values.bit_length() - 1):
        others = {
            place: _of_other_lane(writer, total, axis.lanes.step << bit) for place, total in totals.items()
        }
        totals = {place: _combined(writer, combiner, [totals[place], others[place]]) for place in totals}

    def with_axis(new: Axis, extent: int) -> Registers:
        layout = (*tile.layout[:number], new, *tile.layout[number + 1 :])
        return Registers(writer, tile.pool, Tile(element, replaced(shape, number, extent)), layout, totals)

    if (warps := axis.warps.values) > 1:
        of_warp = with_axis(Axis(warps=axis.warps), warps).reader(with_axis(Axis(run=warps), warps).layout)
        totals = {
            place: _combined(
                writer, combiner, [of_warp(replaced(place, number, warp)) for warp in range(warps)]
            )
            for place in totals
        }
    return with_axis(Axis(), 1)
