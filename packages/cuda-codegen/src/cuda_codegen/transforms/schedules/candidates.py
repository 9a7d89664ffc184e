"""Proposes a few schedules for a launch, the most promising first. Timing them decides.

The numbers are those that hand-written kernels use on recent GPUs.
"""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence

from cuda_codegen.analysis.launch import Launch
from cuda_codegen.ir.ops import Op
from cuda_codegen.ir.types import size_of
from cuda_codegen.transforms.schedules import privatize, rows
from cuda_codegen.transforms.schedules.apply import MOST_LANES, MOST_THREADS, unrolled_for
from cuda_codegen.transforms.schedules.forms import (
    VECTOR_BYTES,
    WARP,
    Coordinate,
    Obstacle,
    Touch,
    is_atomic,
    offset_of,
    root_of,
)
from cuda_codegen.transforms.schedules.outline import carried_by, inside, trips_of
from cuda_codegen.transforms.schedules.space import Space
from cuda_codegen.transforms.schedules.speculate import slow_operations
from cuda_codegen.transforms.schedules.stage import operands_of
from cuda_codegen.transforms.schedules.survey import Survey, work_of
from cuda_codegen.transforms.schedules.thread import Thread
from cuda_codegen.transforms.schedules.tiles import interior_of
from cuda_codegen.transforms.schedules.widen import alignment_of_terms
from cuda_codegen.variants.schedule import Machine, Steps

Counts = Mapping[Coordinate, int]
_BUSY_THREADS = 512  # on each multiprocessor, to hide latency with several lanes each
_LIGHT, _HEAVY = 32, 300  # operations of a thread
_LOOP_OPERATIONS = 512  # in the unrolled body of a loop
_STAGED_BYTES = 40 * 1024
_TILE_REGISTERS = 64
_SQUARES = [(8, 8), (4, 8), (4, 4), (2, 4), (2, 2)]  # lanes along the fastest axis and the next


def _power_below(number: float) -> int:
    return 1 << max(0, int(number).bit_length() - 1)


def _power_above(number: int) -> int:
    return 1 << max(0, number - 1).bit_length()


def _named(counts: Counts) -> dict[str, int]:
    return {axis.name: count for axis, count in counts.items()}


class Model:
    """For threads that work alone. `longest_unrolled` leaves longer loops as they are, if it is given."""

    def __init__(
        self,
        space: Space,
        launch: Launch,
        machine: Machine,
        fastmath: bool,
        longest_unrolled: int | None = None,
    ) -> None:
        self._space, self._launch, self._machine, self._fastmath = space, launch, machine, fastmath
        self._unroll = {"upto": longest_unrolled} if longest_unrolled else {}
        self._interior = space.thread.within(interior_of(space.thread))
        self._survey = Survey(self._unrolled(16))
        self._busy = machine.multiprocessors * _BUSY_THREADS
        self.obstacles: list[Obstacle] = []

    def _unrolled(self, lanes: int) -> Thread:
        return unrolled_for(self._interior, lanes, {"unroll": self._unroll})

    @property
    def work(self) -> int:
        """Of the whole launch, in instructions, where an atomic counts for many."""
        outline = self._survey.outline
        atomics = sum(outline.repeats(op) for op in outline.ops if is_atomic(op))
        return self._space.thread.count * (self._survey.work + 100 * atomics)

    # Shapes

    def _fitted(self, each: Counts) -> dict[Coordinate, int]:
        """With whole short axes, and fewer lanes where an axis or the launch is too small for them."""
        box, survey = self._interior.box, self._survey
        fitted = {axis: min(count, _power_below(len(box[axis]) / 2)) for axis, count in each.items()}
        for axis in survey.short:
            if box[axis].start == 0 and survey.size * len(box[axis]) <= _HEAVY:
                fitted[axis] = len(box[axis])
        while (lanes := math.prod(fitted.values())) > 1 and (lanes > MOST_LANES or self._too_few(lanes)):
            axis = max(reversed(fitted), key=fitted.__getitem__)
            fitted[axis] = 1 if axis in survey.short else fitted[axis] // 2
        return {axis: count for axis, count in fitted.items() if count > 1}

    def _too_few(self, lanes: int) -> bool:
        return self._interior.count // lanes < self._busy // 2

    def _tiled(
        self, each: Counts, block: int, fastest: int = MOST_THREADS, order: Sequence[Coordinate] = ()
    ) -> Steps:
        """A block of about this size, with at most `fastest` threads on the first axis."""
        each, left = self._fitted(each), block
        threads: dict[Coordinate, int] = {}
        while (
            left > WARP * 2
            and self._interior.count // math.prod(each.values()) < left * self._machine.multiprocessors
        ):
            left //= 2
        for axis in order or self._survey.axes:
            groups = len(self._interior.box[axis]) // each.get(axis, 1)
            threads[axis] = min(left, _power_above(groups), MOST_THREADS if threads else fastest)
            while threads[axis] > WARP and -groups % threads[axis] > groups // 8:  # too many would be idle
                threads[axis] //= 2
            left //= threads[axis]
        first = next(iter(threads))
        threads[first] *= max(1, WARP // math.prod(threads.values()))
        steps = {
            "remap": _named({axis: count for axis, count in threads.items() if count > 1 or axis is first})
        }
        return steps | ({"coarsen": _named(each)} if each else {})

    def _streaming(self) -> Iterator[Steps]:
        """For a thread with no long loop."""
        survey = self._survey
        fastest, *others = survey.axes
        counts = survey.vector_counts(fastest) or [1]
        most = _HEAVY * 4 // max(1, survey.size)
        crossing = [
            axis for axis in others if survey.contiguous_along(axis) and not survey.is_reused_along(axis)
        ]
        reused = [axis for axis in others if survey.is_reused_along(axis)]
        if survey.is_irregular or most < 2:
            return
        if crossing:  # as in a transpose
            side = min(8, max(counts[-1], *survey.vector_counts(crossing[0]), 4))
            order = [fastest, crossing[0], *(axis for axis in others if axis is not crossing[0])]
            for fastest_threads in (8, 16):
                yield self._tiled({fastest: side, crossing[0]: side}, 128, fastest_threads, order)
            return
        if reused:  # as in a stencil
            across = min(counts[-1], 8)
            depths = (8, 4) if len(survey.streams) > 16 else (4, 8) if across == 1 else (4, 2)
            for depth in depths:
                yield self._tiled(
                    {fastest: across, reused[0]: depth}, 128, WARP if others[1:] or depth > 4 else 128
                )
        elif counts == [1] and others:
            yield self._tiled({others[0]: min(4, most)}, 256)
        wanted = [counts[0], counts[-1], min(16, 2 * counts[0])]
        if len(survey.streams) > 16 and survey.is_reused_along(fastest):  # as in a filter
            wanted = [8, 4]
        for count in dict.fromkeys(wanted):
            if 1 < count <= max(most, 4 if not reused else 0):
                yield self._tiled({fastest: count}, 256)

    def _with_loop(self, steps: Steps, loop: Op, staged_bytes: int = 0) -> Steps:
        """Adds how to unroll the loop, and to stage it if a repeat needs some bytes of shared memory."""
        lanes, trips = math.prod(steps.get("coarsen", {}).values()), trips_of(loop) or 0
        survey = self._survey
        size = work_of(op for op in inside(loop) if op not in survey.outline.invariants(loop))
        loads = sum(isinstance(op, Touch) for op in inside(loop))
        size = size - loads + 1 if lanes > 1 else size
        by = min(
            _power_below(_LOOP_OPERATIONS / (lanes * max(1, size - 2))), 8 if lanes > 1 or size > 8 else 16
        )
        more: dict[str, Mapping[str, int]] = {}
        if staged_bytes:
            depth = min(_power_below(_STAGED_BYTES / (2 * staged_bytes)), _power_below(trips), 512)
            while depth > 8 and trips % depth > trips // 16:
                depth //= 2
            more["stage"], by = {"depth": depth}, min(max(by, 4), depth)
        more["unroll"] = {"by": min(by, _power_below(trips))}
        if not self._fastmath and slow_operations(survey.outline, loop):
            more["speculate"] = {}
        return {**steps, **more}

    def _staged_bytes(self, steps: Steps, loop: Op) -> int:
        thread = self._survey.thread
        widths = {
            axis: steps["remap"].get(axis.name, 1) * steps.get("coarsen", {}).get(axis.name, 1)
            for axis in thread.box
        }
        operands = operands_of(thread, loop, [axis for axis, width in widths.items() if width > 1])
        return sum(size_of(load.type) * (widths[axis] + 4 if axis else 1) for load, axis in operands)

    def _products(self, loop: Op) -> Iterator[Steps]:
        """For a loop in which threads along each of two axes share operands, as in a product of matrices."""
        survey = self._survey
        fastest, *others = survey.axes
        pairs = ([fastest, axis] for axis in others)
        pair = next(
            (
                pair
                for pair in pairs
                if {axis for _, axis in operands_of(survey.thread, loop, pair)} >= {*pair}
            ),
            None,
        )
        if not pair:
            return
        registers = sum(max(1, size_of(phi.type) // 4) for phi in carried_by(loop))
        most = min(_TILE_REGISTERS // max(1, registers), 2048 // work_of(inside(loop)))
        order = [*pair, *(axis for axis in others if axis not in pair)]
        squares = [square for square in _SQUARES if math.prod(square) <= most] or _SQUARES[-1:]
        tiled = (self._tiled(dict(zip(pair, square, strict=True)), 256, 16, order) for square in squares)
        for number, steps in enumerate(itertools.islice(_distinct(tiled), 2)):
            steps = {**self._with_loop(steps, loop, self._staged_bytes(steps, loop)), "fit": {"blocks": 2}}
            depth = min(16, steps["stage"]["depth"]) if "stage" in steps else 0
            if not depth:
                continue
            yield {**steps, "stage": {"depth": depth}}
            if number == 0 and depth > 8:
                yield {**steps, "stage": {"depth": 8}}

    def _looping(self, loop: Op) -> Iterator[Steps]:
        """For a loop that each real thread goes through whole."""
        survey = self._survey
        fastest = survey.axes[0]
        held = sum(
            max(1, size_of(op.type) // 4) for op in (*survey.outline.invariants(loop), *carried_by(loop))
        )
        lanes = min(4, _power_below((_TILE_REGISTERS + 16) / max(1, held)))
        if not any(isinstance(op, Touch) for op in inside(loop)):  # so lanes would share nothing
            lanes = 1
        for count in dict.fromkeys([lanes, max(1, lanes // 2)]):
            steps = self._tiled({fastest: count}, 128)
            if staged := self._staged_bytes(steps, loop):
                yield self._with_loop(steps, loop, staged)
                if "coarsen" not in steps:
                    yield self._with_loop(self._tiled({}, 256), loop, staged)
            if count == lanes or not staged:
                yield self._with_loop(steps, loop)

    def _walks_rows(self, loop: Op) -> list[Op]:
        """The accesses that are contiguous for a thread, and far apart for neighbouring threads."""
        fastest, own = self._survey.axes[0], set(inside(loop))
        return [
            stream.op
            for stream in self._survey.streams
            if stream.op in own
            and 0 < abs(offset_of(stream.op).factor(loop)) <= VECTOR_BYTES
            and self._survey.sectors(stream, fastest) == WARP
        ]

    def _in_rows(self, main: Op) -> Iterator[Steps]:
        trips, count, walking = trips_of(main) or 0, self._space.thread.count, self._walks_rows(main)
        try:
            thread = unrolled_for(self._space.thread, MOST_LANES, {"unroll": self._unroll})
            loops = rows.loops_to_split(thread.outline, min(trips, WARP))
        except Obstacle as obstacle:
            self.obstacles += [obstacle] if walking else []
            return
        run = VECTOR_BYTES if walking else 1
        for op in walking:
            offset = offset_of(op)
            aligned = alignment_of_terms(root_of(op), offset.without(main))
            run = math.gcd(run, max(1, aligned // abs(offset.factor(main))), trips)
        passed = max(
            sum(size_of(rows.stored_type(each)) for each in (*phases.inputs, *phases.outputs))
            for phases in loops.values()
        )
        most = max(run, min(32, _power_below(1024 / max(work_of(inside(loop)) for loop in loops))))
        crews = min(8, _power_below(count / max(1, 2 * self._machine.multiprocessors)))
        size = min(
            max(256 // crews if self._machine.multiprocessors else 8, WARP // crews),
            _power_below(trips / run),
        )
        while size > 8 and size * run * 2 > trips:
            size //= 2
        shapes = [(crews, size)]
        if (
            size * most < trips
            and (whole := _power_above(-(-trips // most))) <= MOST_THREADS
            and len(loops) > 1
        ):
            # With a whole row in registers, later loops need not read it again.
            fitting = _power_below(min(crews, 512 / whole, _STAGED_BYTES / max(1, trips * passed)))
            shapes.insert(0, (fitting, whole))
        else:
            shapes.append((WARP, 8) if not walking and crews == 8 else (max(1, crews // 2), size))
        for crews, size in shapes:
            room = _STAGED_BYTES // max(1, crews * size * passed)
            each = max(run, min(most, -(-trips // (size * run)) * run, _power_below(room)))
            if size <= trips and crews * size % WARP == 0:
                split = {"threads": size, "run": run, "each": each}
                yield {"remap": {self._survey.axes[0].name: crews}, "split-rows": split}

    def _is_badly_launched(self) -> bool:
        block, fastest = self._launch.block, self._survey.axes[0].name
        size = math.prod(block)
        is_well_shaped = 2 * WARP <= size <= 512 and size % WARP == 0 and (block[0] >= 16 or size == block[0])
        is_spread = math.prod(self._launch.grid) >= self._machine.multiprocessors
        return self._space.has_loops or fastest not in ("x", "x0") or not is_well_shaped or not is_spread

    def _shapes(self) -> Iterator[Steps]:
        survey = self._survey
        if loop := survey.main_loop:
            products = list(self._products(loop))
            yield from products
            is_sparse = self._interior.count < self._busy or not self._busy
            if not products and self._walks_rows(loop):
                yield from self._in_rows(loop)
            looping = list(self._looping(loop))
            yield from looping[: 1 if products else 2]
            if not products and is_sparse and not self._walks_rows(loop):
                yield from self._in_rows(loop)
        else:
            yield from self._streaming()
        if self._is_badly_launched() or not self._busy or any(map(is_atomic, survey.outline.ops)):
            yield self._tiled(
                {}, 256 if len(survey.axes) == 1 else 128, 256 if len(survey.axes) == 1 else WARP
            )

    # Atomics

    def _with_atomics(self, shapes: Sequence[Steps]) -> Iterator[Steps]:
        survey, space = self._survey, self._space
        multiprocessors = max(1, self._machine.multiprocessors)
        has_sums = has_bins = has_counter = merges = False
        outline = space.thread.outline
        for root, accesses in outline.accesses.items():
            if not any(map(is_atomic, accesses)):
                continue
            has_counter |= (counts := privatize.is_counter(survey.outline, root))
            merges |= any(
                privatize.is_mergeable(outline, each)
                and len(outline.varies_with(each.operands[0])) < len(space.thread.box)
                for each in accesses
            )
            if obstacle := privatize.obstacle_to_gathering(space, root, self._fastmath):
                self.obstacles += [] if counts else [obstacle]
            elif not any(offset_of(each).terms for each in survey.outline.accesses.get(root, ())):
                has_sums = True
            elif privatize.fits_in_bins(accesses, privatize.BIN_BYTES):
                updates = sum(map(outline.repeats, accesses)) * space.thread.count
                has_bins |= updates >= len(root.bytes or ()) * self._machine.multiprocessors // 2
        gathers: Steps = {"gather": {}} if has_counter or merges else {}
        is_light = survey.work <= _LIGHT and not survey.outline.loops
        fastest, *others = survey.axes
        count = (survey.vector_counts(fastest) or [1])[-1]
        if (has_sums or has_bins) and is_light:
            copies = {"copies": WARP} if has_bins else {}
            for block, lanes in [(1024, count), (512, min(16, 2 * count))][:: 1 if has_bins else -1]:
                steps = {
                    **self._tiled({fastest: lanes}, block),
                    "privatize": {"blocks": 2 * multiprocessors, **copies},
                }
                yield {**steps, **gathers, "fit": {"blocks": 2}}
        elif has_sums or has_bins:
            resident = {"blocks": 8 * multiprocessors, **({"copies": 8} if has_bins else {})}
            yield from (
                {**steps, "privatize": resident, **gathers}
                for steps in shapes[:3]
                if "split-rows" not in steps
            )
        if has_counter and is_light and not has_sums and not has_bins:
            for lanes, blocks in ((16, 4), (8, 6)):
                yield {**self._tiled({fastest: lanes}, 256), **gathers, "fit": {"blocks": blocks}}
        elif merges and others and is_light:
            yield {**self._tiled({fastest: min(count, 4), others[0]: 8}, 128), **gathers}
        if gathers and not (has_sums and is_light and self._busy):
            yield from ({**steps, **gathers} for steps in shapes[:2] if "split-rows" not in steps)

    def schedules(self) -> list[Steps]:
        shapes = list(self._shapes())
        gathered = list(self._with_atomics(shapes))
        is_settled = self._busy and any("privatize" in steps for steps in gathered)
        found = _distinct([*gathered, *(shapes[:0] if is_settled else shapes)])
        return [
            {**steps, "unroll": {**steps.get("unroll", {}), **self._unroll}} if self._unroll else steps
            for steps in found
        ]


def _distinct(schedules: "Iterator[Steps] | Sequence[Steps]") -> Iterator[Steps]:
    seen = []
    for steps in schedules:
        if steps not in seen:
            seen.append(steps)
            yield steps


def merges_of(thread: Thread, launch: Launch, machine: Machine) -> Iterator[Steps]:
    """For a kernel that is read by block."""
    outline, box = thread.outline, interior_of(thread)
    arrays = [root for root in outline.accesses if root.space == "shared"]
    axes = list(box)[:2]
    shares = len(axes) == 2 and any(not outline.varies_with(root).issuperset(axes) for root in arrays)
    if shares:
        shapes = [(4, 8), (4, 4), (2, 2)] if math.prod(launch.block) <= 256 else [(4, 4), (2, 4), (2, 2)]
    else:
        shapes = [(2, 1), (4, 1)] if machine.multiprocessors else [(2, 2), (4, 1)]
    for shape in shapes:
        counts = {axis: min(count, len(box[axis])) for axis, count in zip(axes, shape, strict=False)}
        lanes = math.prod(counts.values())
        if lanes > 1 and thread.count // lanes >= machine.multiprocessors * 1.5:
            yield {"merge": _named({axis: count for axis, count in counts.items() if count > 1})}
