"""Keeps ptxas from losing the sign of a loop's bound.

    neg.s32 %r3, %r2;            ->    add.s32 %r3, %r2, -1; not.b32 %r3, %r3;
    setp.gt.s32 %p1, %r5, %r3;

When ptxas 12.9 or 13.0 unrolls a loop that counts down to `-n`, it takes `n` for the bound, and the loop ends
early. libNVVM makes such negations of its own, so the repair is in the PTX.
"""

import re
from collections import defaultdict

from cuda_codegen.support.graphs import reached

_NEGATION = re.compile(rb"^\tneg\.s(32|64)\s+(%\w+), (%\w+);", re.MULTILINE)
_COPY = re.compile(rb"\b(?:mov|cvt)\.[bsu\d.]+\s+(%\w+), (%\w+);")
_ORDER = re.compile(rb"\bsetp\.[gl][te]\.[su]\d+\s+%\w+, (%\w+), (%\w+);")


def _compared_registers(ptx: bytes) -> set[bytes]:
    sources = defaultdict(list)
    for copy, original in _COPY.findall(ptx):
        sources[copy].append(original)
    return reached((register for pair in _ORDER.findall(ptx) for register in pair), sources.__getitem__)


def without_negated_bounds(ptx: bytes) -> bytes:
    if b"\tneg.s" not in ptx:
        return ptx
    compared = _compared_registers(ptx)

    def rewritten(negation: re.Match[bytes]) -> bytes:
        if negation[2] not in compared:
            return negation[0]
        return negation.expand(rb"\tadd.s\1 \t\2, \3, -1;\n\tnot.b\1 \t\2, \2;")

    return _NEGATION.sub(rewritten, ptx)
