"""Propagates constants, and drops the ways that they rule out, on either level.

    %c = i1 icmp(slt) i64 1, i64 2
    branch(yes, no) %c                 ->   jump(yes)

It assumes that a loop changes nothing until it sees otherwise, so a variable that only ever gets one value
is that value.
"""

from collections.abc import Sequence

from cuda_codegen.ir.folding import folded
from cuda_codegen.ir.module import Function
from cuda_codegen.ir.ops import Block, Construct, Jump, Op, Phi
from cuda_codegen.ir.segments import Segment, Start, segments
from cuda_codegen.ir.types import VOID
from cuda_codegen.ir.values import FALSE, TRUE, Constant, IntConstant, Value, is_undefined, undefined


class _Propagation:
    def __init__(self, pieces: dict[Start, Segment]) -> None:
        self.same: dict[Value, Value] = {}
        self.sources: dict[Start, set[Block]] = {next(iter(pieces)): set()}  # of the segments that can run
        self._varying: set[Phi] = set()
        self._loops = {
            piece.ops[-1].regions[0]: piece.ops[-1] for piece in pieces.values() if _starts_for(piece)
        }
        starts = list(pieces)
        positions = {start: position for position, start in enumerate(starts)}
        position = 0
        while position < len(starts):
            start = starts[position]
            position += 1
            if start not in self.sources:
                continue
            piece = pieces[start]
            self._evaluate(start, piece)
            for successor in self.successors(start, piece):
                is_new = successor not in self.sources
                self.sources.setdefault(successor, set()).add(piece.block)
                if positions[successor] < position and (self._merge(successor, pieces[successor]) or is_new):
                    position = positions[successor]  # round the loop once more

    def _values(self, op: Op) -> list[Value]:
        same = self.same
        return [same.get(operand, operand) for operand in op.operands]

    def _evaluate(self, start: Start, piece: Segment) -> None:
        self._merge(start, piece)
        for op in piece.ops:
            if isinstance(op, Phi):
                continue
            if found := folded(op, self._values(op)):
                self.same[op] = self.same.get(found, found)
            elif op in self.same:
                del self.same[op]

    def _merge(self, start: Start, piece: Segment) -> bool:
        """Returns whether a phi has changed."""
        changed, taken = False, self.sources[start]
        for phi in piece.phis:
            if phi in self._varying:
                continue
            incoming = {
                value for value, source in zip(self._values(phi), phi.sources, strict=True) if source in taken
            }
            defined = {value for value in incoming if not is_undefined(value)}
            if all(isinstance(value, Constant) for value in defined):  # any other may not reach the phi
                incoming = defined or {undefined(phi.type)}
            before = self.same.pop(phi, None)
            if len(incoming) == 1:
                (self.same[phi],) = incoming
            else:
                self._varying.add(phi)
            changed |= self.same.get(phi) is not before
        return changed

    def successors(self, start: Start, piece: Segment) -> Sequence[Start]:
        """Those that control can go to."""
        if start in self._loops:
            return piece.successors[1:] if self._is_empty_range(self._loops[start]) else piece.successors
        last = piece.ops[-1]
        if last.code not in ("branch", "if", "switch"):
            return piece.successors
        chooser, *cases = self._values(last)
        if last.code == "switch" and isinstance(chooser, IntConstant):
            return [piece.successors[cases.index(chooser) + 1 if chooser in cases else 0]]
        if chooser is TRUE:
            return piece.successors[:1]
        return piece.successors[1:] if chooser is FALSE else piece.successors

    def _is_empty_range(self, loop: Op) -> bool:
        match self._values(loop):
            case [IntConstant(start), IntConstant(stop), IntConstant(step)] if start >= 0 and stop >= 0:
                counts_down = step < 0 and isinstance(loop, Construct) and loop.signed
                return start <= stop if counts_down else start >= stop
        return False


def _starts_for(piece: Segment) -> bool:
    return bool(piece.ops) and piece.ops[-1].code == "for"


def _drop_untaken_ways(piece: Segment, taken: Sequence[Start]) -> None:
    last = piece.ops[-1]
    if isinstance(last, Jump):
        last.code, last.operands = "jump", []
        last.targets = [target for target in last.targets if target in taken][:1]
    elif isinstance(last, Construct):
        last.code, last.operands = "scope", []
        last.regions = [region for region in last.regions if region in taken]


def fold_constants(function: Function) -> None:
    pieces = segments(function)
    found = _Propagation(pieces)
    ends: dict[Block, Start] = {}  # where each block first cannot run
    for start, piece in pieces.items():
        if start not in found.sources:
            ends.setdefault(piece.block, start)
            continue
        for phi in piece.phis:
            for source in [source for source in phi.sources if source not in found.sources[start]]:
                phi.remove(source)
        if piece.ops and piece.ops[-1].code in ("branch", "if", "switch"):
            taken = found.successors(start, piece)
            if len(taken) < len(piece.successors):
                _drop_untaken_ways(piece, taken)
    if function.structured:
        for block, start in ends.items():
            kept = block.ops.index(start) + 1 if isinstance(start, Construct) else 0
            block.ops[kept:] = [Op("unreachable", VOID)]
    else:
        function.blocks = [piece.block for start, piece in pieces.items() if start in found.sources]
    function.replace(found.same)
