"""Gives all threads the same repeats of a loop whose bounds move with their position.

    for j in range(i + 1, n): ...    ->    for j in range(1, n):
                                               if j >= i + 1: ...

A triangle then costs as much as its square, but the other steps can take it.
"""

import functools

from cuda_codegen.analysis.affine import ZERO, Affine
from cuda_codegen.ir.builder import Values
from cuda_codegen.ir.ops import Construct, Op
from cuda_codegen.ir.types import I64
from cuda_codegen.transforms.schedules.forms import Coordinate, Obstacle, form_of
from cuda_codegen.transforms.schedules.outline import exit_of, trips_of
from cuda_codegen.transforms.schedules.reading.thread import Thread
from cuda_codegen.transforms.schedules.writing.lanes import Copier, Lanes

_FAR_FROM_LIMITS = 2**62


def _padded_range(thread: Thread, loop: Construct) -> range | None:
    """All counters of all threads, if some thread takes at least half of them."""
    if loop.code != "for" or loop.type is not I64 or not loop.signed or exit_of(loop) or trips_of(loop):
        return None
    start, stop, step = map(form_of, loop.operands)
    if step != ZERO + 1 or not all(isinstance(atom, Coordinate) for atom in (*start.atoms, *stop.atoms)):
        return None
    (first, latest), (earliest, end) = thread.span(start), thread.span(stop)
    if max(map(abs, (first, latest, earliest, end))) >= _FAR_FROM_LIMITS:
        return None
    _, most = thread.span(stop - start)
    return range(first, end) if 0 < end - first <= 2 * most else None


def _write_loop(copier: Copier, counters: range, loop: Op, lanes: Lanes) -> None:
    writer, carried, (lane,) = copier.writer, copier.carried(loop, lanes), lanes
    start, stop, _ = (lane[operand] for operand in loop.operands)

    def turn(number: Affine, state: Values) -> Values:
        counter = writer.linear(number + counters.start)

        def body() -> Values:
            carried.bind(state)
            lane.values[loop] = counter
            copier.run(loop.body.ops, lanes)
            return carried.following()

        is_own = writer.both(writer.compare("sge", counter, start), writer.compare("slt", counter, stop))
        return writer.choose(is_own, body, lambda: state)

    carried.bind(writer.over(ZERO, len(counters), 1, carried.first(), turn, copier.written_in(loop, lanes)))


def padded(thread: Thread) -> Thread:
    ranges = {loop: found for loop in thread.outline.loops if (found := _padded_range(thread, loop))}
    if not ranges:
        raise Obstacle("no loop of it has bounds that move with the thread's position")

    def prepare(copier: Copier) -> None:
        for loop, counters in ranges.items():
            copier.rules[loop] = functools.partial(_write_loop, copier, counters)

    square = thread.rewritten(thread.box, prepare=prepare).tightened()
    if not square.box:
        raise Obstacle("only one thread has work")
    return square
