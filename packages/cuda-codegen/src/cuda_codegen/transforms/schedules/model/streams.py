"""Schedules for a thread with no long loop, whose speed is that of memory."""

from collections.abc import Iterator

from cuda_codegen.ir.values import WARP
from cuda_codegen.transforms.schedules.forms import Coordinate
from cuda_codegen.transforms.schedules.model.sizing import HEAVY, Sizing
from cuda_codegen.variants.schedule import Steps

_WIDE_WINDOW = 16  # loads of a thread
_MOST_IN_A_ROW = 16


def _transposing(sizing: Sizing, across: Coordinate) -> Iterator[Steps]:
    """A square for each thread, so that it can use wide accesses along both axes."""
    survey, fastest = sizing.survey, sizing.survey.axes[0]
    counts = [*survey.vector_counts(fastest), *survey.vector_counts(across)]
    if not counts:  # with narrow accesses, a larger square would leave gaps between neighbours
        yield sizing.tiled({fastest: 2, across: 2}, 256, 16, [fastest, across])
    side = min(8, max([4, *counts]))
    for threads in (8, 16):
        yield sizing.tiled({fastest: side, across: side}, 128, threads, [fastest, across])


def _stencils(sizing: Sizing, down: Coordinate) -> Iterator[Steps]:
    """Several rows for each thread, which loads once what they have in common."""
    survey, fastest = sizing.survey, sizing.survey.axes[0]
    width = min(8, max(survey.vector_counts(fastest), default=1))
    if len(survey.streams) > _WIDE_WINDOW:
        heights = 8, 4
    elif width == 1:
        heights = 4, 8
    else:
        heights = 4, 2
    if len(survey.axes) > 2:  # the rows are short, so wide accesses would leave much to the frame
        yield sizing.tiled({down: 4}, 128, WARP)
    for height in heights:
        is_narrow = len(survey.axes) > 2 or height > 4
        yield sizing.tiled({fastest: width, down: height}, 128, WARP if is_narrow else 128)


def streaming(sizing: Sizing) -> Iterator[Steps]:
    survey = sizing.survey
    fastest, *others = survey.axes
    most_lanes = 4 * HEAVY // max(1, survey.size)
    if survey.is_irregular or most_lanes < 2:
        return
    reused = [axis for axis in others if survey.is_reused_along(axis)]
    if crossing := [axis for axis in others if survey.contiguous_along(axis) and axis not in reused]:
        yield from _transposing(sizing, crossing[0])
        return
    counts = survey.vector_counts(fastest)
    if not counts and (rows := survey.rows_to_align(fastest)):
        yield sizing.tiled({fastest: min(rows, most_lanes)}, 128)
    if reused:
        yield from _stencils(sizing, reused[0])
    elif others and not counts:  # rows that are not aligned
        yield sizing.tiled({others[0]: min(4, most_lanes)}, 256)
    if len(survey.streams) > _WIDE_WINDOW and survey.overlaps_along(fastest):
        counts = [8, 4]
    elif counts and not reused:
        counts.append(min(_MOST_IN_A_ROW, 2 * counts[0]))
    for count in counts:
        if count <= max(most_lanes, 4):
            yield sizing.tiled({fastest: count}, 256)
