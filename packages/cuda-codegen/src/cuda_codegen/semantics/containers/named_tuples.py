"""Named tuples: their fields, their constructor, and the classes that must not pass for plain tuples."""

import functools
import inspect
from collections.abc import Mapping, Sequence
from typing import TypeVar

from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.compile_time.constants import constant
from cuda_codegen.semantics.containers.tuples import without_constants
from cuda_codegen.semantics.data import Datum, KindError, Static, Tuple
from cuda_codegen.semantics.registry import CALL, builtin, keywords_in

_T = TypeVar("_T")
# No operation on an existing tuple calls these in a kernel.
_HARMLESS = ("__new__", "__repr__", "__str__", "__format__", "__getnewargs__", "__annotate_func__")


def _fields(cls: type | None) -> tuple[str, ...]:
    return getattr(cls, "_fields", ())


def own_method(cls: type) -> str | None:
    """The first that Python would call where a kernel has the tuple's own, or a field."""
    for base in cls.__mro__:
        if base in (tuple, object):
            continue
        for name, value in vars(base).items():
            is_special = name.startswith("__") and name not in _HARMLESS and callable(value)
            hides_field = name in _fields(cls) and name not in vars(base).get("_fields", ())
            if is_special or hides_field:
                return f"{base.__name__}.{name}"
    return None


@constant.register(tuple)
def _captured(value: tuple[object, ...], code: Code) -> Datum:
    cls = type(value)
    if cls is not tuple and not hasattr(cls, "_fields"):
        return Static(value)
    return Tuple([constant(item, code) for item in value], None if cls is tuple else cls)


@builtin(getattr, numba_has_it=True)
def _field(code: Code, whole: Tuple, name: Static) -> Datum | None:
    fields = _fields(whole.named)
    return whole.items[fields.index(name.value)] if name.value in fields else None


def constructor_of(cls: type) -> inspect.Signature:
    maker = next(base for base in cls.__mro__ if "__new__" in vars(base))
    if "_fields" not in vars(maker) or not hasattr(maker, "_field_defaults"):
        raise KindError(
            f"a kernel cannot call `{maker.__name__}.__new__`: make the named tuple on the host, "
            "or give its fields defaults in place of that method"
        )
    return inspect.signature(functools.partial(cls.__new__, cls))


def given_fields(cls: type, arguments: Sequence[_T], keywords: Mapping[str, _T]) -> dict[str, _T]:
    """By name, without those that have their defaults."""
    try:
        return constructor_of(cls).bind(*arguments, **keywords).arguments
    except TypeError as error:
        raise KindError(f"this call does not fit `{cls.__name__}`: {error}") from None


@builtin(CALL, numba_has_it=True)
def _construct(code: Code, callee: Static, arguments: Tuple, pairs: Tuple) -> Tuple | None:
    cls = callee.value
    if not (isinstance(cls, type) and issubclass(cls, tuple) and hasattr(cls, "_fields")):
        return None
    given = given_fields(cls, arguments.items, keywords_in(pairs))
    items = [
        given[name] if name in given else constant(field.default, code)
        for name, field in constructor_of(cls).parameters.items()
    ]
    return Tuple([without_constants(code, item) for item in items], cls)
