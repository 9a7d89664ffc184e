"""Has two warpgroups take turns at what lies between a loop's products.

    start a @ b                start a @ b; take the baton
    wait; compute        ->    wait; compute
    start c @ d                start c @ d; give the baton to the other warpgroup

In step, both would want the tensor cores at one time, and leave them idle at another.
"""

from cuda_codegen.ir.module import walk
from cuda_codegen.ir.ops import Block, Construct
from cuda_codegen.ir.types import VOID
from cuda_codegen.ir.values import WARP
from cuda_codegen.semantics.numbers import Num
from cuda_codegen.transforms.tiles.layouts import GROUP_WARPS
from cuda_codegen.transforms.tiles.warpgroups import group_of_thread
from cuda_codegen.transforms.tiles.writer import Writer

_FIRST_BATON = 1  # barrier 0 is the block's


def _baton(writer: Writer, step: str, group: Num) -> None:
    writer.primitive(f"baton_{step}", VOID, (group + _FIRST_BATON).ir)


def alternate(writer: Writer, loop: Construct) -> None:
    """For a loop that has just been lowered. At a barrier, the baton's holder would wait for ever."""
    commits = [op for op in loop.body.ops if op.primitive == ("group", "commit")]
    has_barrier = any(op.primitive[:1] == ("barrier",) for op in walk(loop.body))
    if writer.threads != 2 * GROUP_WARPS * WARP or len(commits) < 2 or has_barrier:
        return
    group = group_of_thread(writer)
    for commit, step, whose in ((commits[0], "take", 0), (commits[-1], "give", 1)):
        with writer.inside(added := Block()):
            _baton(writer, step, group ^ whose)
        at = loop.body.ops.index(commit) + 1
        loop.body.ops[at:at] = added.ops
    with writer.inside(ahead := Block()), writer.only_if(group == 1):
        _baton(writer, "give", writer.number(0))
    at = writer.block.ops.index(loop)
    writer.block.ops[at:at] = ahead.ops
    with writer.only_if(group == 0):
        _baton(writer, "take", group)
