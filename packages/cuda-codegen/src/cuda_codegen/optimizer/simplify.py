"""Clean-ups that need no facts. All variants start from their result, so all round floats alike."""

from collections import defaultdict
from dataclasses import replace

from cuda_codegen.ir.primitives import Declaration
from cuda_codegen.optimizer.flow import Flow
from cuda_codegen.optimizer.ir import Function, Instruction, Module, remove_dead
from cuda_codegen.optimizer.parse import BINARY

_MERGED = BINARY | {"icmp", "select", "sext", "zext", "trunc"}
_IDENTITIES = {"add": "0", "sub": "0", "mul": "1"}


def simplify(module: Module, fuse: bool) -> None:
    for function in module.functions.values():
        flow = Flow(function)
        function.blocks = {label: function.blocks[label] for label in flow.order}
        _forward_values(module, function, flow)
        remove_dead(function, module.has_effect)
        _sink_steps(function)
        if fuse:
            _fuse_multiply_adds(module, function)
        remove_dead(function, module.has_effect)


def _forward_values(module: Module, function: Function, flow: Flow) -> None:
    """Looks through aggregates, and gives one name to equal integers, which can then share a guard."""
    definitions = function.definitions()
    home = {i.name: label for label, block in function.blocks.items() for i in block if i.op == "phi"}
    same: dict[str, str] = {}
    available: dict[tuple[object, ...], str] = {}
    added: dict[str, list[tuple[object, ...]]] = defaultdict(list)
    new_phis: dict[tuple[str, str], Instruction] = {}

    def member(aggregate: str, path: str, kind: str, depth: int = 0) -> str | None:
        """`path` is the indices of an extractvalue, with a final comma."""
        while (inserted := definitions.get(same.get(aggregate, aggregate))) and inserted.op in (
            "insertvalue",
            "extractvalue",
        ):
            where = f"{inserted.suffix},"
            if inserted.op == "extractvalue":
                aggregate, path = inserted.args[0], inserted.suffix + path
            elif where == path:
                return same.get(inserted.args[1], inserted.args[1])
            elif path.startswith(where):
                aggregate, path = inserted.args[1], path[len(where) - 1 :]
            elif where.startswith(path):
                return None
            else:
                aggregate = inserted.args[0]
        if not inserted or inserted.op != "phi" or depth > 2:
            return None
        if (inserted.name, path) not in new_phis:
            values = [member(arg, path, kind, depth + 1) for arg in inserted.args]
            if None in values:
                return None
            name, kinds = f"%member{len(new_phis)}", [kind] * len(values)
            new_phis[inserted.name, path] = replace(inserted, name=name, type=kind, args=values, types=kinds)  # type: ignore[arg-type]
        return new_phis[inserted.name, path].name

    for label, entering in flow.scopes():
        if not entering:
            for key in added.pop(label, ()):
                del available[key]
            continue
        for instruction in function.blocks[label]:
            op = instruction.op
            args = instruction.args = [same.get(arg, arg) for arg in instruction.args]
            if op == "freeze":
                same[instruction.name] = args[0]
            elif op in _IDENTITIES and instruction.type != "i1" and (found := _identity(op, *args)):
                same[instruction.name] = found
            elif op == "extractvalue":
                if found := member(args[0], f"{instruction.suffix},", instruction.type):
                    same[instruction.name] = found
            elif instruction.type[0] == "i" and (
                op in _MERGED or (op == "call" and instruction.detail in module.pure)
            ):
                key = (op, instruction.type, instruction.detail, instruction.flags, *args, *instruction.types)
                if key in available:
                    same[instruction.name] = available[key]
                else:
                    available[key] = instruction.name
                    added[label].append(key)
    for (name, _), phi in new_phis.items():
        function.blocks[home[name]].insert(0, phi)
    for block in function.blocks.values():
        block[:] = (instruction for instruction in block if instruction.detail != "llvm.assume")
        for phi in (instruction for instruction in block if instruction.op == "phi"):
            incoming = [
                (arg, edge) for arg, edge in zip(phi.args, phi.labels, strict=True) if edge in flow.position
            ]
            phi.args, phi.labels = [_final(same, arg) for arg, _ in incoming], [edge for _, edge in incoming]
            phi.types = phi.types[: len(incoming)]
        for instruction in block:
            instruction.args = [_final(same, arg) for arg in instruction.args]


def _identity(op: str, a: str, b: str) -> str | None:
    if op == "mul" and "0" in (a, b):
        return "0"
    return a if b == _IDENTITIES[op] else b if a == _IDENTITIES[op] and op != "sub" else None


def _final(same: dict[str, str], value: str) -> str:
    while value in same:
        value = same[value]
    return value


def _sink_steps(function: Function) -> None:
    """Moves a range's step to the end of its loop, where the counter is known to be short of the stop."""
    steps = {i.name: i for i in function.instructions() if i.primitive[:1] == ["advance"]}
    for phi in [i for i in function.instructions() if i.op == "phi"]:
        for index, (arg, label) in enumerate(zip(phi.args, phi.labels, strict=True)):
            if arg in steps and phi.labels.count(label) == 1:
                phi.args[index] = f"{phi.name}.step{index}"
                function.blocks[label].insert(-1, replace(steps[arg], name=phi.args[index]))


def _fuse_multiply_adds(module: Module, function: Function) -> None:
    """Fuses each product that is only ever added or subtracted. No later stage may fuse."""
    products = {
        i.name: i for i in function.instructions() if i.op == "fmul" and i.type in ("float", "double")
    }
    for instruction in function.instructions():
        if instruction.op not in ("fadd", "fsub") or instruction.args[0] == instruction.args[1]:
            for arg in instruction.args:
                products.pop(arg, None)
    for block in function.blocks.values():
        fused = []
        for instruction in block:
            if instruction.op in ("fadd", "fsub") and not products.keys().isdisjoint(instruction.args):
                kind, side = instruction.type, int(instruction.args[0] not in products)
                args = [*products[instruction.args[side]].args, instruction.args[1 - side]]
                if instruction.op == "fsub":
                    negated, position = f"{instruction.name}.negated", 0 if side else 2
                    fused.append(
                        Instruction(
                            "fneg", negated, kind, [args[position]], [kind], location=instruction.location
                        )
                    )
                    args[position] = negated
                name = f"llvm.fma.f{32 if kind == 'float' else 64}"
                module.declarations[name] = Declaration(name, kind, (kind,) * 3)
                module.pure.add(name)
                instruction.op, instruction.detail, instruction.args, instruction.types = (
                    "call",
                    name,
                    args,
                    [kind] * 3,
                )
            fused.append(instruction)
        block[:] = fused
