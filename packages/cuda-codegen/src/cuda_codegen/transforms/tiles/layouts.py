"""Which thread holds which items of a tile.

Along one axis, a thread holds `run` items in a row. The next lane holds the next run, and the lanes go
round `repeats` times. Then the next warp continues, and then the whole pattern repeats.

Threads that differ only where no axis looks hold copies. The
fragments of the tensor cores are layouts of this kind too, so one set of rules serves all tiles.
"""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

from cuda_codegen.ir.types import power_of_two_from
from cuda_codegen.ir.values import WARP

Shape = tuple[int, ...]
Place = tuple[int, ...]  # one of a thread's items, by its distance from the thread's first on each axis
WIDEST_ACCESS = 16
GROUP_WARPS, GROUP_ROWS = 4, 64  # of a warpgroup, and of one of its products


class Digit(NamedTuple):
    """`number // step % values`, of a lane's or a warp's number."""

    values: int = 1
    step: int = 1


def digit(count: int, step: int) -> Digit:
    return Digit(count, step) if count > 1 else Digit()


class Axis(NamedTuple):
    run: int = 1
    lanes: Digit = Digit()
    warps: Digit = Digit()
    repeats: int = 1

    @property
    def side(self) -> int:
        """What one round of the lanes covers."""
        return self.run * self.lanes.values

    @property
    def span(self) -> int:
        return self.side * self.repeats * self.warps.values

    def distance(self, number: int) -> int:
        """Of the thread's item of this number."""
        runs, step = divmod(number, self.run)
        return runs // self.repeats * self.span + runs % self.repeats * self.side + step

    def distances(self, extent: int) -> list[int]:
        """Some threads may have items past the extent. Those hold anything, and are never used."""
        every = map(self.distance, itertools.count())
        return list(itertools.takewhile(lambda distance: distance < extent, every))


Layout = tuple[Axis, ...]
GROUPS, MEMBERS = Digit(8, 4), Digit(4, 1)  # of the lanes, for the tensor cores


def places(layout: Layout, shape: Shape) -> list[Place]:
    return list(itertools.product(*map(Axis.distances, layout, shape)))


def replaced(items: tuple[int, ...], axis: int, item: int) -> tuple[int, ...]:
    return (*items[:axis], item, *items[axis + 1 :])


def projected(layout: Layout, shape: Shape) -> Layout:
    """For an operand that is broadcast: every thread holds the one item of an axis that has one."""
    return tuple(axis if extent > 1 else Axis() for axis, extent in zip(layout, shape, strict=True))


def last_long_axis(shape: Shape) -> int:
    return max((axis for axis, extent in enumerate(shape) if extent > 1), default=len(shape) - 1)


def coalesced(shape: Shape, item_bytes: int, threads: int, minor: int) -> Layout:
    """Wide runs along `minor`, and neighbouring lanes beside each other.

    Warps take the other axes first, so that a reduction of rows needs no shared memory.
    """
    a_thread = 1 << max(math.prod(shape) // threads, 1).bit_length() - 1
    run = min(math.gcd(shape[minor], max(WIDEST_ACCESS // item_bytes, 1)), a_thread)
    others = [axis for axis in reversed(range(len(shape))) if axis != minor]
    left = list(replaced(shape, minor, shape[minor] // run))
    lanes, warps, step = {}, {}, 1
    for axis in (minor, *others):
        lanes[axis] = digit(min(WARP // step, power_of_two_from(left[axis])), step)
        left[axis], step = -(-left[axis] // lanes[axis].values), step * lanes[axis].values
    step = 1
    for axis in (*others, minor):
        free = threads // WARP // step
        count = max(n for n in range(1, min(free, left[axis]) + 1) if free % n == 0 or axis == minor)
        warps[axis], step = digit(count, step), step * count
    return tuple(Axis(run if n == minor else 1, lanes[n], warps[n]) for n in range(len(shape)))


def _warp_grid(shape: Shape, warps: int, unit: Sequence[int], whole_rows: bool) -> tuple[Digit, Digit]:
    """The arrangement of warps that leaves each the least to multiply and to read, in pieces of `unit`."""

    def work(grid: tuple[int, int]) -> tuple[int, int]:
        rows, columns = (
            -(-extent // (n * size)) * size for extent, n, size in zip(shape, grid, unit, strict=True)
        )
        return rows * columns + 16 * (rows + columns), math.prod(grid)

    grids = [(down, across) for down in range(1, warps + 1) for across in range(1, warps // down + 1)]
    down, across = min((grid for grid in grids if grid[1] == 1 or not whole_rows), key=work)
    return digit(down, across), digit(across, 1)


def of_sums(shape: Shape, threads: int, whole_rows: bool, interleaved: int = 1) -> Layout:
    """Of a product on the tensor cores. With `whole_rows`, it is also the layout of a first operand.

    `interleaved` instructions take turns at the columns.
    """
    down, across = _warp_grid(shape, threads // WARP, (16, 8 * interleaved), whole_rows)
    return Axis(1, GROUPS, down), Axis(2 * interleaved, MEMBERS, across)


def of_group_sums(shape: Shape, threads: int) -> Layout | None:
    """Of a product by warpgroups, if they can share it out evenly. They divide the rows first."""
    groups, others = divmod(threads, GROUP_WARPS * WARP)
    if others or shape[0] % GROUP_ROWS:
        return None
    down = math.gcd(groups, shape[0] // GROUP_ROWS)
    across = groups // down
    eights, rest = divmod(shape[1], 8 * across)
    if rest:
        return None
    rows = Axis(1, GROUPS, Digit(GROUP_WARPS * down), repeats=2)
    if across == 1:  # as a first operand has it
        return rows, Axis(2, MEMBERS)
    return rows, Axis(2, MEMBERS, Digit(across, GROUP_WARPS * down), eights)


def groups_along(axis: Axis) -> Digit:
    """Of a warpgroup's number, for an axis of the layout of warpgroups' sums."""
    count, step = axis.warps
    if step == 1 and count > 1:
        return digit(count // GROUP_WARPS, 1)
    return digit(count, step // GROUP_WARPS)


def of_exact_sums(shape: Shape, item_bytes: int, threads: int) -> Layout:
    run = math.gcd(shape[1], WIDEST_ACCESS // item_bytes, 4)
    across = min(8, power_of_two_from(shape[1] // run))
    warps = _warp_grid(shape, threads // WARP, (WARP // across, across * run), whole_rows=False)
    return Axis(1, digit(WARP // across, across), warps[0]), Axis(run, digit(across, 1), warps[1])


def of_factors(sums: Layout, item_bytes: int) -> tuple[Layout, Layout]:
    """Of the operands of a product on the tensor cores."""
    depth = Axis(4 // item_bytes, MEMBERS)
    return (sums[0], depth), (depth, Axis(sums[1].run // 2, GROUPS, sums[1].warps))


def one_for_each_thread(threads: int) -> Layout:
    return (Axis(1, Digit(WARP), digit(threads // WARP, 1)),)
