"""A small SSA form that mirrors LLVM's. Types and values are their LLVM text."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from cuda_codegen.ir.primitives import Declaration, Effect, family_of, parts_of

_TERMINATORS = frozenset({"br", "switch", "ret", "unreachable"})
_WRITERS = frozenset({"store", "atomicrmw", "cmpxchg", "fence"})


@dataclass(slots=True, eq=False)
class Instruction:
    op: str
    name: str = ""  # of the result, if there is one
    type: str = "void"
    args: list[str] = field(default_factory=list)
    types: list[str] = field(default_factory=list)  # of the arguments
    detail: str = ""  # the predicate, the callee, or the type that is indexed or allocated
    flags: str = ""  # the words after the opcode, each followed by a space
    labels: list[str] = field(default_factory=list)  # successors, or a phi's predecessors
    suffix: str = ""  # ordering, alignment, aggregate indices or metadata
    location: str = ""

    @property
    def primitive(self) -> list[str]:
        return parts_of(self.detail) if self.op == "call" else []

    @property
    def effect(self) -> Effect | None:
        family = family_of(self.detail) if self.op == "call" else None
        return family.effect if family else None


@dataclass(eq=False)
class Function:
    name: str
    result: str
    parameters: dict[str, str]  # types by name
    blocks: dict[str, list[Instruction]]  # the entry first
    location: str = ""

    def instructions(self) -> Iterator[Instruction]:
        for block in self.blocks.values():
            yield from block

    def definitions(self) -> dict[str, Instruction]:
        return {instruction.name: instruction for instruction in self.instructions() if instruction.name}


@dataclass(eq=False)
class Module:
    functions: dict[str, Function]
    declarations: dict[str, Declaration]
    pure: set[str]  # declared functions that touch no memory
    metadata: list[str]  # line tables, as LLVM printed them
    globals: list[str]  # variables and named types: only foreign intrinsics make these

    def has_effect(self, instruction: Instruction) -> bool:
        if instruction.op == "call":
            return instruction.detail not in self.pure
        return (
            instruction.op in _TERMINATORS
            or instruction.op in _WRITERS
            or bool(instruction.op == "load" and instruction.flags)
        )


def remove_dead(function: Function, has_effect: Callable[[Instruction], bool]) -> None:
    definitions = function.definitions()
    pending = [instruction for instruction in function.instructions() if has_effect(instruction)]
    live = set(pending)
    while pending:
        for arg in pending.pop().args:
            if (used := definitions.get(arg)) and used not in live:
                live.add(used)
                pending.append(used)
    function.blocks = {label: [i for i in block if i in live] for label, block in function.blocks.items()}
