"""Turns the operations on tiles into the code of each thread.

    %t = tile(float, 256) tile(load) float 0.0, %x, %i          %t.0 = float load ...     for 128 threads
    %s = tile(float, 1) tile(reduce.fadd) %t              ->    %t.1 = float load ...
                                                                %s = float fadd %t.0, %t.1
                                                                shuffles; store; barrier; load ...

planning.py chooses the layouts. Then each operation asks its operands' holders for their items in the layout
that it needs, and pool.py puts barriers between the accesses that must not overlap.
"""

import functools
from collections.abc import Sequence
from typing import cast

from cuda_codegen.analysis.accesses import Accesses, Area
from cuda_codegen.analysis.launch import Launch
from cuda_codegen.ir.module import Function, Module, inside
from cuda_codegen.ir.ops import Construct, Exit, Op, Phi, TileOp
from cuda_codegen.ir.values import Value, zero
from cuda_codegen.transforms.tiles import layouts, pipelines, products, warpgroups
from cuda_codegen.transforms.tiles.buffers import Buffer
from cuda_codegen.transforms.tiles.holders import Formula
from cuda_codegen.transforms.tiles.kernel import Kernel
from cuda_codegen.transforms.tiles.layouts import Axis, Layout, Place, places
from cuda_codegen.transforms.tiles.maps import lower_map, picked
from cuda_codegen.transforms.tiles.operations import forms_of, is_tile, name_of, type_of
from cuda_codegen.transforms.tiles.pipelines import Pipeline, ThreadPipeline
from cuda_codegen.transforms.tiles.planning import source_layout
from cuda_codegen.transforms.tiles.reductions import reduced
from cuda_codegen.transforms.tiles.tensor_maps import source_of
from cuda_codegen.transforms.tiles.tensor_pipelines import SIGNAL_BYTES, TensorPipeline
from cuda_codegen.transforms.tiles.transfers import lower_load, lower_write
from cuda_codegen.transforms.tiles.writer import Reader

_DEEPEST_LOOP = 8  # of those that can have tensor maps
_MOST_MAPS = 16


class Lowering:
    def __init__(
        self, module: Module, function: Function, kernel: Kernel, most_stages: int, launch: Launch | None
    ) -> None:
        """With a launch, its facts may allow tensor maps."""
        self._function, self._kernel, self._most_stages = function, kernel, most_stages
        self._writer, self._pool, self._plan = kernel.writer, kernel.pool, kernel.plan
        self._outline, self._accesses = kernel.outline, Accesses(module, function)
        self._launch, self._signals = launch, cast(Value | None, None)
        self._pipelines: dict[Construct, Pipeline] = {}
        self._lagging: dict[Op, Pipeline] = {}  # the products that a loop's turn does not wait for
        self._same: dict[Value, Value] = {}
        self._phis: dict[Phi, dict[Place, Phi]] = {}
        for phi in self._outline.owner:
            if isinstance(phi, Phi) and is_tile(phi):
                held = places(self._plan.layouts[phi], type_of(phi).shape)
                self._phis[phi] = {place: Phi(type_of(phi).element).at(phi.location) for place in held}

    def run(self) -> None:
        body, writer = self._function.blocks[0], self._writer
        ops, body.ops, writer.block = body.ops, [], body
        self._scratch = products.scratch_for_models(writer)
        if self._plan.by_groups:
            warpgroups.group_of_thread(writer)
        if any(map(self._outline.loops_around, self._plan.by_groups)):
            # In every variant, since they must all take the same room.
            self._signals = self._pool.take(_DEEPEST_LOOP * SIGNAL_BYTES, len(self._outline.ops))
        self._lower(ops)
        self._join_ways_out()
        self._function.substitute(self._same)

    def _join_ways_out(self) -> None:
        """The copies of a map's code for each item take its place, where it raises an exception."""
        gone = {region for scope in self._outline.maps for op in inside(scope) for region in op.regions}
        for phi in (op for op in self._function.ops() if isinstance(op, Phi)):
            for old, new in self._writer.ways_out:
                if old in phi.sources:
                    phi.add(phi.value_from(old), new)
            kept = [pair for pair in zip(phi.operands, phi.sources, strict=True) if pair[1] not in gone]
            phi.operands, phi.sources = [value for value, _ in kept], [source for _, source in kept]

    def _lower(self, ops: Sequence[Op]) -> None:
        writer, pool, kernel = self._writer, self._pool, self._kernel
        for op in ops:
            writer.location, pool.step = op.location, self._outline.step[op]
            if op in self._outline.maps:
                lower_map(kernel, self._outline.maps[op])
            elif isinstance(op, Construct):
                self._construct(op)
            elif isinstance(op, TileOp):
                self._operation(op)
            elif isinstance(op, Phi) and op in self._phis:
                writer.block.ops += self._phis[op].values()
                kernel.hold(op, self._phis[op].__getitem__)
            elif is_tile(op):
                self._select(op)
            else:
                if isinstance(op, Exit):
                    self._leave_for(op.construct)
                    if op.code == "continue" and op.construct in self._pipelines:
                        self._pipelines[op.construct].end_turn()
                elif op in kernel.touches:
                    pool.since_barrier.add(kernel.touches[op])
                writer.block.ops.append(op)

    # Control flow

    def _leave_for(self, construct: Construct) -> None:
        """Gives the construct's phis their items from this block."""
        block = self._writer.block
        for phi, parts in self._phis.items():
            if self._outline.owner[phi] is construct and block in phi.sources:
                items = self._kernel.reader(phi.value_from(block), self._plan.layouts[phi])
                for place, part in parts.items():
                    part.add(items(place), block)
        self._pool.settle()

    def _construct(self, op: Construct) -> None:
        writer, pool = self._writer, self._pool
        may_wait = bool(self._phis) or any(isinstance(each, TileOp) for each in inside(op))
        self._leave_for(op)
        pipeline = self._pipeline(op)
        writer.block.ops.append(op)
        before = set(pool.since_barrier)
        for region in op.regions:
            ops, region.ops = region.ops, []
            with writer.inside(region):
                if may_wait and op.is_loop:
                    pool.forget()
                elif may_wait:
                    pool.since_barrier = set(before)
                if pipeline and region is op.regions[1]:
                    self._kernel.holders.update(pipeline.begin_turn())
                self._lower(ops)
        for product in pipeline.lagging if pipeline else ():
            sums = warpgroups.finished(writer, self._sums_of(product))
            self._kernel.hold(product.operands[-1], sums.__getitem__)
        if may_wait:
            pool.forget()
        if pipeline:
            pipeline.end()

    def _pipeline(self, loop: Construct) -> Pipeline | None:
        loads = list(filter(self._is_global, pipelines.early_loads(loop, self._plan.buffered)))
        if not loads:
            return None
        ring = pipelines.ring_for(self._kernel, loop, loads, self._most_stages)
        if ring.stages < 2:
            return None
        pipeline = self._pipelines[loop] = self._with_maps(loop, loads, ring) or ThreadPipeline(
            self._kernel, loop, loads, ring
        )
        for product in pipeline.lagging:
            self._lagging[product] = pipeline
            # Or else constants are set on the way past an empty loop, and ptxas waits after each instruction.
            for part in self._sums_of(product).values():
                part.operands[0] = warpgroups.pinned(self._writer, part.operands[0])
        return pipeline

    def _sums_of(self, lagging: Op) -> dict[Place, Phi]:
        return self._phis[cast(Phi, lagging.operands[-1])]

    def _with_maps(self, loop: Construct, loads: Sequence[Op], ring: pipelines.Ring) -> Pipeline | None:
        depth = len(self._outline.loops_around(loop))
        if (
            not (self._launch and self._signals)
            or depth >= _DEEPEST_LOOP
            or not self._outline.ends_plainly(loop)
        ):
            return None
        sources = {load: source for load in loads if (source := source_of(load, self._launch))}
        if len(sources) < len(loads) or len(self._pool.tensor_maps) + len(loads) > _MOST_MAPS:
            return None
        if self._plan.lagging(loop, loads) and not any(each.is_ragged for each in sources.values()):
            return None  # the threads have nothing else to do, and copy whole tiles as fast
        signals = self._writer.moved(self._signals, depth * SIGNAL_BYTES)
        return TensorPipeline(self._kernel, loop, sources, ring, signals)

    def _select(self, op: Op) -> None:
        condition, *tiles = op.operands
        chosen, other = (self._kernel.reader(tile, self._plan.layouts[op]) for tile in tiles)
        self._kernel.hold(op, lambda place: self._writer.select(condition, chosen(place), other(place)))

    # Operations

    def _is_global(self, load: Op) -> bool:
        return not any(isinstance(root, Area) for root in self._accesses.roots(load.operands[1]))

    def _operation(self, op: TileOp) -> None:
        kernel = self._kernel
        assert op.name not in ("each", "item", "position", "map"), "a pass has taken a map out of its scope"
        match name_of(op), op.operands:
            case "load", _ if op not in kernel.holders:  # which a pipeline has given it
                lower_load(kernel, op, self._is_global(op))
            case (("store" | "atomic_add"), _):
                lower_write(kernel, op)
            case "axes", [source]:
                self._axes(op, source)
            case "reduce", [source]:
                self._reduce(op, source)
            case "matmul", [a, b, *start]:
                self._matmul(op, [a, b], start[0] if start else zero(op.type))
            case "pick", [source, *positions]:
                buffer = kernel.in_shared(source)
                self._pool.settle()
                self._same[op] = picked(buffer, positions)
            case "scalar", [source]:
                ndim = len(type_of(source).shape)
                self._same[op] = kernel.reader(source, (Axis(),) * ndim)((0,) * ndim)
            case "from_threads", [value]:
                kernel.hold(op, lambda _: value)
            case "to_threads", [source]:
                self._same[op] = kernel.reader(source, layouts.one_for_each_thread(self._writer.threads))(
                    (0,)
                )

    def _axes(self, op: TileOp, source: Value) -> None:
        kernel, axes = self._kernel, range(len(type_of(source).shape))

        def reader(layout: Layout) -> Reader:
            items = kernel.reader(source, source_layout(op, layout))
            return lambda place: items(
                tuple(place[op.numbers.index(n)] if n in op.numbers else 0 for n in axes)
            )

        if op in self._plan.buffered:
            kernel.holders[op] = cast(Buffer, kernel.holders[source]).transposed
        elif op in self._plan.formulas:
            kernel.holders[op] = Formula(reader)
        else:
            kernel.hold(op, reader(self._plan.layouts[op]))

    def _reduce(self, op: TileOp, source: Value) -> None:
        held = self._kernel.in_registers(source)
        for axis, extent in enumerate(type_of(op).shape):
            if extent == 1 and (held.kind.shape[axis] > 1 or held.layout[axis] != Axis()):
                held = reduced(held, op.name.partition(".")[2], axis)
        self._kernel.holders[op] = held

    def _matmul(self, op: TileOp, factors: Sequence[Value], start: Value) -> None:
        kernel, layout = self._kernel, self._plan.layouts[op]
        sums = kernel.registers(op, layout, kernel.reader(start, layout)).items
        if op in self._plan.by_groups:
            sums = self._by_groups(op, sums if len(op.operands) > 2 else {})
        elif forms := forms_of(op):
            holders = [Formula(functools.partial(kernel.reader, each)) for each in factors]
            kinds = list(map(type_of, factors))
            sums = products.on_tensor_cores(self._writer, forms, kinds, holders, layout, sums, self._scratch)
        else:
            a, b = map(kernel.in_shared, factors)
            sums = products.exactly(self._writer, a, b, layout, sums)
        kernel.hold(op, sums.__getitem__)

    def _by_groups(self, op: TileOp, sums: products.Sums) -> products.Sums:
        product = warpgroups.Product(self._kernel, op, self._scratch)
        if not (pipeline := self._lagging.get(op)):
            return product.complete(sums)
        sums = product.start(sums)
        if op is pipeline.lagging[-1]:
            pipeline.wait_for_turn_before()
        return sums
