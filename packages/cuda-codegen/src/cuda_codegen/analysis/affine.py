"""Sums of multiples of values, such as `4 * i + j - 1`."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from cuda_codegen.analysis.intervals import Interval
from cuda_codegen.ir.values import Value


@dataclass(frozen=True, slots=True)
class Affine:
    """Each term is an atom and its factor. Terms have no order, so nothing may depend on one."""

    terms: frozenset[tuple[Value, int]] = frozenset()
    constant: int = 0

    @staticmethod
    def of(factors: Mapping[Value, int], constant: int = 0) -> "Affine":
        return Affine(frozenset([term for term in factors.items() if term[1]]), constant)

    @staticmethod
    def atom(value: Value) -> "Affine":
        return Affine(frozenset([(value, 1)]))

    def __add__(self, other: "Affine | int") -> "Affine":
        if isinstance(other, int):
            return Affine(self.terms, self.constant + other)
        if not self.terms or not other.terms:
            return Affine(self.terms or other.terms, self.constant + other.constant)
        factors = dict(self.terms)
        for atom, factor in other.terms:
            factors[atom] = factors.get(atom, 0) + factor
        return Affine.of(factors, self.constant + other.constant)

    def __sub__(self, other: "Affine | int") -> "Affine":
        return self + other * -1

    def __mul__(self, scale: int) -> "Affine":
        if scale == 1:
            return self
        return Affine.of({atom: factor * scale for atom, factor in self.terms}, self.constant * scale)

    @property
    def atoms(self) -> list[Value]:
        return [atom for atom, _ in self.terms]

    @property
    def common_factor(self) -> int:
        """Of its terms; 0 if it has none."""
        return math.gcd(*[factor for _, factor in self.terms])

    def factor(self, atom: Value) -> int:
        return next((factor for each, factor in self.terms if each is atom), 0)

    def without(self, atom: Value) -> "Affine":
        return Affine(frozenset([term for term in self.terms if term[0] is not atom]), self.constant)

    def multiples_of(self, divisor: int) -> "Affine":
        """The terms that it divides, divided."""
        return Affine.of({atom: factor // divisor for atom, factor in self.terms if factor % divisor == 0})

    def span(self, range_of: Callable[[Value], Interval]) -> Interval:
        low = high = self.constant
        for atom, factor in self.terms:
            least, most = range_of(atom)
            low += factor * (least if factor > 0 else most)
            high += factor * (most if factor > 0 else least)
        return low, high


ZERO = Affine()
