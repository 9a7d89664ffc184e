"""Runs the threads of a block, one at a time. Each is a generator that yields where it waits for others."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, NoReturn

from .casts import Number
from .integers import Int
from .races import WARP_SIZE, Clock, Moment
from .undefined import Invalid
from .warps import OPERATIONS

WAITS = ("syncthreads", *OPERATIONS)


class Wait(NamedTuple):
    line: int
    name: str
    mask: Int = Int(-1)
    offer: Number = True
    extra: Int | None = None

    @property
    def lanes(self) -> int:
        return self.mask.value % (1 << WARP_SIZE)

    def meets(self, other: "Wait | None") -> bool:
        return other is not None and (self.line, self.name, self.lanes) == (
            other.line,
            other.name,
            other.lanes,
        )


Steps = Generator[Wait, object, object]


@dataclass
class _Thread:
    steps: Steps
    moment: Moment
    wait: Wait | None = None  # None once it has ended

    def resume(self, clock: Clock, result: object = None) -> None:
        clock.now = self.moment
        try:
            self.wait = self.steps.send(result)
        except StopIteration:
            self.wait = None

    def refuse(self, reason: str) -> NoReturn:
        """Raises inside the kernel, so that the traceback has the line at fault."""
        self.steps.throw(Invalid(reason))
        raise Invalid(reason)


def _pass_barrier(clock: Clock, threads: list[_Thread], wait: Wait) -> bool:
    if not all(wait.meets(thread.wait) for thread in threads):
        return False
    for thread in threads:
        thread.moment = thread.moment._replace(barriers=thread.moment.barriers + 1)
        thread.resume(clock)
    return True


def _pass_warp_operation(clock: Clock, warp: list[_Thread], wait: Wait) -> bool:
    """A mask may name lanes that have ended, or that a partial warp lacks."""
    waits = {lane: thread.wait for lane, thread in enumerate(warp) if thread.wait and wait.lanes >> lane & 1}
    if not waits or not all(map(wait.meets, waits.values())):
        return False
    offers = {lane: each.offer for lane, each in waits.items()}
    for lane, each in waits.items():
        thread, extras = warp[lane], [] if each.extra is None else [each.extra]
        try:
            result = OPERATIONS[wait.name](offers, lane, *extras)
        except Invalid as error:
            thread.refuse(str(error))
        if wait.name == "syncwarp" and len(waits) == len(warp):
            thread.moment = thread.moment._replace(warp_barriers=thread.moment.warp_barriers + 1)
        thread.resume(clock, result)
    return True


def _pass(clock: Clock, threads: list[_Thread], waiter: _Thread) -> bool:
    """Lets `waiter` go on, with those that it waits for, if they have all arrived."""
    if waiter.wait is None:
        return False
    if waiter.wait.name == "syncthreads":
        return _pass_barrier(clock, threads, waiter.wait)
    first = waiter.moment.thread // WARP_SIZE * WARP_SIZE
    return _pass_warp_operation(clock, threads[first : first + WARP_SIZE], waiter.wait)


def run_block(clock: Clock, block: int, all_steps: Sequence[Steps]) -> None:
    threads = [_Thread(steps, Moment(block, number)) for number, steps in enumerate(all_steps)]
    for thread in threads:
        thread.resume(clock)
    while waiting := [thread for thread in threads if thread.wait]:
        if not any(_pass(clock, threads, thread) for thread in waiting):
            waiting[0].refuse("threads part at a barrier or a warp operation")
