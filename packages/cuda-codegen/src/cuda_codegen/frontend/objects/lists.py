"""Lists, and tuples that hold objects. The length of each is known when the kernel is compiled."""

import operator
from collections.abc import Callable, Hashable, Sequence

from cuda_codegen.frontend.alternatives import Either
from cuda_codegen.frontend.captured import require_within_limit
from cuda_codegen.frontend.frame import Frame
from cuda_codegen.frontend.iteration import known_items
from cuda_codegen.frontend.objects.values import by_name, changeable, pick
from cuda_codegen.frontend.richness import class_of
from cuda_codegen.ir.ops import Op
from cuda_codegen.ir.types import I64
from cuda_codegen.ir.values import IntConstant, Value
from cuda_codegen.semantics.arrays import as_index
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.compile_time.known import integer_of
from cuda_codegen.semantics.compile_time.sizes import is_integer, possible_integer, required_integer
from cuda_codegen.semantics.containers.iterators import IteratorKind
from cuda_codegen.semantics.containers.slices import Slice
from cuda_codegen.semantics.data import NONE, Datum, Kind, KindError, NeedsUnrolling, Refusal, Tuple
from cuda_codegen.semantics.faults import fail_if
from cuda_codegen.semantics.numbers import BOOL, INT64, Num, number, where
from cuda_codegen.semantics.sequences import Items

_MOST_UNROLLED = 32  # numbers of one kind. A loop goes through a longer list.


class LiveItems(Items):
    """What a loop sees of a list or a tuple: each item as it is when its turn comes."""

    def __init__(
        self, frame: Frame, whole: Datum, part: Callable[[Datum], Datum] = lambda item: item
    ) -> None:
        self._unit, self._whole, self._part = frame.unit, whole, part
        items = self._items(frame)
        self._count = len(items)
        self.is_rolled = len(items) > _MOST_UNROLLED and len({item.kind.general for item in items}) == 1

    @property
    def kind(self) -> Kind:
        return IteratorKind("iterator")

    def parts(self) -> Sequence[Value]:
        return ()

    def length(self, code: Code) -> Num:
        return number(code, INT64, self._count)

    def item(self, code: Code, position: Num) -> Datum:
        frame = self._unit.current
        assert frame
        return pick(frame, position, [self._part(item) for item in self._unchanged(frame)])

    def finish(self) -> None:
        frame = self._unit.current
        assert frame
        self._unchanged(frame)

    def _items(self, frame: Frame) -> Sequence[Datum]:
        if isinstance(self._whole, Either):  # one of the function's own lists, or a captured one
            return frame.items(frame.flow.by_option(self._whole, lambda option: Tuple(frame.items(option))))
        return frame.items(self._whole)

    def _unchanged(self, frame: Frame) -> Sequence[Datum]:
        items = self._items(frame)
        if len(items) != self._count:
            raise Refusal(
                "a list or a dict changes its length while a loop goes through it", "loop over a copy"
            )
        return items


def new_list(frame: Frame, items: Sequence[Datum]) -> Datum:
    require_within_limit(len(items))
    return frame.new(list, items)


def _like(frame: Frame, model: Datum, items: Sequence[Datum]) -> Datum:
    return new_list(frame, items) if class_of(model) is list else Tuple(items)


def _constant(frame: Frame, given: Datum, what: str) -> int:
    if (value := possible_integer(frame.code, given)) is None and frame.code.open_loops:
        raise NeedsUnrolling(f"{what} must be known when the kernel is compiled", "use an array")
    return required_integer(frame.code, given, what) if value is None else value


def _slice(frame: Frame, given: Slice) -> slice:
    start, stop, step = (
        _constant(frame, bound, "a slice of a list") for bound in (given.start, given.stop, given.step)
    )
    if step == 0:
        raise KindError("slice step cannot be zero")
    return slice(start, stop, step)


def _counts_within(index: Value, count: int) -> bool:
    """Whether it is the counter of a loop such as `for k in range(len(items))`, which needs no check."""
    match index:
        case Op("for", [IntConstant(start), IntConstant(stop), IntConstant(step)]) if step:
            counted = range(start, stop, step)
            return bool(counted) and 0 <= counted[0] < count and 0 <= counted[-1] < count
    return False


def _position(frame: Frame, whole: Datum, given: Datum) -> Num:
    """From 0 to the length."""
    code = frame.code
    count = len(frame.items(whole))
    noun = "list" if class_of(whole) is list else "tuple"
    index = given.to(I64) if isinstance(given, Num) and given.kind.shown == BOOL else as_index(given)
    if index is None:
        raise KindError(f"an index of a {noun} must be an integer, not {given.kind}")
    signed = index.to(I64)
    if _counts_within(signed.ir, count):
        return signed
    position = where(signed < 0, signed + count, signed)
    known = integer_of(position)
    if count == 0 or (known is not None and not 0 <= known < count):
        error = NeedsUnrolling if known is None else KindError
        raise error(f"{noun} index out of range: it has {count} items")
    fail_if(code, (position.to(I64, signed=False) >= count).ir, IndexError, f"{noun} index out of range")
    return position


def _get(frame: Frame, whole: Datum, given: Datum) -> Datum:
    if isinstance(given, Slice):
        return _like(frame, whole, frame.items(whole)[_slice(frame, given)])
    return pick(frame, _position(frame, whole, given), frame.items(whole))


def edit(frame: Frame, whole: Datum, change: Callable[[list[Datum]], object]) -> Datum:
    """Does to the list what `change` does to a Python list of its items."""

    def update(items: Sequence[Datum]) -> Sequence[Datum]:
        edited = list(items)
        try:
            change(edited)
        except (IndexError, ValueError) as error:
            raise KindError(str(error)) from None
        require_within_limit(len(edited))
        return edited

    frame.change(changeable(whole, "an item"), update)
    return NONE


def store_at(frame: Frame, whole: Datum, position: Num, new: Callable[[Datum], Datum]) -> Datum:
    """`new` makes the item from the one that is there."""
    changeable(whole, "an item")
    try:
        items = [
            frame.flow.select(position == at, new(item), item) for at, item in enumerate(frame.items(whole))
        ]
    except KindError as error:
        raise NeedsUnrolling(f"only a constant can choose where this is stored: {error}") from None
    return edit(frame, whole, lambda old: old.__setitem__(slice(None), items))


def _set(frame: Frame, whole: Datum, given: Datum, value: Datum) -> Datum | None:
    if class_of(whole) is not list:
        return None
    if not isinstance(given, Slice):
        return store_at(frame, whole, _position(frame, whole, given), lambda _: value)
    span = _slice(frame, given)
    items = list(known_items(frame, value, "what is assigned to a slice"))
    return edit(frame, whole, lambda old: old.__setitem__(span, items))


def _delete(frame: Frame, whole: Datum, given: Datum) -> Datum:
    at = _slice(frame, given) if isinstance(given, Slice) else _constant(frame, given, "the item to delete")
    return edit(frame, whole, lambda items: items.__delitem__(at))


def is_sequence(datum: Datum) -> bool:
    cls = class_of(datum)
    return cls is not None and issubclass(cls, list | tuple)


def _join(frame: Frame, first: Datum, second: Datum) -> Datum | None:
    if not is_sequence(second) or (class_of(first) is list) != (class_of(second) is list):
        return None
    return _like(frame, first, [*frame.items(first), *frame.items(second)])


def _repeated(frame: Frame, whole: Datum, times: Datum) -> list[Datum]:
    count = max(_constant(frame, times, "the length of a list or a tuple"), 0)
    require_within_limit(count * len(frame.items(whole)))
    return list(frame.items(whole)) * count


def repeat(frame: Frame, whole: Datum, times: Datum) -> Datum | None:
    return _like(frame, whole, _repeated(frame, whole, times)) if is_integer(frame.code, times) else None


def _join_in_place(frame: Frame, whole: Datum, more: Datum) -> Datum | None:
    if class_of(whole) is not list:
        return _join(frame, whole, more)
    _extend(frame, whole, more)
    return whole


def _repeat_in_place(frame: Frame, whole: Datum, times: Datum) -> Datum | None:
    if class_of(whole) is not list or not is_integer(frame.code, times):
        return repeat(frame, whole, times)
    items = _repeated(frame, whole, times)
    edit(frame, whole, lambda old: old.__setitem__(slice(None), items))
    return whole


# The first argument is a list or a tuple. Each gives None for other arguments that it does not take.
OPERATORS: dict[Hashable, Callable[..., Datum | None]] = {
    operator.getitem: _get,
    operator.setitem: _set,
    operator.delitem: _delete,
    operator.add: _join,
    operator.iadd: _join_in_place,
    operator.mul: repeat,
    operator.imul: _repeat_in_place,
    iter: LiveItems,
}


def _append(frame: Frame, whole: Datum, item: Datum, /) -> Datum:
    return edit(frame, whole, lambda items: items.append(item))


def _extend(frame: Frame, whole: Datum, more: Datum, /) -> Datum:
    added = list(known_items(frame, more, "what is added to a list"))
    return edit(frame, whole, lambda items: items.extend(added))


def _insert(frame: Frame, whole: Datum, index: Datum, item: Datum, /) -> Datum:
    at = _constant(frame, index, "the place of a new item")
    return edit(frame, whole, lambda items: items.insert(at, item))


def _pop(frame: Frame, whole: Datum, index: Datum | None = None, /) -> Datum:
    at = -1 if index is None else _constant(frame, index, "the item to pop")
    taken = list[Datum]()
    edit(frame, whole, lambda items: taken.append(items.pop(at)))
    return taken[0]


def _reverse(frame: Frame, whole: Datum, /) -> Datum:
    return edit(frame, whole, list.reverse)


def _clear(frame: Frame, whole: Datum, /) -> Datum:
    return edit(frame, whole, list.clear)


def _copy(frame: Frame, whole: Datum, /) -> Datum:
    return frame.new(class_of(whole) or list, frame.items(whole))


METHODS = by_name(_append, _extend, _insert, _pop, _reverse, _clear, _copy)
