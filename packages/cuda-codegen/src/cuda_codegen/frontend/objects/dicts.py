"""Dicts, as lists of pairs. Which keys one has is known when the kernel is compiled."""

import contextlib
import operator
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import cast

from cuda_codegen.frontend.flow import Condition, settled
from cuda_codegen.frontend.frame import Frame
from cuda_codegen.frontend.iteration import known_items, unpacked
from cuda_codegen.frontend.objects import lists
from cuda_codegen.frontend.objects.values import by_name, changeable, pick
from cuda_codegen.frontend.richness import class_of
from cuda_codegen.semantics.compile_time.known import integer_of
from cuda_codegen.semantics.data import NONE, Datum, KindError, NeedsUnrolling, Static, Tuple
from cuda_codegen.semantics.faults import fail_if
from cuda_codegen.semantics.numbers import INT64, Num, number, where
from cuda_codegen.semantics.registry import Undefined


def _key(pair: Datum) -> Datum:
    return cast(Tuple, pair).items[0]


def _value(pair: Datum) -> Datum:
    return cast(Tuple, pair).items[1]


def _matches(frame: Frame, key: Datum, other: Datum) -> Condition:
    if isinstance(key, Static) and isinstance(other, Static):
        return key == other
    with contextlib.suppress(Undefined):
        holds = frame.truth(frame.apply(operator.eq, [key, other]))
        return holds if isinstance(holds, bool) else settled(holds)
    return False


def _find(frame: Frame, pairs: Sequence[Datum], key: Datum) -> Num:
    """The position of a key, or -1."""
    position = number(frame.code, INT64, -1)
    for index, pair in enumerate(pairs):
        holds = _matches(frame, key, _key(pair))
        if holds is True:
            return position.like(index)
        if holds is not False:
            position = where(Num(frame.code, holds), index, position)
    return position


def _required(frame: Frame, whole: Datum, key: Datum) -> Num:
    position = _find(frame, frame.items(whole), key)
    if integer_of(position) == -1:
        keys = ", ".join(str(_key(pair).known or _key(pair).kind) for pair in frame.items(whole))
        raise KindError(f"the dict has no key {key.known or key.kind}", f"use one of {keys}" if keys else "")
    fail_if(frame.code, (position < 0).ir, KeyError, "the dict has no such key")
    return position


def _known(position: Num) -> int:
    if (known := integer_of(position)) is None:
        raise NeedsUnrolling(
            "a dict may grow here: its keys must be known when the kernel is compiled",
            "use a list or an array",
        )
    return known


def _with_pairs(frame: Frame, pairs: Sequence[Datum], more: Iterable[Datum]) -> list[Datum]:
    merged = list(pairs)
    for pair in more:
        at = _known(_find(frame, merged, _key(pair)))
        if at < 0:
            merged.append(pair)
        else:
            merged[at] = Tuple([_key(merged[at]), _value(pair)])
    return merged


def pairs_of(frame: Frame, given: Datum) -> Sequence[Datum]:
    """Of a dict, or of a sequence of pairs."""
    if class_of(given) is dict:
        return frame.items(given)
    return [Tuple(unpacked(frame, pair, 2)) for pair in known_items(frame, given, "a dict")]


def new_dict(frame: Frame, pairs: Iterable[Datum]) -> Datum:
    return frame.new(dict, _with_pairs(frame, [], pairs))


def as_keywords(frame: Frame, given: Datum) -> dict[str, Datum]:
    keywords = {}
    for pair in frame.items(given) if class_of(given) is dict else [Tuple([NONE, NONE])]:
        if not (isinstance(key := _key(pair), Static) and isinstance(key.value, str)):
            raise KindError("`**` needs a dict whose keys are constant strings")
        keywords[key.value] = _value(pair)
    return keywords


def from_keywords(keywords: dict[str, Datum]) -> list[Datum]:
    return [Tuple([Static(name), datum]) for name, datum in keywords.items()]


def _getitem(frame: Frame, whole: Datum, key: Datum) -> Datum:
    return pick(frame, _required(frame, whole, key), [_value(pair) for pair in frame.items(whole)])


def _update(frame: Frame, whole: Datum, given: Datum | None = None, /, **keywords: Datum) -> Datum:
    more = [*(pairs_of(frame, given) if given is not None else ()), *from_keywords(keywords)]
    merged = _with_pairs(frame, frame.items(whole), more)
    frame.change(changeable(whole, "an item"), lambda _: merged)
    return NONE


def _setitem(frame: Frame, whole: Datum, key: Datum, value: Datum) -> Datum:
    return _update(frame, whole, Tuple([Tuple([key, value])], dict))


def _delitem(frame: Frame, whole: Datum, key: Datum) -> Datum:
    at = _known(_required(frame, whole, key))
    return lists.edit(frame, whole, lambda pairs: pairs.pop(at))


def _union(frame: Frame, first: Datum, second: Datum) -> Datum | None:
    return new_dict(frame, [*frame.items(first), *frame.items(second)]) if class_of(second) is dict else None


def _contains(frame: Frame, whole: Datum, key: Datum) -> Datum:
    return _find(frame, frame.items(whole), key) >= 0


def _get(frame: Frame, whole: Datum, key: Datum, default: Datum = NONE, /) -> Datum:
    values = [_value(pair) for pair in frame.items(whole)]
    return pick(frame, _find(frame, frame.items(whole), key) + 1, [default, *values])


def _keys(frame: Frame, whole: Datum, /) -> Datum:
    return lists.LiveItems(frame, whole, _key)


def _values(frame: Frame, whole: Datum, /) -> Datum:
    return lists.LiveItems(frame, whole, _value)


def _items(frame: Frame, whole: Datum, /) -> Datum:
    return lists.LiveItems(frame, whole)


OPERATORS: dict[Hashable, Callable[..., Datum | None]] = {
    operator.getitem: _getitem,
    operator.setitem: _setitem,
    operator.delitem: _delitem,
    operator.or_: _union,
    operator.contains: _contains,
    iter: _keys,
}
METHODS = by_name(_get, _keys, _values, _items, _update)
METHODS |= {name: lists.METHODS[name] for name in ("copy", "clear")}
