"""The configuration of `kernel.forall(tasks)`."""

import operator
from collections.abc import Sequence

_BLOCK_SIDES = {2: (16, 16), 3: (8, 8, 4)}


def _sizes(given: int | Sequence[int], what: str) -> tuple[int, ...]:
    try:
        sizes = tuple(map(operator.index, given if isinstance(given, Sequence) else [given]))
    except TypeError:
        raise TypeError(f"forall takes an integer or a shape as {what}, not {given!r}") from None
    if not 1 <= len(sizes) <= 3:
        raise ValueError(f"forall takes a shape of 1, 2 or 3 axes as {what}, not {given}")
    return sizes


class Tasks:
    """Axis 0 of the shape is x, as in `cuda.grid`. `block` is None where the launch is to choose it."""

    def __init__(self, ntasks: int | Sequence[int], tpb: int | Sequence[int]) -> None:
        self.shape = _sizes(ntasks, "the count of tasks")
        if min(self.shape) < 0:
            raise ValueError(f"Can't create ForAll with negative task count: {ntasks}")
        self.block = _sizes(tpb, "the block") if tpb else None
        if self.block and (len(self.block) != len(self.shape) or min(self.block) < 1):
            raise ValueError(
                f"forall over {ntasks} needs a block with a positive size for each axis, not {tpb}"
            )

    def block_within(self, threads: int) -> tuple[int, ...]:
        """A block of at most this many threads."""
        block = []
        for side in _BLOCK_SIDES.get(len(self.shape), (threads,)):
            block.append(min(side, threads))
            threads //= block[-1]
        return tuple(block)

    def grid(self, block: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(-(-tasks // threads) for tasks, threads in zip(self.shape, block, strict=True))
