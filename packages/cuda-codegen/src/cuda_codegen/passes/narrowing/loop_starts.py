"""Lets a loop count in 32 bits when only its start may need more, as in `range(i * step, n)`.

    %k = i64 phi %start, %next                %first = i64 min(%start, MOST)
    %more = i1 icmp(slt) %k, %n       ->      %k = i64 phi %first, %next

MOST is the most that `%n` can be. From there, as from any later start, the loop ends at once.
"""

from cuda_codegen.analysis.intervals import INT32, Interval, within
from cuda_codegen.analysis.ranges import Ranges
from cuda_codegen.ir.builder import Builder
from cuda_codegen.ir.flow import Flow, Loop
from cuda_codegen.ir.module import users_among
from cuda_codegen.ir.ops import Compare, Phi
from cuda_codegen.ir.types import I64
from cuda_codegen.ir.values import integer


def clamp_loop_starts(flow: Flow, ranges: Ranges) -> list[Phi]:
    """Gives the counters that it has changed."""
    wide = [found for loop in flow.loops.values() if (found := _with_wide_start(loop, ranges))]
    if not wide or not flow.is_reducible:
        return []
    users = users_among(op for block in flow.order for op in block.ops)
    clamped = []
    for loop, counter, test, limit in wide:
        body = {op for block in loop.blocks if block is not loop.head for op in block.ops}
        if all(user is test or user in body for user in users[counter]):
            _clamp(loop, counter, test.predicate, limit)
            clamped.append(counter)
    return clamped


def _with_wide_start(loop: Loop, ranges: Ranges) -> tuple[Loop, Phi, Compare, int] | None:
    """With the counter, its test, and the nearest value for which that always fails."""
    branch = loop.head.ops[-1]
    if branch.code != "branch" or branch.targets[1] in loop.blocks:
        return None
    test = branch.operands[0]
    if not isinstance(test, Compare) or test.predicate not in ("slt", "sgt") or test not in ranges.operands:
        return None
    counter, (counts, stops) = test.operands[0], ranges.operands[test]
    if not isinstance(counter, Phi) or counter.type is not I64 or counter not in loop.head.phis:
        return None
    assert counts and stops
    running = (counts[0], stops[1]) if test.predicate == "slt" else (stops[0], counts[1])
    following = [ranges.of.get(counter.value_from(tail)) for tail in loop.tails]
    if _fits(counts) or not all(map(_fits, [running, stops, *following])):
        return None
    return loop, counter, test, stops[1] if test.predicate == "slt" else stops[0]


def _fits(known: Interval | None) -> bool:
    return known is not None and within(known, INT32)


def _clamp(loop: Loop, counter: Phi, predicate: str, limit: int) -> None:
    for position, source in enumerate(counter.sources):
        if source not in loop.tails:
            builder, jump = Builder(source), source.ops.pop()
            builder.location = counter.location
            start, last = counter.operands[position], integer(I64, limit)
            counter.operands[position] = builder.select(builder.compare(predicate, start, last), start, last)
            source.ops.append(jump)
