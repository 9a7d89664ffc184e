"""Finds the integers that fall as some variable rises, which libNVVM misjudges in an address.

Its alias analysis reads the -3 of a sign-extended 32-bit `24 - 3 * x` as a huge positive factor. It then
takes `a[24 - 3 * x]` and `a[3 * x]` for different elements whatever x is, and keeps a stale value. nvcc
does the same to C++. So narrowing gives such an offset into written memory a form that it cannot take apart.
"""

from collections import defaultdict
from collections.abc import Container

from cuda_codegen.analysis.ranges import Ranges
from cuda_codegen.ir.module import Function
from cuda_codegen.ir.ops import Op
from cuda_codegen.ir.values import Value
from cuda_codegen.support.graphs import reached

# What libNVVM can simplify until a factor stands directly under the extension.
_TRANSPARENT = frozenset({"add", "sub", "mul", "shl", "or", "xor", "sext", "zext", "trunc", "select", "phi"})
_SMALL = 2**16  # a variable of no more values may become a constant when its loop is unrolled


def _reverses(op: Op, ranges: Ranges) -> bool:
    known = [each for each in ranges.operands.get(op, ()) if each]
    if op.code == "mul":
        return any(low < 0 and high - low < _SMALL for low, high in known)
    if op.code == "xor":  # ~x is -1 - x
        return any(low <= -1 <= high and high - low < _SMALL for low, high in known)
    return op.code == "sub" and len(known) == 2 and known[1][0] != known[1][1]


def descending_values(function: Function, ranges: Ranges, undivided: Container[Op]) -> set[Value]:
    """`undivided` are the remainders that become sums and selects."""
    starts: list[Value] = [
        op for op in function.ops() if op.code in ("mul", "xor", "sub") and _reverses(op, ranges)
    ]
    if not starts:
        return set()
    users: dict[Value, list[Op]] = defaultdict(list)
    for op in function.ops():
        if op.code in _TRANSPARENT or op.primitive[:1] in (("index",), ("advance",)) or op in undivided:
            for operand in op.operands[1:] if op.code == "select" else op.operands:
                users[operand].append(op)
    return reached(starts, users.__getitem__)
