"""Operators, items and attributes of what the builtins do not know, as Python's data model has them."""

import dataclasses
import inspect
import math
import operator
import types
from collections.abc import Callable, Hashable, Sequence
from typing import cast

from cuda_codegen.frontend.alternatives import Either
from cuda_codegen.frontend.builtin_calls import apply_builtin, refuse_redefined
from cuda_codegen.frontend.flow import Ended
from cuda_codegen.frontend.frame import Frame
from cuda_codegen.frontend.generators import is_generator
from cuda_codegen.frontend.heap import Bound, Reference
from cuda_codegen.frontend.iteration import known_items
from cuda_codegen.frontend.objects import dicts, lists, prelude, records, structs
from cuda_codegen.frontend.objects.values import WithFrame, by_value
from cuda_codegen.frontend.richness import class_of
from cuda_codegen.semantics.arrays import Array
from cuda_codegen.semantics.containers.records import Record
from cuda_codegen.semantics.data import NONE, Datum, Kind, KindError, Refusal, Static, Tuple
from cuda_codegen.semantics.elements import Element
from cuda_codegen.semantics.known import integer_of
from cuda_codegen.semantics.numbers import BOOL, Num, as_python
from cuda_codegen.semantics.registry import Undefined
from cuda_codegen.semantics.sequences import Items
from cuda_codegen.semantics.threads import Dim3
from cuda_codegen.source.function import Helper, Source

_ARITHMETIC = "add sub mul truediv floordiv mod pow lshift rshift and or xor matmul".split()  # noqa: SIM905
_MIRRORS = {"lt": "gt", "le": "ge", "gt": "lt", "ge": "le", "eq": "eq", "ne": "ne"}
# The methods that Python tries, each with the position of the operand whose class has it.
_METHODS: dict[Hashable, list[tuple[str, int]]] = {
    **{getattr(operator, f"__{name}__"): [(name, 0), (f"r{name}", 1)] for name in _ARITHMETIC},
    **{
        getattr(operator, f"__i{name}__"): [(f"i{name}", 0), (name, 0), (f"r{name}", 1)]
        for name in _ARITHMETIC
    },
    **{getattr(operator, name): [(name, 0), (mirror, 1)] for name, mirror in _MIRRORS.items()},
    **{
        function: [(function.__name__, 0)]
        for function in (
            *(operator.neg, operator.pos, operator.invert, operator.index, operator.abs, operator.contains),
            *(operator.getitem, operator.setitem, operator.delitem, len, iter, reversed),
            *(abs, float, int, complex, round, math.floor, math.ceil, math.trunc),
        )
    },
    divmod: [("divmod", 0), ("rdivmod", 1)],
    pow: [("pow", 0), ("rpow", 1)],
}
_ORDERS = (operator.lt, operator.le, operator.gt, operator.ge)
_TRUTHS = (operator.truth, bool, operator.not_)
_IDENTITIES = (operator.is_, operator.is_not)
_EQUALITIES = (operator.eq, operator.ne)
_NOT_IMPLEMENTED = Static(NotImplemented)
KEYS = {*_METHODS, *_TRUTHS, *_IDENTITIES}  # the functions that are operators too


def _settled(frame: Frame, result: Datum) -> Datum:
    """A truth that is known decides a branch, wherever it stands: the other arm may not suit the object."""
    if isinstance(result, Num) and result.kind == BOOL and (known := integer_of(result)) is not None:
        return frame.constant(bool(known))
    return result


def _negated(frame: Frame, result: Datum) -> Datum:
    return _settled(frame, frame.apply(operator.not_, [result]))


def apply(frame: Frame, key: Hashable, arguments: Sequence[Datum]) -> Datum:
    if key is getattr:
        return _attribute(frame, arguments[0], str(cast(Static, arguments[1]).value))
    stores = key in (setattr, operator.setitem) and _keeps_as_it_is(arguments[0])
    for position, argument in enumerate(arguments[: -1 if stores else None]):
        if isinstance(argument, Either):
            return _settled(frame, _by_option(frame, key, arguments, position))
    for attempt in (_by_method, _of_any_object, _of_container):
        if (found := attempt(frame, key, arguments)) is not None:
            return _settled(frame, found)
    return apply_builtin(frame, key, [for_builtin(frame, key, argument, arguments) for argument in arguments])


def _keeps_as_it_is(holder: Datum) -> bool:
    return isinstance(holder, Either) or class_of(holder) is not None


def for_builtin(frame: Frame, key: Hashable, datum: Datum, arguments: Sequence[Datum]) -> Datum:
    """A builtin sees any object as a tuple, so only one that means the same by it may get it."""
    cls = class_of(datum)
    if is_generator(datum):
        raise Undefined(key, arguments)
    if cls and issubclass(cls, tuple) and key is not print:
        for name in ("__iter__", "__getitem__", "__len__"):
            if structs.special(frame, datum, name) is not None and not inspect.isfunction(key):
                raise KindError(
                    f"this would pass over `{cls.__name__}.{name}`", "unpack it first, with tuple(...)"
                )
    elif (
        cls
        and key in KEYS
        and not (cls is list and any(isinstance(each, Array | Record) for each in arguments))
    ):
        raise Undefined(key, arguments)
    return by_value(frame, datum)


def _by_option(frame: Frame, key: Hashable, arguments: Sequence[Datum], position: int) -> Datum:
    either = arguments[position]
    assert isinstance(either, Either)

    def use(option: Datum) -> Datum:
        return frame.apply(key, [*arguments[:position], option, *arguments[position + 1 :]])

    if key in _IDENTITIES and any(each.kind == NONE for each in arguments):
        return either.is_none if key is operator.is_ else ~either.is_none
    takes_none = key in (*_TRUTHS, *_IDENTITIES, *_EQUALITIES) or (key is operator.contains and position == 1)
    given = either if takes_none else either.without_none()
    if (
        key is iter
        and isinstance(given, Either)
        and all(class_of(option) is list for option in given.options)
    ):
        return lists.LiveItems(frame, given)
    return frame.flow.by_option(given, use) if isinstance(given, Either) else use(given)


def _by_method(frame: Frame, key: Hashable, arguments: Sequence[Datum]) -> Datum | None:
    methods = _METHODS.get(key, [])
    classes = [structs.struct_class(argument) for argument in arguments[:2]]
    if not any(classes):
        return None
    if (
        len(methods) == 2
        and classes[0]
        and classes[-1]
        and classes[0] is not classes[-1]
        and issubclass(classes[-1], classes[0])
    ):
        members, mirror = frame.language.members, f"__{methods[1][0]}__"
        if methods[1][0] in _MIRRORS or members.of_class(classes[0], mirror) is not members.of_class(
            classes[-1], mirror
        ):
            methods = methods[::-1]  # a subclass on the right goes first
    for name, owner in methods:
        if owner >= len(arguments):
            continue
        if (method := structs.special(frame, arguments[owner], f"__{name}__")) is not None:
            refuse_redefined(frame, key, arguments, {})
            result = frame.call(method, *arguments[:owner], *arguments[owner + 1 :])
            if isinstance(result, Either) and _NOT_IMPLEMENTED in result.kind.options:
                raise Refusal(
                    f"only the types of its operands may decide whether `__{name}__` returns NotImplemented"
                )
            if result.kind != _NOT_IMPLEMENTED:
                return result
        elif owner == 0 and name in _MIRRORS and (found := _as_generated(frame, key, arguments)) is not None:
            return found
    return None


def _as_generated(frame: Frame, key: Hashable, arguments: Sequence[Datum]) -> Datum | None:
    """A comparison that the left operand's class has from `dataclass` or from `tuple`."""
    cls, second = class_of(arguments[0]), arguments[1]
    if cls and issubclass(cls, tuple):
        return _of_container(frame, key, arguments)
    name = "__eq__" if key is operator.ne else f"__{getattr(key, '__name__', '')}__"
    if cls is None or cls is not class_of(second) or not structs.is_generated(frame, cls, name):
        return None
    compared = [field.is_compared for field in structs.declared_fields(frame, cls) if field.is_stored]
    rows = [
        [item for item, counts in zip(frame.items(each), compared, strict=True) if counts]
        for each in arguments
    ]
    return _compared(frame, key, *rows)


def _compared(frame: Frame, key: Hashable, first: Sequence[Datum], second: Sequence[Datum]) -> Datum:
    rows = Tuple(first, list), Tuple(second, list)
    if key in _ORDERS:
        return frame.call(prelude.are_ordered, Static(key), *rows)
    are_equal = frame.call(prelude.are_equal, *rows)
    return are_equal if key is operator.eq else _negated(frame, are_equal)


def _original(datum: Datum) -> Kind:
    """Each function that captures a helper has its own copy of it."""
    is_helper = isinstance(datum, Static) and isinstance(datum.value, Helper)
    return Static(cast(Helper, cast(Static, datum).value).original() or datum) if is_helper else datum.kind


def _is_same(frame: Frame, first: Datum, second: Datum) -> Datum | None:
    if isinstance(first, Static) or isinstance(second, Static):
        if any(isinstance(each, Static) and isinstance(each.value, Element) for each in (first, second)):
            return None  # a dtype has lost the spelling that it was given
        return frame.constant(_original(first) == _original(second))
    cls = class_of(first)
    if cls is None and class_of(second) is None:
        return None
    if first is second or cls is not class_of(second):
        return frame.constant(first is second)
    if cls and structs.struct_class(first) and not issubclass(cls, tuple):
        frame.language.require_identity(cls)
    if isinstance(first, Reference) and isinstance(second, Reference) and first != second:
        name = frame.unit.heap.sameness(first.name, second.name)
        return frame.flow.variables.get(name, frame.constant(False))
    if isinstance(first, Reference) or isinstance(second, Reference):
        return frame.constant(first == second)
    raise KindError("a tuple, an argument or a captured value has no identity in a kernel", "compare with ==")


def _truth(frame: Frame, datum: Datum) -> Datum | None:
    for name in ("__bool__", "__len__"):
        if (method := structs.special(frame, datum, name)) is not None:
            return frame.apply(operator.truth, [frame.call(method)])
    if isinstance(datum, Static):
        if isinstance(datum.value, str | bytes | None):
            return frame.constant(bool(datum.value))
        return frame.constant(True) if _equals_only_itself(datum) else None
    cls = class_of(datum)
    if cls is None:
        return None
    is_container = issubclass(cls, tuple | list | dict | frozenset)
    return frame.constant(bool(frame.items(datum)) or not is_container)


def _names_classes(datum: Datum) -> bool:
    return isinstance(datum, Static) and isinstance(datum.value, type | types.UnionType | None)


def _of_any_object(frame: Frame, key: Hashable, arguments: Sequence[Datum]) -> Datum | None:
    first = arguments[0]
    if key in _TRUTHS and (holds := _truth(frame, first)) is not None:
        return _negated(frame, holds) if key is operator.not_ else holds
    if key in _IDENTITIES and (is_same := _is_same(frame, *arguments)) is not None:
        return is_same if key is operator.is_ else _negated(frame, is_same)
    if (
        key is operator.or_ and all(map(_names_classes, arguments)) and first.kind != NONE
    ):  # as `isinstance` takes them
        return Static(operator.or_(*(cast(Static, each).value for each in arguments)))
    if key is setattr:
        name = str(cast(Static, arguments[1]).value)
        found = structs.set_attribute(frame, first, name, arguments[2])
        return found or records.store_field(frame, first, arguments[1], arguments[2])
    if key is operator.setitem and class_of(first) is None:
        return records.store(frame, *arguments)
    if key is iter and (is_generator(first) or isinstance(first, Items)):
        return first
    if key is iter and class_of(first) is None:
        return (
            as_python(frame.code, Tuple(first.axes))
            if isinstance(first, Dim3)
            else records.fields_of(frame, first)
        )
    if key in _EQUALITIES and not all(map(lists.is_sequence, arguments)):
        return _equality(frame, key, *arguments)
    return None


def _equals_only_itself(datum: Datum) -> bool:
    if not isinstance(datum, Static):
        return class_of(datum) is not None
    return (
        isinstance(datum.value, str | Source | None)
        or callable(datum.value)
        or bool(structs.struct_class(datum))
    )


def _equality(frame: Frame, key: Hashable, first: Datum, second: Datum) -> Datum | None:
    """Where no method has decided."""
    if key is operator.ne and any(structs.special(frame, each, "__eq__") for each in (first, second)):
        return _negated(frame, frame.apply(operator.eq, [first, second]))
    if any(isinstance(each, Array) or class_of(each) in (dict, frozenset) for each in (first, second)):
        return None
    by_identity = [_equals_only_itself(each) for each in (first, second)]
    if not any(by_identity) or not all(
        is_so or isinstance(each, Num) for is_so, each in zip(by_identity, (first, second), strict=True)
    ):
        return None
    is_same = _is_same(frame, first, second)
    return is_same if is_same is None or key is operator.eq else _negated(frame, is_same)


def _of_container(frame: Frame, key: Hashable, arguments: Sequence[Datum]) -> Datum | None:
    first, cls = arguments[0], class_of(arguments[0])
    if key in (operator.mul, operator.imul) and cls is None and lists.is_sequence(arguments[1]):
        return lists.repeat(frame, arguments[1], first)
    if key is operator.contains and (
        is_generator(first) or isinstance(first, lists.LiveItems) or cls is frozenset
    ):
        return frame.call(
            prelude.contains, Tuple(frame.items(first), list) if cls is frozenset else first, arguments[1]
        )
    if key is operator.contains and structs.special(frame, first, "__iter__") is not None:
        return frame.call(prelude.contains, *arguments)
    if cls is not dict and not lists.is_sequence(first):
        return None
    if key is len:
        return frame.constant(len(frame.items(first)))
    if cls is not dict and key is operator.contains:
        return frame.call(prelude.contains, *arguments)
    if cls is not dict and key in (*_ORDERS, *_EQUALITIES) and lists.is_sequence(second := arguments[1]):
        if (cls is list) == (class_of(second) is list):
            return _compared(frame, key, frame.items(first), frame.items(second))
        return frame.constant(key is operator.ne) if key in _EQUALITIES else None
    operations = dicts.OPERATORS if cls is dict else lists.OPERATORS
    return operations[key](frame, *arguments) if key in operations else None


# Attributes


@WithFrame
def _asdict(frame: Frame, struct: Tuple) -> Datum:
    names = structs.field_names(frame, struct.named or tuple)
    return frame.new(dict, dicts.from_keywords(dict(zip(names, struct.items, strict=True))))


@WithFrame
def _make(frame: Frame, cls: Static, given: Datum) -> Datum:
    return frame.call(cls, *known_items(frame, given, "a named tuple"))


_OF_SEQUENCES = {"index": prelude.index, "count": prelude.count}
_LIBRARY_METHODS: dict[type, dict[str, Callable[..., object]]] = {
    list: {**lists.METHODS, **_OF_SEQUENCES, "sort": prelude.sort},
    dict: {**dicts.METHODS},
    tuple: {**_OF_SEQUENCES, "_replace": WithFrame(structs.replace), "_asdict": _asdict},
}


def _library_method(frame: Frame, owner: Datum, name: str) -> Datum | None:
    cls = class_of(owner)
    if name == "_make" and isinstance(owner, Static) and hasattr(owner.value, "_fields"):
        return Tuple([Static(_make), owner], Bound)
    if cls is None or name in getattr(cls, "_fields", ()) or structs.special(frame, owner, name) is not None:
        return None
    method = _LIBRARY_METHODS.get(tuple if issubclass(cls, tuple) else cls, {}).get(name)
    return Tuple([Static(method), owner], Bound) if method and hasattr(cls, name) else None


def _attribute(frame: Frame, owner: Datum, name: str) -> Datum:
    if owner.kind == Static(object) and name == "__setattr__":
        return Static(object.__setattr__)
    is_ours = name == "_make" or any(name in methods for methods in _LIBRARY_METHODS.values())
    if (
        is_ours
        and not dataclasses.is_dataclass(class_of(owner))
        and (method := _library_method(frame, owner, name))
    ):
        return method
    if (found := structs.attribute(frame, owner, name)) is None:
        raise Undefined(getattr, [owner, Static(name)])
    return found


def of_each_option(frame: Frame, owner: Either, name: str, use: Callable[[Datum], Datum]) -> Datum:
    """Uses an attribute. An option that lacks it raises AttributeError, if the thread ever gets there."""
    given = owner.without_none(AttributeError, f"None has no attribute '{name}'")
    if not isinstance(given, Either):
        return use(given)
    lacking = [option for option in given.options if _lacks(frame, option, name)]

    def use_or_raise(option: Datum) -> Datum:
        if len(lacking) < len(given.options) and any(option is each for each in lacking):
            frame.code.raise_(AttributeError, [f"{option.kind} has no attribute '{name}'"])
            raise Ended
        return use(option)

    return frame.flow.by_option(given, use_or_raise)


def _lacks(frame: Frame, option: Datum, name: str) -> bool:
    cls = class_of(option)
    return cls is not None and not hasattr(cls, name) and name not in structs.field_names(frame, cls)
