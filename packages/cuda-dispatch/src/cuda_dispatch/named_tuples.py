"""Lets a named tuple class that a program makes again and again count as one type."""

import types
from collections.abc import Iterable, Iterator

from cuda_dispatch.types import Signature, Type

# What `namedtuple` and `NamedTuple` put in every class, besides the constructor and the fields.
_GENERATED = ("_make", "_replace", "__replace__", "__repr__", "_asdict", "__getnewargs__")
_DESCRIPTIVE = frozenset(
    {
        *("__doc__", "__annotations__", "__annotate_func__", "__annotations_cache__", "__orig_bases__"),
        *("__firstlineno__", "__static_attributes__", "__classdictcell__", "__dict__", "_field_defaults"),
    }
)
_LITERALS = (type(None), bool, int, float, complex, str, bytes)


def with_known_classes(given: Signature, known: Iterable[Signature]) -> Signature:
    """`given`, with each named tuple class replaced by one from `known` that is defined in the same way."""
    if not (new := set(_classes(given))):
        return given
    old = dict.fromkeys(cls for signature in list(known) for cls in _classes(signature))
    twins: dict[type, type] = {}
    for cls in new - old.keys():
        definition = _definition(cls)
        twins[cls] = next((other for other in old if _definition(other) == definition), cls)
    return _replaced(given, twins)


def _classes(kinds: Iterable[Type]) -> Iterator[type]:
    for kind in kinds:
        if kind[0] == "tuple":
            _, cls, items = kind
            if cls is not tuple:
                yield cls
            yield from _classes(items)


def _replaced(kinds: Signature, twins: dict[type, type]) -> Signature:
    return tuple(
        ("tuple", twins.get(kind[1], kind[1]), _replaced(kind[2], twins)) if kind[0] == "tuple" else kind
        for kind in kinds
    )


def _definition(cls: type) -> object:
    """Equal for two classes only if compiled code cannot tell them apart."""
    fields = getattr(cls, "_fields", ())
    members = {}
    for name, member in vars(cls).items():
        function = getattr(member, "__func__", member)
        is_generated = name in _GENERATED and getattr(function, "__module__", None) == "collections"
        is_field = name in fields and type(member).__name__ == "_tuplegetter"
        if not (is_generated or is_field or name in _DESCRIPTIVE):
            members[name] = _member(member)
    bases = [_definition(base) if hasattr(base, "_fields") else base for base in cls.__bases__]
    return cls.__qualname__, bases, members


def _member(value: object) -> object:
    """What a value holds, or else its identity."""
    if type(value) in _LITERALS:
        return repr(value)  # which tells 1 from 1.0, and 0.0 from -0.0
    if type(value) is tuple:
        return [_member(item) for item in value]
    if type(value) in (staticmethod, classmethod):
        return type(value), _member(value.__func__)  # type: ignore[attr-defined]
    if type(value) is property:
        return property, _member(value.fget)
    if isinstance(value, types.FunctionType) and not value.__closure__:
        named = [value.__globals__.get(name) for name in _names(value.__code__)]
        defaults = value.__defaults__, tuple((value.__kwdefaults__ or {}).items())
        return value.__code__, _member(defaults), list(map(id, named))
    return id(value)


def _names(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names(constant)
