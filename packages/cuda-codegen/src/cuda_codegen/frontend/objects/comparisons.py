"""Truth, identity, equality and order of objects, where no method of the user's has decided."""

import operator
from collections.abc import Hashable, Sequence

from cuda_codegen.frontend.frame import Frame
from cuda_codegen.frontend.heap import Reference
from cuda_codegen.frontend.objects import lists, prelude, structs
from cuda_codegen.frontend.richness import class_of
from cuda_codegen.semantics.compile_time.known import integer_of
from cuda_codegen.semantics.data import Datum, Kind, KindError, Static, Tuple
from cuda_codegen.semantics.elements import Element
from cuda_codegen.semantics.numbers import BOOL, Num
from cuda_codegen.source.function import Helper, Source

ORDERS = (operator.lt, operator.le, operator.gt, operator.ge)
EQUALITIES = (operator.eq, operator.ne)
IDENTITIES = (operator.is_, operator.is_not)
TRUTHS = (operator.truth, bool, operator.not_)
_NEGATIONS = (operator.not_, operator.is_not, operator.ne)


def settled(frame: Frame, result: Datum) -> Datum:
    """A truth that is known decides a branch, wherever it stands: the other arm may not suit the object."""
    if isinstance(result, Num) and result.kind.shown == BOOL and (known := integer_of(result)) is not None:
        return frame.constant(bool(known))
    return result


def _as_asked(frame: Frame, key: Hashable, holds: Datum | None) -> Datum | None:
    if holds is None or key not in _NEGATIONS:
        return holds
    return frame.apply(operator.not_, [holds])


def _equals_only_itself(datum: Datum) -> bool:
    if not isinstance(datum, Static):
        return class_of(datum) not in (None, dict, frozenset)
    is_name = isinstance(datum.value, str | Source | None) or callable(datum.value)
    return is_name or structs.struct_class(datum) is not None


def _truth(frame: Frame, datum: Datum) -> Datum | None:
    for name in ("__bool__", "__len__"):
        if (method := structs.special(frame, datum, name)) is not None:
            return frame.apply(operator.truth, [frame.call(method)])
    if isinstance(datum, Static) and isinstance(datum.value, str | bytes | None):
        return frame.constant(bool(datum.value))
    if lists.is_sequence(datum) or class_of(datum) in (dict, frozenset):
        return frame.constant(bool(frame.items(datum)))
    return frame.constant(True) if _equals_only_itself(datum) else None


def _original(datum: Datum) -> Kind:
    """Each function that captures a helper has its own copy of it."""
    if isinstance(datum, Static) and isinstance(datum.value, Helper):
        return Static(datum.value.original() or datum.value)
    return datum.kind


def _is_same(frame: Frame, first: Datum, second: Datum) -> Datum | None:
    if statics := [each.value for each in (first, second) if isinstance(each, Static)]:
        if any(isinstance(value, Element) for value in statics):
            return None  # a dtype has lost the spelling that it was given
        return frame.constant(_original(first) == _original(second))
    cls = class_of(first)
    if cls is not class_of(second):
        return frame.constant(False)
    if cls is None:
        return None
    if first is second:
        return frame.constant(True)
    if structs.struct_class(first) and not issubclass(cls, tuple):
        frame.language.require_identity(cls)
    if isinstance(first, Reference) and isinstance(second, Reference):
        name = frame.unit.heap.sameness(first.name, second.name)
        return frame.flow.variables.get(name, frame.constant(False))
    if isinstance(first, Reference) or isinstance(second, Reference):
        return frame.constant(False)
    raise KindError("a tuple, an argument or a captured value has no identity in a kernel", "compare with ==")


def _item_by_item(
    frame: Frame, key: Hashable, first: Sequence[Datum], second: Sequence[Datum]
) -> Datum | None:
    rows = Tuple(first, list), Tuple(second, list)
    if key in ORDERS:
        return frame.call(prelude.are_ordered, Static(key), *rows)
    return _as_asked(frame, key, frame.call(prelude.are_equal, *rows))


def _compared_fields(frame: Frame, cls: type, struct: Datum) -> list[Datum]:
    fields = [field for field in structs.declared_fields(frame, cls) if field.is_stored]
    return [item for item, field in zip(frame.items(struct), fields, strict=True) if field.is_compared]


def as_inherited(frame: Frame, key: Hashable, first: Datum, second: Datum) -> Datum | None:
    """A comparison that the left operand's class has from `dataclass`, `tuple` or `list`."""
    cls = class_of(first)
    if lists.is_sequence(first):
        is_alike = lists.is_sequence(second) and (cls is list) == (class_of(second) is list)
        return _item_by_item(frame, key, frame.items(first), frame.items(second)) if is_alike else None
    name = "__eq__" if key is operator.ne else f"__{getattr(key, '__name__', '')}__"
    cls = structs.struct_class(first)
    if cls is None or cls is not structs.struct_class(second) or not structs.is_generated(frame, cls, name):
        return None
    if isinstance(first, Static) or isinstance(second, Static):
        raise KindError(f"a kernel cannot compare a `{cls.__name__}` that holds more than its fields")
    return _item_by_item(
        frame, key, _compared_fields(frame, cls, first), _compared_fields(frame, cls, second)
    )


def _are_equal(frame: Frame, first: Datum, second: Datum) -> Datum | None:
    """Things of different sorts are unequal. An array would compare each of its items, so it is left."""
    others = [each for each in (first, second) if not _equals_only_itself(each)]
    if len(others) == 2 or not all(isinstance(each, Num) for each in others):
        return None
    return _is_same(frame, first, second)


def compare(frame: Frame, key: Hashable, arguments: Sequence[Datum]) -> Datum | None:
    """None for any other operation, and for operands that are not objects."""
    if key in TRUTHS:
        return _as_asked(frame, key, _truth(frame, *arguments))
    if key in IDENTITIES:
        return _as_asked(frame, key, _is_same(frame, *arguments))
    if key not in (*ORDERS, *EQUALITIES):
        return None
    if (found := as_inherited(frame, key, *arguments)) is not None or key in ORDERS:
        return found
    if key is operator.ne and any(structs.special(frame, each, "__eq__") for each in arguments):
        return _as_asked(frame, key, frame.apply(operator.eq, arguments))
    return _as_asked(frame, key, _are_equal(frame, *arguments))
