"""Has a checked kernel tell the CPU device's checker of all that it does with memory.

%v = float load(align 4) %p     ->     call(watch) i64 READ, %p, i64 4
                                       %v = float load(align 4) %p
"""

from collections.abc import Sequence

from cuda_codegen.analysis.roles import NumberedSite, Roles, is_store, site_number
from cuda_codegen.ir.builder import Builder
from cuda_codegen.ir.events import MOST_SITES, CheckEvent
from cuda_codegen.ir.module import Module
from cuda_codegen.ir.ops import Access, Op
from cuda_codegen.ir.types import I64, PTR, VOID, Type, size_of
from cuda_codegen.ir.values import Value, integer, zero

_SHUFFLES = {"idx": CheckEvent.SHUFFLE, "xor": CheckEvent.BUTTERFLY}
_NOWHERE = zero(PTR)


def _word(number: int) -> Value:
    return integer(I64, number)


def _aligned(event: CheckEvent, alignment: int) -> Value:
    return _word(event | alignment << 8)


class _Instrumenter:
    def __init__(self, module: Module, sites: Sequence[NumberedSite]) -> None:
        self._sites = {site["number"]: (position, site) for position, site in enumerate(sites, 1)}
        self._events = Roles(module, sites).events
        self._builder = Builder()
        self._names: dict[tuple[Type, ...], str] = {}  # a primitive's name fixes its type

    def run(self, module: Module) -> None:
        for function in module.functions.values():
            for block in function.blocks:
                ops, block.ops, self._builder.block = block.ops, [], block
                if block is module.entry.blocks[0]:
                    self._place(0, 0)
                    self._watch(_word(CheckEvent.BEGIN), _NOWHERE, _word(0))
                for op in ops:
                    self._expand(op)

    def _watch(self, event: Value, address: Value, size: Value, *values: Value) -> None:
        name = self._names.setdefault(tuple(value.type for value in values), f"watch_{len(self._names)}")
        self._builder.primitive(name, VOID, event, address, size, *values)

    def _place(self, kept: int, added: int) -> None:
        self._builder.primitive("place", VOID, _word(kept), _word(added))

    def _mark(self, number: str) -> None:
        position, site = self._sites[number]
        if position > MOST_SITES:
            position = 0
        if site["in_kernel"]:
            self._place(0, site["kernel_line"] << 32 | position << 16 | position)
        else:
            self._place(~MOST_SITES, position)

    def _expand(self, op: Op) -> None:
        event, operands = self._events.get(op), op.operands
        match op.primitive:
            case ["check", "at"]:
                if number := site_number(op):
                    self._mark(number)
                if event:
                    self._watch(_word(event), _NOWHERE, _word(0))
            case ["check", "shared" | "local" as space]:
                self._watch(_word(CheckEvent[space.upper()]), *operands)
            case ["check", "index", _]:
                self._watch(_word(CheckEvent.INDEX), _NOWHERE, _word(8 * len(operands)), *operands)
            case ["warp", "shuffle", mode] if mode in _SHUFFLES:
                self._watch(_word(_SHUFFLES[mode]), _NOWHERE, _word(8), operands[0], operands[2])
                self._builder.append(op)
            case _ if event is None:
                self._builder.append(op)
            case _ if event is CheckEvent.GRID:
                self._builder.append(op)
                self._watch(_word(event), _NOWHERE, _word(0))
            case _:
                self._access(op, event)

    def _access(self, op: Op, event: CheckEvent) -> None:
        builder = self._builder
        address, *values = op.operands[::-1] if op.code == "store" else op.operands
        if isinstance(op, Access):
            size, alignment = size_of(values[0].type if values else op.type), op.alignment
        else:  # the name ends with the bits. A byte travels as an i16, whose first byte it is.
            size = alignment = int("".join(filter(str.isdigit, op.primitive[-1]))) // 8
        reported = _aligned(event, alignment)
        match op:
            case Op("store", [Op("load", [source]), _]):
                # Copying an element onto itself, as one thread does in `a[i] = a[0]`, is no write.
                same = builder.compare("eq", source, address)
                reported = builder.select(same, _aligned(CheckEvent.ALIGN, alignment), reported)
        if is_store(op) or op.code == "load":
            self._watch(reported, address, _word(size), *values[:1])
            builder.append(op)
        else:  # the thread may give way to others just before these, so they are reported once they are done
            self._watch(_aligned(CheckEvent.ALIGN, alignment), address, _word(0))
            builder.append(op)
            self._watch(_aligned(event, 1), address, _word(size))


def instrument(module: Module, sites: Sequence[NumberedSite]) -> None:
    _Instrumenter(module, sites).run(module)
