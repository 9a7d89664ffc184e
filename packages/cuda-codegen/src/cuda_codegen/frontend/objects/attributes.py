"""The attributes of objects: a struct's own, and the methods that Python gives lists, dicts and tuples."""

import dataclasses
from collections.abc import Callable

from cuda_codegen.frontend.alternatives import Either
from cuda_codegen.frontend.flow import Ended
from cuda_codegen.frontend.frame import Frame
from cuda_codegen.frontend.heap import Bound
from cuda_codegen.frontend.iteration import known_items
from cuda_codegen.frontend.objects import dicts, lists, prelude, structs
from cuda_codegen.frontend.objects.values import WithFrame
from cuda_codegen.frontend.richness import class_of
from cuda_codegen.semantics.data import Datum, Static, Tuple
from cuda_codegen.semantics.registry import Undefined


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


def attribute(frame: Frame, owner: Datum, name: str) -> Datum:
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
