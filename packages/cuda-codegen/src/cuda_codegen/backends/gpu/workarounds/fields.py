"""Keeps ptxas from packing a narrow field into the wrong half of a 64-bit value.

    bfi.b64 %rd3, %rd2, %rd1, 16, 16;    ->    the same insertion, by bfi.b32, into the low half of %rd1

Where ptxas 12.9 to 13.5 has merged the loads of the parts, it can write their packing to the other register
of a pair. libNVVM makes such insertions of its own, as for a packed float64, so the repair is in the PTX.
"""

import re

_HALF = 32
_INSERTION = re.compile(rb"^\tbfi\.b64\s+(%\w+), ([^,]+), ([^,]+), (\d+), (\d+);", re.MULTILINE)
_IN_ONE_HALF = """\t{{
\t.reg .b32 field, low, high;
\t.reg .b64 whole;
\tmov.b64 whole, {field};
\tcvt.u32.u64 field, whole;
\tmov.b64 whole, {base};
\tmov.b64 {{low, high}}, whole;
\tbfi.b32 {half}, field, {half}, {start}, {length};
\tmov.b64 {result}, {{low, high}};
\t}}"""


def _rewritten(insertion: re.Match[bytes]) -> bytes:
    result, field, base = (each.decode() for each in insertion.groups()[:3])
    start, length = int(insertion[4]), int(insertion[5])
    if length >= _HALF or start % _HALF + length > _HALF:
        return insertion[0]
    half = "low" if start < _HALF else "high"
    return _IN_ONE_HALF.format(
        result=result, field=field, base=base, half=half, start=start % _HALF, length=length
    ).encode()


def with_fields_in_halves(ptx: bytes) -> bytes:
    return _INSERTION.sub(_rewritten, ptx) if b"\tbfi.b64" in ptx else ptx
