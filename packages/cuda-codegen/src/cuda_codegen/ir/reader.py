"""Reads what printer.py writes. Values and blocks may have any names, and `;` starts a line of comment."""

import json
import re
from collections.abc import Iterator
from typing import cast

from cuda_codegen.ir.module import Function, Memory, Module, Promise
from cuda_codegen.ir.ops import (
    Access,
    Aliasing,
    Block,
    Call,
    Callee,
    Code,
    Compare,
    Construct,
    Exit,
    Jump,
    Location,
    Member,
    Offset,
    Op,
    Phi,
    Slot,
    TileOp,
)
from cuda_codegen.ir.syntax import end_of_brackets, leading_type, parse_type, split_list
from cuda_codegen.ir.types import F32, F64, VOID, Int, Type
from cuda_codegen.ir.values import Parameter, Value, integer, real, undefined, verbatim

_LOCATION = re.compile(r" !(\d+)$")
_NAME = re.compile(r'"(?:[^"\\]|\\.)*"|[\w.]+')


def _word(text: str) -> str:
    return cast(str, json.loads(text)) if text.startswith('"') else text


def _name_and_list(text: str) -> tuple[str, list[str], str]:
    """Takes `name(items) rest` apart. The list is optional."""
    name = _NAME.match(text)
    assert name, f"cannot read {text!r}"
    rest = text[name.end() :]
    end = end_of_brackets(rest) if rest.startswith("(") else 0
    return _word(name[0]), split_list(rest[:end][1:-1]), rest[end:]


def _access(code: Code, kind: Type, details: list[str]) -> Access:
    said = dict(detail.partition(" ")[::2] for detail in details)
    op = Access(code, kind, (), int(said.get("align", 0)))
    op.volatile = "volatile" in said
    op.operation, op.ordering = _word(said.get("operation", "")), _word(said.get("ordering", ""))
    if "groups" in said:
        *groups, _, count = said["groups"].split()
        op.aliasing = Aliasing(frozenset(map(int, groups)), int(count))
    return op


class _Reader:
    def __init__(self, text: str) -> None:
        stripped = (line.strip() for line in text.split("\n"))
        self._lines: Iterator[str] = (line for line in stripped if line and not line.startswith(";"))
        self._locations: list[Location] = []
        self._values: dict[str, Value] = {}
        self._blocks: dict[str, Block] = {}
        self._operands: dict[Op, list[str]] = {}

    def module(self) -> Module:
        functions, definitions = [], []
        memory: dict[str, Memory] = {}
        for line in self._lines:
            keyword, _, rest = line.partition(" ")
            if keyword == "memory":
                name, _, described = rest.partition(" ")
                memory[name] = json.loads(described)
            elif keyword == "definition":
                definitions.append(json.loads(rest))
            elif keyword == "location":
                rest, caller = self._split_location(rest)
                file, number, function = json.loads(rest)
                self._locations.append(Location(file, number, function, caller))
            else:
                functions.append(self._function(keyword == "structured", rest))
        return Module(functions[0].name, functions, memory, definitions)

    def _split_location(self, text: str) -> tuple[str, Location | None]:
        found = _LOCATION.search(text)
        return (text[: found.start()], self._locations[int(found[1])]) if found else (text, None)

    def _function(self, structured: bool, header: str) -> Function:
        header, location = self._split_location(header.removesuffix(" {"))
        result, header = leading_type(header)
        name, listed, _ = _name_and_list(header)
        function = Function(name, result, (), (), structured, location)
        self._values, self._blocks, self._operands = {}, {}, {}
        for kind, text in map(leading_type, listed):
            promises, _, word = text.partition("%")
            parameter = self._values[f"%{word}"] = Parameter(kind, _word(word))
            function.parameters.append(parameter)
            function.promises[parameter] = cast(list[Promise], promises.split())
        function.blocks = self._body()
        for op, operands in self._operands.items():
            op.operands = [self._value(text) for text in operands]
            if isinstance(op, Call):
                op.callee = op.callee._replace(arguments=tuple(operand.type for operand in op.operands))
        return function

    def _block(self, label: str) -> Block:
        return self._blocks.setdefault(label, Block())

    def _body(self) -> list[Block]:
        """The blocks up to the closing brace."""
        blocks = []
        for line in self._lines:
            if line == "}":
                break
            if line.endswith(":"):
                blocks.append(self._block(line[:-1]))
                continue
            op = self._op(line.removesuffix(" {"))
            blocks[-1].ops.append(op)
            if isinstance(op, Construct):
                op.regions = self._body()
        return blocks

    def _op(self, line: str) -> Op:
        line, location = self._split_location(line)
        name, kind = "", VOID
        if line.startswith("%"):
            name, _, line = line.partition(" = ")
            kind, line = leading_type(line)
        code, details, operands = _name_and_list(line)
        op = self._values[name] = self._without_operands(cast(Code, code), kind, details).at(location)
        self._operands[op] = split_list(operands)
        return op

    def _without_operands(self, code: Code, kind: Type, details: list[str]) -> Op:
        match code:
            case "call":
                return Call(Callee(_word(details[0]), kind, (), "pure" in details[1:]))
            case "icmp" | "fcmp":
                return Compare(code, details[0], (), kind)
            case "extractvalue" | "insertvalue":
                return Member(code, kind, (), [int(index) for index in details])
            case "getelementptr":
                return Offset(parse_type(details[0]), [undefined(kind)], "in_range" in details)
            case "alloca":
                slot = Slot(parse_type(details[0]), int(details[1].removeprefix("align ")))
                slot.is_fresh = "fresh" in details
                return slot
            case "load" | "store" | "atomicrmw" | "cmpxchg" | "fence":
                return _access(code, kind, details)
            case "tile":
                return TileOp(details[0], kind, (), [int(number) for number in details[1:]])
            case "phi":
                return Phi(kind, (), [self._block(label) for label in details])
            case "jump" | "branch" | "switch":
                jump = Jump(code, [self._block(label) for label in details if label != "keep_rolled"])
                jump.keep_rolled = "keep_rolled" in details
                return jump
            case "break" | "continue":
                return Exit(code, cast(Construct, self._values[details[0]]))
            case "if" | "for" | "while" | "scope" | "try":
                construct = Construct(code, 0, (), kind)
                construct.signed = "unsigned" not in details
                construct.keep_rolled = "keep_rolled" in details
                return construct
        op = Op(code, kind)
        op.in_range = "in_range" in details
        return op

    def _value(self, text: str) -> Value:
        if text.startswith("%"):
            return self._values[text]
        kind, text = leading_type(text)
        if isinstance(kind, Int) and text[-1].isdigit():
            return integer(kind, int(text))
        if kind in (F32, F64) and text != "undef" and not text.startswith('"'):
            return real(kind, float(text))
        return verbatim(kind, _word(text))


def read(text: str) -> Module:
    return _Reader(text).module()
