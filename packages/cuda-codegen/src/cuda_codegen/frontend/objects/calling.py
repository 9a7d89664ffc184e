"""Calls of classes, of structs, and of Python's functions that the builtins lack in whole or part."""

import cmath
import copy
import dataclasses
import functools
import inspect
import itertools
import math
import operator
import typing
from collections.abc import Callable, Hashable, Mapping, Sequence

import numpy as np

from cuda_codegen.frontend.alternatives import Either
from cuda_codegen.frontend.builtin_calls import call_builtin, call_through_numba, refuse_redefined
from cuda_codegen.frontend.captured import MOST_ITEMS
from cuda_codegen.frontend.frame import Frame
from cuda_codegen.frontend.iteration import iterated, known_items
from cuda_codegen.frontend.objects import classes, dicts, formatting, lists, operations, prelude, structs
from cuda_codegen.frontend.objects.values import WithFrame, as_new
from cuda_codegen.frontend.richness import class_of, is_generator, is_rich
from cuda_codegen.semantics.compile_time.constants import element_named_by
from cuda_codegen.semantics.compile_time.sizes import is_integer, required_integer
from cuda_codegen.semantics.containers.iterators import backwards, enumerated, once, zipped
from cuda_codegen.semantics.data import Datum, KindError, Refusal, Static, Tuple
from cuda_codegen.semantics.faults import fail_if
from cuda_codegen.semantics.registry import BUILTINS, Undefined
from cuda_codegen.semantics.sequences import Items
from cuda_codegen.source.ownership import is_users_class


def _list(frame: Frame, given: Datum | None = None, /) -> Datum:
    return lists.new_list(frame, list(known_items(frame, given, "a list")) if given is not None else [])


def _tuple(frame: Frame, given: Datum | None = None, /) -> Datum:
    return Tuple(list(known_items(frame, given, "a tuple")) if given is not None else [])


def _dict(frame: Frame, given: Datum | None = None, /, **keywords: Datum) -> Datum:
    return dicts.new_dict(
        frame, [*(dicts.pairs_of(frame, given) if given is not None else ()), *dicts.from_keywords(keywords)]
    )


def _items(frame: Frame, given: Datum) -> Items:
    over = iterated(frame, given)
    if not isinstance(over, Items):
        raise Refusal("`zip` and `reversed` cannot take a generator", "make it a list, with square brackets")
    return over


def _iter(frame: Frame, given: Datum, /) -> Datum:
    over = iterated(frame, given)
    return once(frame.code, "iterator", over) if isinstance(over, Items) else over


def _enumerate(frame: Frame, iterable: Datum, start: Datum | None = None) -> Datum:
    over = iterated(frame, iterable)
    if not isinstance(over, Items):
        return frame.call(prelude.numbered, over, frame.constant(0) if start is None else start)
    found = enumerated(frame.code, over, start)
    if found is None:
        raise KindError("the start of `enumerate` must be an integer")
    return found


def _zip(frame: Frame, first: Datum, /, *others: Datum, strict: Datum | None = None) -> Datum:
    code, columns = frame.code, [_items(frame, given) for given in (first, *others)]
    is_strict = strict is not None and frame.truth(strict)
    if not isinstance(is_strict, bool):
        raise KindError("`strict` must be a constant")
    if is_strict:
        for column in columns[1:]:
            differs = column.length(code) != columns[0].length(code)
            fail_if(code, differs.ir, ValueError, "the arguments of zip() differ in length")
    return zipped(code, *columns)


def _reversed(frame: Frame, given: Datum, /) -> Datum:
    if (method := structs.special(frame, given, "__reversed__")) is not None:
        return frame.call(method)
    return backwards(frame.code, _items(frame, given))


def _literal_unroll(frame: Frame, given: Datum, /) -> Datum:
    if not isinstance(given, Tuple) or len({item.kind.shown for item in given.items}) <= 1:
        return given
    items = lists.LiveItems(frame, given)
    items.is_rolled, items.is_switched = False, True
    return items


def _combining(function: Callable[..., typing.Iterable[Sequence[Datum]]]) -> Callable[..., Datum]:
    """One of `itertools`, over sequences of known lengths. Its last parameter may be a count."""

    def combine(frame: Frame, /, *given: Datum, **counts: Datum) -> Datum:
        def read(datum: Datum) -> object:
            if is_integer(frame.code, datum):
                return required_integer(frame.code, datum, f"a count of `{function.__name__}`")
            return list(known_items(frame, datum, f"an argument of `{function.__name__}`"))

        try:
            made = function(*map(read, given), **{name: read(count) for name, count in counts.items()})
        except (TypeError, ValueError) as error:
            raise KindError(str(error)) from None
        rows = [
            row if isinstance(row, Datum) else Tuple(row) for row in itertools.islice(made, MOST_ITEMS + 1)
        ]
        return once(frame.code, function.__name__, lists.LiveItems(frame, lists.new_list(frame, rows)))

    return combine


def _number_reader(cls: type) -> Callable[..., Datum]:
    def read(frame: Frame, text: Static, /) -> Datum:
        """As in `float("inf")`."""
        try:
            return frame.constant(cls(text.value))
        except (TypeError, ValueError) as error:
            raise KindError(str(error)) from None

    return read


def _cast(frame: Frame, annotation: Datum, value: Datum, /) -> Datum:
    return value


_READ_TEXT = float, int, complex, np.float32, np.float64
_WITH_FRAME: dict[Hashable, Callable[..., Datum]] = {
    list: _list,
    tuple: _tuple,
    dict: _dict,
    iter: _iter,
    enumerate: _enumerate,
    zip: _zip,
    reversed: _reversed,
    print: formatting.print_,
    isinstance: classes.is_instance,
    type: classes.type_of,
    super: classes.super_,
    getattr: classes.get_field,
    hasattr: classes.has_member,
    object.__setattr__: classes.set_field,
    copy.copy: classes.copied,
    copy.deepcopy: classes.deeply_copied,
    dataclasses.replace: structs.replace,
    dataclasses.astuple: classes.as_tuple,
    typing.cast: _cast,
    **{
        function: _combining(function)
        for function in (
            itertools.product,
            itertools.combinations,
            itertools.combinations_with_replacement,
            itertools.permutations,
            itertools.pairwise,
            itertools.chain,
        )
    },
}
_OWN: dict[Hashable, Callable[..., object]] = {
    **{key: WithFrame(function) for key, function in _WITH_FRAME.items()},
    sum: prelude.total,
    math.prod: prelude.product,
    any: prelude.holds_for_any,
    all: prelude.holds_for_all,
    min: prelude.least,
    max: prelude.greatest,
    sorted: prelude.in_order,
    map: prelude.mapped,
    filter: prelude.filtered,
    functools.reduce: prelude.reduce,
    functools.partial: prelude.partial,
    itertools.accumulate: prelude.running_totals,
    operator.itemgetter: prelude.item_getter,
    operator.attrgetter: prelude.field_getter,
    math.factorial: prelude.factorial,
    math.comb: prelude.choices,
    np.fromiter: prelude.array_of,
    math.isqrt: prelude.whole_root,
    math.dist: prelude.distance,
    math.isclose: prelude.is_close,
    cmath.isclose: prelude.is_close,
}
# By name, so that Numba need not be imported.
_BY_NAME = {("numba.misc.special", "literal_unroll"): WithFrame(_literal_unroll)}


def _call_with_frame(
    frame: Frame, callee: WithFrame, arguments: Sequence[Datum], keywords: Mapping[str, Datum]
) -> Datum:
    try:
        inspect.signature(callee.function).bind(frame, *arguments, **keywords)
    except TypeError as error:
        raise KindError(f"this call does not fit `{callee.__name__}`: {error}") from None
    return callee.function(frame, *arguments, **keywords)


def _is_text(datum: Datum) -> bool:
    return isinstance(datum, Static) and isinstance(datum.value, str)


def _own(
    function: object, arguments: Sequence[Datum], keywords: Mapping[str, Datum]
) -> Callable[..., object] | None:
    if function in _READ_TEXT and len(arguments) == 1 and _is_text(arguments[0]) and not keywords:
        return WithFrame(_number_reader(typing.cast(type, function)))
    if function is round and keywords:
        return prelude.rounded
    if function is math.hypot and len(arguments) != 2:
        return prelude.length
    if function is next and arguments and is_generator(arguments[0]):
        return prelude.next_item
    if function in (min, max) and not keywords and len(arguments) > 1:
        # Numbers keep the builtin, which passes over a NaN, even if one of them may be None.
        held = [each.options if isinstance(each, Either) else [each] for each in arguments]
        if not any(class_of(option) for options in held for option in options):
            return None
    found = _OWN.get(function) if isinstance(function, Hashable) else None
    return found or _BY_NAME.get((getattr(function, "__module__", ""), getattr(function, "__name__", "")))


def call(frame: Frame, callee: Datum, arguments: Sequence[Datum], keywords: Mapping[str, Datum]) -> Datum:
    if (method := structs.special(frame, callee, "__call__")) is not None:
        return frame.call(method, *arguments, **keywords)
    if not isinstance(callee, Static) or callee.value is None:
        raise Undefined(operator.call, [callee])
    function = callee.value
    if isinstance(function, WithFrame):
        return _call_with_frame(frame, function, arguments, keywords)
    if isinstance(function, type) and is_users_class(function):
        return structs.construct(frame, function, arguments, keywords)
    if own := _own(function, arguments, keywords):
        refuse_redefined(frame, function, arguments, keywords)
        return frame.call(own, *arguments, **keywords)
    is_operator = isinstance(function, Hashable) and function in operations.KEYS
    if (
        is_operator
        and arguments
        and not keywords
        and (function in BUILTINS or any(map(is_rich, arguments)) or structs.struct_class(arguments[0]))
    ):
        return operations.apply(frame, function, arguments)
    return _call_with_values(frame, callee, arguments, keywords)


def _is_builtin(function: object) -> bool:
    """An extension has its own rules for a value that may be None."""
    is_listed = isinstance(function, Hashable) and function in BUILTINS
    return is_listed or element_named_by(function) is not None


def _is_unknown_to_numba(datum: Datum) -> bool:
    """Whether it is or holds a list, a dict or a dataclass."""
    if not issubclass(class_of(datum) or tuple, tuple):
        return True
    return isinstance(datum, Tuple) and any(map(_is_unknown_to_numba, datum.items))


def _call_with_values(
    frame: Frame, callee: Static, arguments: Sequence[Datum], keywords: Mapping[str, Datum]
) -> Datum:
    given, function = [*arguments, *keywords.values()], callee.value
    for position, datum in enumerate(given):
        if isinstance(datum, Either) and _is_builtin(function):

            def use(option: Datum, position: int = position) -> Datum:
                data = [*given[:position], option, *given[position + 1 :]]
                return frame.call(
                    callee,
                    *data[: len(arguments)],
                    **dict(zip(keywords, data[len(arguments) :], strict=True)),
                )

            held = datum.without_none()
            return frame.flow.by_option(held, use) if isinstance(held, Either) else use(held)
    values = [operations.for_builtin(frame, function, datum, given) for datum in given]
    arguments, keywords = values[: len(arguments)], dict(zip(keywords, values[len(arguments) :], strict=True))
    if (found := call_builtin(frame, callee, arguments, keywords)) is not None:
        return as_new(frame, found)
    if any(map(_is_unknown_to_numba, values)):
        raise Undefined(function, arguments, keywords)
    return call_through_numba(frame, function, arguments, keywords)
