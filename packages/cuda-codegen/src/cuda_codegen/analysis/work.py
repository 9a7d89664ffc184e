"""A rough estimate of how long one launch of a kernel, as written, keeps a device busy.

It follows the thread in the middle of the grid, with the launch's own sizes, and multiplies. A loop whose
length depends on data counts once, so the estimate errs towards short.
"""

import math
from collections.abc import Mapping

from cuda_codegen.analysis.launch import register_measure
from cuda_codegen.ir.folding import folded
from cuda_codegen.ir.module import Function
from cuda_codegen.ir.ops import Block, Exit, Op, Phi
from cuda_codegen.ir.primitives import Effect
from cuda_codegen.ir.types import Int
from cuda_codegen.ir.values import IntConstant, Parameter, Value, integer

OPERATIONS_PER_SECOND = 2e11  # of a multiprocessor
OPERATIONS_PER_CORE_SECOND = 2e10  # of scalar code on the CPU device, where most integer ones fold away
LANES = 128  # of a multiprocessor: fewer threads than this leave some of it idle
ACCESS_OPERATIONS = 8  # what a load or a store costs beside an addition
ATOMIC_SECONDS = 1e-9  # of each of the atomic updates that one cell gets


class _Thread:
    def __init__(self, function: Function, measures: Mapping[str, int]) -> None:
        self._measures = measures
        self._known: dict[Value, Value] = {
            parameter: integer(parameter.type, measures[parameter.name])
            for parameter in function.parameters
            if isinstance(parameter.type, Int) and parameter.name in measures
        }
        self._skipped: set[Block] = set()
        self.operations = self.atomic_seconds = 0.0

    def _number(self, value: Value) -> int | None:
        known = self._known.get(value, value)
        return known.value if isinstance(known, IntConstant) else None

    def run(self, block: Block, times: float) -> None:
        for op in block.ops:
            if op.code == "if":
                self._run_branches(op, times)
            elif op.code == "for":
                self._run_loop(op, times)
            elif op.regions:
                self.run(op.regions[0], times)
            elif not isinstance(op, Exit):
                self._count(op, times)
                if value := self._value_of(op):
                    self._known[op] = value

    def _run_branches(self, op: Op, times: float) -> None:
        condition = self._number(op.operands[0])
        if condition is None:
            for region in op.regions:
                self.run(region, times / 2)
            return
        taken, skipped = op.regions if condition else reversed(op.regions)
        self._skipped.add(skipped)
        self.run(taken, times)

    def _run_loop(self, op: Op, times: float) -> None:
        start, stop, step = map(self._number, op.operands)
        repeats = 1
        if start is not None and stop is not None and step:
            repeats = max(0, -((start - stop) // step))
            self._known[op] = integer(op.type, start + repeats // 2 * step)
        _, body, done = op.regions
        self.run(body, times * repeats)
        self.run(done, times)

    def _count(self, op: Op, times: float) -> None:
        self.operations += times * (ACCESS_OPERATIONS if op.code in ("load_item", "store_item") else 1)
        if op.effect is Effect.ATOMIC and op.operands and (cells := self._cells_at(op.operands[0])):
            self.atomic_seconds += times * ATOMIC_SECONDS / math.sqrt(cells)  # data seldom spreads evenly

    def _cells_at(self, address: Value) -> int | None:
        """The size of the argument that an address is in."""
        match address:
            case Op("item_address", [Op("view", [Parameter(name=name), *_]), *_]):
                extent = f"{name.removesuffix('.data')}.shape."
                return math.prod(
                    size for measure, size in self._measures.items() if measure.startswith(extent)
                )
        return None

    def _value_of(self, op: Op) -> Value | None:
        if not isinstance(op.type, Int):
            return None
        if op.primitive and (measure := register_measure(op)):
            size = self._measures[measure]
            return integer(op.type, size // 2 if op.primitive[1] in ("tid", "ctaid") else size)
        if isinstance(op, Phi):
            taken = [
                value
                for value, source in zip(op.operands, op.sources, strict=True)
                if source not in self._skipped
            ]
            return self._known.get(taken[0], taken[0]) if len(taken) == 1 else None
        if op.primitive[:1] == ("divide",):
            dividend, divisor = map(self._number, op.operands)
            if dividend is None or not divisor:
                return None
            return integer(
                op.type, dividend // divisor if op.primitive[1] == "quotient" else dividend % divisor
            )
        return folded(op, [self._known.get(operand, operand) for operand in op.operands])


def seconds_of_launch(function: Function, measures: Mapping[str, int], multiprocessors: int) -> float:
    """`function` is an entry point on the structured level."""
    thread = _Thread(function, measures)
    thread.run(function.blocks[0], 1.0)
    threads = math.prod(measures[f"gridsize.{axis}"] for axis in "xyz")
    computing = thread.operations * max(threads / multiprocessors, LANES) / OPERATIONS_PER_SECOND
    return max(computing, threads * thread.atomic_seconds)


def seconds_on_cpu(function: Function, measures: Mapping[str, int], cores: int) -> float:
    thread = _Thread(function, measures)
    thread.run(function.blocks[0], 1.0)
    threads = math.prod(measures[f"gridsize.{axis}"] for axis in "xyz")
    blocks = threads // measures["block.threads"]
    return thread.operations * threads / min(cores, blocks) / OPERATIONS_PER_CORE_SECOND
