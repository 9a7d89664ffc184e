"""The configuration of `kernel.forall(tasks)`."""

import operator
from collections.abc import Sequence

Sizes = int | Sequence[int]

_BLOCK_SIDES = {2: (16, 16), 3: (8, 8, 4)}


def _sizes(given: Sizes, what: str) -> tuple[int, ...]:
    try:
        sizes = tuple(map(operator.index, given if isinstance(given, Sequence) else [given]))
    except TypeError:
        raise TypeError(f"forall takes an integer or a shape as {what}, not {given!r}") from None
    if not 1 <= len(sizes) <= 3:
        raise ValueError(f"forall takes a shape of 1, 2 or 3 axes as {what}, not {given}")
    return sizes


class Count:
    """Tasks in a row. It is the usual case, and is made at each launch, so it does little."""

    def __init__(self, ntasks: int, tpb: int) -> None:
        self._ntasks, self.is_empty, self.has_block = ntasks, not ntasks, bool(tpb)
        self._tpb = tpb

    def configuration(self, threads: int) -> tuple[Sizes, Sizes]:
        """The grid and the block. A block that was not given has at most `threads`."""
        block = self._tpb or threads
        return -(-self._ntasks // block), block

    def block_for(self, threads: int) -> tuple[int, ...]:
        return threads, 1, 1


class Shape:
    """Tasks on up to three axes. Axis 0 is x, as in `cuda.grid`."""

    def __init__(self, ntasks: Sizes, tpb: Sizes) -> None:
        self._shape = _sizes(ntasks, "the count of tasks")
        if min(self._shape) < 0:
            raise ValueError(f"Can't create ForAll with negative task count: {ntasks}")
        self._block = _sizes(tpb, "the block") if tpb else ()
        if self._block and (len(self._block) != len(self._shape) or min(self._block) < 1):
            raise ValueError(
                f"forall over {ntasks} needs a block with a positive size for each axis, not {tpb}"
            )
        self.is_empty, self.has_block = not all(self._shape), bool(tpb)

    def _block_within(self, threads: int) -> tuple[int, ...]:
        block = []
        for side in _BLOCK_SIDES.get(len(self._shape), (threads,)):
            block.append(min(side, threads))
            threads //= block[-1]
        return tuple(block)

    def configuration(self, threads: int) -> tuple[Sizes, Sizes]:
        block = self._block or self._block_within(threads)
        return [-(-tasks // side) for tasks, side in zip(self._shape, block, strict=True)], block

    def block_for(self, threads: int) -> tuple[int, ...]:
        return (*self._block_within(threads), 1, 1)[:3]


Tasks = Count | Shape


def tasks_of(ntasks: Sizes, tpb: Sizes) -> Tasks:
    if type(ntasks) is int and type(tpb) is int and ntasks >= 0 and tpb >= 0:
        return Count(ntasks, tpb)
    return Shape(ntasks, tpb)
