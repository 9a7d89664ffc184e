"""What an operation is equal to, where constants or an identity settle that.

These rules decide which float products are left to be fused, so they are part of a kernel's bits. They
follow LLVM's, which Numba's code has passed through. Primitives and library calls are never folded.
"""

import math
import operator
import struct
from collections.abc import Callable, Sequence

from cuda_codegen.ir.ops import CASTS, INTEGER_ARITHMETIC, Compare, Op
from cuda_codegen.ir.types import F32, F64, I1, I32, I64, Float, Int, Type
from cuda_codegen.ir.values import (
    FALSE,
    TRUE,
    FloatConstant,
    IntConstant,
    Value,
    integer,
    real,
)

_MODULAR: dict[str, Callable[[int, int], int]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
}
_FLOAT: dict[str, Callable[[float, float], float]] = {
    "fadd": operator.add,
    "fsub": operator.sub,
    "fmul": operator.mul,
}
_RELATIONS: dict[str, Callable[[float, float], bool]] = {
    name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")
}
# The second operand that leaves the first as it is.
_NEUTRAL = {"add": 0, "sub": 0, "or": 0, "xor": 0, "shl": 0, "lshr": 0, "ashr": 0}
_NEUTRAL |= {"mul": 1, "udiv": 1, "sdiv": 1, "and": -1}
_FLOAT_NEUTRAL = {"fadd": -0.0, "fsub": 0.0, "fmul": 1.0, "fdiv": 1.0}
_ABSORBING = {"mul": 0, "and": 0, "or": -1}
_COMMUTATIVE = frozenset({"add", "mul", "and", "or", "xor", "fadd", "fmul"})
_UNDONE_BY = {"sext": "trunc", "zext": "trunc", "fpext": "fptrunc", "bitcast": "bitcast"}
_PACKED = {I32: "i", I64: "q", F32: "f", F64: "d"}


def folded(op: Op, operands: Sequence[Value]) -> Value | None:
    """A constant or an earlier value that `op` would give with these operands."""
    code = op.code
    if code in INTEGER_ARITHMETIC:
        return _integer_arithmetic(code, op.type, *operands) if isinstance(op.type, Int) else None
    if code in _FLOAT_NEUTRAL:
        return _float_arithmetic(code, op.type, *operands) if op.type in (F32, F64) else None
    if code in CASTS:
        return _cast(code, op.type, operands[0])
    if isinstance(op, Compare) and op.type is I1:
        compare = _integer_comparison if code == "icmp" else _float_comparison
        holds = compare(op.predicate, *operands)
        return None if holds is None else integer(I1, holds)
    if code == "select":
        return _select(*operands)
    if code == "fneg" and isinstance(operands[0], FloatConstant):
        return real(op.type, -operands[0].value)
    return operands[0] if code == "freeze" else None


def _select(condition: Value, chosen: Value, other: Value) -> Value | None:
    if condition is TRUE or chosen is other:
        return chosen
    if condition is FALSE:
        return other
    return condition if chosen is TRUE and other is FALSE and condition.type is I1 else None


def evaluate(code: str, kind: Int, a: int, b: int) -> int | None:
    """Integer arithmetic, before it wraps. None where it is undefined."""
    if code in _MODULAR:
        return _MODULAR[code](a, b)
    if code in ("udiv", "urem", "lshr"):
        a = kind.unsigned(a)
    if code in ("shl", "lshr", "ashr"):
        if not 0 <= b < kind.bits:
            return None
        return a << b if code == "shl" else a >> b
    if b == 0:
        return None
    b = kind.unsigned(b) if code[0] == "u" else b
    quotient = abs(a) // abs(b)
    if (a < 0) != (b < 0):
        quotient = -quotient
    return quotient if code.endswith("div") else a - quotient * b


def _integer_arithmetic(code: str, kind: Int, a: Value, b: Value) -> Value | None:
    if isinstance(a, IntConstant):
        if isinstance(b, IntConstant):
            result = evaluate(code, kind, a.value, b.value)
            return None if result is None else integer(kind, result)
        if code in _COMMUTATIVE:
            a, b = b, a
        elif a.value == 0 and code != "sub":
            return a
    if isinstance(b, IntConstant):
        if code in _NEUTRAL and b.value == kind.wrap(_NEUTRAL[code]):
            return a
        if code in _ABSORBING and b.value == kind.wrap(_ABSORBING[code]):
            return b
    elif a is b and code in ("and", "or"):
        return a
    elif a is b and code in ("sub", "xor"):
        return integer(kind, 0)
    return None


def _quotient(a: float, b: float) -> float:
    if b != 0:
        return a / b
    return math.nan if a == 0 else math.copysign(math.inf, a) * math.copysign(1, b)


def _float_arithmetic(code: str, kind: Type, a: Value, b: Value) -> Value | None:
    for operand in (a, b):
        if isinstance(operand, FloatConstant) and math.isnan(operand.value):
            return operand
    if isinstance(a, FloatConstant):
        if isinstance(b, FloatConstant):
            # A float64 has over twice a float32's digits, so rounding twice gives what rounding once does.
            result = _FLOAT.get(code, _quotient)(a.value, b.value)
            return real(kind, math.nan if math.isnan(result) else result)
        if code in _COMMUTATIVE:
            a, b = b, a
        elif code == "fsub" and a is real(kind, -0.0) and isinstance(b, Op) and b.code == "fsub":
            return b.operands[1] if b.operands[0] is a else None
    return a if isinstance(b, FloatConstant) and b is real(kind, _FLOAT_NEUTRAL[code]) else None


def _nearest_float(number: int, kind: Type) -> Value:
    """Rounds once: the bits that a float64 cannot hold only break a float32's tie."""
    lost = abs(number).bit_length() - 53
    if kind is F32 and lost > 0 and abs(number) % (1 << lost):
        number = (number >> lost | 1) << lost
    return real(kind, float(number))


def _cast(code: str, kind: Type, value: Value) -> Value | None:
    if value.type is kind:
        return value
    if isinstance(value, Op):
        undone = _UNDONE_BY.get(value.code) == code and value.operands[0].type is kind
        return value.operands[0] if undone else None
    if not isinstance(value, IntConstant | FloatConstant) or not (
        isinstance(kind, Int) or kind in (F32, F64)
    ):
        return None
    number = value.value
    if code == "bitcast":
        (number,) = struct.unpack(_PACKED[kind], struct.pack(_PACKED[value.type], number))
        if math.isnan(number):  # its payload may not survive
            return None
    elif isinstance(value, IntConstant):
        if code in ("zext", "uitofp"):
            number = value.type.unsigned(value.value)
        elif value.type is I1:
            number = -number
        if isinstance(kind, Float):
            return _nearest_float(int(number), kind)
    elif isinstance(kind, Int) and not math.isfinite(number):
        return None
    return integer(kind, int(number)) if isinstance(kind, Int) else real(kind, number)


def _possible(value: Value, unsigned: bool) -> tuple[int, int]:
    """Bounds that an integer's own operation shows."""
    kind = value.type
    assert isinstance(kind, Int)
    low, high = kind.limits
    match value:
        case IntConstant(number):
            low = high = number
        case Op("zext", [Value(type=Int(bits))]):
            low, high = 0, (1 << bits) - 1
        case Op("sext", [Value(type=Int(bits) as narrow)]) if bits > 1:
            low, high = narrow.limits
        case Op("and", [_, IntConstant(mask)]) if mask >= 0:
            low, high = 0, mask
    if not unsigned or low >= 0:
        return low, high
    return (kind.unsigned(low), kind.unsigned(high)) if high < 0 else (0, kind.unsigned(-1))


def _integer_comparison(predicate: str, a: Value, b: Value) -> bool | None:
    relation = _RELATIONS[predicate[-2:]]
    if a is b:
        return relation(0, 0)
    if not isinstance(a, IntConstant) and not isinstance(b, IntConstant):
        return None
    if a.type is I1 and predicate[0] == "s":
        return None
    a_low, a_high = _possible(a, predicate[0] == "u")
    b_low, b_high = _possible(b, predicate[0] == "u")
    if predicate in ("eq", "ne"):
        return predicate == "ne" if a_high < b_low or b_high < a_low else None
    holds = relation(a_low, b_high)
    return holds if holds == relation(a_high, b_low) else None


def _float_comparison(predicate: str, a: Value, b: Value) -> bool | None:
    if any(isinstance(each, FloatConstant) and math.isnan(each.value) for each in (a, b)):
        return predicate[0] == "u"
    if not (isinstance(a, FloatConstant) and isinstance(b, FloatConstant)):
        return None
    if predicate in ("ord", "uno"):
        return predicate == "ord"
    return _RELATIONS[predicate[1:]](a.value, b.value)
