"""Bounds the integers that are sure to be used as an index, such as `cell = int(x)` before `a[cell]`.

An index out of bounds is undefined, so such an integer fits 32 bits in its other uses too.
The bound is far wider than the axis, and a value that the kernel compares gets none. So a test of an index
stays, even if it comes after the access.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping

from cuda_codegen.analysis.intervals import INT32, Interval, within
from cuda_codegen.analysis.ranges import Ranges
from cuda_codegen.ir.flow import Flow
from cuda_codegen.ir.module import users_among
from cuda_codegen.ir.ops import Access, Block, Op
from cuda_codegen.ir.values import Value
from cuda_codegen.support.graphs import reached

_REACH = 2**30
_FURTHEST_ACCESS = 256  # operations after the index is computed
_ADDRESSING = ("add", "mul", "getelementptr")


def certain_indices(flow: Flow, ranges: Ranges) -> dict[Value, Interval]:
    indexings: dict[Value, list[Op]] = defaultdict(list)
    for op in (op for block in flow.order for op in block.ops if _has_wide_index(op, ranges)):
        indexings[op.operands[0]].append(op)
    if not indexings:
        return {}
    users = users_among(op for block in flow.order for op in block.ops)
    places = {op: (block, position) for block in flow.order for position, op in enumerate(block.ops)}
    found: dict[Value, Interval] = {}
    for index, its_indexings in indexings.items():
        others = [op for op in users[index] if op.primitive[:1] != ("index",)]
        if not others or any(op.code == "icmp" for op in others):
            continue
        if isinstance(index, Op) and _always_reaches(*places[index], _accesses(its_indexings, users)):
            found[index] = (-_REACH, _REACH)
    return found


def _has_wide_index(op: Op, ranges: Ranges) -> bool:
    if op.primitive[:1] != ("index",) or op not in ranges.operands:
        return False
    index, extent = ranges.operands[op]
    assert index and extent
    return not within(index, INT32) and within(extent, (0, _REACH))


def _accesses(indexings: Collection[Op], users: Mapping[Value, list[Op]]) -> set[Op]:
    """The loads and stores whose addresses are made of these positions."""
    parts = reached(indexings, lambda part: [op for op in users[part] if op.code in _ADDRESSING])
    return {op for part in parts for op in users[part] if isinstance(op, Access) and op.address is part}


def _always_reaches(start: Block, position: int, accesses: Collection[Op]) -> bool:
    """Whether every way on from an operation meets an access before the kernel can end or come back."""
    pending, steps = [(start, position + 1)], 0
    seen: set[Block] = set()
    while pending:
        block, first = pending.pop()
        for op in block.ops[first : first + _FURTHEST_ACCESS + 1]:
            steps += 1
            if op in accesses:
                break
            may_end = op.code in ("return", "unreachable") or (op.code == "call" and op.has_effect)
            if may_end or start in op.targets or steps > _FURTHEST_ACCESS:
                return False
            pending += [(target, 0) for target in op.targets if target not in seen]
            seen.update(op.targets)
    return True
