"""What can be done with the atomics on a target: a cell, or a whole array."""

from collections.abc import Sequence

from cuda_codegen.analysis.affine import Affine
from cuda_codegen.ir.ops import Op
from cuda_codegen.ir.types import F32, F64, I32, I64, size_of
from cuda_codegen.transforms.schedules.forms import Coordinate, Obstacle, Root, is_atomic, offset_of, root_of
from cuda_codegen.transforms.schedules.outline import Outline
from cuda_codegen.transforms.schedules.reading import legality
from cuda_codegen.transforms.schedules.reading.space import Space
from cuda_codegen.transforms.schedules.writing.team import Operator

MOST_SUMS = 16  # in the registers of a thread
BIN_BYTES = 44 * 1024  # unless the schedule says otherwise
_LEAST_SHARE_IN_BINS = 0.4
_TYPES = (I32, I64, F32, F64)


def operator_of(atomic: Op) -> Operator:
    """What combines two of its operands into one."""
    _, name, kind = atomic.primitive
    return Operator("add" if name == "sub" else name, atomic.type, kind[0] != "u")


def is_mergeable(outline: Outline, atomic: Op) -> bool:
    """Whether updates by different threads at this place may be made as one."""
    return is_atomic(atomic) and atomic.type in _TYPES and legality.are_commuting_updates(outline, [atomic])


def obstacle_to_gathering(outline: Outline, accesses: Sequence[Op]) -> Obstacle | None:
    """Why the atomics on a target must reach it one by one."""
    root = root_of(accesses[0])
    first = next(filter(is_atomic, accesses))
    if plain := [access for access in accesses if not is_atomic(access)]:
        return Obstacle(f"{root.name} is the target of atomics, and is also read or written here", plain[0])
    if first.type not in _TYPES:
        return Obstacle(f"the items of {root.name} have under 32 bits", first)
    if not legality.are_commuting_updates(outline, accesses):
        return Obstacle(f"the atomics on {root.name} differ in kind, or their results are used", first)
    return None


def may_be_one_threads(space: Space, accesses: Sequence[Op]) -> bool:
    """Whether a float of the target may get several updates, all from one thread, whose order then counts."""
    outline = space.thread.outline
    witnesses = [axis for axis in space.thread.box if axis in space.witnesses]
    return (
        legality.is_rounded(accesses[0])
        and not legality.is_updated_once_a_thread(outline, accesses)
        and not legality.is_updated_by_many(outline, accesses, witnesses)
    )


def is_counter(outline: Outline, root: Root) -> bool:
    """Whether threads only take places from fixed cells of the array."""
    accesses = outline.accesses[root]
    return any(outline.users.get(each) for each in accesses) and all(
        is_atomic(access)
        and access.primitive[1] == "add"
        and access.type in (I32, I64)
        and not offset_of(access).terms
        and offset_of(access).constant in (root.bytes or ())
        and outline.is_regular(access)
        for access in accesses
    )


def fits_in_bins(accesses: Sequence[Op], budget: int) -> bool:
    """Whether a good part of the target does."""
    root, size = root_of(accesses[0]), size_of(accesses[0].type)
    is_whole = all(
        (offset.common_factor | offset.constant) % size == 0 for offset in map(offset_of, accesses)
    )
    span = root.bytes or range(0)
    return 0 < len(span) * _LEAST_SHARE_IN_BINS <= budget and span.start % size == 0 and is_whole


def atomic_targets(outline: Outline) -> list[list[Op]]:
    return [accesses for accesses in legality.targets_in(outline) if any(map(is_atomic, accesses))]


def fixed_cells(target: Sequence[Op], unrolled: Outline) -> list[Affine]:
    """The offsets of a target, if they are a few constants once short loops are written out."""
    offsets = dict.fromkeys(map(offset_of, target))
    if any(offset.terms for offset in offsets):
        offsets = dict.fromkeys(map(offset_of, unrolled.accesses.get(root_of(target[0]), ())))
    return [] if len(offsets) > MOST_SUMS or any(offset.terms for offset in offsets) else list(offsets)


def windows(outline: Outline) -> list[list[Op]]:
    """The targets in which a thread updates a few cells around its own, once each."""
    return [
        target
        for target in atomic_targets(outline)
        if len(target) > 1
        and obstacle_to_gathering(outline, target) is None
        and not any(map(outline.loops_around, target))
        and legality.is_updated_once_a_thread(outline, target)
        and all(isinstance(atom, Coordinate) for atom in offset_of(target[0]).atoms)
    ]
