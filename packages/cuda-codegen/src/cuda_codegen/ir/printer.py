"""The IR as text, for dumps, tests and the disk cache. reader.py reads it.

An operation is `%result = type code(details) operands`. A constant follows its type.
"""

import json
import math
import re
from collections.abc import Iterator

from cuda_codegen.ir.module import Function, Module
from cuda_codegen.ir.ops import (
    Access,
    Block,
    Call,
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
from cuda_codegen.ir.types import VOID
from cuda_codegen.ir.values import FloatConstant, IntConstant, Value, Verbatim

_BARE = re.compile(r"[A-Za-z_][\w.]*", re.ASCII)
_REGIONS = {"if": ("then", "else"), "for": ("head", "body", "done")}


def _word(text: str) -> str:
    return text if _BARE.fullmatch(text) else json.dumps(text)


def _flags(op: object, *names: str) -> list[str]:
    return [name for name in names if getattr(op, name)]


class _Printer:
    def __init__(self) -> None:
        self.locations: dict[Location, str] = {}
        self._values: dict[Value, str] = {}
        self._labels: dict[Block, str] = {}

    def location(self, location: Location | None) -> str:
        if location is None:
            return ""
        if location not in self.locations:
            self.location(location.caller)
            self.locations[location] = f" !{len(self.locations)}"
        return self.locations[location]

    def function(self, function: Function) -> Iterator[str]:
        self._name_everything(function)
        parameters = ", ".join(
            " ".join([each.type.text, *function.promises.get(each, ()), self._values[each]])
            for each in function.parameters
        )
        level = "structured" if function.structured else "flat"
        header = f"{level} {function.result} {_word(function.name)}({parameters})"
        yield f"{header}{self.location(function.location)} {{"
        for block in function.blocks:
            yield from self._block(block, "")
        yield "}"

    def _name_everything(self, function: Function) -> None:
        named = [op for op in function.ops() if op.type is not VOID or op.regions]
        self._values = {op: f"%{number}" for number, op in enumerate(named)}
        self._values.update((each, f"%{_word(each.name)}") for each in function.parameters)
        self._labels = {block: f"b{number}" for number, block in enumerate(function.blocks)}
        for op in named:
            for region, role in zip(op.regions, _REGIONS.get(op.code, ("body",)), strict=False):
                self._labels[region] = role + self._values[op][1:]

    def _block(self, block: Block, indent: str) -> Iterator[str]:
        yield f"{indent}{self._labels[block]}:"
        for op in block.ops:
            line = f"{indent}  {self._op(op)}"
            if not op.regions:
                yield line
                continue
            yield line + " {"
            for region in op.regions:
                yield from self._block(region, indent + "  ")
            yield indent + "  }"

    def _op(self, op: Op) -> str:
        text: str = op.code
        if op in self._values:
            text = f"{self._values[op]} = {op.type} {text}"
        if details := self._details(op):
            text += f"({', '.join(details)})"
        if op.operands:
            text += " " + ", ".join([self._value(operand) for operand in op.operands])
        return text + self.location(op.location)

    def _value(self, value: Value) -> str:
        if value in self._values:
            return self._values[value]
        if isinstance(value, FloatConstant) and math.isnan(value.value):
            return f"{value.type} {'-nan' if math.copysign(1, value.value) < 0 else 'nan'}"
        if isinstance(value, IntConstant | FloatConstant):
            return f"{value.type} {value.value!r}"
        if isinstance(value, Verbatim):
            return f"{value.type} {_word(value.value)}"
        return "%missing"  # which the verifier reports

    def _details(self, op: Op) -> list[str]:
        if type(op) is Op:
            return _flags(op, "in_range")
        match op:
            case Call():
                return [_word(op.callee.name), *_flags(op.callee, "pure")]
            case Compare():
                return [op.predicate]
            case Member():
                return [str(index) for index in op.path]
            case Offset():
                return [op.element.text, *_flags(op, "in_range")]
            case Slot():
                return [op.element.text, f"align {op.alignment}", *(["fresh"] if op.is_fresh else [])]
            case Access():
                return _access_details(op)
            case Phi():
                return [self._labels.get(source, "missing") for source in op.sources]
            case Jump():
                return [self._labels.get(to, "missing") for to in op.targets] + _flags(op, "keep_rolled")
            case TileOp():
                return [op.name, *map(str, op.numbers)]
            case Exit():
                return [self._value(op.construct)]
        assert isinstance(op, Construct)
        return ([] if op.signed else ["unsigned"]) + _flags(op, "keep_rolled")


def _access_details(op: Access) -> list[str]:
    details = [f"align {op.alignment}", *_flags(op, "volatile")]
    details += [f"{name} {_word(getattr(op, name))}" for name in _flags(op, "operation", "ordering")]
    if op.aliasing:
        details.append(
            f"groups {' '.join(map(str, sorted(op.aliasing.groups)))} of {op.aliasing.group_count}"
        )
    return details


def show(module: Module) -> str:
    """The entry point is the first function."""
    printer = _Printer()
    others = [function for function in module.functions.values() if function is not module.entry]
    functions = [line for function in (module.entry, *others) for line in printer.function(function)]
    lines = [f"memory {name} {json.dumps(array)}" for name, array in module.memory.items()]
    lines += [f"definition {json.dumps(text)}" for text in module.definitions]
    for location in printer.locations:
        lines.append(f"location {json.dumps(location[:3])}{printer.location(location.caller)}")
    return "\n".join([*lines, *functions, ""])
