"""Takes the lanes that have gone another way out of the masks of warp operations.

    if %c { shuffle -1, %v, %lane }     ->     %here = ballot -1, %c
                                               if %c { shuffle %here, %v, %lane }

A mask may name lanes that have exited. In an adjoint those are still running, backwards.
"""

from cuda_codegen.ir.module import walk
from cuda_codegen.ir.ops import Block, Op
from cuda_codegen.ir.types import I32
from cuda_codegen.ir.values import ALL_LANES, TRUE, WARP, Value
from cuda_codegen.semantics.numbers import Num, where
from cuda_codegen.transforms.gradient.reading.threads import splits_threads
from cuda_codegen.transforms.gradient.tree import Branch, Carried, Loop, Shuffle
from cuda_codegen.transforms.gradient.writer import Scope, Writer


def has_mask(op: Op) -> bool:
    return op.primitive[:1] == ("warp",) and op.primitive[1] != "active"


def _holds_masks(block: Block) -> bool:
    return any(map(has_mask, walk(block)))


def _restrict_loop(writer: Writer, loop: Loop, present: Value, varies: set[Value]) -> None:
    """Each turn, the lanes vote on which of them take the next."""
    enters = (writer.length_of_range(loop.operands, loop.signed) > 0).ir if loop.operands else TRUE
    staying = Carried(loop, writer.primitive("warp_ballot", I32, present, enters))
    leave_out_absent_lanes(loop.body, varies, staying)
    with writer.at(Scope(loop.body)):
        stays = loop.goes_on
        if loop.operands:
            has_next = writer.length_of_range([loop, *loop.operands[1:]], loop.signed) > 1
            stays = writer.arithmetic("and", stays, has_next.ir)
        staying.operands[1] = writer.primitive("warp_ballot", I32, staying, stays)
    loop.body.ops.insert(0, staying)
    loop.carried.append(staying)


def leave_out_absent_lanes(block: Block, varies: set[Value], present: Value = ALL_LANES) -> None:
    ops, block.ops = block.ops, []
    writer = Writer()
    with writer.at(Scope(block)):
        for op in ops:
            holding = [region for region in op.regions if _holds_masks(region)]
            if has_mask(op):
                op.operands[0] = writer.arithmetic("and", op.operands[0], present)
            elif len(holding) != 1 or not splits_threads(op, varies):  # two arms may exchange with each other
                for region in holding:
                    leave_out_absent_lanes(region, varies, present)
            elif isinstance(op, Branch):
                (condition,) = op.operands
                enters = condition if holding[0] is op.regions[0] else writer.negation(condition)
                leave_out_absent_lanes(
                    holding[0], varies, writer.primitive("warp_ballot", I32, present, enters)
                )
            elif isinstance(op, Loop):
                _restrict_loop(writer, op, present, varies)
            block.ops.append(op)


def read_only_named_lanes(block: Block) -> None:
    """For the checker, which would report the read of a lane that has been left out. It reads its own."""
    ops, block.ops = block.ops, []
    writer = Writer()
    with writer.at(Scope(block)):
        for op in ops:
            for region in op.regions:
                read_only_named_lanes(region)
            if isinstance(op, Shuffle) and op.mode in ("idx", "xor") and op.operands[0] is not ALL_LANES:
                mask, given = Num(writer, op.operands[0], signed=False), Num(writer, op.operands[2])
                lane = writer.register("laneid")
                source, own = (given, lane) if op.mode == "idx" else (given ^ lane, lane.like(0))
                op.operands[2] = where((mask >> (source & WARP - 1) & 1) != 0, given, own).ir
            block.ops.append(op)
