"""Rewrites that come before the lowering, so that it sees each load and each sum of products whole."""

import math
from collections import Counter

from cuda_codegen.ir.module import Function, walk
from cuda_codegen.ir.ops import NOWHERE, Block, Construct, Exit, Op, Phi, TileOp, callee_name
from cuda_codegen.ir.types import F32
from cuda_codegen.ir.values import IntConstant, Value
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.numbers import Num, where
from cuda_codegen.support.graphs import reached
from cuda_codegen.transforms.tiles.operations import Map, as_map, forms_of, name_of, type_of
from cuda_codegen.transforms.tiles.outline import Outline

_BASES = {"__nv_expf": math.e, "__nv_fast_expf": math.e, "__nv_exp2f": 2}


def dissolve_scopes(function: Function) -> None:
    """A scope that is left only at its end joins the block around it, so that no function hides a load."""
    exits = Counter(op.construct for op in function.ops() if isinstance(op, Exit))
    same: dict[Value, Value] = {}
    merged: dict[Block, Block] = {}

    def dissolve(block: Block) -> None:
        pending, block.ops = block.ops[::-1], []
        while pending:
            op = pending.pop()
            last = op.regions[0].ops[-1] if op.code == "scope" else None
            if (
                isinstance(last, Exit)
                and last.construct is op
                and exits[last.construct] == 1
                and not as_map(op)
            ):
                while pending and isinstance(result := pending[-1], Phi):
                    same[pending.pop()] = result.operands[0]
                merged[op.regions[0]] = block
                pending += op.regions[0].ops[-2::-1]
                continue
            block.ops.append(op)
            for region in op.regions:
                dissolve(region)

    body = function.blocks[0]
    for op in body.ops:  # the outermost scope stays: exceptions leave it
        for region in op.regions:
            dissolve(region)
    for op in function.ops():
        if isinstance(op, Phi):
            op.sources = [merged.get(source, source) for source in op.sources]
    function.substitute(same)


def accumulate_in_products(function: Function) -> None:
    """`total + a @ b` becomes a product that starts from `total`."""
    outline = Outline(function)
    same: dict[Value, Value] = {}
    for block in function.all_blocks():
        for scope in [op for op in block.ops if op in outline.maps]:
            match outline.maps[scope]:
                case Map([TileOp() as a, TileOp() as b, Op("fadd" | "add") as total], TileOp() as result):
                    if (
                        result.operands != [total]
                        or set(total.operands) != {a, b}
                        or {a.name, b.name} != {"item"}
                    ):
                        continue
                case _:
                    continue
            for product, start in ((b.operands[0], a.operands[0]), (a.operands[0], b.operands[0])):
                if not (
                    isinstance(product, TileOp) and name_of(product) == "matmul" and product in block.ops
                ):
                    continue
                if (
                    len(product.operands) == 2
                    and len(outline.users[product]) == 1
                    and product.type is start.type
                ):
                    block.ops.remove(product)
                    block.ops[block.ops.index(scope)] = same[result] = product
                    product.operands.append(start)
                    break
    function.substitute(same)


def count_turns(function: Function) -> None:
    """`for k in range(0, n, 64)` becomes `for t in range(turns): k = 64 * t`, in a loop with tiles.

    The ranges then show that k is at most n - 64, where they know n. That removes the masks and the edges.
    """
    for block in function.all_blocks():
        for loop in [op for op in block.ops if isinstance(op, Construct) and op.code == "for"]:
            step = loop.operands[2]
            has_tiles = any(name_of(op) == "load" for op in walk(loop.body))
            if has_tiles and isinstance(step, IntConstant) and step.value > 2:
                _count_turns_of(function, block, loop)


def _count_turns_of(function: Function, block: Block, loop: Construct) -> None:
    own = set(walk(loop.body))
    blocks = {loop.body, *(region for op in own for region in op.regions)}
    users = [op for op in function.ops() if loop in op.operands]
    for op in users:
        if isinstance(op, Phi):
            if any(op.value_from(source) is loop for source in set(op.sources) - blocks):
                return
        elif op not in own:
            return
    ahead, first = Code(NOWHERE), Code(NOWHERE)
    start, stop, step = (Num(ahead, bound, loop.signed) for bound in loop.operands)
    last = Num(ahead, (stop - start - 1).ir, signed=False) // step
    counter = (Num(first, loop) * step + start).ir
    loop.operands = [each.ir for each in (start.like(0), where(start < stop, last + 1, 0), start.like(1))]
    for op in users:
        op.operands = [counter if operand is loop else operand for operand in op.operands]
    at = block.ops.index(loop)
    block.ops[at:at] = ahead.block.ops
    loop.body.ops[:0] = first.block.ops


def quicken_exponentials(function: Function) -> None:
    """`exp(x)` becomes `2 ** (x * log2(e))`, in a map of what the tensor cores have summed as floats.

    That takes two instructions in place of eight. It is off by one more rounding of x, which has had many.
    """
    outline = Outline(function)
    inexact = reached(
        [op for op in outline.ops if forms_of(op) and type_of(op).element is F32], outline.users.__getitem__
    )
    same: dict[Value, Value] = {}
    for scope in outline.maps:
        body, code = scope.regions[0], Code(NOWHERE)
        for op in body.ops:
            if op in inexact and (base := _BASES.get(callee_name(op))):
                code.location = op.location
                exponent = Num(code, op.operands[0])
                if base != 2:
                    exponent *= math.log2(base)
                same[op] = code.primitive("power", F32, exponent.ir)
            else:
                code.block.ops.append(op)
        body.ops = code.block.ops
    function.substitute(same)
