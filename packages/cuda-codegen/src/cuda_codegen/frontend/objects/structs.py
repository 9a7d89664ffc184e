"""Structs: dataclasses, named tuples and plain classes, with their fields, methods and properties.

The user's classes and other objects that a function captures are constants, and have their attributes here.
"""

import dataclasses
import difflib
import dis
import inspect
from collections.abc import Mapping, Sequence
from inspect import Parameter
from typing import cast

from cuda_codegen.frontend.binding import bind
from cuda_codegen.frontend.errors import Declined
from cuda_codegen.frontend.frame import Frame
from cuda_codegen.frontend.heap import Bound, Reference
from cuda_codegen.frontend.objects.values import changeable
from cuda_codegen.frontend.richness import class_of
from cuda_codegen.semantics.containers.named_tuples import constructor_of
from cuda_codegen.semantics.data import NONE, Datum, KindError, Refusal, Static, Tuple
from cuda_codegen.source.function import Source
from cuda_codegen.source.members import Accessor, Mark, StructField
from cuda_codegen.source.ownership import is_plain_class, is_users_class, is_users_object

_UNSET = Static(Mark.ABSENT)  # a field that `__init__` has not assigned yet
_HOOKS = ("__getattr__", "__getattribute__", "__setattr__", "__new__")  # which would change what a field is


class NoAttribute(KindError):
    """Python would raise AttributeError."""


class Super:
    """The class of what `super()` gives: a class, and an instance."""


def struct_class(datum: Datum) -> type | None:
    """The user's class of which it is an instance."""
    if isinstance(datum, Static):
        return type(datum.value) if is_users_object(datum.value) else None
    cls = class_of(datum)
    return cls if cls and is_users_class(cls) else None


def declared_fields(frame: Frame, cls: type) -> Sequence[StructField]:
    """Those of a dataclass, with its InitVars."""
    found = frame.language.members.of_class(cls, "__dataclass_fields__")
    return () if found is Mark.ABSENT else cast(Sequence[StructField], found)


def field_names(frame: Frame, cls: type) -> Sequence[str]:
    """A plain class has the fields that its `__init__` and those of its bases assign."""
    if issubclass(cls, tuple):
        return cast(Sequence[str], getattr(cls, "_fields", ()))
    if dataclasses.is_dataclass(cls):
        return [field.name for field in declared_fields(frame, cls) if field.is_stored]
    bases = filter(is_users_class, reversed(cls.__mro__))
    makers = [frame.language.members.defined_by(base, "__init__") for base in bases]
    codes = [
        each.function.function.__code__
        for each in makers
        if isinstance(each, Accessor) and isinstance(each.function, Source)
    ]
    stores = (step for code in codes for step in dis.get_instructions(code) if step.opname == "STORE_ATTR")
    return list(dict.fromkeys(step.argval for step in stores))


def _refuse_hooks(frame: Frame, cls: type) -> None:
    if frame.language.fallback.has_extensions:
        frame.language.fallback.refuse_extended(cls)
    for name in _HOOKS[: -1 if issubclass(cls, tuple) else None]:
        if frame.language.members.of_class(cls, name) is Mark.UNCOMPILED:
            raise KindError(
                f"a kernel cannot use `{cls.__name__}`, which has its own `{name}`", "use properties"
            )


def _bound(frame: Frame, member: object, name: str, instance: Datum | None, cls: type) -> Datum:
    """What reading a member of a class gives, through an instance or through the class."""
    if isinstance(member, Mark) or (
        isinstance(member, Accessor) and member.binding == "property" and not instance
    ):
        raise KindError(
            f"a kernel cannot use `{cls.__name__}.{name}`", "write it as a plain method or property"
        )
    if not isinstance(member, Accessor):
        return frame.constant(member)
    function = Static(member.function)
    if member.binding == "class":
        return Tuple([function, Static(cls)], Bound)
    if member.binding == "static" or instance is None:
        return function
    return (
        frame.call(function, instance) if member.binding == "property" else Tuple([function, instance], Bound)
    )


def special(frame: Frame, datum: Datum, name: str) -> Datum | None:
    """The user's own method such as `__add__`, bound to the datum."""
    cls = struct_class(datum)
    member = frame.language.members.of_class(cls, name) if cls else Mark.ABSENT
    if cls is None or member is Mark.ABSENT or member is Mark.GENERATED:
        return None
    return _bound(frame, member, name, datum, cls)


def is_generated(frame: Frame, cls: type, name: str) -> bool:
    return frame.language.members.of_class(cls, name) is Mark.GENERATED


def _is_property(member: object) -> bool:
    return isinstance(member, Accessor) and member.binding == "property"


def _missing(owner: str, name: str, known: Sequence[str]) -> NoAttribute:
    close = difflib.get_close_matches(name, [each for each in known if not each.startswith("_")], n=1)
    return NoAttribute(f"`{owner}` has no attribute '{name}'", f"did you mean `{close[0]}`?" if close else "")


def attribute(frame: Frame, owner: Datum, name: str) -> Datum | None:
    """None if the owner is none of the user's classes or of their instances."""
    members = frame.language.members
    if isinstance(owner, Static) and isinstance(owner.value, type) and is_users_class(owner.value):
        cls: type | None = owner.value
        if (member := members.of_class(owner.value, name)) is Mark.ABSENT:
            raise _missing(owner.value.__name__, name, dir(cls))
        return _bound(frame, member, name, None, owner.value)
    if isinstance(owner, Tuple) and owner.named is Super:
        return _of_base(frame, owner, name)
    if (cls := struct_class(owner)) is None:
        return None
    _refuse_hooks(frame, cls)
    member = members.of_class(cls, name)
    if isinstance(owner, Static):
        known = dir(owner.value)
        if not _is_property(member) and (own := members.defined_by(owner.value, name)) is not Mark.ABSENT:
            return frame.constant(own)
    else:
        known = [*(names := field_names(frame, cls)), *dir(cls)]
        is_hidden = member is not Mark.GENERATED if issubclass(cls, tuple) else _is_property(member)
        if name in names and not is_hidden and (item := frame.items(owner)[names.index(name)]) is not _UNSET:
            return item
    if member is Mark.ABSENT:
        raise _missing(cls.__name__, name, known)
    return _bound(frame, member, name, owner, cls)


def _of_base(frame: Frame, proxy: Tuple, name: str) -> Datum:
    after, instance = cast(type, cast(Static, proxy.items[0]).value), proxy.items[1]
    cls = struct_class(instance) or cast(type, cast(Static, instance).value)
    if (member := frame.language.members.of_class(cls, name, after)) is Mark.ABSENT:
        raise _missing("super()", name, ())
    return _bound(frame, member, name, instance if struct_class(instance) else None, cls)


def store_field(frame: Frame, owner: Datum, name: str, value: Datum) -> Datum:
    """As `object.__setattr__` does, which a frozen dataclass cannot stop."""
    cls = struct_class(owner)
    assert cls
    names = field_names(frame, cls)
    if name in names and not isinstance(owner, Static) and frame.items(owner)[names.index(name)] is value:
        return NONE  # as after `+=` on an array, which has changed in place
    if not isinstance(owner, Reference | Static):
        frame.language.require_identity(cls)
    target = changeable(owner, "a field")
    if name not in names:
        place = "declare it in the class" if dataclasses.is_dataclass(cls) else "assign it in `__init__`"
        raise Refusal(f"`{cls.__name__}` has no field '{name}', and a kernel cannot add one", place)
    at = names.index(name)
    frame.change(target, lambda items: [*items[:at], value, *items[at + 1 :]])
    return NONE


def set_attribute(frame: Frame, owner: Datum, name: str, value: Datum) -> Datum | None:
    if (cls := struct_class(owner)) is None:
        return None
    _refuse_hooks(frame, cls)
    member = frame.language.members.of_class(cls, name)
    if issubclass(cls, tuple) or is_generated(frame, cls, "__setattr__"):
        copy = "its `_replace`" if issubclass(cls, tuple) else "`dataclasses.replace`"
        raise KindError(
            f"cannot assign to field '{name}': `{cls.__name__}` is frozen", f"make a new one with {copy}"
        )
    if not (isinstance(member, Accessor) and _is_property(member)):
        return store_field(frame, owner, name, value)
    if member.setter is None:
        raise Refusal(f"the property '{name}' of `{cls.__name__}` has no setter")
    frame.call(Static(member.setter), owner, value)
    return NONE


# Making them


def made(frame: Frame, cls: type, items: Sequence[Datum]) -> Datum:
    return frame.new(cls, items) if frame.language.has_identity(cls) else Tuple(items, cls)


def _default(frame: Frame, field: StructField) -> Datum:
    if field.factory is not Mark.ABSENT:
        return frame.call(Static(field.factory))
    return _UNSET if field.default is Mark.ABSENT else frame.constant(field.default)


def _parameter(field: StructField) -> Parameter:
    is_required = field.default is Mark.ABSENT and field.factory is Mark.ABSENT
    kind = Parameter.KEYWORD_ONLY if field.is_keyword_only else Parameter.POSITIONAL_OR_KEYWORD
    return Parameter(field.name, kind, default=Parameter.empty if is_required else field)


def _initialised(
    frame: Frame,
    cls: type,
    items: Sequence[Datum],
    method: str,
    arguments: Sequence[Datum],
    keywords: Mapping[str, Datum],
) -> Datum:
    """Runs a method that assigns the fields. That gives the struct no identity that the program could see."""
    new = frame.new(cls, items)
    if (initialise := special(frame, new, method)) is not None:
        frame.call(initialise, *arguments, **keywords)
    elif arguments or keywords:
        raise KindError(f"`{cls.__name__}` takes no arguments")
    return new if frame.language.has_identity(cls) else Tuple(frame.items(new), cls)


def construct(frame: Frame, cls: type, arguments: Sequence[Datum], keywords: Mapping[str, Datum]) -> Datum:
    _refuse_hooks(frame, cls)
    if issubclass(cls, tuple):
        return Tuple(
            list(bind(cls.__name__, constructor_of(cls), arguments, keywords, frame.constant).given.values()),
            cls,
        )
    if not is_plain_class(cls):
        raise Declined(f"{cls.__name__} has a base class or a type of a library's")
    if not is_generated(frame, cls, "__init__"):
        return _initialised(
            frame, cls, [_UNSET] * len(field_names(frame, cls)), "__init__", arguments, keywords
        )
    fields = declared_fields(frame, cls)
    listed = sorted((_parameter(field) for field in fields if field.is_given), key=lambda each: each.kind)
    given = bind(
        cls.__name__,
        inspect.Signature(listed),
        arguments,
        keywords,
        lambda field: _default(frame, cast(StructField, field)),
    ).given
    for field in fields:
        if field.is_stored and _is_property(frame.language.members.of_class(cls, field.name)):
            raise KindError(
                f"a kernel cannot make a `{cls.__name__}`, whose field '{field.name}' is a property"
            )
    items = [
        given[field.name] if field.is_given else _default(frame, field) for field in fields if field.is_stored
    ]
    if frame.language.members.of_class(cls, "__post_init__") is Mark.ABSENT:
        return made(frame, cls, items)
    return _initialised(
        frame, cls, items, "__post_init__", [given[field.name] for field in fields if not field.is_stored], {}
    )


def replace(frame: Frame, struct: Datum, /, **changes: Datum) -> Datum:
    """`dataclasses.replace`, and a named tuple's `_replace`."""
    cls = class_of(struct)
    if cls is None or not (dataclasses.is_dataclass(cls) or hasattr(cls, "_fields")):
        raise KindError(f"only a dataclass or a named tuple has fields to replace, not {struct.kind}")
    present = dict(zip(field_names(frame, cls), frame.items(struct), strict=True))
    if not issubclass(cls, tuple):
        kept = {
            field.name: present[field.name]
            for field in declared_fields(frame, cls)
            if field.is_given and field.is_stored
        }
        return construct(frame, cls, [], kept | changes)
    for name in changes.keys() - present.keys():
        raise _missing(cls.__name__, name, list(present))
    return Tuple(list((present | changes).values()), cls)
