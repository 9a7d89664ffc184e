"""Shortens the ways through a flat function. Above all it turns `a and b` in a test into two branches.

    join: %c = i1 phi(yes, no) %b, i1 0          yes: branch(then, else) %b
          branch(then, else) %c            ->    no:  jump(else)

The ranges then know in `then` that both hold.
"""

from collections import Counter

from cuda_codegen.ir.flow import Flow
from cuda_codegen.ir.module import Function
from cuda_codegen.ir.ops import Block, Jump, Phi
from cuda_codegen.ir.values import FALSE, TRUE, Value


class _Shortener:
    def __init__(self, function: Function) -> None:
        flow = Flow(function)
        self._function, self._order = function, flow.order
        self._predecessors = flow.predecessors  # kept up to date; a block that is dropped loses its entry
        self._same: dict[Value, Value] = {}
        for block in flow.order:
            for phi in block.phis:
                for source in [source for source in phi.sources if source not in flow.position]:
                    phi.remove(source)

    def run(self) -> None:
        for block in self._order:
            self._absorb_successors(block)
        self._function.blocks = [block for block in self._order if block in self._predecessors]
        self._function.substitute(self._same)
        uses = Counter([operand for op in self._function.ops() for operand in op.operands])
        for block in reversed(self._function.blocks):
            match block.ops:
                case [Phi() as condition, Jump("branch", [tested]) as branch] if tested is condition:
                    if uses[condition] == 1 and not any(target.phis for target in branch.targets):
                        self._thread(condition, branch)
        self._function.blocks = Flow(self._function).order

    def _absorb_successors(self, block: Block) -> None:
        """A block that only this one leads to becomes its end."""
        while block in self._predecessors and block.ops[-1].code == "jump":
            (following,) = block.successors
            if self._predecessors[following] != [block] or following is block:
                return
            phis = following.phis
            self._same.update((phi, phi.operands[0]) for phi in phis)
            block.ops[-1:] = following.ops[len(phis) :]
            del self._predecessors[following]
            for successor in block.successors:
                self._rename_source(successor, following, block)

    def _rename_source(self, block: Block, old: Block, new: Block) -> None:
        self._predecessors[block] = [new if each is old else each for each in self._predecessors[block]]
        for phi in block.phis:
            phi.sources = [new if each is old else each for each in phi.sources]

    @staticmethod
    def _thread(condition: Phi, branch: Jump) -> None:
        for source in [source for source in condition.sources if source.ops[-1].code == "jump"]:
            value = condition.remove(source)
            if value is TRUE or value is FALSE:
                end = Jump("jump", branch.targets[:1] if value is TRUE else branch.targets[1:])
            else:
                end = Jump("branch", branch.targets, [value])
            source.ops[-1] = end.at(branch.location)


def shorten_jumps(function: Function) -> None:
    _Shortener(function).run()
