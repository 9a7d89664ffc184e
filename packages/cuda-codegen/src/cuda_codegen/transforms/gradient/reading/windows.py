"""Finds the axes on which a launch touches only a few positions, as `x[t + 1, i] = f(x[t, i])` does.

A tape then saves only those, and not the whole history at each step.
"""

from cuda_codegen.ir.ops import Access, Op
from cuda_codegen.ir.types import I64, View
from cuda_codegen.ir.values import IntConstant, Parameter, Value
from cuda_codegen.transforms.gradient.reading.memory import Area
from cuda_codegen.variants.gradients import Formula, Window


def _formula(value: Value) -> Formula | None:
    """None unless the launch's integer arguments and shapes settle the value."""
    match value:
        case IntConstant(number):
            return number
        case Parameter(name=name) if value.type is I64:
            return name
        case Op("sext", [Parameter(name=name)]):
            return name
        case Op(primitive=("index", "s" | "u")) | Op(primitive=("divide", _, "s", "i64")):
            operation = "index" if value.primitive[0] == "index" else value.primitive[1]
        case Op("add" | "sub" | "mul" | "and") if value.type is I64:
            operation = value.code
        case _:
            return None
    first, second = map(_formula, value.operands)
    return None if first is None or second is None else (operation, first, second)


def _first_positions(address: Value) -> tuple[Op, list[Value]] | None:
    """The argument's view that an item is reached through, and the item's positions on its first axes."""
    match address:
        case Op("item_address", [Op("view", [Parameter(), *_]) as view, *positions]):
            return view, positions
        case Op(
            "item_address",
            [Op("view", [Op("item_address", [outer, *taken]) as row, *_], type=View() as kind), *_],
        ):
            is_row = isinstance(outer.type, View) and len(taken) + kind.ndim == outer.type.ndim
            return _first_positions(row) if is_row else None
    return None


def window_of(area: Area, layout: str) -> Window | None:
    """Of an area that is one array, with this layout."""
    found = [
        _first_positions(op.address) if isinstance(op, Access) else None for op in (*area.reads, *area.writes)
    ]
    accesses = [each for each in found if each]
    if len(accesses) < len(found) or len({(view.type, *view.operands) for view, _ in accesses}) != 1:
        return None
    view = accesses[0][0]
    sizes = [each for size in view.operands[1:] if (each := _formula(size)) is not None]
    if not isinstance(view.type, View) or view.type.layout != layout or len(sizes) < len(view.operands) - 1:
        return None
    along = {}
    for axis, positions in enumerate(zip(*(positions for _, positions in accesses), strict=False)):
        formulas = [each for position in positions if (each := _formula(position)) is not None]
        if len(formulas) == len(positions):
            along[axis] = tuple(dict.fromkeys(formulas))
    return Window(tuple(sizes), along) if along else None
