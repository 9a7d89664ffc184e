"""Moves the step of one of Numba's `range` loops to the loop's end, where the counter is short of the stop.

head: %i = i64 phi(entry, tail) %start, %next        head: %i = i64 phi(entry, tail) %start, %next
      %next = i64 call(advance) %i, %step      ->    tail: %next = i64 call(advance) %i, %step
"""

from cuda_codegen.ir.module import Function
from cuda_codegen.ir.ops import Op


def sink_steps(function: Function) -> None:
    for phi in [phi for block in function.blocks for phi in block.phis]:
        for position, (step, source) in enumerate(zip(phi.operands, phi.sources, strict=True)):
            if isinstance(step, Op) and step.primitive[:1] == ("advance",) and phi.sources.count(source) == 1:
                phi.operands[position] = sunk = step.copy(step.operands)
                source.ops.insert(-1, sunk)
