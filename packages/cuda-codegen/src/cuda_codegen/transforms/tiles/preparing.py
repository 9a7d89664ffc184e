"""Rewrites that come before the lowering, so that it sees each load and each sum of products whole."""

from collections import Counter

from cuda_codegen.ir.module import Function
from cuda_codegen.ir.ops import Block, Exit, Op, Phi, TileOp
from cuda_codegen.ir.values import Value
from cuda_codegen.transforms.tiles.operations import Map, as_map, name_of
from cuda_codegen.transforms.tiles.outline import Outline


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
