"""Takes a load out of a branch in a loop, if it gives the same in every repeat and can do no harm.

    for j { if j != i { d = x[j] - x[i] } }    ->    for j { %own = x[i]; if j != i { d = x[j] - %own } }

The loop's writer then moves it ahead of the loop.
"""

from collections.abc import Callable

from cuda_codegen.ir.ops import Block, Op
from cuda_codegen.ir.types import PTR
from cuda_codegen.transforms.schedules.forms import Linear, Touch, offset_of, root_of
from cuda_codegen.transforms.schedules.outline import Outline, trips_of


def _is_in_branch_of(outline: Outline, load: Op) -> Op | None:
    """The loop, if there are only branches between the two."""
    loops = outline.loops_around(load)
    return loops[-1] if loops and outline.around[load][-1] is not loops[-1] else None


def lift_loads(outline: Outline, is_always_inside: Callable[[Touch], bool]) -> None:
    """The outline no longer holds after it."""
    holders: dict[Op, Block] = {op: block for block in outline.blocks for op in block.ops}
    for load in outline.ops:
        if not isinstance(load, Touch) or load.code != "load" or root_of(load).written:
            continue
        loop, offset = _is_in_branch_of(outline, load), offset_of(load)
        if loop and trips_of(loop) and loop not in offset.atoms and is_always_inside(load):
            load.operands[0] = address = Linear(PTR, offset, root_of(load))
            holders[load].ops.remove(load)
            loop.body.ops[:0] = [address, load]
