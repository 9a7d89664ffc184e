"""Python's functions that ask about an object's class, or that copy it."""

import enum
import numbers
import types
from collections.abc import Iterator

import numpy as np

from cuda_codegen.frontend.alternatives import Either
from cuda_codegen.frontend.errors import Declined, PrefersNumba
from cuda_codegen.frontend.frame import Frame
from cuda_codegen.frontend.heap import Function
from cuda_codegen.frontend.objects import structs
from cuda_codegen.frontend.objects.merging import references_in
from cuda_codegen.frontend.objects.values import as_new, by_value
from cuda_codegen.frontend.richness import class_of
from cuda_codegen.semantics.arrays import Array
from cuda_codegen.semantics.containers.enums import Member
from cuda_codegen.semantics.containers.records import Record
from cuda_codegen.semantics.data import Datum, KindError, Refusal, Static, Tuple
from cuda_codegen.semantics.numbers import Boolean, Complex, ComplexKind, Integer, Num, Real, Weak
from cuda_codegen.semantics.sequences import Range
from cuda_codegen.source.function import Source

# By default a kernel does not tell Python's numbers from NumPy's, so each counts as both.
_PYTHON_NUMBERS = {Boolean: bool, Integer: int, Real: float, ComplexKind: complex}
_OTHERS = {Array: np.ndarray, Record: np.void, Range: range}


def _classes(frame: Frame, datum: Datum) -> list[type]:
    kind, cls = datum.kind.shown, class_of(datum)
    if cls:
        return [types.FunctionType if issubclass(cls, Function) else cls]
    if isinstance(datum, Static):
        return [types.FunctionType if isinstance(datum.value, Source) else type(datum.value)]
    if isinstance(datum, Member):
        return [datum.kind.cls]
    for own, python in _PYTHON_NUMBERS.items():
        if isinstance(kind, own):
            numpys = np.dtype(str(kind)).type
            if frame.code.promotion:
                return [python if isinstance(datum.kind, Weak) else numpys]
            return [python, numpys]
    if found := [python for own, python in _OTHERS.items() if isinstance(datum, own)]:
        return found
    raise Declined(f"it asks for the class of {kind}")


def _named_in(wanted: Datum) -> Iterator[type]:
    if isinstance(wanted, Tuple):
        for item in wanted.items:
            yield from _named_in(item)
    elif isinstance(wanted, Static) and isinstance(wanted.value, type | types.UnionType):
        yield from wanted.value.__args__ if isinstance(wanted.value, types.UnionType) else [wanted.value]
    else:
        raise Declined(f"`isinstance` is given {wanted.kind}, which is no class of Python's")


def has_class(frame: Frame, datum: Datum, wanted: Datum) -> bool:
    return any(issubclass(cls, tuple(_named_in(wanted))) for cls in _classes(frame, datum))


def is_instance(frame: Frame, datum: Datum, wanted: Datum, /) -> Datum:
    if isinstance(datum, Either):
        return frame.flow.by_option(datum, lambda option: frame.constant(has_class(frame, option, wanted)))
    is_number = class_of(datum) is None and issubclass(_classes(frame, datum)[0], numbers.Number | enum.Enum)
    if is_number and not (
        frame.body.settles or frame.code.promotion or frame.language.fallback.is_last_resort
    ):
        raise PrefersNumba("`isinstance` of a number has Numba's meaning where it can")
    return frame.constant(has_class(frame, datum, wanted))


def type_of(frame: Frame, datum: Datum, /) -> Datum:
    if isinstance(datum, Either):
        return frame.flow.by_option(datum, lambda option: type_of(frame, option))
    if isinstance(datum, Num | Complex) and frame.code.promotion:  # only then is Python's own number known
        dtype = np.dtype(str(datum.plain().kind.shown))
        return Static(type(dtype.type().item()) if datum.weak else dtype.type)
    if not (cls := structs.struct_class(datum) or class_of(datum)):
        raise Declined("only Numba's front end has type")
    return Static(cls)


def super_(frame: Frame, /) -> Datum:
    first = frame.body.definition.args.posonlyargs + frame.body.definition.args.args
    if not first or "__class__" not in frame.body.function.__code__.co_freevars:
        raise KindError("only a method can call super()")
    return Tuple([frame.read("__class__"), frame.read(first[0].arg)], structs.Super)


def _field_name(frame: Frame, struct: Datum, name: Datum) -> str:
    cls = class_of(struct)
    if not (cls and isinstance(name, Static) and name.value in structs.field_names(frame, cls)):
        raise Declined("ours has getattr and setattr only for a struct's fields, by constant names")
    return str(name.value)


def get_field(frame: Frame, struct: Datum, name: Datum, /) -> Datum:
    return frame.apply(getattr, [struct, Static(_field_name(frame, struct, name))])


def has_member(frame: Frame, struct: Datum, name: Datum, /) -> Datum:
    cls = class_of(struct)
    if not (cls and isinstance(name, Static) and isinstance(name.value, str)):
        raise Declined("ours has hasattr only for a struct, and a constant name")
    return frame.constant(name.value in structs.field_names(frame, cls) or hasattr(cls, name.value))


def set_field(frame: Frame, struct: Datum, name: Datum, value: Datum, /) -> Datum:
    return structs.store_field(frame, struct, _field_name(frame, struct, name), value)


def copied(frame: Frame, datum: Datum, /) -> Datum:
    if isinstance(datum, Either):
        return frame.flow.by_option(datum, lambda option: copied(frame, option))
    if (method := structs.special(frame, datum, "__copy__")) is not None:
        return frame.call(method)
    if isinstance(datum, Array):
        return frame.call(np.copy, datum)
    if isinstance(datum, Record) or (isinstance(datum, Static) and structs.struct_class(datum)):
        raise KindError(f"a kernel cannot copy {datum.kind}")
    cls = class_of(datum)
    if cls is None or issubclass(cls, tuple | Function):
        return datum
    return (
        frame.new(cls, frame.items(datum))
        if cls in (list, dict)
        else structs.made(frame, cls, frame.items(datum))
    )


def _require_tree(frame: Frame, datum: Datum, seen: set[str]) -> None:
    """A deep copy keeps which objects are the same, and ours would not."""
    for _, reference in references_in(datum):
        heap, variables = frame.unit.heap, frame.flow.variables
        if reference.name in seen or any(heap.sameness(reference.name, other) in variables for other in seen):
            raise Refusal(
                "this may hold one list or struct twice, so a kernel cannot copy it deeply", "copy its parts"
            )
        seen.add(reference.name)
        _require_tree(frame, Tuple(frame.items(reference)), seen)


def _only_numbers(frame: Frame, datum: Datum) -> None:
    if (
        isinstance(datum, Array | Record | Either)
        or structs.special(frame, datum, "__deepcopy__") is not None
    ):
        raise Refusal(f"a kernel cannot copy {datum.kind} deeply", "copy its parts")
    if isinstance(datum, Tuple):
        for item in datum.items:
            _only_numbers(frame, item)


def deeply_copied(frame: Frame, datum: Datum, /) -> Datum:
    _require_tree(frame, datum, set())
    value = by_value(frame, datum)
    _only_numbers(frame, value)
    return as_new(frame, value)


def as_tuple(frame: Frame, struct: Datum, /) -> Datum:
    """`dataclasses.astuple`, which copies deeply."""

    def plain(datum: Datum) -> Datum:
        if not isinstance(datum, Tuple):
            return datum
        is_dataclass = hasattr(datum.named, "__dataclass_fields__")
        return Tuple([plain(item) for item in datum.items], None if is_dataclass else datum.named)

    if not hasattr(class_of(struct), "__dataclass_fields__"):
        raise KindError(f"astuple() takes a dataclass, not {struct.kind}")
    value = plain(by_value(frame, struct))
    _only_numbers(frame, value)
    return as_new(frame, value)
