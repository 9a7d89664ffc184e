"""Schedules for a kernel whose blocks work together."""

import math
from collections.abc import Iterator

from cuda_codegen.analysis.launch import Launch
from cuda_codegen.transforms.schedules.model.sizing import named
from cuda_codegen.transforms.schedules.reading.thread import Thread
from cuda_codegen.transforms.schedules.steps.gather import common_to_blocks
from cuda_codegen.transforms.schedules.steps.tiles import interior_of
from cuda_codegen.variants.schedule import Machine, Steps

_SMALL_BLOCK = 256  # threads, which can each have over 64 registers


def merges_of(thread: Thread, launch: Launch, machine: Machine) -> Iterator[Steps]:
    """`thread` is read by block."""
    outline, box = thread.outline, interior_of(thread)
    axes = list(box)[:2]
    arrays = [root for root in outline.accesses if root.space == "shared"]
    has_common_tiles = len(axes) == 2 and any(
        not outline.varies_with(root).issuperset(axes) for root in arrays
    )
    gather: Steps = {"gather": {}} if common_to_blocks(outline, axes) else {}
    if not has_common_tiles and not machine.multiprocessors:
        shapes = [(2, 2), (4, 1)]
    elif not has_common_tiles and gather:  # as after a block's sum, where the atomics take the longest
        shapes = [(8, 1), (16, 1), (4, 1), (2, 1)]
    elif not has_common_tiles:
        shapes = [(4, 1), (2, 1), (8, 1), (16, 1)]
    elif math.prod(launch.block) <= _SMALL_BLOCK:
        # Blocks that are left over run one by one, so the best height may be one that leaves none.
        height = min(range(8, 4, -1), key=lambda count: len(box[axes[1]]) % count)
        shapes = [(4, height), (4, 8), (4, 4), (2, 2)]
    else:
        shapes = [(4, 4), (2, 4), (2, 2)]
    for shape in shapes:
        counts = {axis: min(count, len(box[axis])) for axis, count in zip(axes, shape, strict=False)}
        lanes = math.prod(counts.values())
        if lanes > 1 and 2 * thread.count // lanes >= 3 * machine.multiprocessors:
            yield {"merge": named({axis: count for axis, count in counts.items() if count > 1}), **gather}
