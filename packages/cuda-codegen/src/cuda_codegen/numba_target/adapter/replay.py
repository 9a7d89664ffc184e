"""Writes a flat function's operations into the function that Numba is lowering."""

import functools
from collections.abc import Callable, Sequence

from llvmlite import ir

from cuda_codegen.ir.flow import Flow
from cuda_codegen.ir.module import Function
from cuda_codegen.ir.ops import ARITHMETIC, CASTS, Access, Call, Compare, Jump, Member, Offset, Op, Phi, Slot
from cuda_codegen.ir.primitives import Effect
from cuda_codegen.ir.types import F16, F32, F64, PTR, VOID, Int, Row, Struct, Type, Vector
from cuda_codegen.ir.values import FloatConstant, IntConstant, Value, is_undefined

_PLAIN = {
    F16: ir.HalfType(),
    F32: ir.FloatType(),
    F64: ir.DoubleType(),
    VOID: ir.VoidType(),
    PTR: ir.IntType(8).as_pointer(),
}


@functools.cache
def llvm_type(kind: Type) -> ir.Type:
    if isinstance(kind, Int):
        return ir.IntType(kind.bits)
    if isinstance(kind, Struct):
        members = [llvm_type(member) for member in kind.members]
        return ir.LiteralStructType(members, packed=kind.text.startswith("<"))
    if isinstance(kind, Row):
        return ir.ArrayType(llvm_type(kind.element), kind.count)
    if isinstance(kind, Vector):
        return ir.VectorType(llvm_type(kind.element), kind.count)
    return _PLAIN[kind]


def our_type(kind: ir.Type) -> Type:
    if isinstance(kind, ir.IntType):
        return Int(kind.width)
    if isinstance(kind, ir.BaseStructType):
        return Struct([our_type(member) for member in kind.elements], kind.packed)
    if isinstance(kind, ir.ArrayType):
        return Row(our_type(kind.element), kind.count)
    if isinstance(kind, ir.VectorType):
        return Vector(our_type(kind.element), kind.count)
    return PTR if kind.is_pointer else next(ours for ours, theirs in _PLAIN.items() if theirs == kind)


class _Replay:
    def __init__(self, builder: ir.IRBuilder, values: dict[Value, ir.Value]) -> None:
        self._builder, self.values = builder, values

    def value(self, value: Value) -> ir.Value:
        if value in self.values:
            return self.values[value]
        if isinstance(value, IntConstant | FloatConstant):
            return ir.Constant(llvm_type(value.type), value.value)
        return ir.Constant(llvm_type(value.type), ir.Undefined if is_undefined(value) else None)

    def _append(self, instruction: ir.Instruction) -> ir.Value:
        self._builder._insert(instruction)
        return instruction

    def _pointing_to(self, kind: Type, address: ir.Value) -> ir.Value:
        return self._builder.bitcast(address, llvm_type(kind).as_pointer())

    def op(self, op: Op) -> ir.Value:
        builder = self._builder
        kind = llvm_type(op.type)
        operands = [self.value(each) for each in op.operands]
        if op.code in ARITHMETIC:
            flags = ["nsw"] if op.in_range else []
            return self._append(ir.Instruction(builder.block, kind, op.code, operands, flags=flags))
        if op.code in CASTS:
            return self._append(ir.CastInstr(builder.block, op.code, operands[0], kind))
        match op:
            case Compare("icmp"):
                return self._append(ir.ICMPInstr(builder.block, op.predicate, *operands))
            case Compare():
                return self._append(ir.FCMPInstr(builder.block, op.predicate, *operands))
            case Op("select"):
                return builder.select(*operands)
            case Member("extractvalue"):
                return builder.extract_value(*operands, list(op.path))
            case Member():
                return builder.insert_value(*operands, list(op.path))
            case Offset():
                address = builder.gep(self._pointing_to(op.element, operands[0]), operands[1:], op.in_range)
                return builder.bitcast(address, kind)
            case Access("load"):
                return builder.load(self._pointing_to(op.type, operands[0]), align=op.alignment)
            case Access("store", [value, _]):
                return builder.store(operands[0], self._pointing_to(value.type, operands[1]), op.alignment)
            case Slot():
                return builder.bitcast(self._slot(op), kind)
        assert isinstance(op, Call), f"a builtin cannot use {op.code}"
        return builder.call(self._declared(op), operands)

    def _slot(self, op: Slot) -> ir.Value:
        """In the entry block. Elsewhere it would grow the stack each time it is reached."""
        builder = self._builder
        current = builder.block
        builder.position_at_start(builder.function.entry_basic_block)
        slot = builder.alloca(llvm_type(op.element))
        slot.align = op.alignment
        builder.position_at_end(current)
        return slot

    def _declared(self, call: Call) -> ir.Function:
        callee, module = call.callee, self._builder.module
        if callee.name not in module.globals:
            kind = ir.FunctionType(llvm_type(callee.result), [llvm_type(each) for each in callee.arguments])
            attributes = ir.Function(module, kind, callee.name).attributes
            attributes.add("nounwind")
            if callee.pure:
                attributes.add("readnone")
            elif call.effect is Effect.WAIT or callee.name.startswith("__foreign"):
                attributes.add("convergent")
        return module.globals[callee.name]


def replay(
    function: Function,
    builder: ir.IRBuilder,
    arguments: Sequence[ir.Value],
    raise_: Callable[[int], None],
    own_call: Callable[[Call, Sequence[ir.Value]], ir.Value | None],
) -> list[ir.Value]:
    """Gives the operands of its one `return`, and leaves the builder there.

    `raise_` gets a status. `own_call` may write something in place of a call.
    """
    writer = _Replay(builder, dict(zip(function.parameters, arguments, strict=True)))
    order = function.blocks if len(function.blocks) == 1 else Flow(function).order
    blocks = {order[0]: builder.block} | {block: builder.append_basic_block() for block in order[1:]}
    results: list[ir.Value] = []
    end, ends = None, {}
    for block in order:
        builder.position_at_end(blocks[block])
        for op in block.ops:
            match op:
                case Phi():
                    writer.values[op] = builder.phi(llvm_type(op.type))
                case Jump("jump"):
                    builder.branch(blocks[op.targets[0]])
                case Jump("branch", [condition]):
                    builder.cbranch(writer.value(condition), *(blocks[target] for target in op.targets))
                case Op("raise", [IntConstant(status)]):
                    raise_(status)
                case Op("unreachable"):
                    builder.unreachable()
                case Op("return", returned):
                    results, end = [writer.value(each) for each in returned], builder.block
                case Call() if found := own_call(op, [writer.value(each) for each in op.operands]):
                    writer.values[op] = found
                case _:
                    writer.values[op] = writer.op(op)
        ends[block] = builder.block  # `own_call` may have added blocks
    for phi in (phi for block in order for phi in block.phis):
        for value, source in zip(phi.operands, phi.sources, strict=True):
            if source in ends:
                writer.values[phi].add_incoming(writer.value(value), ends[source])
    builder.position_at_end(end)
    return results
