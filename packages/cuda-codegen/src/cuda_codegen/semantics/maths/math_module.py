"""The `math` and `cmath` modules. As in numba.cuda, `floor`, `ceil` and `trunc` give floats."""

import cmath
import functools
import math
from collections.abc import Callable, Container, Sequence
from operator import attrgetter

from cuda_codegen.ir.types import I32, I64
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.data import Datum, Tuple
from cuda_codegen.semantics.maths import complex_formulas, real_formulas
from cuda_codegen.semantics.maths.arguments import Scalar, as_floats, in_64_bits
from cuda_codegen.semantics.maths.real_formulas import elementary
from cuda_codegen.semantics.numbers import INT8, INT16, INT32, Num, as_complex, complex_for, libm
from cuda_codegen.semantics.operators import is_integer
from cuda_codegen.semantics.registry import builtin

Formula = Callable[..., Datum | Sequence[Datum]]

# The functions that libdevice has under the same name, by their number of arguments.
_LIBRARY = {
    1: """acos acosh asin asinh atan atanh cbrt ceil cos cosh erf erfc exp exp2 expm1 fabs floor lgamma
        log log10 log1p log2 sin sinh sqrt tan tanh trunc""",
    2: "atan2 copysign fmod hypot nextafter remainder",
    3: "fma" if hasattr(math, "fma") else "",
}
_CMATH = "acos acosh asin asinh atan atanh cos cosh exp log10 sin sinh sqrt tan tanh"


def _as_datum(result: Datum | Sequence[Datum]) -> Datum:
    return result if isinstance(result, Datum) else Tuple(result)


def _define_real(function: object, count: int, formula: Formula) -> None:
    """`formula` gets the arguments in their common float type."""

    @builtin(function)
    def on_reals(code: Code, *values: Num) -> Datum | None:
        return _as_datum(formula(*as_floats(*values))) if len(values) == count else None


def _define_complex(function: object, formula: Formula, counts: Container[int] = (1,)) -> None:
    """`formula` gets the arguments in their common complex type."""

    @builtin(function)
    def on_numbers(code: Code, *values: Scalar) -> Datum | None:
        if len(values) not in counts:
            return None
        kind = complex_for(*values)
        return _as_datum(formula(*(as_complex(value, kind) for value in values)))


def _logarithm(x: Num, base: Num) -> Num:
    return elementary("log", x) / elementary("log", base)


def _is_close(a: Num, b: Num) -> Num:
    """With the default tolerances."""
    difference = abs(a - b)
    return (a == b) | (difference.isfinite & (difference <= libm("fmax", abs(a), abs(b)) * 1e-9))


for _count, _names in _LIBRARY.items():
    for _name in _names.split():
        _define_real(getattr(math, _name), _count, functools.partial(elementary, _name))
for _name in ("isnan", "isinf", "isfinite"):
    _define_real(getattr(math, _name), 1, attrgetter(_name))
    _define_complex(getattr(cmath, _name), attrgetter(_name))
for _name in ("degrees", "radians", "modf", "frexp"):
    _define_real(getattr(math, _name), 1, getattr(real_formulas, _name))
_define_real(math.gamma, 1, functools.partial(elementary, "tgamma"))
_define_real(math.isclose, 2, _is_close)
_define_real(math.log, 2, _logarithm)
_define_real(math.hypot, 3, functools.partial(elementary, "norm3d"))
_define_real(math.hypot, 4, functools.partial(elementary, "norm4d"))

for _name in _CMATH.split():
    _define_complex(getattr(cmath, _name), getattr(complex_formulas, _name))
_define_complex(cmath.log, complex_formulas.log, counts=(1, 2))
_define_complex(cmath.phase, complex_formulas.phase)
_define_complex(cmath.polar, lambda z: (abs(z), complex_formulas.phase(z)))
_define_real(cmath.rect, 2, complex_formulas.rect)


@builtin(math.pow)
def _pow(code: Code, base: Num, exponent: Num) -> Num:
    if base.is_float and exponent.kind in (INT8, INT16, INT32):
        return libm("powi", base, exponent.to(I32))
    return real_formulas.power(*as_floats(base, exponent))


@builtin(math.ldexp)
def _ldexp(code: Code, x: Num, exponent: Num) -> Num | None:
    return None if exponent.is_float else real_formulas.ldexp(as_floats(x)[0], in_64_bits(exponent))


def _define_divisibility(function: object, formula: Callable[[Num, Num], Num]) -> None:
    @builtin(function)
    def on_integers(code: Code, *values: Num) -> Num | None:
        if len(values) < 2 or not is_integer(*values):
            return None
        # A magnitude always fits the unsigned type, so each argument keeps its own sign until then.
        wide = [in_64_bits(value) for value in values]
        return functools.reduce(formula, wide).to(I64, signed=all(value.signed for value in wide))


_define_divisibility(math.gcd, real_formulas.gcd)
_define_divisibility(math.lcm, real_formulas.lcm)
