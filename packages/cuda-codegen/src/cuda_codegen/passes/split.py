"""Moves stretches of a huge function into functions of their own: LLVM's time is not linear in size.

    %a = ...                       %a = ...
    (600 operations)        ->     %b = float call(piece_1) %a
    store %b, %p                   store %b, %p

A piece has one way in and one way out, takes and gives few values, never waits, and leaves local arrays to
its caller. So the call costs little beside its work.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from cuda_codegen.ir.builder import Builder
from cuda_codegen.ir.flow import Flow
from cuda_codegen.ir.module import Function, Module, result_type
from cuda_codegen.ir.ops import Block, Call, Jump, Op, Phi, Slot
from cuda_codegen.ir.types import Pointer
from cuda_codegen.ir.values import Parameter, Value

HUGE = 3000  # operations in a function
PIECE = 600
_LONGEST = 4  # times PIECE
_MOST_PASSED = 24  # each way


class _Piece(NamedTuple):
    blocks: list[Block]
    inputs: Sequence[Value]
    outputs: list[Value]


def _leads(op: Op) -> bool:
    return isinstance(op, Phi) or (isinstance(op, Slot) and not op.operands)


def _cut_blocks(function: Function) -> set[Block]:
    """Parts each block after its phis and then every so often. Pieces can start at the new blocks."""
    blocks, ends, longest = [], {}, PIECE // 4
    for block in function.blocks:
        rest = [op for op in block.ops if not _leads(op)]
        parts = [Block(rest[start : start + longest]) for start in range(0, len(rest), longest)]
        block.ops = list(filter(_leads, block.ops))
        for before, after in zip([block, *parts], parts, strict=False):
            before.ops.append(Jump("jump", [after]))
        blocks += [block, *parts]
        ends[block] = parts[-1]
    for block in ends:
        for phi in block.phis:
            phi.sources = [ends[source] for source in phi.sources]
    function.blocks = blocks
    return set(blocks) - ends.keys()


def _fixed_blocks(order: Sequence[Block]) -> set[Block]:
    """Those that return, do more than compute, load and store, or touch a local array."""
    fixed: set[Block] = set()
    private: set[Value] = set()
    for block in order:
        for op in block.ops:
            may_be_private = private and isinstance(op, Phi)
            if isinstance(op, Slot) or (
                isinstance(op.type, Pointer) and (may_be_private or not private.isdisjoint(op.operands))
            ):
                private.add(op)
            is_plain = op.code in ("load", "store") or isinstance(op, Jump) or not op.has_effect
            if not is_plain or op.code == "return" or op in private or not private.isdisjoint(op.operands):
                fixed.add(block)
    return fixed


class _Finder:
    def __init__(self, function: Function) -> None:
        self._starts = _cut_blocks(function)
        self._flow = flow = Flow(function)
        self._fixed = _fixed_blocks(flow.order)
        self._users: dict[Value, set[Block]] = {}
        for block in function.blocks:
            for op in block.ops:
                for operand in op.operands:
                    self._users.setdefault(operand, set()).add(block)

    def _end_from(self, start: int) -> int | None:
        """The first place, a piece's length on, that all paths from `start` reach, and no other path."""
        flow, size, reached = self._flow, 0, start
        entered_from = start  # the last block that jumps back into the stretch
        for position in range(start, len(flow.order)):
            block = flow.order[position]
            if size >= PIECE and block in self._starts and reached == position > entered_from:
                return position
            sources = [flow.position[each] for each in flow.predecessors[block] if position > start]
            targets = [flow.position[each] for each in block.successors]
            if block in self._fixed or size > _LONGEST * PIECE or min([start, *sources, *targets]) < start:
                return None
            size += len(block.ops)
            reached, entered_from = max([reached, *targets]), max([entered_from, *sources])
        return None

    def _piece(self, blocks: list[Block]) -> _Piece | None:
        ops = dict.fromkeys(op for block in blocks for op in block.ops)
        used = dict.fromkeys(operand for op in ops for operand in op.operands)
        inputs = [value for value in used if isinstance(value, Op | Parameter) and value not in ops]
        inside = set(blocks)
        outputs: list[Value] = [op for op in ops if not self._users.get(op, inside) <= inside]
        if max(len(inputs), len(outputs)) > _MOST_PASSED:
            return None
        return (
            None
            if any(isinstance(each.type, Pointer) for each in outputs)
            else _Piece(blocks, inputs, outputs)
        )

    def pieces(self) -> Iterator[_Piece]:
        order, start = self._flow.order, 0
        while start < len(order):
            end = self._end_from(start) if order[start] in self._starts else None
            if end is None:
                start += 1
            elif piece := self._piece(order[start:end]):
                yield piece
                start = end
            else:
                start = (start + end + 1) // 2


def _move(piece: _Piece, caller: Function, name: str, results: dict[Value, Value]) -> Function:
    """Leaves a call in the piece's first block, and adds what that gives to `results`."""
    first, last = piece.blocks[0], piece.blocks[-1]
    onward = last.ops.pop()
    passed = {value: Parameter(value.type, f"p{index}") for index, value in enumerate(piece.inputs)}
    result = result_type([each.type for each in piece.outputs])
    Builder(last).give(result, piece.outputs)
    blocks = [Block(first.ops), *piece.blocks[1:]]
    moved = Function(name, result, list(passed.values()), blocks)
    moved.substitute(passed)
    moved.never_inlined = True
    moved.promises = {passed[each]: promises for each, promises in caller.promises.items() if each in passed}
    for phi in (phi for block in blocks for phi in block.phis):
        phi.sources = [blocks[0] if source is first else source for source in phi.sources]
    first.ops = []
    builder = Builder(first)
    call = builder.append(Call(moved.as_callee, piece.inputs))
    for index, output in enumerate(piece.outputs):
        results[output] = builder.member(call, index) if len(piece.outputs) > 1 else call
    builder.append(onward)
    return moved


def split_huge_functions(module: Module) -> None:
    for function in list(module.functions.values()):
        if sum(len(block.ops) for block in function.blocks) <= HUGE:
            continue
        if len(Flow(function).order) < len(function.blocks):  # dead code may jump anywhere
            continue
        results: dict[Value, Value] = {}
        gone: set[Block] = set()
        for piece in list(_Finder(function).pieces()):
            name = f"piece_{len(module.functions)}"
            module.functions[name] = _move(piece, function, name, results)
            gone.update(piece.blocks[1:])
        function.blocks = [block for block in function.blocks if block not in gone]
        function.substitute(results)
