"""A pipeline whose copies are by tensor map, and whose turns need no barrier of the whole block.

    for k in range(n):             one thread starts the copies for turns 0 to 2
        use(load(k))         ->    for k in range(n):
                                       wait until ring[k % 3] has landed
                                       use(ring[k % 3])
                                       the last warp to get here starts the copies for turn k + 3

So warpgroups can drift apart, and one computes on its sums while the tensor cores work for another.
"""

from collections.abc import Mapping

from cuda_codegen.ir.module import TENSOR_MAP_BYTES, TensorMap
from cuda_codegen.ir.ops import Construct, Op, Phi
from cuda_codegen.ir.types import I1, I32, I64, PTR, VOID, size_of
from cuda_codegen.ir.values import ALL_LANES, WARP, Value, integer
from cuda_codegen.semantics.numbers import Num, where
from cuda_codegen.transforms.tiles.alternating import alternate
from cuda_codegen.transforms.tiles.buffers import Buffer
from cuda_codegen.transforms.tiles.kernel import Kernel
from cuda_codegen.transforms.tiles.pipelines import Pipeline, Ring
from cuda_codegen.transforms.tiles.tensor_maps import MOST_EXTENT, Source

SIGNAL_BYTES = 128  # of one pipeline: for each stage a barrier, and the count of warps that are done with it
_STAGE_BYTES, _BARRIER_BYTES = 16, 8


class TensorPipeline(Pipeline):
    def __init__(
        self, kernel: Kernel, loop: Construct, sources: Mapping[Op, Source], ring: Ring, signals: Value
    ) -> None:
        """It adds its maps to the pool's."""
        super().__init__(kernel, loop, list(sources), ring)
        writer, self._sources, self._signals = self._writer, sources, signals
        self._is_alone = ring.blocks == 1  # on its multiprocessor
        with writer.only_if(writer.thread == 0):
            for stage in map(writer.number, range(ring.stages)):
                writer.primitive("tensor_open", VOID, self._barrier(stage))
                writer.store(integer(I32, 0), self._count(stage), 4)
            writer.primitive("group_publish")
            self._fetch_first(ring.stages)
        self._pool.barrier()
        self._parity = Phi(I32, [integer(I32, 0)], [writer.block])

    def _barrier(self, slot: Num) -> Value:
        return self._writer.moved(self._signals, slot * _STAGE_BYTES)

    def _count(self, slot: Num) -> Value:
        return self._writer.moved(self._barrier(slot), _BARRIER_BYTES)

    def _address_of(self, wanted: TensorMap) -> Value:
        writer, maps = self._writer, self._pool.tensor_maps
        if wanted not in maps:
            maps.append(wanted)
        return writer.moved(writer.primitive("tensor_maps", PTR), maps.index(wanted) * TENSOR_MAP_BYTES)

    def _position(self, offset: Value, extent: Value) -> Num:
        """In 32 bits, and outside the array if the offset or the view is."""
        at, length = Num(self._writer, offset), Num(self._writer, extent)
        return where((at > -MOST_EXTENT) & (at < MOST_EXTENT) & (length > 0), at, MOST_EXTENT).to(I32)

    def _start_copies(self, slot: Num, values: Mapping[Value, Value]) -> None:
        writer, barrier, buffers = self._writer, self._barrier(slot), self._buffers(slot)
        total = sum(buffer.size for buffer in buffers.values())
        writer.primitive("tensor_expect", VOID, barrier, integer(I32, total))
        for load, source in self._sources.items():
            _, view, *offsets = (values.get(operand, operand) for operand in load.operands)
            assert isinstance(view, Op)
            buffer, form = buffers[load], source.map
            corner = list(map(self._position, offsets, view.operands[1:]))
            outer = [Num(writer, values.get(each, each)).to(I32).ir for each in source.outer]
            axes = zip(form["extents"], form["strides"], strict=True)
            sizes = [form["width"], form["rows"], *(number for axis in axes for number in axis)]
            for_host = [source.data, *(integer(I64, number) for number in sizes)]
            for slab in range(buffer.size // buffer.slab_bytes):
                along = corner[buffer.minor] + slab * buffer.width // size_of(buffer.element)
                positions = [along.ir, corner[1 - buffer.minor].ir, *outer]
                target = writer.moved(buffer.start, slab * buffer.slab_bytes)
                operands = target, barrier, self._address_of(form), *positions, *for_host
                writer.primitive(f"tensor_copy_{len(positions)}", VOID, *operands)

    def begin_turn(self) -> dict[Value, Buffer]:
        writer, slot, parity = self._writer, self._writer.number(self._slot), self._parity
        barrier = self._barrier(slot)
        writer.repeat(
            [], lambda _: (~writer.number(writer.primitive("landed", I1, barrier, parity))).ir, list
        )
        self._loop.regions[0].ops.append(parity)
        wraps = slot == self._stages - 1
        parity.add((writer.number(parity) ^ wraps.to(I32)).ir, writer.block)
        return super().begin_turn()

    def end_turn(self) -> None:
        writer, behind = self._writer, 1 if self.lagging else 0
        slot, last = self._later_slot(self._stages - behind), writer.threads // WARP - 1
        is_leader = writer.thread % WARP == 0
        writer.primitive("warp_sync", VOID, ALL_LANES)
        with writer.only_if(is_leader & self._has_turn_before() if behind else is_leader):
            earlier = writer.primitive("tensor_count", I32, self._count(slot), integer(I32, last))
            self._fetch(self._counter, self._stages - behind, slot, writer.number(earlier) == last)

    def end(self) -> None:
        writer = self._writer
        if self._is_alone and not self.lagging:
            alternate(writer, self._loop)
        self._pool.barrier()
        with writer.only_if(writer.thread == 0):
            for stage in map(writer.number, range(self._stages)):
                writer.primitive("tensor_close", VOID, self._barrier(stage))
