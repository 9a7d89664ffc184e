"""Has a checked kernel tell the CPU device's checker of all that it does with memory."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import replace

from cuda_codegen.analysis.roles import Roles, is_store
from cuda_codegen.ir.primitives import PREFIX, Declaration
from cuda_codegen.ir.primitives.events import MOST_SITES, CheckEvent
from cuda_codegen.optimizer.ir import Function, Instruction, Module
from cuda_codegen.variants.program import Program

_SHUFFLES = {"idx": CheckEvent.SHUFFLE, "xor": CheckEvent.BUTTERFLY}
_Value = tuple[str, str]  # a type and a name


def instrument(program: Program, module: Module) -> Module:
    return _Instrumenter(program, module).run()


class _Instrumenter:
    def __init__(self, program: Program, module: Module) -> None:
        self._entry = program.entry
        self._module = replace(module, declarations=dict(module.declarations))
        self._sites = {site["number"]: site for site in program.checks["sites"]}
        self._positions = {number: position for position, number in enumerate(self._sites, 1)}
        self._events = Roles(module, self._sites).events
        self._loads: dict[str, str] = {}  # the address of each loaded value in the current function
        self._numbers = itertools.count()
        self._names: dict[tuple[str, ...], str] = {}

    def run(self) -> Module:
        self._module.functions = {name: self._function(f) for name, f in self._module.functions.items()}
        return self._module

    def _function(self, function: Function) -> Function:
        self._loads = {each.name: each.args[0] for each in function.instructions() if each.op == "load"}
        blocks = {
            label: [new for old in block for new in self._expand(old)]
            for label, block in function.blocks.items()
        }
        if function.name == self._entry:
            next(iter(blocks.values()))[:0] = self._place(0, 0), self._watch(CheckEvent.BEGIN)
        return replace(function, blocks=blocks)

    def _call(self, name: str, *values: _Value) -> Instruction:
        kinds = [kind for kind, _ in values]
        self._module.declarations[PREFIX + name] = Declaration(PREFIX + name, "void", tuple(kinds))
        return Instruction("call", args=[value for _, value in values], types=kinds, detail=PREFIX + name)

    def _watch(
        self, event: int | str, address: str = "null", size: object = 0, *values: _Value
    ) -> Instruction:
        name = self._names.setdefault(tuple(kind for kind, _ in values), f"watch_{len(self._names)}")
        return self._call(name, ("i64", str(event)), ("ptr", address), ("i64", str(size)), *values)

    def _place(self, kept: int, added: int) -> Instruction:
        return self._call("place", ("i64", str(kept)), ("i64", str(added)))

    def _mark(self, number: str) -> Instruction:
        site, position = self._sites[number], self._positions[number]
        position *= position <= MOST_SITES
        if site["in_kernel"]:
            return self._place(0, site["kernel_line"] << 32 | position << 16 | position)
        return self._place(~MOST_SITES, position)

    def _expand(self, old: Instruction) -> Iterator[Instruction]:
        values, event = list(zip(old.types, old.args, strict=True)), self._events.get(old)
        match old.primitive:
            case ["check", "at"]:
                yield self._mark(old.args[0])
                yield from [self._watch(event)] if event else []
            case ["check", "shared" | "local" as space]:
                yield self._watch(CheckEvent[space.upper()], old.args[0], old.args[1])
            case ["check", "index", _]:
                yield self._watch(CheckEvent.INDEX, "null", 8 * len(values), *values)
            case ["warp", "shuffle", mode] if mode in _SHUFFLES:
                yield from (self._watch(_SHUFFLES[mode], "null", 8, values[0], values[2]), old)
            case _ if event is CheckEvent.GRID:
                yield from (old, self._watch(CheckEvent.GRID))
            case _:
                yield from [old] if event is None else self._access(old, event)

    def _access(self, old: Instruction, event: CheckEvent) -> Iterator[Instruction]:
        address = old.args[old.op == "store"]
        value = list(zip(old.types, old.args, strict=True))[old.op != "store" :][:1]
        kind = old.type if old.op == "load" or not value else value[0][0]
        if old.primitive[:1] == ["hinted"]:  # a byte travels as an i16, whose first byte it is
            kind = f"i{old.primitive[-1]}"
        size = f"ptrtoint (ptr getelementptr ({kind}, ptr null, i32 1) to i64)"
        stated = re.search(r"align (\d+)", old.suffix)
        alignment = int(stated[1]) if stated else int(re.sub(r"\D", "", old.primitive[-1])) // 8
        if old.op == "store" and (source := self._loads.get(old.args[0])):
            # Copying an element onto itself, as one thread does in `a[i] = a[0]`, is no write.
            same, chosen = (f"%copy{next(self._numbers)}" for _ in range(2))
            events = [str(each | alignment << 8) for each in (CheckEvent.ALIGN, event)]
            yield Instruction("icmp", same, "i1", [source, address], ["ptr", "ptr"], "eq")
            yield Instruction("select", chosen, "i64", [same, *events], ["i1", "i64", "i64"])
            yield from (self._watch(chosen, address, size, *value), old)
        elif is_store(old):
            yield from (self._watch(event | alignment << 8, address, size, *value), old)
        elif old.op == "load":
            yield from (self._watch(event | alignment << 8, address, size), old)
        else:  # the thread may give way to others just before these, so they are reported once they are done
            yield self._watch(CheckEvent.ALIGN | alignment << 8, address)
            yield from (old, self._watch(event | 1 << 8, address, size))
