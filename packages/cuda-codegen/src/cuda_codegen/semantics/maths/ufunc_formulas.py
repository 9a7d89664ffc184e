"""What each NumPy ufunc computes for one element, by the kind of its loop's type."""

import functools
import math
import operator
from collections.abc import Callable, Sequence

from cuda_codegen.ir.types import I8, I64
from cuda_codegen.semantics.data import Datum
from cuda_codegen.semantics.integers import exact
from cuda_codegen.semantics.maths import complex_formulas, real_formulas
from cuda_codegen.semantics.maths.arguments import known_as
from cuda_codegen.semantics.numbers import BOOL, Complex, Num, libm, number, where
from cuda_codegen.semantics.operators import compare_integers

Formula = Callable[..., Datum | Sequence[Datum]]

# By the ufunc's name and NumPy's letter for the kind: b, i (unsigned too), f or c.
FORMULAS: dict[tuple[str, str], Formula] = {}
_RELATIONS = {
    "less": "lt",
    "less_equal": "le",
    "greater": "gt",
    "greater_equal": "ge",
    "equal": "eq",
    "not_equal": "ne",
}


def _define(names: str, kinds: str, formula: Formula) -> None:
    FORMULAS.update({(name, kind): formula for name in names.split() for kind in kinds})


def _compare(relation: str, a: Num, b: Num) -> Num:
    holds: Callable[[Num, Num], Num] = getattr(operator, relation)
    return holds(a, b) if a.is_float else compare_integers(relation, a, b)


def _compare_complex(relation: str, a: Complex, b: Complex) -> Num:
    """By the real parts, and then by the imaginary ones."""
    ordered = where(a.real == b.real, _compare(relation, a.imag, b.imag), _compare(relation, a.real, b.real))
    return ordered if relation == "ne" else ordered & ~a.imag.isnan & ~b.imag.isnan


def extreme(relation: str, a: Num, b: Num) -> Num:
    """The one that has this relation to the other, or a NaN."""
    is_first = _compare(relation, a, b)
    return where(is_first | a.isnan if a.is_float else is_first, a, b)


def _complex_extreme(relation: str, a: Complex, b: Complex, skips_nan: bool = False) -> Complex:
    return b.replaced(_compare_complex(relation, a, b) | (b.isnan if skips_nan else a.isnan), *a)


def _floored(part: str, a: Num, b: Num) -> Num:
    """As `//` and `%` do it, in the width that they use."""
    name = f"divide_{part}_{'s' if a.signed else 'u'}_i64"
    return a.like(a.code.primitive(name, I64, a.to(I64).ir, b.to(I64).ir)).to(a.ir.type, a.signed)


def _truncated_remainder(a: Num, b: Num) -> Num:
    return a % where((b == 0) | (b == -1) if b.signed else b == 0, 1, b)


def _shift(left: bool, a: Num, count: Num) -> Num:
    within = count.to(count.ir.type, signed=False) < a.bits
    if not left and a.signed:
        return a >> where(within, count, a.bits - 1)
    return where(within, a << count if left else a >> count, 0)


def _sign(x: Num) -> Num:
    return where(x > 0, 1, where(x < 0, -1, where(x == 0, 0, x)))


def _direction(z: Complex) -> Complex:
    magnitude = abs(z)
    return Complex(z.real / magnitude, z.imag / magnitude).replaced(z.is_zero, 0.0, 0.0)


def _log_of_sum(exp: str, scale: float, a: Num, b: Num) -> Num:
    larger = where(a > b, a, b)
    total = larger + libm("log1p", libm(exp, where(a == b, 0.0, -abs(a - b)))) * scale
    return known_as(f"logadd{exp}", [total], [a, b])[0]


def _spacing(x: Num) -> Num:
    return where(x.isinf, math.nan, libm("nextafter", x, where(x < 0, -math.inf, x.like(math.inf))) - x)


def _bit_count(n: Num) -> Num:
    return exact.bit_count(exact.from_signed(n.to(I64)) if n.signed else exact.natural(n)).to(I8)


def _always(holds: bool) -> Formula:
    return lambda n: number(n.code, BOOL, holds)


_REAL_AND_COMPLEX = """sin cos tan sinh cosh tanh arcsin arccos arctan arcsinh arccosh arctanh
    exp exp2 expm1 log log2 log10 log1p sqrt"""
_ONLY_REAL = "arctan2 cbrt ceil copysign fabs floor fmax fmin fmod hypot nextafter rint trunc"

for _name in f"{_REAL_AND_COMPLEX} {_ONLY_REAL}".split():
    _define(_name, "f", functools.partial(real_formulas.elementary, _name.replace("arc", "a")))
for _name in _REAL_AND_COMPLEX.split():
    _define(_name, "c", getattr(complex_formulas, _name.replace("arc", "a")))
for _name, _relation in _RELATIONS.items():
    _define(_name, "bif", functools.partial(_compare, _relation))
    _define(_name, "c", functools.partial(_compare_complex, _relation))
for _name, _relation in (("max", "ge"), ("min", "le")):
    _define(f"{_name}imum", "bif", functools.partial(extreme, _relation))
    _define(f"{_name}imum", "c", functools.partial(_complex_extreme, _relation))
    _define(f"f{_name}", "bi", functools.partial(extreme, _relation))
    _define(f"f{_name}", "c", functools.partial(_complex_extreme, _relation, skips_nan=True))
for _name in ("isnan", "isinf", "isfinite"):
    _define(_name, "fc", operator.attrgetter(_name))
    _define(_name, "bi", _always(_name == "isfinite"))

_define("add", "ifc", operator.add)
_define("subtract", "ifc", operator.sub)
_define("multiply", "bifc", operator.mul)
_define("divide", "f", real_formulas.divide)
_define("divide", "c", operator.truediv)
_define("negative", "ifc", operator.neg)
_define("positive", "ifc", lambda x: x)
_define("conjugate", "if", lambda x: x)
_define("conjugate", "c", Complex.conjugate)
_define("absolute", "fc", abs)
_define("absolute", "bi", lambda n: abs(n) if n.signed else n)
_define("square", "ifc", lambda x: x * x)
_define("reciprocal", "i", lambda n: where(n == 0, 0, real_formulas.integer_power(n, -1)))
_define("reciprocal", "f", lambda x: 1 / x)
_define("reciprocal", "c", lambda z: z.like(1) / z)
_define("sign", "if", _sign)
_define("sign", "c", _direction)
_define("power", "i", real_formulas.integer_power)
_define("power float_power", "f", real_formulas.power)
_define("power float_power", "c", complex_formulas.power)

_define("floor_divide", "i", functools.partial(_floored, "quotient"))
_define("floor_divide", "f", lambda a, b: real_formulas.floored_divmod(a, b)[0])
_define("remainder", "i", functools.partial(_floored, "remainder"))
_define("remainder", "f", lambda a, b: real_formulas.floored_divmod(a, b)[1])
_define("divmod", "i", lambda a, b: (_floored("quotient", a, b), _floored("remainder", a, b)))
_define("divmod", "f", real_formulas.floored_divmod)
_define("fmod", "i", _truncated_remainder)
_define("gcd", "i", real_formulas.gcd)
_define("lcm", "i", real_formulas.lcm)

_define("floor ceil trunc", "bi", lambda n: n)
_define("rint", "c", lambda z: Complex(*(libm("rint", part) for part in z)))
_define("degrees rad2deg", "f", real_formulas.degrees)
_define("radians deg2rad", "f", real_formulas.radians)
_define("logaddexp", "f", functools.partial(_log_of_sum, "exp", 1.0))
_define("logaddexp2", "f", functools.partial(_log_of_sum, "exp2", 1 / math.log(2)))
_define("heaviside", "f", lambda x, at_zero: where(x == 0, at_zero, where(x < 0, 0.0, _sign(x))))
_define("signbit", "f", lambda x: x.signbit)
_define("spacing", "f", _spacing)
_define("ldexp", "f", real_formulas.ldexp)
_define("frexp", "f", real_formulas.frexp)
_define("modf", "f", real_formulas.modf)

_define("add", "b", operator.or_)
_define("bitwise_and", "bi", operator.and_)
_define("bitwise_or", "bi", operator.or_)
_define("bitwise_xor", "bi", operator.xor)
_define("bitwise_count", "i", _bit_count)
_define("invert", "bi", operator.invert)
_define("left_shift", "i", functools.partial(_shift, True))
_define("right_shift", "i", functools.partial(_shift, False))
_define("logical_and", "bifc", lambda a, b: ~(a.is_zero | b.is_zero))
_define("logical_or", "bifc", lambda a, b: ~(a.is_zero & b.is_zero))
_define("logical_xor", "bifc", lambda a, b: a.is_zero ^ b.is_zero)
_define("logical_not", "bifc", lambda a: a.is_zero)
