"""LLVM numbers with Python's operators, so that a formula is lowered as it is written. Needs no Numba."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from llvmlite import ir

from cuda_codegen.numba_target.lowering.emit import F32, F64, call


def _arithmetic(real: str, signed: str, unsigned: str = "", swap: bool = False) -> Callable[..., "Num"]:
    def apply(self: "Num", other: "Num | float") -> "Num":
        name = real if self.is_float else signed if self.signed else unsigned or signed
        operands = [self.ir, self.like(other).ir]
        return self.like(getattr(self.builder, name)(*(reversed(operands) if swap else operands)))

    return apply


def _comparison(symbol: str) -> Callable[..., "Num"]:
    def apply(self: "Num", other: "Num | float") -> "Num":
        real = "fcmp_unordered" if symbol == "!=" else "fcmp_ordered"
        name = real if self.is_float else "icmp_signed" if self.signed else "icmp_unsigned"
        return Num(self.builder, getattr(self.builder, name)(symbol, self.ir, self.like(other).ir), False)

    return apply


class Num:
    """A float, an integer or a truth value. The other operand has the same type, or is a Python number."""

    def __init__(self, builder: ir.IRBuilder, value: ir.Value, signed: bool = True) -> None:
        self.builder, self.ir, self.signed = builder, value, signed
        self.is_float = not isinstance(value.type, ir.IntType)
        self.bits: int = (32 if value.type == F32 else 64) if self.is_float else value.type.width

    def like(self, value: Any) -> "Num":
        if isinstance(value, Num):
            return value
        return Num(self.builder, value if isinstance(value, ir.Value) else self.ir.type(value), self.signed)

    __add__ = __radd__ = _arithmetic("fadd", "add")
    __mul__ = __rmul__ = _arithmetic("fmul", "mul")
    __sub__, __rsub__ = _arithmetic("fsub", "sub"), _arithmetic("fsub", "sub", swap=True)
    __truediv__, __rtruediv__ = _arithmetic("fdiv", ""), _arithmetic("fdiv", "", swap=True)
    __mod__ = _arithmetic("", "srem", "urem")
    __and__, __or__, __xor__ = (_arithmetic("", name) for name in ("and_", "or_", "xor"))
    __lshift__, __rshift__ = _arithmetic("", "shl"), _arithmetic("", "ashr", "lshr")
    __lt__, __le__, __gt__, __ge__ = map(_comparison, ("<", "<=", ">", ">="))
    __eq__, __ne__ = map(_comparison, ("==", "!="))  # type: ignore[assignment]

    def __bool__(self) -> bool:
        raise TypeError("the value is known only when the kernel runs: use where()")

    def __neg__(self) -> "Num":
        return self.like(-0.0 if self.is_float else 0) - self

    def __invert__(self) -> "Num":
        return self.like(self.builder.not_(self.ir))

    def __abs__(self) -> "Num":
        return libm("fabs", self) if self.is_float else where(self < 0, -self, self)

    def to(self, kind: ir.Type, signed: bool = True) -> "Num":
        """C's conversion. A float that becomes an integer must be within its range."""
        if kind == self.ir.type:
            return Num(self.builder, self.ir, signed)
        if isinstance(kind, ir.IntType):
            widen = "sext" if self.signed else "zext"
            name = f"fpto{'us'[signed]}i" if self.is_float else widen if kind.width > self.bits else "trunc"
        else:
            name = ("fpext" if kind == F64 else "fptrunc") if self.is_float else f"{'us'[self.signed]}itofp"
        return Num(self.builder, getattr(self.builder, name)(self.ir, kind), signed)

    def constant(self) -> float | None:
        """The value, if it is a constant and a small multiple of 0.25, which no cast can have changed."""
        value = self.ir
        while getattr(value, "opname", "") in ("fpext", "fptrunc", "sitofp"):
            value = value.operands[0]
        known = getattr(value, "constant", None)
        return known if isinstance(known, int | float) and abs(known) < 2**16 and known * 4 % 1 == 0 else None

    def reinterpreted(self) -> "Num":
        """The bits of a float as a signed integer, or the reverse."""
        kind = ir.IntType(self.bits) if self.is_float else F32 if self.bits == 32 else F64
        return Num(self.builder, self.builder.bitcast(self.ir, kind))

    @property
    def is_zero(self) -> "Num":
        return self == 0

    @property
    def isnan(self) -> "Num":
        return self != self

    @property
    def isinf(self) -> "Num":
        return abs(self) == float("inf")

    @property
    def isfinite(self) -> "Num":
        return abs(self) < float("inf")

    @property
    def signbit(self) -> "Num":
        return self.reinterpreted() < 0


def where(condition: Num, chosen: Num | float, other: Num | float) -> Num:
    model = chosen if isinstance(chosen, Num) else other
    assert isinstance(model, Num)
    return model.like(condition.builder.select(condition.ir, model.like(chosen).ir, model.like(other).ir))


def libm(name: str, first: Num, *others: Num | float, result: ir.Type | None = None) -> Num:
    """Calls the libdevice function for the precision of `first`."""
    symbol = f"__nv_{name}{'f' * (first.bits == 32)}"
    values = [first.like(value).ir for value in (first, *others)]
    return first.like(call(first.builder, symbol, result or first.ir.type, *values, attribute="readnone"))


def libm_outputs(symbol: str, result: ir.Type, args: Sequence[Num], outputs: Sequence[ir.Type]) -> list[Num]:
    """The result, unless it is void, and then what the function writes through its trailing pointers."""
    builder = args[0].builder
    with builder.goto_entry_block():
        builder.position_at_start(builder.block)
        slots = [builder.alloca(kind) for kind in outputs]
    returned = call(builder, symbol, result, *(arg.ir for arg in args), *slots)
    values = [returned] * (result != ir.VoidType()) + [builder.load(slot) for slot in slots]
    return [Num(builder, value) for value in values]


def unless(rare: Num, usual: Sequence[Num], otherwise: Callable[[], Sequence[Num]]) -> list[Num]:
    """`usual`, or the result of `otherwise`, which runs only when `rare` holds."""
    builder = rare.builder
    before = builder.block
    with builder.if_then(rare.ir):
        special, branch = otherwise(), builder.block
    merged = [value.like(builder.phi(value.ir.type)) for value in usual]
    for phi, first, second in zip(merged, usual, special, strict=True):
        phi.ir.add_incoming(first.ir, before)
        phi.ir.add_incoming(second.ir, branch)
    return merged


def loop(start: Sequence[Num], more: Callable[..., Num], step: Callable[..., Sequence[Num]]) -> list[Num]:
    """Replaces the state by `step(*state)` while `more(*state)` holds."""
    builder = start[0].builder
    before, (head, body, end) = builder.block, (builder.append_basic_block() for _ in range(3))
    builder.branch(head)
    builder.position_at_end(head)
    state = [value.like(builder.phi(value.ir.type)) for value in start]
    builder.cbranch(more(*state).ir, body, end)
    builder.position_at_end(body)
    for phi, first, following in zip(state, start, step(*state), strict=True):
        phi.ir.add_incoming(first.ir, before)
        phi.ir.add_incoming(following.ir, builder.block)
    builder.branch(head)
    builder.position_at_end(end)
    return state


@dataclass(frozen=True, eq=False)
class Complex:
    real: Num
    imag: Num

    def __iter__(self) -> Iterator[Num]:
        return iter((self.real, self.imag))

    def like(self, real: float, imag: float = 0.0) -> "Complex":
        return Complex(self.real.like(real), self.real.like(imag))

    def to(self, kind: ir.Type) -> "Complex":
        return Complex(self.real.to(kind), self.imag.to(kind))

    def replaced(self, condition: Num, real: Num | float, imag: Num | float) -> "Complex":
        return Complex(where(condition, real, self.real), where(condition, imag, self.imag))

    def conjugate(self) -> "Complex":
        return Complex(self.real, -self.imag)

    def __neg__(self) -> "Complex":
        return Complex(-self.real, -self.imag)

    def __abs__(self) -> Num:
        return libm("hypot", *self)

    def __add__(self, other: "Complex") -> "Complex":
        return Complex(self.real + other.real, self.imag + other.imag)

    def __sub__(self, other: "Complex") -> "Complex":
        return Complex(self.real - other.real, self.imag - other.imag)

    def __mul__(self, other: "Complex") -> "Complex":
        (a, b), (c, d) = self, other
        return Complex(a * c - b * d, a * d + b * c)

    def __truediv__(self, other: "Complex") -> "Complex":
        """Smith's method, which squares nothing. A zero divisor gives NumPy's infinities."""
        (a, b), (c, d) = self, other
        flat, zero = abs(c) >= abs(d), other.is_zero
        large, small = where(flat, c, d), where(flat, d, c)
        ratio = small / large
        real = where(flat, b, a) * ratio + where(flat, a, b)
        imag = where(flat, -a, b) * ratio + where(flat, b, -a)
        scale = where(zero, 0.0, large + small * ratio)
        return Complex(where(zero, a, real) / scale, where(zero, b, imag) / scale)

    @property
    def is_zero(self) -> Num:
        return (self.real == 0) & (self.imag == 0)

    @property
    def isnan(self) -> Num:
        return self.real.isnan | self.imag.isnan

    @property
    def isinf(self) -> Num:
        return self.real.isinf | self.imag.isinf

    @property
    def isfinite(self) -> Num:
        return self.real.isfinite & self.imag.isfinite
