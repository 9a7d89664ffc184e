"""Which memory each pointer of a kernel can point into, and so which arrays the kernel writes."""

from collections import defaultdict

from cuda_codegen.ir.primitives import MEMORY_PREFIX, Effect
from cuda_codegen.optimizer.ir import Function, Instruction, Module

PRIVATE = "private"  # shared, local or constant memory: small, and apart from every argument
UNKNOWN = "unknown"
DERIVED = frozenset({"getelementptr", "bitcast", "addrspacecast", "phi", "select"})


def pointer_of(instruction: Instruction) -> str | None:
    """The address of a load or a store."""
    return instruction.args[instruction.op == "store"] if instruction.op in ("load", "store") else None


class Accesses:
    """A root is the name of one of the function's pointer parameters, PRIVATE or UNKNOWN."""

    def __init__(self, module: Module, function: Function) -> None:
        self.roots: dict[str, set[str]] = defaultdict(set)
        self.written: set[str] = set()
        self.touched: set[str] = set()
        self.other_writers = False  # a fence or foreign code suggests that memory changes behind the kernel
        self._trace(function)
        for instruction in function.instructions():
            self._classify(module, instruction)
        for other in module.functions.values():
            calls = [] if other is function else [i for i in other.instructions() if i.op == "call"]
            self.other_writers |= any(_suggests_writer(module, call) for call in calls)
        self.other_writers |= UNKNOWN in self.written

    def _trace(self, function: Function) -> None:
        derived = []
        self.roots.update({name: {name} for name, kind in function.parameters.items() if kind == "ptr"})
        for instruction in function.instructions():
            if instruction.type.startswith("ptr"):
                if instruction.op in DERIVED:
                    derived.append(instruction)
                else:
                    private = instruction.op == "alloca" or instruction.detail.startswith(MEMORY_PREFIX)
                    self.roots[instruction.name].add(PRIVATE if private else UNKNOWN)
        changed = True
        while changed:
            changed = False
            for instruction in derived:
                roots = self.roots[instruction.name]
                before = len(roots)
                for arg in _pointers(instruction):
                    roots |= self._roots_of(arg)
                changed |= len(roots) > before

    def _roots_of(self, pointer: str) -> set[str]:
        return (
            self.roots[pointer]
            if pointer[0] == "%"
            else set()
            if pointer in ("null", "undef", "poison")
            else {UNKNOWN}
        )

    def _classify(self, module: Module, instruction: Instruction) -> None:
        self.other_writers |= instruction.op == "fence" or _suggests_writer(module, instruction)
        if instruction.op in DERIVED or instruction.op == "icmp":
            return
        # Any use but a plain load counts as a write, since a pointer that escapes can be written through.
        reads = (instruction.op == "load" and not instruction.flags) or instruction.effect is Effect.OUTPUT
        for arg in _pointers(instruction):
            self.touched |= self._roots_of(arg)
            self.written |= set() if reads else self._roots_of(arg)


def _pointers(instruction: Instruction) -> list[str]:
    return [
        arg for arg, kind in zip(instruction.args, instruction.types, strict=True) if kind.startswith("ptr")
    ]


def _suggests_writer(module: Module, instruction: Instruction) -> bool:
    name = instruction.detail
    if instruction.op != "call" or name in module.pure or name.startswith(("llvm.", "__nv_")):
        return False
    if name in module.functions:  # it may write through a pointer that it makes or loads
        return any(
            i.op in ("inttoptr", "load") and i.type == "ptr" for i in module.functions[name].instructions()
        )
    return instruction.effect in (None, Effect.FENCE)
