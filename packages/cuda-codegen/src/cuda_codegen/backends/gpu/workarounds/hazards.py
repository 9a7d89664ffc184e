"""Repairs a scheduling fault of ptxas before 13.5, for sm_90 and later.

    @P0  DADD      R4, R2, R2        waits 6 cycles, which this makes 8
    @!P0 IMAD.WIDE R4, R0, 992, RZ   waits 3
         IADD3     R4, P0, R4, UR6   reads R4, which DADD needs 10 cycles to write

Where the two sides of a branch write one register, ptxas times the reader by the second write alone.
IMAD.WIDE gives its result sooner than ptxas allowed for, so the reader can come before the first write.
"""

import re
import struct
from collections.abc import Iterator

import numpy as np

from cuda_codegen.backends.gpu.nvvm import number_of

_FIRST_ARCHITECTURE = 90
FIXED_RELEASE = (13, 5)
_EXECUTABLE = 4

# The low word of an instruction has its opcode, its predicate and the register that it writes.
_OPCODE, _GUARD_SHIFT, _REGISTER_SHIFT = 0x1FF, 12, 16
_ALWAYS = 7  # the predicate of an instruction that has none
# The high word has the cycles until the next instruction, and a barrier if the result's time varies.
_STALL_SHIFT, _BARRIER_SHIFT = 41, 46
_NO_BARRIER = 7

_IMAD_WIDE = 0x25
# The most cycles that ptxas 13.5 leaves between an instruction and that IMAD.WIDE.
_USUAL_GAP = 3
_GAPS = {
    0x05: 4,  # CS2R
    0x28: 8,  # DMUL
    0x29: 8,  # DADD
    0x2B: 8,  # DFMA
    0x35: 8,  # HFMA2.MMA; on sm_120 it is IADD, which needs 4
}
_LONGEST_GAP = max(_GAPS.values())


def _code_sections(cubin: bytes) -> Iterator[tuple[int, int]]:
    table, entry_bytes, count = struct.unpack_from("<Q10xHH", cubin, 0x28)
    for index in range(count):
        flags, offset, size = struct.unpack_from("<8xQ8xQQ", cubin, table + index * entry_bytes)
        if flags & _EXECUTABLE:
            yield offset, size


def _lengthen_waits(code: np.ndarray) -> None:
    low, high = code.T
    guards = low >> _GUARD_SHIFT & 0xF
    pairs = (low >> _REGISTER_SHIFT & 0xFF) // 2
    for second in np.flatnonzero((low & _OPCODE == _IMAD_WIDE) & (guards != _ALWAYS)):
        gap = 0
        for first in reversed(range(second)):
            gap += int(high[first]) >> _STALL_SHIFT & 0xF
            if gap >= _LONGEST_GAP:
                break
            on_other_side = guards[first] not in (_ALWAYS, guards[second])
            has_fixed_time = high[first] >> _BARRIER_SHIFT & 7 == _NO_BARRIER
            missing = _GAPS.get(int(low[first]) & _OPCODE, _USUAL_GAP) - gap
            if on_other_side and has_fixed_time and pairs[first] == pairs[second] and missing > 0:
                high[first] += missing << _STALL_SHIFT
                gap += missing


def is_from_fixed_release(cubin: bytes) -> bool:
    """Whether the ptxas that made this needs no repair. Older ones may not name their release."""
    release = re.search(rb"Cuda compilation tools, release (\d+)\.(\d+)", cubin)
    return release is not None and (int(release[1]), int(release[2])) >= FIXED_RELEASE


def repaired(cubin: bytes, target: str) -> bytes:
    """The cubin with each such wait at least as long as ptxas 13.5 makes it. Nothing else changes."""
    if number_of(target) < _FIRST_ARCHITECTURE:
        return cubin
    image = bytearray(cubin)
    for offset, size in _code_sections(cubin):
        _lengthen_waits(np.frombuffer(image, "<u8", size // 8, offset).reshape(-1, 2))
    return bytes(image)
