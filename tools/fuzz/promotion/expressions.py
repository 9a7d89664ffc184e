"""Draws expressions from the leaves up. Python computes each step in every row, and so gives its type."""

import math
import warnings
from collections.abc import Sequence
from random import Random
from typing import NamedTuple

import numpy as np

from .inputs import FLOATS, INTEGERS, ROWS, TYPES, Scalar, draw_float, draw_integer, reference_globals

_OPERATORS = ("+", "-", "*", "+", "-", "*", "/", "//", "%", "&", "|", "^", "<<", ">>", "<", ">=", "==", "!=")
_UFUNCS = ("add", "subtract", "multiply", "divide", "minimum", "maximum", "floor_divide", "less", "copysign")
_OF_ONE = (
    *("-{0}", "+{0}", "~{0}", "abs({0})", "not {0}", "bool({0})", "int({0})", "float({0})", "round({0})"),
    *("math.sqrt(abs({0}))", "math.fabs({0})", "math.floor({0})", "math.ceil({0})", "np.sqrt(abs({0}))"),
    *("{0} ** 2", "same({0})", "device_same({0})", "(0.5, {0})[1]", "{0}.real", "np.sign({0})"),
)
_OF_TWO = ("math.copysign({0}, {1})", "math.fmod({0}, {1})", "divmod({0}, {1})[1]", "{0} in ({1}, 3)")
_OF_TWO_ALIKE = ("min({0}, {1})", "max({0}, {1})", "{0} if i % 2 else {1}", "({0}, {1})[i % 2]")
_GLOBALS = reference_globals() | {"same": lambda value: value, "device_same": lambda value: value}


class Refused(Exception):
    """Python raises here, or gives what a kernel is not promised to."""


class Expression(NamedTuple):
    text: str
    values: Sequence[Scalar]  # by row
    may_fuse: bool = False  # a product of floats, which a sum need not round

    @property
    def type(self) -> type:
        return type(self.values[0])

    @property
    def dtype(self) -> str:
        return np.dtype(self.type).name


def checked(values: Sequence[Scalar]) -> Sequence[Scalar]:
    if len({type(value) for value in values}) > 1 or isinstance(values[0], complex):
        raise Refused
    if any(type(value) is int and abs(value) >= 2**53 for value in values):  # a float64 holds the rest
        raise Refused
    if not all(map(math.isfinite, values)):
        raise Refused
    return values


def combine(template: str, *operands: Expression) -> Expression:
    """`template` has `{0}` and so on for the operands."""
    names = [f"operand{position}" for position in range(len(operands))]
    code = compile(template.format(*names), "<step>", "eval")
    rows = ({name: each.values[i] for name, each in zip(names, operands, strict=True)} for i in range(ROWS))
    try:
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore", invalid="raise"):
            values = checked([eval(code, _GLOBALS | row | {"i": i}) for i, row in enumerate(rows)])
    except (ArithmeticError, TypeError, ValueError, AttributeError, MemoryError):
        raise Refused from None
    inherits = any(each.may_fuse for each in operands)
    if inherits and any(sum_ in template for sum_ in (" + ", " - ", "add", "subtract")):
        raise Refused
    is_product = any(product in template for product in ("*", "multiply"))
    may_fuse = (inherits or is_product) and isinstance(values[0], float | np.floating)
    return Expression(f"({template.format(*(each.text for each in operands))})", values, may_fuse)


def constant(value: Scalar) -> Expression:
    return Expression(f"({value!r})", [value] * ROWS)


class Expressions:
    def __init__(self, random: Random, leaves: list[Expression]) -> None:
        self._random, self.leaves = random, leaves

    def constant(self) -> Expression:
        random = self._random
        wide = draw_integer(random, random.choice(("int8", "uint8", "uint16", "uint32")))
        return constant(random.choice((random.randint(0, 9), wide, draw_float(random), True)))

    def draw(self, depth: int) -> Expression:
        while True:
            try:
                return self._attempt(depth)
            except Refused:
                continue

    def _attempt(self, depth: int) -> Expression:
        random = self._random
        if depth <= 0:
            return self.constant() if random.random() < 0.25 else random.choice(self.leaves)
        a, b = self.draw(depth - 1), self.draw(random.randrange(depth))
        if random.random() < 0.5:
            a, b = b, a
        form = random.choices(
            (self._operator, self._function, self._cast, self._choice, self._array), (9, 5, 1, 2, 2)
        )
        return form[0](a, b)

    def _operator(self, a: Expression, b: Expression) -> Expression:
        sign = self._random.choice(_OPERATORS)
        if sign == "<<" and not all(0 <= count < 70 for count in b.values):
            raise Refused
        return combine(f"{{0}} {sign} {{1}}", a, b)

    def _function(self, a: Expression, b: Expression) -> Expression:
        random = self._random
        if random.random() < 0.6:
            return combine(random.choice(_OF_ONE), a)
        return combine(random.choice((*_OF_TWO, *(f"np.{name}({{0}}, {{1}})" for name in _UFUNCS))), a, b)

    def _cast(self, a: Expression, b: Expression) -> Expression:
        dtype = self._random.choice(TYPES[1:])
        if dtype in INTEGERS and a.dtype in FLOATS and not all(0 <= value < 127 for value in a.values):
            raise Refused
        return combine(f"np.{dtype}({{0}})", a)

    def _choice(self, a: Expression, b: Expression) -> Expression:
        """Python's type depends on which is chosen, so both have one type, or the result is cast."""
        if a.type is b.type:
            return combine(self._random.choice(_OF_TWO_ALIKE), a, b)
        if not issubclass(a.type, np.number):
            combine("np.maximum({0}, {1})", a, b)  # which refuses an integer that `where` would wrap
            return combine("np.positive(np.where(i % 2, {0}, {1}))", a, b)  # a scalar, of an array of no axes
        other = constant(self._random.randint(1, 100))
        return combine(f"np.{a.dtype}({self._random.choice(_OF_TWO_ALIKE[:3])})", a, other)

    def _array(self, a: Expression, b: Expression) -> Expression:
        sign = self._random.choice([each for each in _OPERATORS if each != "<<"])
        other = self._random.choice(("{1}", "{1}", "np.array(({1},))"))
        return combine(f"(np.array(({{0}}, {{0}})) {sign} {other})[1]", a, b)
