"""Reads the text that LLVM prints for what Numba has lowered, in which every local name is a number."""

import functools
import os
import re
import struct
from typing import cast

from cuda_codegen.ir.module import Function, Module
from cuda_codegen.ir.ops import (
    ARITHMETIC,
    CASTS,
    Access,
    Block,
    Call,
    Callee,
    Code,
    Compare,
    Jump,
    Location,
    Member,
    Offset,
    Op,
    Phi,
    Slot,
)
from cuda_codegen.ir.syntax import leading_type, parse_type, split_list
from cuda_codegen.ir.types import F32, F64, I1, VOID, Int, Struct, Type, Vector, member_type
from cuda_codegen.ir.values import Parameter, Value, integer, real, undefined, verbatim, zero

OFFSET_MARK = "!offset"  # attached to the sums and products that make up an element's offset

_FLAGS = re.compile(
    r"(?:(?:nsw|nuw|nusw|exact|disjoint|nneg|samesign|inbounds|volatile|atomic|weak|fast|nnan|ninf|nsz|arcp"
    r"|contract|afn|reassoc) )*"
)
_ATTACHMENTS = re.compile(r"(?:, ![\w.]+ !\d+)+$")
_CALL = re.compile(r'(.+?)(?: \(.*\.\.\.\))? (?:@"?([^"(]+)"?|(asm .*", "[^"]*"))\((.*)\)(?: #\d+)?$')
_HEADER = re.compile(r'(?:define|declare) (?:internal |dso_local )*(.+?) @"?([^"(]+)"?\((.*)\)([^()]*)$')
_ORDERING = re.compile(
    r'((?: ?syncscope\("\w*"\))?(?: ?(?:unordered|monotonic|acquire|release|acq_rel|seq_cst))*)'
    r"(?:, align (\d+))?$"
)
_ATTRIBUTES = re.compile(
    r" (?:noalias|writeonly|readonly|immarg|noundef|nonnull|captures\(\w+\)|align \d+|range\([^)]*\))"
)
_HINTS = ("#dbg_", "call void @llvm.assume(")
_Operand = tuple[Type, str]


def _constant(kind: Type, text: str) -> Value:
    if text in ("undef", "poison"):
        return undefined(kind)
    if text == "zeroinitializer":
        return zero(kind)
    if isinstance(kind, Int) and re.fullmatch(r"-?\d+|true|false", text):
        return integer(kind, int({"true": "1", "false": "0"}.get(text, text)))
    if kind in (F32, F64) and text.startswith("0x"):
        return real(kind, struct.unpack("d", struct.pack("Q", int(text, 16)))[0])
    if kind in (F32, F64) and text[-1].isdigit():
        return real(kind, float(text))
    if isinstance(kind, Vector) and text.startswith("splat ("):  # LLVM 7 lacks this shorthand
        text = f"<{', '.join([text[7:-1]] * kind.count)}>"
    return verbatim(kind, text)


def _unescaped(text: str) -> str:
    escaped = re.sub(r"\\([0-9A-F]{2}|\\)", lambda m: "\\" if m[1] == "\\" else chr(int(m[1], 16)), text)
    return os.fsdecode(escaped.encode("latin-1"))


class _LineTables:
    def __init__(self, text: str) -> None:
        self._nodes = dict(re.findall(r"^(!\d+) = (.*)", text, re.MULTILINE))
        self.location = functools.cache(self._location)

    def _field(self, node: str, name: str) -> str:
        found = re.search(rf'[( ]{name}: (?:"([^"]*)"|(!?\d+))', self._nodes[node])
        return (found[2] or _unescaped(found[1])) if found else ""

    def _location(self, node: str) -> Location:
        """Of a DILocation or a DISubprogram."""
        scope = node
        while "!DISubprogram(" not in self._nodes[scope]:
            scope = self._field(scope, "scope")
        file, caller = self._field(scope, "file"), self._field(node, "inlinedAt")
        return Location(
            os.path.join(self._field(file, "directory"), self._field(file, "filename")),
            int(self._field(node, "line") or 0),
            self._field(scope, "name"),
            self.location(caller) if caller else None,
        )

    def of(self, attachments: str) -> Location | None:
        found = re.search(r"!dbg (!\d+)", attachments)
        return self.location(found[1]) if found else None


class _FunctionParser:
    def __init__(self, header: re.Match[str], pure: set[str], tables: _LineTables) -> None:
        result, name, listed, tail = header.groups()
        typed = [leading_type(piece) for piece in split_list(listed)]
        parameters = {text: Parameter(kind, f"p{text[1:]}") for kind, text in typed}
        self._values: dict[str, Value] = dict(parameters)
        self._blocks: dict[str, Block] = {}
        self._operands: dict[Op, list[_Operand]] = {}
        self._pure, self._tables = pure, tables
        entry = self._block(f"%{len(parameters)}")
        self._function = Function(name, parse_type(result), list(parameters.values()), [entry])
        self._function.location = tables.of(tail)

    def parse(self, body: str) -> Function:
        blocks = self._function.blocks
        for line in body.splitlines():
            if line.endswith(":"):
                blocks.append(self._block(f"%{line[:-1]}"))
            elif line and not line.lstrip().startswith(_HINTS):
                blocks[-1].ops.append(self._op(line.lstrip()))
        for op, operands in self._operands.items():
            op.operands = [self._values.get(text) or _constant(kind, text) for kind, text in operands]
        return self._function

    def _block(self, label: str) -> Block:
        return self._blocks.setdefault(label, Block())

    def _op(self, line: str) -> Op:
        name = attachments = ""
        if line.startswith("%"):
            name, _, line = line.partition(" = ")
        if "!" in line and (found := _ATTACHMENTS.search(line)):
            line, attachments = line[: found.start()], found[0]
        code, _, rest = line.removeprefix("tail ").partition(" ")
        flags = cast(re.Match[str], _FLAGS.match(rest))[0]
        op, operands = self._without_operands(code, flags, rest[len(flags) :])
        if op.code in ARITHMETIC:  # LLVM marks other sums too, but only for the values that it saw
            op.in_range = "nsw" in flags and OFFSET_MARK in attachments
        self._values[name], self._operands[op] = op, operands
        return op.at(self._tables.of(attachments)) if attachments else op

    def _without_operands(self, word: str, flags: str, rest: str) -> tuple[Op, list[_Operand]]:
        code = cast(Code, word)
        if code in ARITHMETIC:
            kind, pair = leading_type(rest)
            return Op(code, kind), [(kind, text) for text in split_list(pair)]
        if code in CASTS:
            operand, _, target = rest.rpartition(" to ")
            return Op(code, parse_type(target)), [leading_type(operand)]
        match word:
            case "icmp" | "fcmp":
                predicate, _, rest = rest.partition(" ")
                kind, pair = leading_type(rest)
                truth = Vector(I1, kind.count) if isinstance(kind, Vector) else I1
                return Compare(code, predicate, (), truth), [(kind, text) for text in split_list(pair)]
            case "phi":
                kind, listed = leading_type(rest)
                incoming = [piece[2:-2].rpartition(", ") for piece in split_list(listed)]
                sources = [self._block(label) for _, _, label in incoming]
                return Phi(kind, (), sources), [(kind, text) for text, _, _ in incoming]
            case "call":
                return self._call(rest)
            case "br" | "switch":
                return self._jump(word, rest)
            case "load" | "store" | "atomicrmw" | "cmpxchg" | "fence" | "alloca":
                return _memory_op(code, flags, rest)
            case "getelementptr":
                element, *pieces = split_list(rest)
                operands = [leading_type(piece) for piece in pieces]
                return Offset(parse_type(element), [undefined(operands[0][0])], "inbounds" in flags), operands
            case "extractvalue" | "insertvalue":
                pieces = split_list(rest)
                path = [int(piece) for piece in pieces if piece.isdigit()]
                operands = [leading_type(piece) for piece in pieces[: -len(path)]]
                whole = operands[0][0]
                kind = whole if code == "insertvalue" else member_type(whole, path)
                return Member(code, kind, (), path), operands
        operands = [leading_type(piece) for piece in split_list(rest) if piece != "void"]
        return Op("return" if word == "ret" else code, _result_type(word, operands)), operands

    def _call(self, rest: str) -> tuple[Op, list[_Operand]]:
        call = _CALL.match(rest)
        if not call:
            raise NotImplementedError(f"calls through a function pointer are not supported: {rest}")
        operands = [leading_type(piece) for piece in split_list(_ATTRIBUTES.sub("", call[4]))]
        name = call[2] or call[3]
        result = parse_type(_ATTRIBUTES.sub("", f" {call[1]}").strip())
        return Call(Callee(name, result, tuple(kind for kind, _ in operands), name in self._pure)), operands

    def _jump(self, word: str, rest: str) -> tuple[Op, list[_Operand]]:
        pieces = re.findall(r"(i\d+|label) ([-%\w.]+)", rest)
        targets = [self._block(text) for kind, text in pieces if kind == "label"]
        operands = [(parse_type(kind), text) for kind, text in pieces if kind != "label"]
        if word == "switch":
            return Jump("switch", targets), operands
        return Jump("branch" if operands else "jump", targets), operands


def _memory_op(code: Code, flags: str, rest: str) -> tuple[Op, list[_Operand]]:
    suffix = cast(re.Match[str], _ORDERING.search(rest))
    rest, alignment, operation = rest[: suffix.start()], int(suffix[2] or 0), ""
    if code == "atomicrmw":
        operation, _, rest = rest.partition(" ")
    operands = [leading_type(piece) for piece in split_list(rest)]
    kind = VOID
    if code in ("alloca", "load"):
        kind, _ = operands.pop(0)
    elif code == "atomicrmw":
        kind = operands[1][0]
    elif code == "cmpxchg":
        kind = Struct([operands[1][0], I1])
    if code == "alloca":
        return Slot(kind, alignment), operands
    op = Access(code, kind, (), alignment)
    op.volatile, op.ordering, op.operation = "volatile" in flags, suffix[1].strip(), operation
    return op, operands


def _result_type(word: str, operands: list[_Operand]) -> Type:
    kinds = [kind for kind, _ in operands]
    match word, kinds:
        case "ret" | "unreachable", _:
            return VOID
        case "select", [_, kind, _]:
            return kind
        case "fneg" | "freeze" | "insertelement", [kind, *_]:
            return kind
        case "extractelement", [Vector() as vector, _]:
            return vector.element
        case "shufflevector", [Vector() as vector, _, Vector() as mask]:
            return Vector(vector.element, mask.count)
    raise NotImplementedError(f"LLVM's instruction {word} is not supported in kernels")


def _without_named_types(code: str) -> str:
    """With opaque pointers no type can hold itself, so each name can be spelt out."""
    named = dict(re.findall(r'^(%(?:"[^"]*"|[-\w.$]+)) = type (.*)', code, re.MULTILINE))
    if not named:
        return code
    names = re.compile(f"(?:{'|'.join(map(re.escape, named))})(?![-\\w.$])")

    def spelt_out(text: str) -> str:
        return names.sub(lambda name: spelt_out(named[name[0]]), text)

    return spelt_out(re.sub(r"^%.* = type .*", "", code, flags=re.MULTILINE))


def parse(text: str, entry: str) -> Module:
    code, *metadata = re.split(r"^(?=!)", text, maxsplit=1, flags=re.MULTILINE)
    code = _without_named_types(re.sub(r"\n    (?=i\d)|\n  (?=\])", " ", code))  # a switch gets one line
    code = re.sub(r"@(\d+)\b", r"@global\1", code)
    pure_groups = re.findall(r"^attributes (#\d+) = .*memory\(none\)", code, re.MULTILINE)
    declared = map(_HEADER.match, re.findall(r"^declare .*", code, re.MULTILINE))
    pure = {header[2] for header in declared if header and header[4].strip() in pure_groups}
    tables, functions = _LineTables("".join(metadata)), []
    for line, body in re.findall(r"^(define [^\n]*)\n(.*?)^\}", code, re.MULTILINE | re.DOTALL):
        header = cast(re.Match[str], _HEADER.match(_ATTRIBUTES.sub("", line)))
        functions.append(_FunctionParser(header, pure, tables).parse(body))
    return Module(entry, functions, definitions=re.findall(r"^@.*", code, re.MULTILINE))
