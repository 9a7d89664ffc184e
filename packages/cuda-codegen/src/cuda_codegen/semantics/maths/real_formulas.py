"""Functions of real numbers that are more than one call of libdevice."""

import functools
import math
import operator
from collections.abc import Callable
from typing import TypeVar, cast

from cuda_codegen.ir.types import F64, I32, I64, VOID, Type
from cuda_codegen.semantics.numbers import Complex, Num, libm, libm_outputs, loop, unless, where

N = TypeVar("N", Num, Complex)

# Past this exponent, the rounding errors of repeated squaring outgrow those of pow.
SQUARING_LIMIT = 2**16
_APPROXIMATED = frozenset({"sin", "cos", "tan", "tanh", "exp", "log", "log2", "log10", "pow"})


def is_approximate(x: Num) -> bool:
    """fastmath has approximations only for float32."""
    return x.code.fastmath and x.bits == 32


def elementary(name: str, x: Num, *others: Num) -> Num:
    """libdevice's function, or under fastmath its approximation."""
    return libm(f"fast_{name}" if is_approximate(x) and name in _APPROXIMATED else name, x, *others)


def divide(x: Num, y: Num) -> Num:
    return libm("fast_fdivide", x, y) if is_approximate(x) else x / y


def _small_constant(x: Num) -> float | None:
    """The number as written, if it is a small multiple of 0.25, which no cast can have changed."""
    constant = x.origin.constant
    if x.code.debug and isinstance(constant, float):  # Numba then keeps every value in memory
        return None
    is_small = constant is not None and abs(constant) < 2**16 and constant * 4 % 1 == 0
    return constant if is_small else None


def _with_outputs(name: str, result: Type, x: Num, *outputs: Type) -> list[Num]:
    return libm_outputs(f"__nv_{name}f" if x.bits == 32 else f"__nv_{name}", result, [x], outputs)


def sincos(x: Num) -> list[Num]:
    return _with_outputs("sincos", VOID, x, x.ir.type, x.ir.type)


def frexp(x: Num) -> list[Num]:
    return _with_outputs("frexp", x.ir.type, x, I32)


def modf(x: Num) -> list[Num]:
    whole = libm("trunc", x)
    return [libm("copysign", where(x.isinf, 0.0, x - whole), x), whole]


def clamp(n: Num, low: int, high: int) -> Num:
    n = where(n > high, high, n)
    return where(n < low, low, n) if n.signed else n


def ldexp(x: Num, exponent: Num) -> Num:
    return libm("ldexp", x, clamp(exponent, -4096, 4096).to(I32))


def degrees(x: Num) -> Num:
    return x * (180 / math.pi)


def radians(x: Num) -> Num:
    return x * (math.pi / 180)


def floored_divmod(x: Num, y: Num) -> tuple[Num, Num]:
    """Python's divmod, with NumPy's answers for a zero divisor."""
    known = abs(_small_constant(y) or 0)
    # A power of two divides exactly, which spares fmod's loop over the bits.
    exact = known >= 1 and math.frexp(known)[0] == 0.5
    left = x - libm("trunc", x * (1 / known)) * known if exact else libm("fmod", x, y)
    crosses = (left != 0) & ((left < 0) ^ (y < 0))
    quotient = (x - left) / y
    quotient = where(crosses, quotient - 1, quotient)
    whole = libm("floor", quotient)  # only rounding keeps the quotient from being an integer
    whole = where(y == 0, x * math.inf, where(quotient - whole > 0.5, whole + 1, whole))
    sign = x * libm("copysign", y.like(1.0), y)
    return libm("copysign", whole, sign), libm("copysign", where(crosses, left + y, left), y)


def _magnitude(n: Num) -> Num:
    """Unsigned, so that it holds that of the least integer too."""
    return (abs(n) if n.signed else n).to(n.ir.type, signed=False)


def gcd(a: Num, b: Num) -> Num:
    return loop([_magnitude(a), _magnitude(b)], lambda m, n: n != 0, lambda m, n: (n, m % n))[0]


def lcm(a: Num, b: Num) -> Num:
    common = gcd(a, b)
    return _magnitude(a) // where(common == 0, 1, common) * _magnitude(b)


def repeated_product(base: N, count: Num | int) -> N:
    """`base` to the magnitude of `count`, by squaring."""
    if isinstance(count, Num):
        return _squaring_loop(base, count)
    factors = []
    for bit in range(abs(count).bit_length()):
        if bit:
            base = base * base
        if abs(count) >> bit & 1:
            factors.append(base)
    return functools.reduce(operator.mul, factors) if factors else base.like(1)


def _squaring_loop(base: N, count: Num) -> N:
    def step(left: Num, result: N, square: N) -> tuple[Num, N, N]:
        product, is_odd = result * square, (left & 1) == 1
        if isinstance(result, Complex):
            result = result.replaced(is_odd, *product)
        else:
            result = where(is_odd, product, result)
        return left >> 1, result, square * square

    start: list[Num | Complex] = [_magnitude(count), base.like(1), base]
    return cast(N, loop(start, lambda left, *_: left != 0, step)[1])


def may_be_negative(exponent: Num | int) -> bool:
    return exponent < 0 if isinstance(exponent, int) else exponent.signed


def integer_power(base: Num, exponent: Num | int) -> Num:
    """Wraps on overflow. A negative power truncates towards zero, and of zero is the least integer."""
    product = repeated_product(base, exponent)
    if not may_be_negative(exponent):
        return product
    unit = (base == 1) | (base == -1) if base.signed else base == 1
    inverse = where(unit, product, where(base == 0, base.like(-(2 ** (base.bits - 1))), 0))
    return inverse if isinstance(exponent, int) else where(exponent < 0, inverse, product)


def power_by_integer(base: Num, exponent: Num | int) -> Num:
    product = repeated_product(base, exponent)
    if isinstance(exponent, int):
        return 1 / product if exponent < 0 else product
    count = exponent
    if count.signed:
        (product,) = unless(count < 0, [product], lambda: [1 / product])
    if count.bits <= 16:
        return product

    def by_library() -> list[Num]:  # the float may have lost the exponent's parity
        magnitude = libm("pow", abs(base), count.to(base.ir.type))
        return [where((count & 1) == 1, libm("copysign", magnitude, base), magnitude)]

    huge = count > SQUARING_LIMIT
    return unless(huge | (count < -SQUARING_LIMIT) if count.signed else huge, [product], by_library)[0]


def power(base: Num, exponent: Num) -> Num:
    """Spares the library call where one correctly rounded operation gives the result."""
    known = _small_constant(exponent)
    if known is None:
        return unless(exponent != 2, [base * base], lambda: [elementary("pow", base, exponent)])[0]
    exact = [0, 1, 2, -1]
    if base.origin.widened and not base.code.debug:  # a float32's square is exact in float64
        exact += [3, 4, -2]
    if known in exact or (base.code.fastmath and known % 1 == 0 and abs(known) <= 16):
        return power_by_integer(base.like(base.ir), int(known))
    if known == 0.5:
        return where(base == -math.inf, math.inf, abs(libm("sqrt", base)))
    return elementary("pow", base, exponent)


def _scaled_rounding(x: Num, digits: Num, nearest: Callable[[Num, Num], Num]) -> Num:
    """`nearest` gets the scaled value, and a number with the sign of what scaling rounded away."""
    digits = clamp(digits.to(I64, digits.signed), -400, 400).to(I32)
    # 1e22 is the last exact power of ten, and a second factor keeps the first from overflowing.
    split = digits > 22
    scale = repeated_product(x.like(10.0), where(split, digits - 22, digits))
    extra = where(split, x.like(1e22), 1.0)

    def up() -> list[Num]:
        scaled = x * scale
        whole = nearest(scaled * extra, libm("fma", x, scale, -scaled))
        return [whole, whole / extra / scale]

    def down() -> list[Num]:
        scaled = x / scale
        whole = nearest(scaled, libm("fma", -scaled, scale, x))
        return [whole, where(whole == 0, whole, whole * scale)]

    whole, result = unless(digits < 0, up(), down)
    return where(abs(whole) < 2.0 ** (53 if x.bits == 64 else 24), result, x)


def round_as_python(x: Num, digits: Num) -> Num:
    """Decides a tie by the exact value of `x`: 0.3425 is a little more than it reads."""

    def nearest(scaled: Num, lost: Num) -> Num:
        below, above = libm("floor", scaled), libm("ceil", scaled)
        false_tie = (below + 0.5 == scaled) & (abs(lost) > 0)  # subtracting from a product could be fused
        return where(false_tie, where(lost > 0, above, below), libm("rint", scaled))

    return _scaled_rounding(x.to(F64), digits, nearest).to(x.ir.type)


def round_as_numpy(x: Num, digits: Num) -> Num:
    return _scaled_rounding(x, digits, lambda scaled, lost: libm("rint", scaled))
