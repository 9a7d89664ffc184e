"""What the lanes of a warp do together in an adjoint: undo a shuffle, and sum what all add to one item."""

from collections.abc import Callable, Sequence

from cuda_codegen.ir.types import I32, I64
from cuda_codegen.ir.values import ALL_LANES, TRUE, WARP, Value
from cuda_codegen.semantics.numbers import Num, where
from cuda_codegen.transforms.gradient.tree import Shuffle
from cuda_codegen.transforms.gradient.writer import Writer

_INVERSES = {"up": "down", "down": "up", "xor": "xor"}


def shuffle(mode: str, mask: Value, value: Num, lane: Num | int) -> Num:
    lane = Num(value.code, ALL_LANES).like(lane)
    return value.like(value.code.append(Shuffle(mode, [mask, value.ir, lane.ir])))


def sum_over_warp(value: Num) -> Num:
    for distance in (16, 8, 4, 2, 1):
        value = value + shuffle("xor", ALL_LANES, value, distance)
    return value


def are_together(writer: Writer, turns: Sequence[Num]) -> Value:
    """Whether all lanes are here now, in the same turn of each enclosing loop."""
    here = Num(writer, writer.primitive("warp_active", I32, writer.word(0).to(I32).ir))
    for turn in turns:
        here = here.like(writer.primitive("warp_match_i64", I32, here.ir, turn.to(I64).ir))
    return (here == -1).ir


def _source(mode: str, lane: Num, operand: Num) -> Num:
    """The lane that this one read. One that would read past an end reads itself."""
    if mode in ("idx", "xor"):
        return operand if mode == "idx" else lane ^ operand
    source = lane - operand if mode == "up" else lane + operand
    return where((source >= 0) & (source < WARP), source, lane)


def unshuffled(writer: Writer, mode: str, mask: Value, given: Value, gradient: Num, is_uniform: bool) -> Num:
    """The sum of the gradients of the lanes that read this one. `given` is the shuffle's last operand."""
    lane, operand = writer.register("laneid"), Num(writer, given) & WARP - 1
    present = Num(writer, writer.primitive("warp_ballot", I32, mask, TRUE), signed=False)

    def is_present(other: Num) -> Num:
        return (present >> other & 1) != 0

    if is_uniform and mode != "idx":
        reader = _source(_INVERSES[mode], lane, operand)
        received = shuffle(_INVERSES[mode], mask, gradient, operand) if mode != "xor" else None
        if received is None:
            received = shuffle("idx", mask, gradient, where(is_present(reader), reader, lane))
        from_other = where((reader != lane) & is_present(reader), received, 0)
        return from_other + where(_source(mode, lane, operand) == lane, gradient, 0)
    source, total = _source(mode, lane, operand), object()

    def gather(other: Num) -> None:
        def from_lane() -> None:
            reads_this = shuffle("idx", mask, source, other) == lane
            share = where(reads_this, shuffle("idx", mask, gradient, other), 0)
            writer.write(total, (share + share.like(writer.read(total, share.ir.type))).ir)

        writer.branch(is_present(other).ir, from_lane)

    writer.write(total, gradient.like(0).ir)
    writer.branch(
        (present == -1).ir if is_uniform else writer.negation(TRUE),
        lambda: writer.write(total, where(source == lane, sum_over_warp(gradient), 0).ir),
        lambda: writer.times(lane.like(WARP), gather),
    )
    found = gradient.like(writer.latest(total, gradient.ir.type))
    writer.forget(total)
    return found


def rotate(
    writer: Writer,
    groups: Num,
    sums: Sequence[tuple[object, Num]],
    run: Callable[[Num], None],
    pay: Callable[[Num], None],
) -> None:
    """Runs a loop's first turns in another order for each lane, so that no two add to one item at once.

    In each group of 32 turns, lane `l` takes turn `l + k` in step `k`, and then hands its sums to lane
    `l - 1`, which takes that turn next. So one shuffle a step leaves each lane with the whole warp's sums for
    one turn, which it `pay`s. `sums` has the variable of each, and its zero. Warps start at different groups.
    """
    lane = writer.register("laneid").to(I64)
    thread, threads = writer.linear("tid", "ntid")
    warp = (writer.register("ctaid_x").to(I64) * threads + thread) >> 5

    def group(count: Num) -> None:
        start = ((count + warp).to(I64, signed=False) % groups).to(I64) * WARP
        for key, nothing in sums:
            writer.write(key, nothing.ir)

        def step(offset: Num) -> None:
            run(start + ((lane + offset) & WARP - 1))
            for key, nothing in sums:
                held = nothing.like(writer.read(key, nothing.ir.type))
                writer.write(key, shuffle("idx", ALL_LANES, held, (lane + 1).to(I32)).ir)

        writer.times(writer.word(WARP), step)
        pay(start + lane)
        for key, _ in sums:
            writer.forget(key)

    writer.times(groups, group)
