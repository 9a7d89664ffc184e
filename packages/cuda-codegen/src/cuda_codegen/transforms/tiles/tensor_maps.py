"""Finds the loads that Hopper can copy by a tensor map, from arrays whose form a variant knows exactly."""

import math
from typing import NamedTuple

from cuda_codegen.analysis.launch import Launch
from cuda_codegen.ir.module import TensorMap
from cuda_codegen.ir.ops import Op
from cuda_codegen.ir.primitives.warpgroups import SWIZZLES
from cuda_codegen.ir.types import View, size_of
from cuda_codegen.ir.values import IntConstant, Parameter, Value, zero
from cuda_codegen.transforms.tiles.buffers import slab_width
from cuda_codegen.transforms.tiles.layouts import WIDEST_ACCESS
from cuda_codegen.transforms.tiles.matrix_reads import MATRIX_ROWS
from cuda_codegen.transforms.tiles.operations import type_of
from cuda_codegen.transforms.tiles.windows import minor_axis

MOST_EXTENT = 2**30  # so that a position past it, and a tile's extent, still fit 32 bits
_MOST_AXES, _MOST_ROWS, _MOST_STRIDE = 5, 256, 2**40 - 1


class Source(NamedTuple):
    """Where a load's tile comes from."""

    map: TensorMap
    data: Parameter
    outer: list[Value]  # the positions on the map's axes after the tile's two
    is_ragged: bool  # whether the array's extents are no multiples of the tile's


def _exactly(value: Value, launch: Launch) -> int:
    """0 if it is unknown. An extent may also be 0 in the place of this, for a part that does not exist."""
    match value:
        case IntConstant(number):
            return number
        case Parameter(name=name):
            return launch.exactly(name) or 0
        case Op("select", [_, extent, IntConstant(0)]):
            return _exactly(extent, launch)
    return 0


def _divisor(value: Value, launch: Launch) -> int:
    """The greatest power of two, up to 16, of which it is known to be a multiple."""
    match value:
        case IntConstant(number):
            return math.gcd(number, WIDEST_ACCESS)
        case Parameter(name=name) if (known := launch.exactly(name)) is not None:
            return math.gcd(known, WIDEST_ACCESS)
        case Op("mul", [a, b]):
            return min(_divisor(a, launch) * _divisor(b, launch), WIDEST_ACCESS)
        case Op("add" | "sub", [a, b]) | Op("for", [a, _, b]):
            return min(_divisor(a, launch), _divisor(b, launch))
        case Op("sext" | "zext", [a]):
            return _divisor(a, launch)
    return 1


def _axes(view: Op, launch: Launch) -> list[tuple[int, int]]:
    """The extent and the stride of each."""
    kind = view.type
    assert isinstance(kind, View)
    sizes = [_exactly(value, launch) for value in view.operands[1:]]
    extents, strides = sizes[: kind.ndim], sizes[kind.ndim :]
    if kind.layout != "A":
        inner = [extents[:n] if kind.layout == "F" else extents[n + 1 :] for n in range(kind.ndim)]
        strides = [math.prod(each) * size_of(kind.element) for each in inner]
    return list(zip(extents, strides, strict=True))


def _is_only_read(data: Parameter, launch: Launch) -> bool:
    """The copy engine is not ordered with the kernel's own writes."""
    for array in launch.arguments:
        if data.name == f"{array['name']}.data":
            return not array["written"] and launch.exactly(f"{array['name']}.overlaps") == 0
    return False


def source_of(load: Op, launch: Launch) -> Source | None:
    kind, (fill, view, *offsets) = type_of(load), load.operands
    assert isinstance(view, Op)
    minor, size = minor_axis(view, kind), size_of(kind.element)
    own, outer = _axes(view, launch), []
    axes, data = [own[minor], own[1 - minor]], view.operands[0]
    while isinstance(data, Op) and data.code == "item_address" and isinstance(whole := data.operands[0], Op):
        for axis, position in zip(_axes(whole, launch), data.operands[1:], strict=False):
            if position is not zero(position.type):
                axes.append(axis)
                outer.append(position)
        data = whole.operands[0]
    if not (isinstance(data, Parameter) and _is_only_read(data, launch)):
        return None
    name, width, rows = data.name.removesuffix(".data"), slab_width(kind, minor), kind.shape[1 - minor]
    extents, strides = [extent for extent, _ in axes], [stride for _, stride in axes]
    needs = [
        fill is zero(fill.type),
        width in SWIZZLES and rows <= _MOST_ROWS and rows % MATRIX_ROWS == 0 and len(axes) <= _MOST_AXES,
        launch.exactly(f"{name}.alignment") == WIDEST_ACCESS,
        _divisor(offsets[minor], launch) * size % WIDEST_ACCESS == 0,
        all(0 < extent <= MOST_EXTENT for extent in extents),
        strides[0] == size,
        all(0 < stride <= _MOST_STRIDE and stride % WIDEST_ACCESS == 0 for stride in strides[1:]),
    ]
    if not all(needs):
        return None
    form = TensorMap(array=name, extents=extents, strides=strides, width=width, rows=rows)
    return Source(form, data, outer, bool(extents[0] % kind.shape[minor] or extents[1] % rows))
