"""Writes an integer as a sum of products, in which equal terms cancel: `(i + 1) * k - i * k` is `k`."""

import functools
import itertools
from collections import Counter
from collections.abc import Hashable

from cuda_codegen.ir.module import inside
from cuda_codegen.ir.ops import ARITHMETIC, CASTS, Block, Call, Op
from cuda_codegen.ir.values import IntConstant, Value

_MOST_TERMS = 64
_FUNCTIONS_OF_OPERANDS = ARITHMETIC | CASTS | {"select", "icmp", "fcmp", "view", "item_address"}
_WRITES = ("store", "store_item", "atomicrmw", "cmpxchg", "fence")
_Sum = Counter[tuple[int, ...]]  # the coefficient of each product of numbered factors


def _may_write(op: Op) -> bool:
    if isinstance(op, Call):
        return op.has_effect and op.primitive[:1] not in (("check",), ("report",))
    return op.code in _WRITES


class Polynomials:
    """Two reads of one item count as equal if both are in `block`, with no write between them."""

    def __init__(self, block: Block) -> None:
        self._block = block
        self._numbers: dict[Hashable, int] = {}  # equal values share one
        self._factors: list[Value] = []
        self._number = functools.cache(self._number_of)
        self._sum = functools.cache(self._sum_of)

    def terms_of(self, value: Value) -> list[tuple[int, list[Value]]]:
        """Each is a coefficient and its factors."""
        terms = self._sum(value).items()
        return [(times, [self._factors[number] for number in product]) for product, times in terms if times]

    @functools.cached_property
    def _writes_before(self) -> dict[Op, int]:
        found, writes = {}, 0
        for op in self._block.ops:
            found[op] = writes
            writes += sum(map(_may_write, inside(op)))
        return found

    def _number_of(self, value: Value) -> int:
        key: Hashable = value
        if isinstance(value, Op):
            is_read = value.code == "load_item" and value in self._writes_before
            if is_read or value.code in _FUNCTIONS_OF_OPERANDS or (value.primitive and not value.has_effect):
                when = self._writes_before[value] if is_read else None
                key = value.code, value.type, value.detail, when, *map(self._number, value.operands)
        if key not in self._numbers:
            self._numbers[key] = len(self._factors)
            self._factors.append(value)
        return self._numbers[key]

    def _sum_of(self, value: Value) -> _Sum:
        found: _Sum = Counter()
        match value:
            case IntConstant(number):
                found[()] = number
            case Op("add", [a, b]):
                found.update(self._sum(a))
                found.update(self._sum(b))
            case Op("sub", [a, b]):
                found.update(self._sum(a))
                found.subtract(self._sum(b))
            case Op("mul", [a, b]) if len(self._sum(a)) * len(self._sum(b)) <= _MOST_TERMS:
                pairs = itertools.product(self._sum(a).items(), self._sum(b).items())
                for (first, times), (second, more) in pairs:
                    found[tuple(sorted(first + second))] += times * more
            case _:
                found[(self._number(value),)] = 1
        return found
