"""The derivative of each operation on numbers, as a table of its slope along each operand."""

import math
import re
from collections.abc import Callable, Sequence

from cuda_codegen.ir.ops import Call, Compare, Op
from cuda_codegen.ir.types import F32, F64, I16, I32, I64, Float, Type
from cuda_codegen.ir.values import IntConstant, Value
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.numbers import Num, libm, where
from cuda_codegen.transforms.gradient import formulas

_SIGN_BIT, _OTHER_BITS = -0x8000, 0x7FFF


def gradient_type(kind: Type) -> Float:
    """An integer can hold the bits of a float. Gradients of 16-bit floats are worked out in 32 bits."""
    return F64 if kind in (F64, I64) else F32


class Point:
    """Where an operation is differentiated: its operands `x`, `y` and `z`, and its `result`.

    Each is fetched only if a formula asks for it, since it may have to be stored.
    """

    def __init__(self, code: Code, op: Op, fetch: Callable[[Value], Value]) -> None:
        self.code, self.op, self._fetch = code, op, fetch

    def _number(self, value: Value) -> Num:
        found = self._fetch(value)
        if found.type is I16 and self.op.primitive[:1] == ("half",):
            found = self.code.primitive(f"half_widen_{self.op.primitive[2]}_f32", F32, found)
        return Num(self.code, found)

    def operand(self, position: int) -> Num:
        return self._number(self.op.operands[position])

    @property
    def x(self) -> Num:
        return self.operand(0)

    @property
    def y(self) -> Num:
        return self.operand(1)

    @property
    def result(self) -> Num:
        return self._number(self.op)

    def of_x(self, function: str) -> Num:
        """A function of the first operand, which is approximate if the operation is."""
        is_fast = isinstance(self.op, Call) and "fast_" in self.op.callee.name
        return libm(f"fast_{function}" if is_fast else function, self.x)

    def inverse(self, value: Num) -> Num:
        if isinstance(self.op, Call) and "fast_" in self.op.callee.name:
            return libm("fast_fdivide", value.like(1), value)
        return 1 / value


Formula = Callable[[Point], Num]
Slope = Formula | float  # 0 where the result is constant between its steps


def _sign(x: Num) -> Num:
    return where(x == 0, 0, libm("copysign", x.like(1), x))


def _extreme(position: int) -> Formula:
    """Equal operands share the gradient. A NaN is skipped."""
    return lambda at: where(
        at.operand(position) == at.result, where(at.x == at.y, at.x.like(0.5), 1), at.x.like(0)
    )


def _length(position: int) -> Formula:
    return lambda at: where(at.result == 0, 0, at.operand(position) / at.result)


def _inverse_length(position: int) -> Formula:
    return lambda at: -at.operand(position) * at.result * at.result * at.result


def _over_squared_length(at: Point, numerator: Num) -> Num:
    length = libm("hypot", at.x, at.y)
    return numerator / length / length


def _power_by_base(at: Point) -> Num:
    exponent = at.y.to(at.x.ir.type)
    return where(exponent == 0, 0, exponent * libm("pow", at.x, exponent - 1))


def _bell(x: Num, scale: float, width: float = 1) -> Num:
    return libm("exp", x * x * -width) * scale


def _digamma(x: Num) -> Num:
    """By reflection and recurrence to past 10, where the asymptotic series has a float64's digits."""
    wide = x.to(F64)
    shifted, total = where(wide < 0.5, 1 - wide, wide), wide.like(0)
    for _ in range(10):
        shifted, total = shifted + 1, total - 1 / shifted
    inverse_square, series = 1 / (shifted * shifted), wide.like(0)
    for coefficient in (1 / 12, -691 / 32760, 1 / 132, -1 / 240, 1 / 252, -1 / 120, 1 / 12):
        series = (series + coefficient) * inverse_square
    total = total + libm("log", shifted) - 0.5 / shifted - series
    reflection = libm("cospi", wide) / libm("sinpi", wide) * math.pi
    return where(wide < 0.5, total - reflection, total).to(x.ir.type)


def _bessel(name: str, order: Num, x: Num) -> Num:
    """Of the function of this order, from its neighbours."""

    def of_order(n: Num) -> Num:
        symbol = f"__nv_{name}f" if x.bits == 32 else f"__nv_{name}"
        return x.like(x.code.call(symbol, x.ir.type, n.ir, x.ir, pure=True))

    above = of_order(order + 1)
    return where(order == 0, -above, (of_order(abs(order - 1)) - above) * 0.5)


def _of_order(name: str, order: int) -> Formula:
    return lambda at: _bessel(name, at.x.like(order).to(I32), at.x)


def _whole_quotient(at: Point) -> Num:
    return -libm("rint", (at.x - at.result) / at.y)


def _scale(at: Point) -> Num:
    return libm("ldexp", at.x.like(1), at.y)


_ROOT_PI = math.sqrt(math.pi)
_CONVERSIONS = """fpext fptrunc bitcast freeze widen round_half hide opaque double2float float2half half2float
    float_as_int float_as_uint int_as_float uint_as_float double_as_longlong longlong_as_double"""
_STEPS = """ceil floor trunc rint round nearbyint logb ilogb llrint llround finite isfinited isinf isinfd
    isnan isnand signbit signbitd float2int float2uint float2ll float2ull double2int double2uint double2ll
    double2ull fptosi fptoui truncate stop"""
_SLOPES: dict[str, Sequence[Slope]] = {
    "add": (1, 1),
    "sub": (1, -1),
    "neg": (-1,),
    "mul": (lambda at: at.y, lambda at: at.x),
    "fma": (lambda at: at.y, lambda at: at.x, 1),
    "div": (lambda at: at.inverse(at.y), lambda at: -at.result * at.inverse(at.y)),
    "rcp": (lambda at: -at.result * at.result,),
    "fmod remainder remquo rem": (1, _whole_quotient, 0),
    "fabs": (lambda at: _sign(at.x),),
    "copysign": (lambda at: libm("copysign", at.x.like(1), at.x) * libm("copysign", at.x.like(1), at.y), 0),
    "fmax fmin": (_extreme(0), _extreme(1)),
    "fdim": (lambda at: where(at.x > at.y, at.x.like(1), 0), lambda at: where(at.x > at.y, at.x.like(-1), 0)),
    "saturate": (lambda at: where((at.x > 0) & (at.x < 1), at.x.like(1), 0),),
    "nextafter modf": (1, 0),
    "ldexp scalbn": (_scale, 0),
    "frexp": (lambda at: where(at.x == 0, 1, at.result / at.x), 0),
    "sqrt": (lambda at: 0.5 / at.result,),
    "rsqrt": (lambda at: at.result * at.result * at.result * -0.5,),
    "cbrt": (lambda at: (1 / 3) / (at.result * at.result),),
    "rcbrt": (lambda at: at.result / at.x * (-1 / 3),),
    "hypot norm3d norm4d": [_length(position) for position in range(4)],
    "rhypot rnorm3d rnorm4d": [_inverse_length(position) for position in range(4)],
    "pow": (_power_by_base, lambda at: where(at.x == 0, 0, at.result * libm("log", at.x))),
    "powi": (_power_by_base, 0),
    "exp": (lambda at: at.result,),
    "exp2": (lambda at: at.result * math.log(2),),
    "exp10": (lambda at: at.result * math.log(10),),
    "expm1": (lambda at: at.of_x("exp"),),
    "log": (lambda at: at.inverse(at.x),),
    "log2": (lambda at: at.inverse(at.x * math.log(2)),),
    "log10": (lambda at: at.inverse(at.x * math.log(10)),),
    "log1p": (lambda at: 1 / (at.x + 1),),
    "sin": (lambda at: at.of_x("cos"),),
    "cos": (lambda at: -at.of_x("sin"),),
    "tan": (lambda at: at.result * at.result + 1,),
    "sinpi": (lambda at: at.of_x("cospi") * math.pi,),
    "cospi": (lambda at: at.of_x("sinpi") * -math.pi,),
    "asin": (lambda at: libm("rsqrt", (1 - at.x) * (1 + at.x)),),
    "acos": (lambda at: -libm("rsqrt", (1 - at.x) * (1 + at.x)),),
    "atan": (lambda at: 1 / (at.x * at.x + 1),),
    "atan2": (lambda at: _over_squared_length(at, at.y), lambda at: _over_squared_length(at, -at.x)),
    "sinh": (lambda at: at.of_x("cosh"),),
    "cosh": (lambda at: at.of_x("sinh"),),
    "tanh": (lambda at: (1 - at.result) * (1 + at.result),),
    "asinh": (lambda at: 1 / libm("hypot", at.x, 1),),
    "acosh": (lambda at: libm("rsqrt", at.x - 1) * libm("rsqrt", at.x + 1),),
    "atanh": (lambda at: 1 / ((1 - at.x) * (1 + at.x)),),
    "erf": (lambda at: _bell(at.x, 2 / _ROOT_PI),),
    "erfc": (lambda at: _bell(at.x, -2 / _ROOT_PI),),
    "erfcx": (lambda at: at.x * at.result * 2 - 2 / _ROOT_PI,),
    "erfinv": (lambda at: _bell(at.result, _ROOT_PI / 2, -1),),
    "erfcinv": (lambda at: _bell(at.result, -_ROOT_PI / 2, -1),),
    "normcdf": (lambda at: _bell(at.x, 1 / math.sqrt(math.tau), 0.5),),
    "normcdfinv": (lambda at: _bell(at.result, math.sqrt(math.tau), -0.5),),
    "lgamma": (lambda at: _digamma(at.x),),
    "tgamma": (lambda at: at.result * _digamma(at.x),),
    "j0": (lambda at: -at.of_x("j1"),),
    "y0": (lambda at: -at.of_x("y1"),),
    "j1": (_of_order("jn", 1),),
    "y1": (_of_order("yn", 1),),
    "jn": (0, lambda at: _bessel("jn", at.x, at.y)),
    "yn": (0, lambda at: _bessel("yn", at.x, at.y)),
    "cyl_bessel_i0": (lambda at: at.of_x("cyl_bessel_i1"),),
    "cyl_bessel_i1": (lambda at: where(at.x == 0, 0.5, at.of_x("cyl_bessel_i0") - at.result / at.x),),
    _CONVERSIONS: (1,),
    _STEPS: (0,),
    "slope": (1, lambda at: at.operand(2), 0),
}
_SLOPES = {name: slopes for names, slopes in _SLOPES.items() for name in names.split()}
_SPELLINGS = {"fdivide": "div", "frsqrt": "rsqrt"} | {
    f"{precision}{name}": name
    for name in ("add", "sub", "mul", "div", "rcp", "sqrt", "neg", "rem")
    for precision in "fd"
}
_SMOOTH = {"add", "sub", "neg", "mul", "fma", "div", "sqrt", "rsqrt", "fpext", "fptrunc"}
_SMOOTH |= {"exp", "expm1", "log", "log1p", "sin", "cos", "tanh", "atan", "erf"}
# Where their slope is 0 they stop even an infinite gradient, as a branch does: `sqrt(max(x, 0))`.
GATES = ("fmax", "fmin", "fdim", "saturate")
_WITH_OUTPUTS = ("sincos", "sincospi")


def function_of(op: Op) -> str:
    """Its name in the table, whatever its precision and its rounding."""
    if not isinstance(op, Call):
        return _SPELLINGS.get(op.code, op.code) if op.code[0] == "f" or op.code == "bitcast" else ""
    if op.primitive[:1] == ("half",):
        return op.primitive[1].replace("round", "round_half")
    if op.primitive:
        return op.primitive[0]
    found = re.fullmatch(r"(?:__nv_(?:fast_)?|llvm\.)(\w+?)(?:_r[nzud]|\.f32|\.f64)?", op.callee.name)
    name = found[1] if found else ""
    if name not in _SLOPES and name not in _WITH_OUTPUTS:
        name = name.removesuffix("f")
    return _SPELLINGS.get(name, name)


def is_smooth(op: Op) -> bool:
    """Whether the last bits of its operands can only change the last bits of its result and its slopes."""
    return isinstance(op.type, Float) and function_of(op) in _SMOOTH


def _on_half_bits(op: Op) -> Sequence[Slope] | None:
    """16-bit floats travel in wider words, and change their sign by its bit."""
    match op:
        case Op("zext" | "trunc", [operand]) if {op.type, operand.type} == {I16, I32}:
            return (1,)
        case Op("xor", [_, IntConstant(bits)]) if op.type is I16 and bits == _SIGN_BIT:
            return -1, 0
        case Op("and", [_, IntConstant(bits)]) if op.type is I16 and bits == _OTHER_BITS:
            return lambda at: where((at.x & _OTHER_BITS) == 0, 0, (at.x >> 15 | 1).to(F32)), 0
    return None


def _of_known_function(function: str, part: int) -> Sequence[Slope]:
    def along(position: int) -> Formula:
        return lambda at: formulas.slope(
            function, part, position, [at.operand(each) for each in range(1, len(at.op.operands))]
        )

    return 0, *map(along, range(formulas.argument_count(function)))


def slopes_of(op: Op) -> Sequence[Slope] | None:
    """One for each operand, as far as any has one. None for an operation that has no derivative."""
    if isinstance(op, Compare):
        return 0, 0
    if op.primitive[:1] == ("known",):
        return _of_known_function(op.primitive[1], int(op.primitive[2]))
    if op.primitive[:2] == ("half", "round") and op.primitive[3][0] != "f":  # of an integer
        return (0,)
    return _SLOPES.get(function_of(op)) or _on_half_bits(op)
