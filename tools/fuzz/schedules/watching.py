"""Shows on the CPU device what would go wrong only on a GPU, by running scheduled code under the checker.

That finds races, barriers and shuffles that not all threads reach, and misaligned accesses. A test ahead of
each access adds those outside their array, after offsets have been narrowed.
"""

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from unittest import mock

import llvmlite.binding as llvm

import cuda_codegen
from cuda_codegen.analysis.accesses import DERIVED
from cuda_codegen.analysis.launch import Launch
from cuda_codegen.backends.cpu import instrument, machine
from cuda_codegen.ir.builder import Builder
from cuda_codegen.ir.events import CheckEvent
from cuda_codegen.ir.module import Module
from cuda_codegen.ir.ops import Access, Call, Op, Slot
from cuda_codegen.ir.primitives import Effect
from cuda_codegen.ir.types import I32, I64, VOID, size_of
from cuda_codegen.ir.values import Value, integer
from cuda_codegen.transforms.schedules.writing import widen, writer
from cuda_codegen.transforms.schedules.writing.cells import Cell
from cuda_dispatch import Array, run_checked
from cuda_jit.checking.locating import extent_of

_LAST_LINE = 2**30
_FAULTS = {
    "index": "an access outside its array",
    "absent": "a warp operation that not all lanes reach",
    "barrier": "threads at different barriers",
}


def _word(number: int) -> Value:
    return integer(I64, number)


def _event(event: CheckEvent) -> Value:
    """Of an access that needs no alignment."""
    return _word(event | 1 << 8)


class _Guards:
    def __init__(self, module: Module, launch: Launch) -> None:
        self._module, self._builder = module, Builder()
        self._offsets: dict[Value, range | None] = {
            address: launch.offsets_in(name) for address, name in launch.arrays(module.entry).items()
        }
        for op in module.entry.ops():
            if isinstance(op, Slot):
                self._offsets[op] = range(size_of(op.element))
            elif isinstance(op, Call) and op.callee.is_memory:
                array = module.memory[op.callee.name]
                self._offsets[op] = range(array.get("reserved", array["bytes"]))

    def add(self) -> None:
        builder, line = self._builder, 0
        for block in self._module.entry.blocks:
            ops, block.ops, builder.block = block.ops, [], block
            for op in ops:
                if isinstance(op, Access) and op.code in ("load", "store"):
                    self._test(op.address, size_of(op.operands[0].type if op.code == "store" else op.type))
                elif op.primitive[:1] == ("atomic",):
                    self._test(op.operands[0], 1)
                elif op.effect is Effect.WAIT or op.code == "return":  # the checker compares their lines
                    line += 1
                    place = _LAST_LINE if op.code == "return" else line
                    builder.primitive("place", VOID, _word(0), _word(place << 32))
                builder.append(op)
                if isinstance(op, Call) and op.callee.is_memory:
                    self._take_as_written(op)

    def _test(self, address: Value, size: int) -> None:
        builder, start = self._builder, address
        while isinstance(start, Op) and start.code in DERIVED - {"phi", "select"}:
            start = start.operands[0]
        if (offsets := self._offsets.get(start)) is None:
            return
        here, first = (builder.cast("ptrtoint", each, I64) for each in (address, start))
        past_lowest = builder.arithmetic("sub", builder.arithmetic("sub", here, first), _word(offsets.start))
        is_inside = builder.compare("ult", past_lowest, _word(max(0, len(offsets) - size + 1)))
        event = builder.select(is_inside, _event(CheckEvent.ALIGN), _word(CheckEvent.INDEX))
        builder.primitive("watch_bounds", VOID, event, address, _word(0))

    def _take_as_written(self, array: Call) -> None:
        """Lanes that do not count may read shared memory that nothing has written."""
        builder, memory = self._builder, self._module.memory[array.callee.name]
        if memory["space"] == "shared":
            is_first = builder.compare("eq", builder.primitive("register_tid_x", I32), integer(I32, 0))
            size = builder.select(is_first, _word(memory["bytes"]), _word(0))
            builder.primitive("watch_bounds", VOID, _event(CheckEvent.SWAP), array, size)
            builder.primitive("barrier")


@contextlib.contextmanager
def _without_idle_reads() -> Iterator[None]:
    """A load whose value is thrown away may meet another thread's store, which the checker would report."""
    needs_no_guard, may_read_gaps = writer.Writer._needs_no_guard, widen._Group._may_read_gaps

    def unguarded(self: writer.Writer, cell: Cell, alignment: int) -> bool:
        return not cell.root.written and needs_no_guard(self, cell, alignment)

    def reads_gaps(self: widen._Group, first: int, size: int) -> bool:
        return not self.root.written and may_read_gaps(self, first, size)

    with (
        mock.patch.object(writer.Writer, "_needs_no_guard", unguarded),
        mock.patch.object(widen._Group, "_may_read_gaps", reads_gaps),
    ):
        yield


@functools.cache
def _plain_machine() -> llvm.TargetMachine:
    usual = machine.target_machine()
    processor, features = llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
    return llvm.Target.from_triple(usual.triple).create_target_machine(processor, features, opt=0, jit=True)


@contextlib.contextmanager
def unoptimised() -> Iterator[None]:
    """LLVM's optimiser is most of the time that a kernel takes."""
    plain, options = _plain_machine(), llvm.create_pipeline_tuning_options(0)
    with (
        mock.patch.object(machine, "target_machine", lambda: plain),
        mock.patch.object(llvm, "create_pipeline_tuning_options", lambda _: options),
    ):
        yield


def build_watched(
    program: cuda_codegen.Program, facts: cuda_codegen.Facts, schedule: str
) -> cuda_codegen.Artifact:
    add_events = instrument.instrument

    def add_guards_too(module: Module, sites: Sequence[object]) -> None:
        if schedule:
            _Guards(module, Launch(program.parameters, facts)).add()
        add_events(module, ())

    with mock.patch.object(instrument, "instrument", add_guards_too), _without_idle_reads(), unoptimised():
        checked = dataclasses.replace(program, checks={"sites": []})
        return cuda_codegen.build(checked, cuda_codegen.HOST, facts, schedule)


def written_by(program: cuda_codegen.Program, arguments: Sequence[object]) -> list[Array]:
    pairs = zip(program.parameters, arguments, strict=True)
    return [value for parameter, value in pairs if isinstance(value, Array) and parameter["written"]]


def fault_in(launch: Callable[[], object], written: Iterable[Array]) -> str | None:
    """What the checker finds in a launch of what `build_watched` gave."""
    found = run_checked(launch, [end for array in written for end in extent_of(array)], False)
    return found and _FAULTS.get(found[0], found[0])
