"""Reads the text that LLVM prints for a flattened kernel, in which every local name is a number."""

import re

from cuda_codegen.ir.primitives import Declaration
from cuda_codegen.optimizer.ir import Function, Instruction, Module

CASTS = {"trunc", "zext", "sext", "fptrunc", "fpext", "fptoui", "fptosi", "uitofp", "sitofp"}
CASTS |= {"ptrtoint", "inttoptr", "bitcast", "addrspacecast"}
BINARY = {"add", "sub", "mul", "udiv", "sdiv", "urem", "srem", "shl", "lshr", "ashr", "and", "or", "xor"}
BINARY |= {"fadd", "fsub", "fmul", "fdiv", "frem"}

OFFSET_MARK = "!offset"  # attached to the sums and products that make up an element's offset

_TYPE = re.compile(r'ptr addrspace\(\d+\)|%"[^"]*"|[%\w.]+')
_FLAGS = re.compile(
    r"(?:(?:nsw|nuw|nusw|exact|disjoint|nneg|samesign|inbounds|volatile|atomic|weak|fast|nnan|ninf|nsz|arcp"
    r"|contract|afn|reassoc) )*"
)
_KEPT_FLAGS = frozenset({"nsw", "inbounds", "volatile", "atomic", "weak"})  # libNVVM lacks most others
_ATTACHMENTS = re.compile(r"(?:, ![\w.]+ !\d+)+$")
_PUNCTUATION = re.compile(r"[][(){}<>,]")
_CALL = re.compile(r'(.+?) (?:@"?([^"(]+)"?|(asm .*", "[^"]*"))\((.*)\)(?: #\d+)?$')
_HEADER = re.compile(r'(?:define|declare) (?:internal |dso_local )*(.+?) @"?([^"(]+)"?\((.*)\)([^()]*)$')
_ORDERING = re.compile(
    r'(?: syncscope\("\w*"\))?(?: (?:unordered|monotonic|acquire|release|acq_rel|seq_cst))*(?:, align \d+)?$'
)
_ARGUMENT_ATTRIBUTES = re.compile(
    r" (?:noalias|writeonly|readonly|immarg|noundef|nonnull|captures\(\w+\)|align \d+)"
)


def _split(text: str) -> list[str]:
    """Splits at the commas that are outside brackets."""
    pieces, depth, start = [], 0, 0
    for match in _PUNCTUATION.finditer(text):
        if match[0] != ",":
            depth += 1 if match[0] in "[({<" else -1
        elif depth == 0:
            pieces.append(text[start : match.start()])
            start = match.end() + 1
    return [*pieces, text[start:]] if text else []


def _typed(text: str) -> tuple[str, str]:
    """The type that `text` begins with, and the rest."""
    if plain := _TYPE.match(text):
        return plain[0], text[plain.end() + 1 :]
    depth = 0
    for match in _PUNCTUATION.finditer(text):
        depth += (match[0] in "[({<") - (match[0] in "])}>")
        if depth == 0:
            break
    return text[: match.end()], text[match.end() + 1 :]


def _set_operands(instruction: Instruction, pieces: list[str]) -> None:
    for kind, value in map(_typed, pieces):
        if kind == "label":
            instruction.labels.append(value)
        else:
            instruction.types.append(kind)
            instruction.args.append(value)


def member_type(aggregate: str, indices: list[int]) -> str:
    for index in indices:
        inner = aggregate.strip("<>")[1:-1].strip()
        aggregate = inner.split(" x ", 1)[1] if aggregate[0] == "[" else _split(inner)[index]
    return aggregate


def _instruction(line: str) -> Instruction:
    attachments = _ATTACHMENTS.search(line) if "!" in line else None
    name, _, line = ("", "", line) if line[0] != "%" else line.partition(" = ")
    line = line.removesuffix(attachments[0]) if attachments else line
    op, _, rest = line.removeprefix("tail ").partition(" ")
    new = Instruction(op, name)
    if attachments and (location := re.search(r"!dbg (!\d+)", attachments[0])):
        new.location = location[1]
    if flags := _FLAGS.match(rest)[0]:  # type: ignore[index]
        new.flags, rest = (
            "".join(f"{word} " for word in flags.split() if word in _KEPT_FLAGS),
            rest[len(flags) :],
        )
    if (op in BINARY or op in CASTS) and not (attachments and OFFSET_MARK in attachments[0]):
        new.flags = ""
    if op in ("icmp", "fcmp", "atomicrmw"):
        new.detail, _, rest = rest.partition(" ")
    if op in ("load", "store", "atomicrmw", "cmpxchg", "alloca"):
        new.suffix = _ORDERING.search(rest)[0]  # type: ignore[index]
        rest = rest.removesuffix(new.suffix)

    if op in BINARY or op in ("icmp", "fcmp"):
        kind, operands = _typed(rest)
        new.type, new.args, new.types = kind if op in BINARY else "i1", _split(operands), [kind, kind]
    elif op in CASTS:
        operand, _, new.type = rest.rpartition(" to ")
        _set_operands(new, [operand])
    elif op == "phi":
        new.type, incoming = _typed(rest)
        for piece in _split(incoming):
            value, _, label = piece[2:-2].rpartition(", ")
            new.args.append(value), new.types.append(new.type), new.labels.append(label)  # type: ignore[func-returns-value]
    elif op == "call":
        call = _CALL.match(rest)
        if not call:
            raise NotImplementedError(f"calls through a function pointer are not supported: {line}")
        new.type, new.detail = call[1], call[2] or call[3]
        _set_operands(new, _split(_ARGUMENT_ATTRIBUTES.sub("", call[4])))
    elif op == "switch":
        _set_operands(new, re.findall(r"(?:i\d+|label) [-%\w.]+", rest))
    elif op in ("load", "getelementptr", "alloca"):
        first, *pieces = _split(rest)
        _set_operands(new, pieces)
        new.detail, new.type = first, first if op == "load" else "ptr" if op == "alloca" else new.types[0]
    elif op in ("extractvalue", "insertvalue"):
        pieces, count = _split(rest), 1 + (op == "insertvalue")
        _set_operands(new, pieces[:count])
        new.suffix = "".join(f", {index}" for index in pieces[count:])
        new.type = (
            new.types[0] if op == "insertvalue" else member_type(new.types[0], list(map(int, pieces[count:])))
        )
    elif op == "fence":
        new.suffix = rest
    elif rest != "void":
        _set_operands(new, _split(rest))
        if name:
            new.type = new.types[op in ("select", "atomicrmw")] if op in _TYPED_BY_OPERAND else "?"
    return new


_TYPED_BY_OPERAND = frozenset({"select", "atomicrmw", "fneg", "freeze"})


def parse(text: str) -> Module:
    module = Module({}, {}, set(), [], [])
    pure_groups = re.findall(r"^attributes (#\d+) = .*memory\(none\)", text, re.MULTILINE)
    # Names that are not numbers need not be consecutive, so instructions can come and go.
    text = re.sub(r"^(\d+):", r"%\1:", text, flags=re.MULTILINE)
    text = re.sub(r"\n    (?=i\d)|\n  (?=\])", " ", text)
    text, *metadata = re.split(r"^(?=!)", text, maxsplit=1, flags=re.MULTILINE)  # its paths stay as they are
    text = re.sub(r"([%@])(\d+)\b", r"\1v\2", text) + "".join(metadata)
    blocks: dict[str, list[Instruction]] = {}
    block: list[Instruction] = []
    for line in text.splitlines():
        if line.startswith("  "):
            if not line.lstrip().startswith("#dbg_"):
                block.append(_instruction(line[2:]))
        elif line.endswith(":"):
            block = blocks[line[:-1]] = []
        elif header := _HEADER.match(line):
            result, name, listed, tail = header.groups()
            parameters = [
                _typed(piece) for piece in _split(_ARGUMENT_ATTRIBUTES.sub("", listed)) if piece != "..."
            ]
            if line.startswith("declare"):
                module.declarations[name] = Declaration(name, result, tuple(kind for kind, _ in parameters))
                module.pure.update([name] if tail.strip() in pure_groups else [])
                continue
            block = []
            blocks, location = {f"%v{len(parameters)}": block}, re.search(r"!dbg (!\d+)", tail)
            names = {value: kind for kind, value in parameters}
            module.functions[name] = Function(name, result, names, blocks, location[1] if location else "")
        elif line.startswith("!"):
            module.metadata.append(line)
        elif line.startswith(("@", "%")):
            module.globals.append(line)
    return module
