"""Writes one operation for a whole gang: once, on vectors, or for each active lane in turn."""

from cuda_codegen.backends.cpu.simd.accesses import GangAccess, is_plain_access, item_type
from cuda_codegen.backends.cpu.simd.preparing import is_of_warp
from cuda_codegen.backends.cpu.simd.spreads import UNIFORM, runs_once
from cuda_codegen.backends.cpu.simd.storage import Storage
from cuda_codegen.backends.cpu.simd.vectors import Variable, Vectors
from cuda_codegen.backends.cpu.simd.warps import warp_operation
from cuda_codegen.ir.ops import ARITHMETIC, CASTS, Access, Offset, Op, callee_name
from cuda_codegen.ir.types import F64, I1, I8, I32, I64, VOID, Int
from cuda_codegen.ir.values import IntConstant, Value, integer, real, zero

_DIVISIONS = frozenset({"sdiv", "udiv", "srem", "urem"})
_LANEWISE = (ARITHMETIC | CASTS | {"fneg", "freeze", "select", "icmp", "fcmp"}) - _DIVISIONS - {"frem"}
# The intrinsics that take vectors, and how many of their operands are.
_INTRINSICS = {
    **dict.fromkeys(["sqrt", "fabs", "floor", "ceil", "trunc", "round", "roundeven"], 1),
    **dict.fromkeys(["ctpop", "ctlz", "cttz", "abs", "bitreverse", "bswap"], 1),
    **dict.fromkeys(["copysign", "smin", "smax", "umin", "umax"], 2),
    **dict.fromkeys(["fma", "fshl", "fshr"], 3),
}


class Operations:
    def __init__(self, code: Vectors, storage: Storage, masks_are_free: bool) -> None:
        self._code, self._storage, self._masks_are_free = code, storage, masks_are_free

    def write(self, op: Op) -> Value:
        """Gives the result in the form that its spread asks for."""
        code, storage = self._code, self._storage
        if is_of_warp(op):
            return warp_operation(code, storage, op)
        if (runs_once(op) or is_plain_access(op)) and all(storage.spread(v) == UNIFORM for v in op.operands):
            return code.append(op.copy([storage.held(value) for value in op.operands]))
        if storage.spread(op).is_certain:
            return self._on_bases(op)
        if isinstance(op, Access) and is_plain_access(op) and item_type(op) is not I1:
            return GangAccess(code, storage, op, self._masks_are_free).write()
        if isinstance(op, Offset):
            pointer, *counts = map(self._scalar_or_vector, op.operands)
            return code.moved(pointer, counts, op.element)
        if op.code in _DIVISIONS:
            return self._division(op)
        if op.code in _LANEWISE:
            return self._lanewise(op)
        return self._intrinsic(op) or self._lane_by_lane(op)

    def _scalar_or_vector(self, value: Value) -> Value:
        return (
            self._storage.held(value)
            if self._storage.spread(value) == UNIFORM
            else self._storage.vector(value)
        )

    def _on_bases(self, op: Op) -> Value:
        code, storage = self._code, self._storage
        if op.code == "select":
            base = code.select(storage.held(op.operands[0]), *map(storage.base, op.operands[1:]))
        elif isinstance(op, Offset):
            base = code.moved(storage.base(op.operands[0]), [storage.base(op.operands[1])], op.element)
        elif op.code == "sext":
            base = storage.base(op.operands[0])
        else:
            base = code.op(op.code, I64, *map(storage.base, op.operands))
        kind = storage.form(op)
        return base if kind is base.type else code.cast("trunc", base, kind)

    def _lanewise(self, op: Op) -> Value:
        new = self._code.append(op.copy([self._storage.vector(value) for value in op.operands]))
        new.type, new.in_range = self._code.lanes_of(op.type), False
        return new

    def _division(self, op: Op) -> Value:
        """An idle lane must not divide by zero."""
        code, divisor = self._code, op.operands[1]
        if isinstance(divisor, IntConstant) and divisor.value > 0:
            return self._lanewise(op)
        if op.type is not I32:
            return self._lane_by_lane(op)
        # Machines divide only floats in vectors, and the whole part of this quotient is exact.
        a, b = map(self._storage.vector, op.operands)
        is_signed, wide = op.code.startswith("s"), code.lanes_of(F64)
        ratio = code.op(
            "fdiv", wide, *(code.op("sitofp" if is_signed else "uitofp", wide, v) for v in (a, b))
        )
        quotient = code.op("fptosi" if is_signed else "fptoui", a.type, ratio)
        if op.code.endswith("div"):
            return quotient
        return code.combine("sub", a, code.combine("mul", quotient, b))

    def _intrinsic(self, op: Op) -> Value | None:
        code, storage = self._code, self._storage
        match callee_name(op).split("."):
            case ["llvm", name, _] if name in _INTRINSICS:
                count, kind = _INTRINSICS[name], code.lanes_of(op.type)
                vectors = [storage.vector(value) for value in op.operands[:count]]
                return code.intrinsic(name, kind, [kind], *vectors, *op.operands[count:])
            case ["llvm", "fptosi" | "fptoui" as name, "sat", *_]:
                return self._saturated(op, is_signed=name == "fptosi")
        return None

    def _saturated(self, op: Op, is_signed: bool) -> Value:
        """LLVM would convert each lane by itself."""
        code, source, kind = self._code, op.operands[0].type, op.type
        assert isinstance(kind, Int)
        least, most = kind.limits if is_signed else (0, 2**kind.bits - 1)
        x = self._storage.vector(op.operands[0])
        result = code.op("fptosi" if is_signed else "fptoui", code.lanes_of(kind), x)
        for predicate, edge, limit in (("ole", least, least), ("oge", most + 1, most)):
            is_past = code.test(predicate, x, code.splat(real(source, float(edge))))
            result = code.blend(is_past, code.splat(integer(kind, limit)), result)
        return code.blend(code.test("uno", x, x), zero(result.type), result)

    def _in_memory(self, vector: Value) -> Variable:
        """A truth value takes a byte there."""
        code = self._code
        if vector.type is code.mask_type:
            vector = code.op("zext", code.lanes_of(I8), vector)
        code.set(variable := code.variable(vector.type), vector)
        return variable

    def _lane_by_lane(self, op: Op) -> Value:
        code = self._code
        given = [self._scalar_or_vector(value) for value in op.operands]
        pairs = zip(given, op.operands, strict=True)
        tables = {
            value: self._in_memory(value) for value, original in pairs if value.type is not original.type
        }
        stored = I8 if op.type is I1 else op.type
        results = None if op.type is VOID else code.variable(code.lanes_of(stored))
        with code.each_lane(self._storage.mask) as lane:
            operands = [code.get(code.item(tables[each], lane)) if each in tables else each for each in given]
            for position, original in enumerate(op.operands):
                if operands[position].type is not original.type:
                    operands[position] = code.cast("trunc", operands[position], I1)
            value = code.append(op.copy(operands))
            if results:
                code.set(code.item(results, lane), code.cast("zext", value, I8) if op.type is I1 else value)
        if not results:
            return value
        return code.op("trunc", code.mask_type, code.get(results)) if op.type is I1 else code.get(results)
