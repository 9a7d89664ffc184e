"""Arithmetic on 64 bits and the two flags of a tracked integer. Needs no Numba.

semantics/integer_types.py explains the flags. One that nothing reads is dead code, so a hash pays nothing.
"""

from dataclasses import dataclass, replace

from cuda_codegen.numba_target.lowering.emit import I1, I64, call
from cuda_codegen.numba_target.lowering.expression import Num, where


@dataclass(frozen=True, eq=False)
class Exact:
    low: Num  # unsigned
    negative: Num
    wrapped: Num

    @property
    def signed(self) -> Num:
        return self.low.to(I64, signed=True)

    @property
    def magnitude(self) -> Num:
        return where(self.negative, -self.low, self.low)

    @property
    def is_large(self) -> Num:
        """Whether it is 2**63 or more."""
        return (self.signed < 0) & ~self.negative

    def without_sign(self) -> "Exact":
        return replace(self, negative=natural(self.low).negative)


def natural(low: Num) -> Exact:
    never = Num(low.builder, I1(0), signed=False)
    return Exact(low.to(I64, signed=False), never, never)


def from_signed(low: Num) -> Exact:
    value = natural(low)
    return replace(value, negative=value.signed < 0)


def bit_count(a: Exact) -> Num:
    return a.low.like(call(a.low.builder, "llvm.ctpop.i64", I64, a.magnitude.ir, attribute="readnone"))
