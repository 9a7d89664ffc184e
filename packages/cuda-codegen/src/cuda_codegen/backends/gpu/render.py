"""Writes the LLVM 7 text that libNVVM reads. Its pointers have types: between instructions, all are `i8*`."""

import functools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from cuda_codegen.backends.gpu.line_tables import LineTables
from cuda_codegen.backends.llvm import Metadata, Writer, initializer
from cuda_codegen.ir.gpu_target import HEADER
from cuda_codegen.ir.module import TENSOR_MAP_BYTES, Function, Memory, Module, tensor_maps_of
from cuda_codegen.ir.ops import Access, Call, Callee, Jump, Offset, Op, Slot
from cuda_codegen.ir.primitives import Declaration, family_of, parts_of
from cuda_codegen.ir.primitives.table import declarations, define
from cuda_codegen.ir.types import F16, F32, F64, Float, Pointer, Type, Vector, member_type
from cuda_codegen.ir.values import IntConstant, Value

CONSTANT_BANK_BYTES = 60 * 1024  # of 64: libdevice and ptxas put their own constants there too
_GLOBAL, _SHARED, _CONSTANT = 1, 3, 4
_MAP_ALIGNMENT = 64
_UNTYPED = re.compile(r"\bptr\b(?: (addrspace\(\d+\)))?")
_LIFETIME = "llvm.lifetime."
# Sums and products that no later stage fuses with another.
_ROUNDED = {
    (code, kind): f"llvm.nvvm.{name}.rn.{kind.text[0]}"
    for code, name in (("fadd", "add"), ("fsub", "add"), ("fmul", "mul"))
    for kind in (F32, F64)
}


class Export(NamedTuple):
    """How the entry point is offered."""

    is_kernel: bool
    launch_bounds: Sequence[int] = ()
    optimized: bool = True
    unfusable: bool = False  # keeps the code's own roundings even if libNVVM is allowed to fuse


def needs_typed_pointers(module: Module) -> bool:
    """Whether an intrinsic wrote IR that only its original typed pointers can tell libNVVM about."""
    return bool(module.definitions) or any(
        name.startswith(("nvvm.", "llvm.mem")) and any(isinstance(kind, Pointer) for kind in callee.arguments)
        for name, callee in module.callees().items()
    )


@functools.cache
def _typed(text: str) -> str:
    text = _UNTYPED.sub(lambda match: f"i8 {match[1]}*" if match[1] else "i8*", text)
    return re.sub(r"\bpoison\b", "undef", text)


def _symbol(name: str) -> str:
    """NVVM's intrinsics have travelled without their prefix, so that LLVM would leave them alone."""
    if name.startswith(_LIFETIME):
        return f"{name}i8"
    return f"llvm.{name}" if name.startswith("nvvm.") else name


def _negative_zero(kind: Type) -> str:
    if isinstance(kind, Vector):
        return f"<{', '.join([f'{kind.element} {_negative_zero(kind.element)}'] * kind.count)}>"
    return "0xH8000" if kind is F16 else "-0.0"


class _Writer(Writer):
    def __init__(
        self,
        function: Function,
        metadata: Metadata,
        tables: LineTables | None,
        unfusable: bool,
        maps: str = "",
    ) -> None:
        """`maps` is the type of a last parameter that points to tensor maps."""
        super().__init__(function, metadata)
        self._unfusable, self._maps = unfusable, maps
        self._tables = tables if function.location else None
        self._node = tables.function(function.location, function.name) if tables and function.location else ""

    def type(self, kind: Type) -> str:
        return _typed(kind.text)

    def constant(self, value: Value) -> str:
        text = super().constant(value)
        return text if text[-1].isdigit() else _typed(text)

    def definition(self, linkage: str) -> Iterator[str]:
        function = self.function
        parameters = ", ".join(map(self.parameter, function.parameters))
        if self._maps:
            parameters += f", {self._maps} byval align {_MAP_ALIGNMENT} %tensor.maps"
        head = f'{linkage}{self.type(function.result)} @"{function.name}"({parameters})'
        yield f"define {head} convergent nounwind{f' !dbg {self._node}' if self._node else ''} {{"
        yield from self.body()
        yield "}"

    def call(self, op: Call) -> str:
        if op.callee.is_assembly:
            return super().call(op)
        if op.primitive == ("tensor", "maps"):
            return f"bitcast {self._maps} %tensor.maps to i8*"
        operands = self.operands(op)
        if op.callee.name.startswith(_LIFETIME):
            operands = f"i64 -1, {self.typed(op.operands[-1])}"
        return f'call {self.type(op.type)} @"{_symbol(op.callee.name)}"({operands})'

    def jump(self, op: Jump) -> str:
        if not op.keep_rolled:
            return super().jump(op)
        hint = self.metadata.add('!{!"llvm.loop.unroll.disable"}')
        return f"{super().jump(op)}, !llvm.loop {self.metadata.add(f'distinct !{{!self, {hint}}}')}"

    def lines(self, op: Op) -> Iterator[str]:
        place = op.location or self.function.location
        suffix = f", !dbg {self._tables.location(place, self._node)}" if self._tables and place else ""
        for line in self._in_llvm_7(op):
            yield f"  {line}{suffix}"

    def _pointer_to(self, element: Type, pointer: Type) -> str:
        return f"{self.type(element)}{pointer.text.removeprefix('ptr')}*"

    def _in_llvm_7(self, op: Op) -> list[str]:
        name, operands = self.names[op], op.operands
        if isinstance(op, Access) and op.code != "fence":
            element = op.type if op.code == "load" else operands[0 if op.code == "store" else 1].type
            cast, typed = self._with_typed_address(op, op.address, element)
            result = "" if op.code == "store" else f"{name} = "
            return [cast, result + self.access(op, typed)]
        if isinstance(op, Offset):
            cast, typed = self._with_typed_address(op, operands[0], op.element)
            path = [index.value if isinstance(index, IntConstant) else 0 for index in operands[2:]]
            found = self._pointer_to(member_type(op.element, path), op.type)
            back = f"{name} = bitcast {found} {name}.item to {self.type(op.type)}"
            return [cast, f"{name}.item = {self.offset(op, typed)}", back]
        if isinstance(op, Slot):
            back = f"{name} = bitcast {self._pointer_to(op.element, op.type)} {name}.item to i8*"
            return [f"{name}.item = {self.computation(op)}", back]
        if op.code == "fneg":
            return [f"{name} = fsub {op.type} {_negative_zero(op.type)}, {self.name(operands[0])}"]
        if self._unfusable and isinstance(op.type, Float) and (op.code, op.type) in _ROUNDED:
            return self._rounded(op, _ROUNDED[op.code, op.type])
        return [self.instruction(op)]

    def _with_typed_address(self, op: Op, address: Value, element: Type) -> tuple[str, str]:
        """A cast of the address, and the operands with that in its place."""
        pointer, name = self._pointer_to(element, address.type), f"{self.names[op]}.at"
        operands = [self.typed(operand) for operand in op.operands]
        operands[1 if op.code == "store" else 0] = f"{pointer} {name}"
        return f"{name} = bitcast {self.typed(address)} to {pointer}", ", ".join(operands)

    def _rounded(self, op: Op, intrinsic: str) -> list[str]:
        name = self.names[op]
        kind = op.type
        first, second = map(self.name, op.operands)
        lines = []
        if op.code == "fsub":
            lines.append(f"{name}.negated = fsub {kind} -0.0, {second}")
            second = f"{name}.negated"
        return [*lines, f'{name} = call {kind} @"{intrinsic}"({kind} {first}, {kind} {second})']


def _arrays(memory: Mapping[str, Memory], linkage: str) -> Iterator[str]:
    bank = CONSTANT_BANK_BYTES
    for name, array in sorted(memory.items(), key=lambda item: item[1]["bytes"]):
        kind = f"[{array['bytes']} x i8]"
        space = _SHARED
        alignment = f"align {array['alignment']}"
        if array["space"] == "constant":
            bank -= array["bytes"] + array["alignment"]
            space = _CONSTANT if bank >= 0 else _GLOBAL
            yield f"@{name}_data = internal addrspace({space}) constant {initializer(array)}"
        elif array["space"] == "dynamic":
            yield f"@{name}_data = external addrspace({space}) global {kind}, {alignment}"
        else:
            yield f"@{name}_data = internal addrspace({space}) global {kind} undef, {alignment}"
        body = f"""%generic = addrspacecast {kind} addrspace({space})* @{name}_data to {kind}*
            %r = bitcast {kind}* %generic to i8*
            ret i8* %r"""
        yield define(Declaration(name, "i8*", ()), body, linkage=linkage)


@functools.cache
def _primitive(declaration: Declaration, linkage: str) -> tuple[str, dict[str, str]]:
    """Its definition, and a declaration for each function that it calls."""
    family = family_of(declaration.name)
    assert family
    text = define(declaration, family.gpu(declaration, *parts_of(declaration.name)[1:]), linkage=linkage)
    return text, declarations([text])


def definitions(
    declared: Iterable[Declaration], memory: Mapping[str, Memory], linkage: str, known: Iterable[str] = ()
) -> str:
    """Defines the arrays and the primitives in `declared`, and declares their callees, but for `known`."""
    primitives = [_primitive(declaration, linkage) for declaration in declared if family_of(declaration.name)]
    called = {name: line for _, lines in primitives for name, line in lines.items()}
    needed = [line for name, line in called.items() if name not in known]
    return "\n".join([*(text for text, _ in primitives), *needed, *_arrays(memory, linkage), ""])


def annotate_kernel(name: str, pointer_type: str, launch_bounds: Sequence[int], in_place: int = 0) -> str:
    """`in_place` counts from 1 to a parameter whose address is taken, and which must not be copied."""
    keys = "kernel", "maxntidx", "minctasm", "cluster_max_blocks"
    properties = zip(keys, (1, *launch_bounds), strict=False)
    pairs = "".join(f', !"{key}", i32 {value}' for key, value in properties)
    if in_place:
        pairs += f', !"grid_constant", !{{i32 {in_place}}}'
    kernel = f'{pointer_type} @"{name}"'
    # Link-time optimisation drops a kernel that is not marked as used.
    used = f'@llvm.used = appending global [1 x i8*] [i8* bitcast ({kernel} to i8*)], section "llvm.metadata"'
    return f"\n{used}\n!nvvm.annotations = !{{!999998}}\n!999998 = !{{{kernel}{pairs}}}\n"


def _declaration(callee: Callee) -> Declaration:
    arguments = tuple(_typed(kind.text) for kind in callee.arguments)
    if callee.name.startswith(_LIFETIME):
        arguments = ("i64", "i8*")
    return Declaration(_symbol(callee.name), _typed(callee.result.text), arguments)


def render(module: Module, export: Export) -> str:
    entry, metadata = module.entry, Metadata()
    start = next((function.location for function in module.functions.values() if function.location), None)
    tables = LineTables(metadata, start.file, export.optimized) if start else None
    lines, count = [HEADER], len(tensor_maps_of(module.memory))
    maps = f"[{count * TENSOR_MAP_BYTES} x i8]*" if count else ""
    for function in module.functions.values():
        writer = _Writer(function, metadata, tables, export.unfusable, maps if function is entry else "")
        lines += writer.definition("" if function is entry else "internal ")
    callees = module.callees()
    declared = [_declaration(callee) for callee in callees.values() if not callee.is_assembly]
    if export.unfusable:
        for (_, kind), name in _ROUNDED.items():
            declared.append(Declaration(name, kind.text, (kind.text, kind.text)))
    foreign = {
        each.name: each for each in declared if not family_of(each.name) and each.name not in module.memory
    }
    lines += [
        f'declare {result} @"{name}"({", ".join(arguments)})' for name, result, arguments in foreign.values()
    ]
    memory = {name: array for name, array in module.memory.items() if name in callees}
    lines.append(definitions(declared, memory, "internal", foreign))
    if export.is_kernel:
        kinds = [_typed(parameter.type.text) for parameter in entry.parameters]
        if maps:
            kinds.append(maps)
        pointer_type = f"void ({', '.join(kinds)})*"
        lines.append(
            annotate_kernel(entry.name, pointer_type, export.launch_bounds, len(kinds) if maps else 0)
        )
    return "\n".join([*lines, *metadata.lines])
