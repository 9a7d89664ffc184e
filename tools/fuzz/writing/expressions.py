"""Writes random expressions. Each has one kind, whatever path led to it, so Python and Numba agree on it."""

from collections.abc import Callable
from functools import partial
from random import Random
from typing import TypeVar

from ..case import COMPLEX, FLOATS, HALVES, PART_OF, SIGNED, UNSIGNED
from ..data import edge
from .scope import ArrayName, Scope, kind_of

_Text = TypeVar("_Text")

_NUMBER_KINDS = ("signed", "unsigned", "float32", "float64")
_CASTS = {
    "signed": (*SIGNED, "int32", *["int64"] * 5),
    "unsigned": (*UNSIGNED, "uint32", "uint64"),
}
_COMPARISONS = ("<", "<", "<=", ">", ">=", "==", "!=")
_OPERATORS = ("+", "-", "*", "//", "%", "&", "|", "^")
_JOINS = ("and", "and", "or", "&", "|", "^")
_DIVISORS = (1, 2, 3, 4, 7, 10, 256, 1000, 2**30, 2**31 - 1, 2**31, 2**32 - 1, 2**32, -1, -2, -7)
_MASKS = (1, 3, 7, 255, 2**16 - 1, 2**28 - 1, 2**29 - 1, 2**30 - 1, 2**31 - 1, 2**32 - 1, 2**33 - 1)
_SHIFTS = (0, 1, 2, 5, 16, 24, 30, 31, 32, 33, 62, 63, 64)


class Expressions:
    def __init__(self, random: Random, scope: Scope) -> None:
        self.random, self.scope = random, scope

    def pick(self, *options: tuple[float, Callable[[], _Text]]) -> _Text:
        """Calls one of the options, each of which has a weight."""
        weights, makers = zip(*options, strict=True)
        make: Callable[[], _Text] = self.random.choices(makers, weights)[0]
        return make()

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def of(self, kind: str, depth: int) -> str:
        if kind in FLOATS:
            return self.real(kind, depth)
        if kind in COMPLEX:
            return self.complex(kind, depth)
        return {"signed": self.signed, "unsigned": self.unsigned, "bool": self.condition}[kind](depth)

    def converted(self, text: str, given: str, kind: str) -> str:
        if given == kind:
            return text
        if given in COMPLEX and kind not in COMPLEX:
            return self.converted(f"{text}.{self.random.choice(('real', 'imag'))}", PART_OF[given], kind)
        if kind == "bool":
            return f"({self.converted(text, given, 'signed')} > 0)"
        return f"{self.random.choice(_CASTS.get(kind, (kind,)))}({text})"

    def name(self, kind: str = "signed") -> str:
        """Recent variables are the likeliest, so that values are used under the guards on them."""
        numbers = self.scope.numbers
        weights = [(n + 2) ** 2 * (4 if given == kind else 1) for n, given in enumerate(numbers.values())]
        (name,) = self.random.choices(list(numbers), weights)
        return self.converted(name, numbers[name], kind)

    def constant(self) -> str:
        value = edge(self.random) if self.chance(0.5) else self.random.randint(-3, 9)
        return f"({max(min(value, 2**63 - 1), -(2**63))})"

    def extent(self) -> str:
        if not self.scope.arrays:
            return self.name()
        array = self.random.choice(self.scope.arrays)
        axis = self.random.randrange(array.ndim)
        return self.random.choice((f"{array.name}.shape[{axis}]", f"len({array.name})", f"{array.name}.size"))

    def index(self, extent: str, depth: int) -> str:
        """Usually in bounds. The reference rejects the statement if it is not."""
        choose, any_value = self.random.choice, partial(self.signed, depth)

        def cancelling() -> str:
            big, scale = choose((self.name(), self.constant())), choose((1, 2, 3, -1))
            small = f"({any_value()} % {extent})"
            return choose(
                (
                    f"({small} + {big} - {big})",
                    f"({big} + ({small} - {big}))",
                    f"(({small} + {big}) * {scale} - int64({big}) * {scale} - {small} * {scale - 1})",
                )
            )

        return self.pick(
            (4, lambda: f"({any_value()} % {extent})"),
            (2, lambda: f"({any_value()} % {extent} - {extent})"),
            (1, lambda: f"({any_value()} % (2 * {extent}) - {extent})"),
            (2, lambda: f"min(max({any_value()}, {choose(('0', '-1', '-' + extent))}), {extent} - 1)"),
            (1, lambda: f"(uint64({any_value()}) % uint64({extent}))"),
            (2, lambda: choose(("0", "-1", f"({extent} - 1)", f"({extent} // 2)"))),
            (1, cancelling),
        )

    def element(self, array: ArrayName, depth: int) -> str:
        indices = [self.index(f"{array.name}.shape[{axis}]", depth) for axis in range(array.ndim)]
        return f"{array.name}[{self.random.choice((', ', ', ', '][')).join(indices)}]"

    def item(self, array: ArrayName, kind: str, depth: int) -> str:
        return self.converted(self.element(array, depth), kind_of(array.dtype), kind)

    def load(self, kind: str, depth: int) -> str:
        arrays = self.scope.arrays
        if not arrays:
            return self.name(kind)
        (array,) = self.random.choices(arrays, [3 if kind_of(each.dtype) == kind else 1 for each in arrays])
        return self.item(array, kind, depth - array.ndim)

    def cast(self, kind: str, depth: int, *given_kinds: str) -> str:
        """A value of one of the given kinds, converted."""
        given = self.random.choice(given_kinds)
        return self.converted(self.of(given, depth), given, kind)

    def bounded(self, depth: int) -> str:
        """A number whose range the optimiser can know, with an end near one of its thresholds."""
        choose, value = self.random.choice, self.signed(depth - 1)
        low, high = sorted((self.constant(), self.constant()), key=lambda text: int(text[1:-1]))
        return self.pick(
            (3, lambda: f"({value} & {choose(_MASKS)})"),
            (2, lambda: f"{choose(('int8', 'int16', 'int32', 'int32'))}({value})"),
            (1, lambda: f"int64({choose(UNSIGNED[:3])}({value}))"),
            (2, lambda: f"min(max({value}, {low}), {high})"),
            (1, lambda: f"({value} % {choose(_DIVISORS)})"),
            (3, lambda: self.at_limit(f"min(max({value}, -2), 3)", -2, 3)),
            (1, lambda: self.at_limit(f"({value} & 1)", 0, 1)),
        )

    def at_limit(self, value: str, low: int, high: int) -> str:
        """Moves a range so that one end is just inside a limit of 32 bits, or just past it."""
        limit, past = self.random.choice((2**31, 2**31, 2**32)), self.random.choice((0, 1, 1))
        return f"({value} + ({self.random.choice((limit - 1 + past - high, -limit - past - low))}))"

    def _operand(self, depth: int) -> str:
        return self.constant() if self.chance(0.3) else self.signed(depth)

    def divisor(self, depth: int) -> str:
        return self.pick(
            (3, lambda: f"({self.random.choice(_DIVISORS)})"),
            (2, self.extent),
            (2, lambda: self.bounded(depth)),
            (2, lambda: self.signed(depth)),
        )

    def signed(self, depth: int) -> str:
        """Never a bare constant, which Python would fold with another without wrapping."""
        if depth <= 0:
            return self.pick((8, self.name), (1, self.extent))
        choose, below = self.random.choice, depth - 1
        left, right = partial(self.signed, below), partial(self._operand, below)
        return self.pick(
            (2, self.name),
            (7, lambda: f"({left()} {choose('++--**')} {right()})"),
            (1, lambda: f"({self.constant()} {choose(('-', '//', '%'))} {left()})"),
            (4, lambda: f"({left()} {choose(('//', '%'))} {self.divisor(below)})"),
            (2, lambda: f"({left()} {choose('&|^')} {right()})"),
            (2, lambda: f"({left()} {choose(('<<', '>>'))} {self._count(below)})"),
            (4, lambda: self.bounded(depth)),
            (1, lambda: f"({choose(('-', '~', 'abs'))}(int64({left()})))"),
            (2, lambda: f"{choose(('min', 'max'))}({left()}, {right()})"),
            (1, lambda: f"({left()} if {self.condition(below)} else {right()})"),
            (3, lambda: self.load("signed", depth)),
            (2, lambda: self.cast("signed", below, "unsigned", "float32", "float64", "bool")),
            (0.5, lambda: f"int64({self.unsigned(below)} {choose('+-*')} {left()})"),
        )

    def _count(self, depth: int) -> str:
        choose = self.random.choice
        return self.pick(
            (3, lambda: str(choose(_SHIFTS))),
            (2, lambda: f"({self.signed(depth)} {choose(('& 3', '& 31', '% 33', '& 63', '% 70', '+ 0'))})"),
        )

    def unsigned(self, depth: int) -> str:
        """Each operator's result is cast, so that it wraps. `unsigned.py` writes what is not cast."""
        if depth <= 0:
            return self.name("unsigned")
        choose, below = self.random.choice, depth - 1
        left, cast = partial(self.unsigned, below), choose(("uint64", "uint64", "uint64", "uint32"))

        def right() -> str:
            return left() if self.chance(0.5) else f"uint64({edge(self.random) % 2**64})"

        return self.pick(
            (5, lambda: f"{cast}({left()} {choose(_OPERATORS)} {right()})"),
            (2, lambda: f"{cast}({left()} {choose(('<<', '>>'))} {self._count(below)})"),
            (1, lambda: f"{choose(('min', 'max'))}({left()}, {right()})"),
            (3, lambda: f"{choose(UNSIGNED)}({self.of(choose(('signed', *_NUMBER_KINDS)), below)})"),
            (1, lambda: self.load("unsigned", depth)),
        )

    def real(self, kind: str, depth: int) -> str:
        if depth <= 0:
            return self.pick((3, lambda: self.name(kind)), (1, lambda: self.load(kind, 0)))
        choose, below = self.random.choice, depth - 1

        def operand() -> str:
            return f"{kind}({choose((0.1, -3.0))})" if self.chance(0.2) else self.real(kind, below)

        return self.pick(
            (4, lambda: f"({operand()} {choose('+-*/')} {operand()})"),
            (2, lambda: f"({operand()} * {operand()} {choose('+-')} {operand()})"),
            (1, lambda: f"({operand()} - {operand()} * {operand()})"),
            (1, lambda: f"({choose(('-', 'abs'))}({self.real(kind, below)}))"),
            (3, lambda: f"{kind}({self.of(choose(_NUMBER_KINDS), below)})"),
            (2, lambda: self.load(kind, depth)),
        )

    def complex(self, kind: str, depth: int) -> str:
        choose, below, part = self.random.choice, depth - 1, PART_OF[kind]
        if depth <= 0:
            return self.pick(
                (1, lambda: self.name(kind)),
                (1, lambda: self.load(kind, 0)),
                (1, lambda: f"complex({self.real(part, 0)}, {self.real(part, 0)})"),
            )
        operand = partial(self.complex, kind, below)
        return self.pick(
            (5, lambda: f"({operand()} {choose('+-**')} {operand()})"),
            (1, lambda: f"({operand()} {choose('+-*')} {self.real(part, below)})"),
            (1, lambda: f"({self.real(part, below)} {choose('+-*')} {operand()})"),
            (1, lambda: f"(-{operand()})"),
            (1, lambda: f"{operand()}.conjugate()"),
            (1, lambda: self.cast(kind, below, *COMPLEX, "signed")),
            (2, lambda: f"complex({self.real(part, below)}, {self.real(part, below)})"),
        )

    def condition(self, depth: int) -> str:
        choose, below = self.random.choice, depth - 1

        def compare(left: str, right: str) -> str:
            return f"({left} {choose(_COMPARISONS)} {right})"

        def operand() -> str:
            return self.pick((3, self.constant), (1, self.extent), (2, lambda: self.signed(below)))

        def joined() -> str:
            if self.chance(0.25):
                return f"(not {self.condition(below)})"
            return f"({self.condition(below)} {choose(_JOINS)} {self.condition(below)})"

        return self.pick(
            (5, lambda: compare(self.name(), operand())),
            (2, lambda: compare(f"{self.name()} {choose('+-')} {self.constant()}", operand())),
            (2, lambda: f"({operand()} <= {self.name()} < {operand()})"),
            (2, lambda: compare(self.signed(depth), operand())),
            (2, lambda: compare(self.unsigned(below), choose((operand(), self.unsigned(below))))),
            (1, lambda: compare(f"uint64({self.name()})", f"uint64({operand()})")),
            (1, lambda: compare(self.real("float32", below), self.real("float32", below))),
            (0.5, lambda: self.name("bool")),
            (4 if depth > 0 else 0, joined),
        )

    def value_for(self, dtype: str, depth: int) -> str:
        """Something to store in an array. A float16 is often the rounding of a wider value."""
        if dtype in HALVES and self.chance(0.3):
            return self.real(self.random.choice(("float32", "float64")), depth)
        return self.of(kind_of(dtype), depth)
