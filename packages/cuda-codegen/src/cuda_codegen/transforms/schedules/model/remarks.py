"""Finds the accesses that are slow as the user launched them, by working out the addresses of one warp."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence

from cuda_codegen.ir.ops import Op
from cuda_codegen.ir.types import I64
from cuda_codegen.ir.values import WARP, IntConstant, Value
from cuda_codegen.transforms.schedules.forms import Linear, Obstacle, Touch, item_bytes, offset_of, root_of
from cuda_codegen.transforms.schedules.reading.thread import Thread

_SECTOR, _WORD, _BANKS = 32, 4, 32
_WASTEFUL = 3  # times the sectors that the items would fill


def _warp_of(thread: Thread, block: Sequence[int]) -> list[dict[Value, int]]:
    """The coordinates of the first warp of a block in the middle of the launch."""
    corner = {}
    for axis, values in thread.box.items():
        size = block["xyz".index(axis.name)]
        corner[axis] = values[len(values) // 2] // size * size
    places = itertools.islice(itertools.product(*map(range, reversed(block))), WARP)
    return [
        {axis: start + place[2 - "xyz".index(axis.name)] for axis, start in corner.items()}
        for place in places
    ]


def _numbers(thread: Thread, position: Mapping[Value, int]) -> Callable[[Value], int | None]:
    """Gives one thread's integers. What all threads have in common counts as 0. None where data decides."""
    found: dict[Value, int | None] = dict(position)

    def number_of(value: Value) -> int | None:
        return value.value if isinstance(value, IntConstant) else found.get(value, 0)

    for op in thread.outline.ops:
        if isinstance(op, Linear) or thread.outline.varies_with(op):
            found[op] = _computed(op, number_of)
    return number_of


def _computed(op: Op, number_of: Callable[[Value], int | None]) -> int | None:
    if isinstance(op, Linear):
        terms = [(number_of(atom), factor) for atom, factor in op.form.terms]
        known = [number * factor for number, factor in terms if number is not None]
        return I64.wrap(sum(known) + op.form.constant) if len(known) == len(terms) else None
    if op.code == "for" or op.primitive[:1] == ("index",):
        return number_of(op.operands[0])
    if op.primitive[:1] == ("divide",):
        dividend, divisor = map(number_of, op.operands)
        if dividend is not None and divisor:
            return dividend // divisor if op.primitive[1] == "quotient" else dividend % divisor
    return None


def slow_accesses(thread: Thread, block: Sequence[int]) -> Iterator[Obstacle]:
    """`thread` has the launch's own coordinates."""
    warp = [_numbers(thread, position) for position in _warp_of(thread, block)]
    alike: dict[object, list[tuple[Op, list[int]]]] = defaultdict(list)
    for op in thread.outline.ops:
        if isinstance(op, Touch) and root_of(op).space in ("argument", "shared"):
            offsets = [number_of(op.operands[0]) for number_of in warp]
            if None not in offsets:
                alike[root_of(op), offset_of(op).terms].append((op, [offset or 0 for offset in offsets]))
    for accesses in alike.values():
        first = accesses[0][0]
        root, size = root_of(first), item_bytes(first)
        if root.space == "shared":
            yield from (obstacle for op, offsets in accesses if (obstacle := _bank_conflict(op, offsets)))
            continue
        # The fields of a record, say, share their sectors.
        items = {offset for _, offsets in accesses for offset in offsets}
        sectors = len({offset // _SECTOR for offset in items})
        needed = -(-len(items) * size // _SECTOR)
        own = set(accesses[0][1])
        touched = len({offset // _SECTOR for offset in own})
        filled = -(-len(own) * size // _SECTOR)
        if (
            sectors >= _WASTEFUL * needed
            or (touched >= 2 * _WASTEFUL * filled)
            or _is_sideways(accesses, block)
        ):
            yield Obstacle(
                f"the access to {root.name} is not coalesced as launched: "
                f"a warp touches {touched} sectors of {_SECTOR} bytes for items that would fill {filled}",
                first,
            )


def _is_sideways(accesses: Sequence[tuple[Op, list[int]]], block: Sequence[int]) -> bool:
    """Whether threads that follow one another are far apart, and those of the next row are close."""
    offsets = accesses[0][1]
    if not 4 <= block[0] < len(offsets):
        return False
    return abs(offsets[1] - offsets[0]) > 4 * _SECTOR and 0 < abs(offsets[block[0]] - offsets[0]) < _SECTOR


def _bank_conflict(op: Op, offsets: Sequence[int]) -> Obstacle | None:
    """The hardware serves 128 bytes at a time, so wide items take several turns in any case."""
    words_each = max(1, item_bytes(op) // _WORD)
    words = {offset // _WORD + word for offset in offsets for word in range(words_each)}
    turns = max(Counter(word % _BANKS for word in words).values())
    if turns <= words_each:
        return None
    return Obstacle(
        f"this access to shared memory has a {turns // words_each}-way bank conflict; "
        "padding each row may end it",
        op,
    )
