"""A kernel as a tree, with all that is known of it before its adjoint is written."""

import functools
from collections.abc import Mapping
from typing import NamedTuple

from cuda_codegen.ir.module import Module
from cuda_codegen.ir.ops import Location, Op
from cuda_codegen.ir.primitives import Effect
from cuda_codegen.ir.types import F32, F64
from cuda_codegen.ir.values import Value
from cuda_codegen.support.recursion import allow_frames
from cuda_codegen.transforms.gradient.derivatives import is_smooth
from cuda_codegen.transforms.gradient.reading import idioms, threads
from cuda_codegen.transforms.gradient.reading.activity import Flows
from cuda_codegen.transforms.gradient.reading.lanes import leave_out_absent_lanes, read_only_named_lanes
from cuda_codegen.transforms.gradient.reading.lifting import lift
from cuda_codegen.transforms.gradient.reading.memory import Area, Areas
from cuda_codegen.transforms.gradient.tree import Tree, inputs, is_pure
from cuda_codegen.variants.gradients import UNSEEN, Request

_FRAMES_PER_OPERATION = 6  # a value is computed again from its operands, recursively


class Obstacle(NamedTuple):
    """Why there is no gradient."""

    what: str
    fix: str
    location: Location | None


class Kernel:
    def __init__(self, module: Module, request: Request, given: Mapping[Value, Value]) -> None:
        self.request, self.memory = request, module.memory
        self.obstacles: list[Obstacle] = []
        blocks = module.entry.all_blocks()
        idioms.restore_powers(blocks)
        in_records = {array.floats for array in request.arrays if array.is_record and array.floats}
        if in_records in ({"f32"}, {"f64"}):
            idioms.copy_records_as_floats(blocks, F32 if in_records == {"f32"} else F64)
        tree, self.marks, self.polls = lift(module, given)
        allow_frames(_FRAMES_PER_OPERATION * len(tree.ops) + 1000)
        used = {value for op in tree.ops for value in inputs(op)}
        atomics = [op for op in tree.ops if op.effect is Effect.ATOMIC]
        self.polls |= any(op.primitive[1] in ("cas", "xchg", "load", "store") for op in atomics)
        self.signals = self.polls or not used.isdisjoint(atomics)
        self.areas = Areas(tree, request.arrays, module.memory, self.signals)
        leave_out_absent_lanes(tree.root, threads.varying(tree, self.areas, threads.THREAD_INDICES))
        if self.marks:
            read_only_named_lanes(tree.root)
        self.tree = Tree(tree.root)
        self.flows = Flows(self.tree, self.areas)
        self.active = self.flows.active(request.varied, request.useful)
        self.active_areas = [area for area in self.areas.all if area in self.active]
        self.is_owned = functools.cache(self._is_owned)

    def _is_owned(self, area: Area) -> bool:
        return threads.is_owned(area, self.request.spread)

    def is_exchanged(self, area: Area) -> bool:
        """Whether one thread may see or replace what another has written."""
        only_sums = not area.reads and all(op.code != "store" for op in area.writes)
        return bool(area.writes) and not only_sums and not self.is_owned(area)

    def is_repeatable(self, op: Op) -> bool:
        """Whether it gives the same later on, and changes nothing."""
        if op.code == "load":
            area = self.areas.of(op.operands[0])
            return area.is_steady and UNSEEN not in area.spaces
        return is_pure(op) or bool(op.regions) or op.code in ("phi", "alloca")

    @functools.cached_property
    def deciding(self) -> set[Op]:
        """What must be computed again to the last bit, since a branch, an index or a step depends on it."""
        ops = self.tree.ops
        sharp = [op for op in ops if op.code not in ("phi", "select", "store") and not is_smooth(op)]
        return self.tree.needed(
            operand for op in sharp if not op.has_effect or op.regions for operand in op.operands
        )

    @functools.cached_property
    def half_form(self) -> str:
        """The format in which shared and local arrays hold the gradients of 16-bit floats."""
        named = {part for op in self.tree.ops for part in op.primitive}
        return "bf16" if "bf16" in named | {array.floats for array in self.request.arrays} else "f16"

    def refuse(self, op: Op, what: str, fix: str) -> None:
        self.obstacles.append(Obstacle(what, fix, op.location))
