"""Operators and items of what the builtins do not know, as Python's data model has them."""

import inspect
import math
import operator
import types
from collections.abc import Hashable, Sequence
from typing import cast

from cuda_codegen.frontend.alternatives import Either
from cuda_codegen.frontend.builtin_calls import apply_builtin, refuse_redefined
from cuda_codegen.frontend.frame import Frame
from cuda_codegen.frontend.objects import attributes, comparisons, dicts, lists, prelude, records, structs
from cuda_codegen.frontend.objects.comparisons import EQUALITIES, IDENTITIES, TRUTHS
from cuda_codegen.frontend.objects.values import by_value
from cuda_codegen.frontend.richness import class_of, is_generator
from cuda_codegen.semantics.arrays import Array
from cuda_codegen.semantics.containers.records import Record
from cuda_codegen.semantics.data import NONE, Datum, KindError, Refusal, Static, Tuple
from cuda_codegen.semantics.device.threads import Dim3
from cuda_codegen.semantics.numbers import as_python
from cuda_codegen.semantics.registry import Undefined
from cuda_codegen.semantics.sequences import Items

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
_NOT_IMPLEMENTED = Static(NotImplemented)
_TAKE_NONE = (*TRUTHS, *IDENTITIES, *EQUALITIES)
KEYS = {*_METHODS, *_TAKE_NONE}  # the functions that are operators too


def apply(frame: Frame, key: Hashable, arguments: Sequence[Datum]) -> Datum:
    if key is getattr:
        return attributes.attribute(frame, arguments[0], _name(arguments[1]))
    return comparisons.settled(frame, _result(frame, key, arguments))


def _name(given: Datum) -> str:
    return str(cast(Static, given).value)


def _result(frame: Frame, key: Hashable, arguments: Sequence[Datum]) -> Datum:
    # An object holds what is stored in it as it is, whichever option that may be.
    is_object = isinstance(arguments[0], Either) or class_of(arguments[0]) is not None
    operands = arguments[:-1] if is_object and key in (setattr, operator.setitem) else arguments
    for position, operand in enumerate(operands):
        if isinstance(operand, Either):
            return _by_option(frame, key, arguments, position)
    for attempt in (_by_method, comparisons.compare, _of_other_data, _of_container):
        if (found := attempt(frame, key, arguments)) is not None:
            return found
    return apply_builtin(frame, key, [for_builtin(frame, key, argument, arguments) for argument in arguments])


def for_builtin(frame: Frame, key: Hashable, datum: Datum, arguments: Sequence[Datum]) -> Datum:
    """A builtin sees any object as a tuple, so only one that means the same by it may get it."""
    cls = class_of(datum)
    if is_generator(datum):
        raise Undefined(key, arguments)
    if cls and issubclass(cls, tuple) and not inspect.isfunction(key):
        for name in ("__iter__", "__getitem__", "__len__"):
            if structs.special(frame, datum, name) is not None:
                raise KindError(
                    f"this would pass over `{cls.__name__}.{name}`", "unpack it first, with tuple(...)"
                )
    is_beside_array = cls is list and any(isinstance(each, Array | Record) for each in arguments)
    if cls and key in KEYS and not (issubclass(cls, tuple) or is_beside_array):
        raise Undefined(key, arguments)
    return by_value(frame, datum)


def _by_option(frame: Frame, key: Hashable, arguments: Sequence[Datum], position: int) -> Datum:
    either = cast(Either, arguments[position])

    def use(option: Datum) -> Datum:
        return frame.apply(key, [*arguments[:position], option, *arguments[position + 1 :]])

    if key in IDENTITIES and any(each.kind == NONE for each in arguments):
        return either.is_none if key is operator.is_ else ~either.is_none
    takes_none = key in _TAKE_NONE or (key is operator.contains and position == 1)
    given = either if takes_none else either.without_none()
    if not isinstance(given, Either):
        return use(given)
    if key is iter and all(class_of(option) is list for option in given.options):
        return lists.LiveItems(frame, given)
    return frame.flow.by_option(given, use)


def _right_goes_first(frame: Frame, mirror: str, left: type | None, right: type | None) -> bool:
    """Python asks a subclass before its base, if it has a method of its own or they are compared."""
    if left is None or right is None or left is right or not issubclass(right, left):
        return False
    of_left, of_right = (frame.language.members.of_class(cls, f"__{mirror}__") for cls in (left, right))
    return mirror in _MIRRORS or of_left is not of_right


def _by_method(frame: Frame, key: Hashable, arguments: Sequence[Datum]) -> Datum | None:
    classes = [structs.struct_class(argument) for argument in arguments[:2]]
    methods = [(name, owner) for name, owner in _METHODS.get(key, []) if owner < len(arguments)]
    if len(methods) == 2 and _right_goes_first(frame, methods[1][0], *classes):
        methods.reverse()
    if not any(classes):
        return None
    for name, owner in methods:
        method = structs.special(frame, arguments[owner], f"__{name}__")
        if method is None:
            is_comparison = owner == 0 and name in _MIRRORS
            result = comparisons.as_inherited(frame, key, *arguments) if is_comparison else None
        else:
            refuse_redefined(frame, key, arguments, {})
            result = frame.call(method, *arguments[:owner], *arguments[owner + 1 :])
        if isinstance(result, Either) and _NOT_IMPLEMENTED in result.kind.options:
            raise Refusal(f"only the operands' types may decide whether `__{name}__` returns NotImplemented")
        if result is not None and result.kind != _NOT_IMPLEMENTED:
            return result
    return None


def _of_other_data(frame: Frame, key: Hashable, arguments: Sequence[Datum]) -> Datum | None:
    """Where the first operand is no list, tuple or dict, or any may be assigned an attribute."""
    match key, arguments:
        case _, [holder, name, value] if key is setattr:
            found = structs.set_attribute(frame, holder, _name(name), value)
            return found or records.store_field(frame, holder, name, value)
        case operator.setitem, [Array() | Record() as holder, index, value]:
            return records.store(frame, holder, index, value)
        case operator.or_, [Static(type() | types.UnionType() as first), Static(type() | None as second)]:
            return Static(first | second)  # as `isinstance` takes them
        case ((operator.mul | operator.imul), [times, whole]) if class_of(
            times
        ) is None and lists.is_sequence(whole):
            return lists.repeat(frame, whole, times)
        case _, [Dim3(axes)] if key is iter:
            return as_python(frame.code, Tuple(axes))
        case _, [Record() as record] if key is iter:
            return records.fields_of(frame, record)
        case _, [given] if key is iter and (is_generator(given) or isinstance(given, Items)):
            return given
    return None


def _contains(frame: Frame, whole: Datum, wanted: Datum) -> Datum | None:
    if class_of(whole) is frozenset:
        return frame.call(prelude.contains, Tuple(frame.items(whole), list), wanted)
    is_iterable = lists.is_sequence(whole) or is_generator(whole) or isinstance(whole, lists.LiveItems)
    if is_iterable or structs.special(frame, whole, "__iter__") is not None:
        return frame.call(prelude.contains, whole, wanted)
    return None


def _of_container(frame: Frame, key: Hashable, arguments: Sequence[Datum]) -> Datum | None:
    whole, is_dict = arguments[0], class_of(arguments[0]) is dict
    if key is operator.contains and not is_dict:
        return _contains(frame, *arguments)
    if not (is_dict or lists.is_sequence(whole)):
        return None
    if key is len:
        return frame.constant(len(frame.items(whole)))
    operations = dicts.OPERATORS if is_dict else lists.OPERATORS
    return operations[key](frame, *arguments) if key in operations else None
