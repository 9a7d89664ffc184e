"""How much of an array a block takes. tools/benchmarks/algorithms.py tries other rows.

Nothing here may depend on the device, because the tiling decides how floats are grouped.
"""

from typing import NamedTuple


class Tiling(NamedTuple):
    threads: int  # in a block
    items: int  # that a thread holds at once
    blocks: int  # that must fit a multiprocessor of 1,024 threads or more, which limits the registers

    @property
    def tile(self) -> int:
        return self.threads * self.items

    @property
    def bounds(self) -> tuple[int, int]:
        return self.threads, self.blocks


# For items of up to 4, 8 and 16 bytes. The sorts need 256 threads or more, and a tile within 48 KB.
TILINGS = {
    "reduce": [Tiling(256, 16, 4), Tiling(256, 8, 4), Tiling(256, 4, 4)],
    "narrow reduce": [Tiling(256, 32, 4)] * 3,  # of 1 or 2 bytes, to keep as many bytes in flight
    "segments": [Tiling(128, 8, 1), Tiling(128, 4, 1), Tiling(128, 2, 1)],
    "scan": [Tiling(256, 32, 4), Tiling(256, 16, 4), Tiling(256, 8, 3)],
    "select": [Tiling(256, 32, 4), Tiling(256, 16, 4), Tiling(256, 8, 4)],
    "sort": [Tiling(256, 24, 3), Tiling(256, 16, 3), Tiling(256, 8, 3)],
    "argsort": [Tiling(256, 18, 3), Tiling(256, 12, 3), Tiling(256, 7, 3)],
    "long argsort": [Tiling(256, 12, 3), Tiling(256, 8, 3), Tiling(256, 6, 3)],
    "count": [Tiling(256, 8, 4), Tiling(256, 8, 4), Tiling(256, 4, 4)],
}
MOST_BLOCKS = 4096  # of a kernel whose blocks can take many tiles each
POLL_NANOSECONDS = 100  # between two looks at another block's result
_WIDEST_LOAD = 16


def tiling_for(kernel: str, itemsize: int) -> Tiling:
    small, medium, large = TILINGS[kernel]
    if itemsize <= 4:
        return small
    return medium if itemsize <= 8 else large


def run_length(tiling: Tiling, itemsize: int) -> int:
    """How many neighbouring items a thread takes together, so that they are one 128-bit access."""
    return min(max(_WIDEST_LOAD // itemsize, 1), tiling.items)
