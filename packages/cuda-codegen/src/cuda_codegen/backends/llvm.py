"""Writes a flat function as LLVM's text. Each back end adds what its LLVM needs."""

import base64
import itertools
import os
import struct
from collections.abc import Iterator

from cuda_codegen.ir.module import Function, Memory
from cuda_codegen.ir.ops import (
    ARITHMETIC,
    CASTS,
    Access,
    Aliasing,
    Block,
    Call,
    Compare,
    Jump,
    Member,
    Offset,
    Op,
    Phi,
    Slot,
)
from cuda_codegen.ir.types import VOID, Type
from cuda_codegen.ir.values import FloatConstant, IntConstant, Parameter, Value, Verbatim

_ATTRIBUTES = {"aligned": "align 16", "unchanging": "noalias readonly"}


def quoted(text: str) -> str:
    """A name or a string of any characters."""
    escaped = (
        chr(byte) if 32 <= byte < 127 and byte not in b'"\\' else f"\\{byte:02X}"
        for byte in os.fsencode(text)
    )
    return f'"{"".join(escaped)}"'


def initializer(array: Memory) -> str:
    """Of a constant array."""
    escaped = base64.b64decode(array["data"]).hex("\\")
    backslash = "\\" if escaped else ""
    return f'[{array["bytes"]} x i8] c"{backslash}{escaped}", align {array["alignment"]}'


class Metadata:
    """The numbered nodes of one module."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self._numbers = itertools.count()
        self._groups: list[str] = []
        self._aliasing: dict[Aliasing, str] = {}

    def add(self, text: str) -> str:
        """In the text, `!self` stands for the node itself."""
        name = f"!{next(self._numbers)}"
        self.lines.append(f"{name} = {text.replace('!{!self', '!{' + name)}")
        return name

    def alias_scopes(self, aliasing: Aliasing) -> str:
        if not self._groups:
            domain = self.add("distinct !{!self}")
            self._groups = [self.add(f"distinct !{{!self, {domain}}}") for _ in range(aliasing.group_count)]
        if aliasing not in self._aliasing:
            inside = [self._groups[group] for group in sorted(aliasing.groups)]
            outside = [scope for scope in self._groups if scope not in inside]
            own, others = (self.add(f"!{{{', '.join(scopes)}}}") for scopes in (inside, outside))
            self._aliasing[aliasing] = f", !alias.scope {own}, !noalias {others}"
        return self._aliasing[aliasing]


class Writer:
    """For today's LLVM."""

    def __init__(self, function: Function, metadata: Metadata) -> None:
        self.function, self.metadata = function, metadata
        self.labels: dict[Block, str] = {block: f"b{number}" for number, block in enumerate(function.blocks)}
        values = itertools.chain(function.parameters, function.ops())
        self.names: dict[Value, str] = {value: f"%v{number}" for number, value in enumerate(values)}

    def type(self, kind: Type) -> str:
        return kind.text

    def name(self, value: Value) -> str:
        if value not in self.names:
            self.names[value] = self.constant(value)
        return self.names[value]

    def constant(self, value: Value) -> str:
        if isinstance(value, IntConstant):
            return str(value.value)
        if isinstance(value, FloatConstant):
            return f"0x{struct.pack('>d', value.value).hex().upper()}"
        assert isinstance(value, Verbatim), f"{value} is used, but not defined"
        return value.value

    def typed(self, value: Value) -> str:
        return f"{self.type(value.type)} {self.name(value)}"

    def parameter(self, parameter: Parameter) -> str:
        attributes = [_ATTRIBUTES[promise] for promise in self.function.promises.get(parameter, ())]
        return " ".join([self.type(parameter.type), *attributes, self.name(parameter)])

    def instruction(self, op: Op) -> str:
        text = self.computation(op)
        return text if op.type is VOID else f"{self.names[op]} = {text}"

    def operands(self, op: Op) -> str:
        return ", ".join([self.typed(operand) for operand in op.operands])

    def computation(self, op: Op) -> str:
        """An instruction without the name of its result."""
        code, operands = op.code, op.operands
        if code in ARITHMETIC:
            return (
                f"{code}{' nsw' if op.in_range else ''} {self.typed(operands[0])}, {self.name(operands[1])}"
            )
        if code in CASTS:
            return f"{code} {self.typed(operands[0])} to {self.type(op.type)}"
        match op:
            case Compare():
                return f"{code} {op.predicate} {self.typed(operands[0])}, {self.name(operands[1])}"
            case Call():
                return self.call(op)
            case Offset():
                return self.offset(op, self.operands(op))
            case Access():
                return self.access(op, self.operands(op))
            case Phi():
                pairs = zip(operands, op.sources, strict=True)
                incoming = ", ".join(
                    [f"[{self.name(value)}, %{self.end_of(source)}]" for value, source in pairs]
                )
                return f"phi {self.type(op.type)} {incoming}"
            case Jump():
                return self.jump(op)
            case Slot():
                return ", ".join(
                    [f"alloca {self.type(op.element)}", *map(self.typed, operands), f"align {op.alignment}"]
                )
            case Member():
                return f"{code} {self.operands(op)}, {', '.join(map(str, op.path))}"
            case Op("return"):
                return f"ret {self.operands(op) or 'void'}"
        return f"{code} {self.operands(op)}"

    def end_of(self, block: Block) -> str:
        """The label of the piece of a block that holds its last operation."""
        return self.labels[block]

    def call(self, op: Call) -> str:
        callee = op.callee.name if op.callee.is_assembly else f'@"{op.callee.name}"'
        return f"call {self.type(op.type)} {callee}({self.operands(op)})"

    def offset(self, op: Offset, operands: str) -> str:
        return f"getelementptr{' inbounds' if op.in_range else ''} {self.type(op.element)}, {operands}"

    def access(self, op: Access, operands: str) -> str:
        if op.code == "fence":
            return f"fence {op.ordering}"
        is_plain = op.code in ("load", "store")
        words = [
            op.code,
            "atomic" if is_plain and op.ordering else "",
            "volatile" if op.volatile else "",
            op.operation,
        ]
        words += [f"{self.type(op.type)}," if op.code == "load" else "", operands, op.ordering]
        text = " ".join(filter(None, words))
        if is_plain:
            text += f", align {op.alignment}"
        return text + self.metadata.alias_scopes(op.aliasing) if op.aliasing else text

    def jump(self, op: Jump) -> str:
        first, *others = (f"label %{self.labels[target]}" for target in op.targets)
        if op.code == "switch":
            cases = zip(op.operands[1:], others, strict=True)
            listed = " ".join(f"{self.typed(case)}, {label}" for case, label in cases)
            return f"switch {self.typed(op.operands[0])}, {first} [{listed}]"
        return f"br {', '.join([*map(self.typed, op.operands), first, *others])}"

    def lines(self, op: Op) -> Iterator[str]:
        yield self.instruction(op)

    def body(self) -> Iterator[str]:
        for block in self.function.blocks:
            yield f"{self.labels[block]}:"
            for op in block.ops:
                yield from self.lines(op)
