"""Lets Ctrl-C end a kernel on the CPU device: loops and recursion count repeats, and now and then poll."""

from dataclasses import replace
from typing import NamedTuple

from cuda_codegen.ir.primitives import PREFIX, Declaration, Effect, Family
from cuda_codegen.ir.primitives.host_abi import read, write
from cuda_codegen.ir.primitives.table import FAMILIES
from cuda_codegen.optimizer.flow import Flow
from cuda_codegen.optimizer.ir import Function, Instruction, Module

FUEL = 2048
MOST_UNCOUNTED_REPEATS = 256  # of a nest of loops with constant bounds, which LLVM may unroll
STRIP = 1024  # an innermost `range` loop runs this often without counting, so that LLVM can vectorise it
STRIP_COST = 8  # what it adds to a repeat of the loop around it: most are short
_SPEND = Declaration(f"{PREFIX}spend", "void", ("i64",))
# The poll touches none of the kernel's memory, so values stay in registers across it.
_BODY = f"""{read("fuel")}%left = sub i64 %fuel, %a
    {write("fuel", "%left")}%empty = icmp slt i64 %left, 0
    br i1 %empty, label %refill, label %done
    refill:
    store i64 {FUEL}, ptr %fuel.to
    {read("poll", "ptr")}{read("block", "ptr")}
    call void %poll(ptr %block) cold nounwind memory(inaccessiblemem: readwrite)
    br label %done
    done:
    ret void"""
FAMILIES["spend"] = Family(Effect.OUTPUT, lambda _: "ret void", lambda _: _BODY)


def _constant(value: str) -> int | None:
    return int(value) if value.removeprefix("-").isdigit() else None


class _Range(NamedTuple):
    """A loop whose head tests a counter that goes up by a constant, against a value from outside."""

    test: Instruction
    counter: Instruction
    pace: int
    entry: int  # the position of the edge from outside in the counter's phi

    @property
    def repeats(self) -> int | None:
        start, stop = _constant(self.counter.args[self.entry]), _constant(self.test.args[1])
        return None if start is None or stop is None or stop < start else (stop - start) // self.pace + 1


class _Poller:
    def __init__(self, module: Module, function: Function) -> None:
        self._module, self._definitions = module, function.definitions()
        self._flow = Flow(function)
        self._home = {i.name: label for label, block in function.blocks.items() for i in block}
        self.blocks = {label: list(block) for label, block in function.blocks.items()}

    def count_loops(self) -> None:
        loops: dict[str, set[str]] = {}
        for tail, head in self._flow.back_edges:
            loops.setdefault(head, set()).update(self._flow.loop(tail, head))
        short: dict[str, int] = {}  # the repeats of each nest that does not count
        stripped: set[str] = set()
        reducible = self._flow.is_reducible
        for head, members in sorted(loops.items(), key=lambda loop: len(loop[1])):
            inner = max((short[label] for label in members if label in short), default=1)
            is_innermost = all(label in short for label in loops.keys() & members - {head})
            found = self._range(head, members) if is_innermost and reducible else None
            if found and found.repeats and found.repeats * inner <= MOST_UNCOUNTED_REPEATS:
                short[head] = found.repeats * inner
            elif found:
                self._strip(head, found, STRIP // inner * found.pace)
                stripped.add(head)
            else:
                self.spend(head, inner + STRIP_COST * len(stripped & members))

    def spend(self, label: str, cost: int) -> None:
        block = self.blocks[label]
        call = Instruction("call", args=[str(cost)], types=["i64"], detail=_SPEND.name)
        block.insert(sum(instruction.op == "phi" for instruction in block), call)

    def _range(self, head: str, members: set[str]) -> _Range | None:
        *others, branch = self.blocks[head]
        own = {each.name: each for each in others}
        test = own.get(branch.args[0]) if branch.op == "br" and branch.args else None
        if not test or test.detail not in ("slt", "ult") or branch.labels[1] in members:
            return None
        counter = own.get(test.args[0])
        if not counter or counter.op != "phi" or counter.type not in ("i32", "i64"):
            return None
        inside = [label in members for label in counter.labels]
        if sorted(inside) != [False, True] or self._home.get(test.args[1]) in members:
            return None
        step = self._definitions.get(counter.args[inside.index(True)])
        adds = (
            step and (step.op == "add" or step.primitive[:1] == ["advance"]) and step.args[0] == counter.name
        )
        pace = _constant(step.args[1]) if step and adds else None
        if not pace or not 0 < pace <= 2**20 or any(map(self._module.has_effect, others)):
            return None
        return _Range(test, counter, pace, inside.index(False))

    def _strip(self, head: str, loop: _Range, length: int) -> None:
        """Puts an outer loop around it, which polls each time that the counter has gone up by `length`."""
        outer, end, again = (f"{head}.{part}" for part in ("outer", "end", "again"))
        kind, stop, first = loop.counter.type, loop.test.args[1], f"{loop.counter.name}.first"
        before, (body, after) = loop.counter.labels[loop.entry], self.blocks[head][-1].labels
        phis = [each for each in self.blocks[head] if each.op == "phi"]

        def compute(op: str, name: str, *args: str, detail: str = "") -> Instruction:
            types = [
                "i1" if op in ("and", "select") else kind,
                *["i1" if op == "and" else kind] * (len(args) - 1),
            ]
            return Instruction(
                op, f"{outer}.{name}", "i1" if detail else types[-1], list(args), types, detail
            )

        def relabelled(each: Instruction, old: str, new: str) -> Instruction:
            return replace(each, labels=[new if label == old else label for label in each.labels])

        def in_head(each: Instruction) -> Instruction:
            if each.op == "phi":
                pairs = zip(each.args, each.labels, strict=True)
                args = [f"{each.name}.first" if label == before else arg for arg, label in pairs]
                return replace(relabelled(each, before, outer), args=args)
            return each

        long = f"{outer}.long"
        self.blocks[outer] = [
            *(
                replace(
                    p,
                    name=f"{p.name}.first",
                    args=[p.args[p.labels.index(before)], p.name],
                    labels=[before, again],
                )
                for p in phis
            ),
            compute("icmp", "runs", first, stop, detail=loop.test.detail),
            compute("sub", "left", stop, first),
            compute("icmp", "far", f"{outer}.left", str(length), detail="ugt"),
            compute("and", "long", f"{outer}.runs", f"{outer}.far"),
            compute("add", "next", first, str(length)),
            compute("select", "stop", long, f"{outer}.next", stop),
            Instruction("br", labels=[head]),
        ]
        self.blocks[head] = [
            *map(in_head, self.blocks[head][:-1]),
            compute("icmp", "more", loop.counter.name, f"{outer}.stop", detail=loop.test.detail),
            Instruction("br", args=[f"{outer}.more"], types=["i1"], labels=[body, end]),
        ]
        self.blocks[end] = [Instruction("br", args=[long], types=["i1"], labels=[again, after])]
        self.blocks[again] = [Instruction("br", labels=[outer])]
        self.spend(again, STRIP)
        self.blocks[before][-1] = relabelled(self.blocks[before][-1], head, outer)
        self.blocks[after] = [relabelled(i, head, end) if i.op == "phi" else i for i in self.blocks[after]]


def with_polls(module: Module, entry: str) -> Module:
    functions = {}
    for name, function in module.functions.items():
        poller = _Poller(module, function)
        poller.count_loops()
        if name != entry:
            poller.spend(next(iter(function.blocks)), 1)
        functions[name] = replace(function, blocks=poller.blocks)
    return replace(module, functions=functions, declarations={**module.declarations, _SPEND.name: _SPEND})
