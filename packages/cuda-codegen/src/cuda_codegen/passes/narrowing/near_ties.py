"""Decides a `min` or `max` in 32 bits, where its arguments are int32 values plus nearly equal amounts.

    %x = i64 add %a, %zero_or_one
    %y = i64 add %b, i64 1
    %c = i1 icmp(sle) %x, %y          ->      %c = i1 icmp(sle) %a, %b
    %m = i64 select %c, %x, %y

The sums need 33 bits. But if the amounts differ by one at most, they matter only when `a` and `b` tie.
"""

from typing import NamedTuple

from cuda_codegen.analysis.extrema import Extremum, extremum_of
from cuda_codegen.analysis.intervals import INT32, Interval, hull, minus, within
from cuda_codegen.analysis.ranges import Ranges
from cuda_codegen.ir.builder import Builder
from cuda_codegen.ir.flow import Flow
from cuda_codegen.ir.ops import Op
from cuda_codegen.ir.types import I64
from cuda_codegen.ir.values import Value

# By the range of the first amount minus the second: the tests of the bases for a min and for a max.
_TESTS = {(-1, 0): ("sle", "sgt"), (0, 1): ("slt", "sge")}


class _Sum(NamedTuple):
    base: Value  # fits 32 bits
    added: Interval


def decide_near_ties(flow: Flow, ranges: Ranges) -> dict[Value, Interval]:
    """Gives the range of each select that it has changed, which the new test no longer shows."""
    decided: dict[Value, _Sum] = {}
    for block in flow.order:
        if not any(op.code == "select" for op in block.ops):
            continue
        ops, block.ops, builder = block.ops, [], Builder(block)
        for op in ops:
            if op.type is I64 and op in ranges.of and (extremum := extremum_of(op)):
                builder.location = op.location
                if found := _decide(builder, op, extremum, ranges, decided):
                    decided[op] = found
            block.ops.append(op)
    return {select: ranges.of[select] for select in decided}


def _decide(
    builder: Builder, select: Op, extremum: Extremum, ranges: Ranges, decided: dict[Value, _Sum]
) -> _Sum | None:
    a, b = (_as_sum(arm, ranges) or decided.get(arm) for arm in (extremum.first, extremum.second))
    if not a or not b or (a.base is extremum.first and b.base is extremum.second):
        return None
    for excess, (for_least, for_greatest) in _TESTS.items():
        if within(minus(a.added, b.added), excess):
            test = builder.compare(for_least if extremum.is_least else for_greatest, a.base, b.base)
            select.operands[0] = test
            return _Sum(builder.select(test, a.base, b.base), hull(a.added, b.added))
    return None


def _as_sum(value: Value, ranges: Ranges) -> _Sum | None:
    if within(ranges.of.get(value, (0, 2**63)), INT32):
        return _Sum(value, (0, 0))
    if not isinstance(value, Op) or value.code not in ("add", "sub") or value not in ranges.operands:
        return None
    first, second = ranges.operands[value]
    assert first and second
    if not within(first, INT32) or not within(second, INT32):
        return None
    if value.code == "sub":
        return _Sum(value.operands[0], minus((0, 0), second))
    if first[1] - first[0] < second[1] - second[0]:
        return _Sum(value.operands[1], first)
    return _Sum(value.operands[0], second)
