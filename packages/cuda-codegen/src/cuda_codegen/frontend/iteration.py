"""What a loop or an unpacking goes through, and the items of a sequence whose length is known."""

from collections.abc import Iterator, Sequence

from cuda_codegen.frontend.frame import Frame
from cuda_codegen.frontend.richness import is_generator, is_rich
from cuda_codegen.semantics.compile_time.known import integer_of
from cuda_codegen.semantics.compile_time.sizes import required_integer
from cuda_codegen.semantics.data import Datum, Tuple
from cuda_codegen.semantics.numbers import INT64, number
from cuda_codegen.semantics.sequences import Items, Range, items_of, unpack


def iterated(frame: Frame, datum: Datum) -> Items | Tuple:
    """What one loop goes through: items, or a generator."""
    if is_rich(datum) or not isinstance(datum, Items | Tuple):
        datum = frame.apply(iter, [datum])
    if isinstance(datum, Tuple) and is_generator(datum):
        return datum
    return items_of(frame.code, datum)


def item_at(frame: Frame, items: Items, position: int) -> Datum:
    frame.mark_iteration(items)
    item = items.item(frame.code, number(frame.code, INT64, position))
    if isinstance(items, Range) and item.plain().kind == INT64 and (value := integer_of(item)) is not None:
        return frame.constant(value)  # as if it had been written
    return item


def known_items(frame: Frame, datum: Datum, what: str) -> Iterator[Datum]:
    """Evaluates each as it is asked for. `what` names the whole, if its length is not known."""
    if isinstance(datum, Tuple) and not is_rich(datum):
        yield from datum.items
        return
    over = iterated(frame, datum)
    if isinstance(over, Tuple):
        from cuda_codegen.frontend.objects.generators import start

        yield from start(frame, over).results(known_items, what)
        return
    count = required_integer(frame.code, over.length(frame.code), f"the length of {what}")
    frame.unit.count_turns(count if isinstance(over, Range) or over.is_rolled else 0)
    for position in range(count):
        yield item_at(frame, over, position)
    over.finish()


def unpacked(frame: Frame, datum: Datum, count: int) -> Sequence[Datum]:
    """For an assignment to `count` targets."""
    if is_rich(datum) or not isinstance(datum, Items | Tuple):
        datum = Tuple(list(known_items(frame, datum, "what is unpacked")))
    return unpack(frame.code, datum, count)
