"""Who touched which bytes, and when. Reads commute, and so do atomic updates of one kind."""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from .undefined import Invalid

MAX_STEPS = 6000  # accesses and repeats of loops, in one launch
WARP_SIZE = 32
_WORD = 8  # bytes that share a history


class Moment(NamedTuple):
    block: int = 0
    thread: int = 0
    barriers: int = 0
    warp_barriers: int = 0

    def is_ordered_with(self, other: "Moment") -> bool:
        if self.block != other.block:
            return False
        if self.thread == other.thread or self.barriers != other.barriers:
            return True
        same_warp = self.thread // WARP_SIZE == other.thread // WARP_SIZE
        return same_warp and self.warp_barriers != other.warp_barriers


@dataclass
class Clock:
    now: Moment
    steps: int = 0

    def tick(self) -> None:
        self.steps += 1
        if self.steps > MAX_STEPS:
            raise Invalid("too many steps")


class History:
    """The accesses to one buffer."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        # For each word and each kind of access: when it happened, and a mask of the bytes.
        self._words: dict[int, dict[str, set[tuple[Moment, int]]]] = defaultdict(lambda: defaultdict(set))

    def record(self, offset: int, size: int, mode: str) -> None:
        self._clock.tick()
        word, first = divmod(offset, _WORD)
        mask = (2**size - 1) << first
        while mask:
            self._record_in_word(self._words[word], mask % 2**_WORD, mode)
            word, mask = word + 1, mask >> _WORD

    def _record_in_word(self, accesses: dict[str, set[tuple[Moment, int]]], mask: int, mode: str) -> None:
        now = self._clock.now
        for other_mode, earlier in accesses.items():
            if other_mode == mode and mode != "write":
                continue
            if any(mask & touched and not now.is_ordered_with(then) for then, touched in earlier):
                raise Invalid("a race")
        accesses[mode].add((now, mask))
