"""What compiled code reads of the user's classes and objects: constants, methods and the fields' defaults.

Which of them it reads is known only as it is compiled. So each is frozen when it is first asked for, by the
compiler or by the cache's key, and both then see the same.
"""

import dataclasses
import enum
import types
from collections.abc import Callable, Hashable
from typing import Literal, NamedTuple

from cuda_codegen.source.ownership import is_users_class

# Python calls these without their names in the code.
_OPERATORS = "add sub mul truediv floordiv mod divmod pow lshift rshift and or xor matmul"
_OTHERS = (
    "lt le gt ge eq ne neg pos invert abs bool float int index complex round floor ceil trunc hash "
    "len getitem setitem delitem contains iter reversed call new init post_init "
    "getattr getattribute setattr copy deepcopy repr str format match_args dataclass_fields"
)
SPECIAL_NAMES = frozenset(
    [f"__{side}{name}__" for name in _OPERATORS.split() for side in ("", "r", "i")]
    + [f"__{name}__" for name in _OTHERS.split()]
)
# A kernel only needs to know whether a class has these.
_NEVER_CALLED = frozenset(
    f"__{name}__" for name in ("hash", "new", "getattr", "getattribute", "setattr", "repr", "str", "format")
)
_NO_DEFAULT = type(dataclasses.MISSING)  # a class that was pickled by value has another instance


class Mark(enum.Enum):
    ABSENT = 0
    GENERATED = 1  # by `dataclass` or `namedtuple`
    UNCOMPILED = 2


class Accessor(NamedTuple):
    """A function of a class, and how it is bound."""

    binding: Literal["instance", "class", "static", "property"]
    function: object
    setter: object = None


class StructField(NamedTuple):
    name: str
    default: object  # this and the factory may be Mark.ABSENT
    factory: object
    is_stored: bool  # an InitVar is not
    is_given: bool
    is_keyword_only: bool
    is_compared: bool
    is_shown: bool


def _is_generated(cls: type, name: str, value: object) -> bool:
    if "_fields" in vars(cls) and name in ("__new__", "_make", "_replace", "_asdict", *vars(cls)["_fields"]):
        return True
    code = getattr(getattr(value, "__wrapped__", value), "__code__", None)
    is_made = isinstance(code, types.CodeType) and code.co_qualname.startswith("__create_fn__")
    return is_made or isinstance(value, types.MemberDescriptorType)


class Members:
    """The attributes of classes and objects that a function has read, each frozen at its first use."""

    def __init__(self, freeze: Callable[[object], object], is_function: Callable[[object], object]) -> None:
        self._freeze, self._is_function = freeze, is_function
        self._known: dict[tuple[int, str], tuple[object, object]] = {}  # with the owner, to keep its identity
        self.derived: dict[Hashable, object] = {}  # what our front end has made with their help

    def read(self) -> list[tuple[object, str, object]]:
        """The owner, the name and the value of each that has been asked for."""
        known = list(self._known.items())
        return [(owner, name, value) for (_, name), (owner, value) in known if not isinstance(value, Mark)]

    def frozen(self, value: object) -> object:
        """For a function that a launch is given."""
        return self._once(value, "", lambda: self._freeze(value))

    def defined_by(self, owner: object, name: str) -> object:
        """What this very class or object has under a name, as opposed to its bases or its class."""
        read = self._of_class if isinstance(owner, type) else self._of_object
        return self._once(owner, name, lambda: read(owner, name))  # type: ignore[arg-type]

    def of_class(self, cls: type, name: str, after: type | None = None) -> object:
        """With `after`, as `super()` finds it. Bases that are not the user's own count for nothing."""
        bases = cls.__mro__[cls.__mro__.index(after) + 1 :] if after else cls.__mro__
        found = (self.defined_by(base, name) for base in bases if is_users_class(base))
        return next((member for member in found if member is not Mark.ABSENT), Mark.ABSENT)

    def _once(self, owner: object, name: str, read: Callable[[], object]) -> object:
        if (id(owner), name) not in self._known:
            self._known.setdefault((id(owner), name), (owner, read()))
        return self._known[id(owner), name][1]

    def _of_object(self, owner: object, name: str) -> object:
        if isinstance(getattr(type(owner), name, None), types.MemberDescriptorType):  # a slot
            return self._freeze(getattr(owner, name, Mark.ABSENT))
        return self._freeze(getattr(owner, "__dict__", {}).get(name, Mark.ABSENT))

    def _of_class(self, cls: type, name: str) -> object:
        value = vars(cls).get(name, Mark.ABSENT)
        if value is Mark.ABSENT or (name.startswith("__") and name not in SPECIAL_NAMES):
            return Mark.ABSENT
        if name == "__dataclass_fields__":
            return tuple(
                self._field(each) for each in value.values() if "CLASSVAR" not in repr(each._field_type)
            )
        if _is_generated(cls, name, value):
            return Mark.GENERATED
        if name in _NEVER_CALLED:
            return Mark.UNCOMPILED
        if isinstance(value, property):
            return Accessor("property", self._freeze(value.fget), self._freeze(value.fset))
        if isinstance(value, staticmethod | classmethod):
            binding: Literal["static", "class"] = "static" if isinstance(value, staticmethod) else "class"
            return Accessor(binding, self._freeze(value.__func__))
        if isinstance(value, types.FunctionType) or self._is_function(value):
            return Accessor("instance", self._freeze(value))
        is_descriptor = hasattr(type(value), "__get__")
        return Mark.UNCOMPILED if is_descriptor else self._freeze(value)

    def _field(self, field: dataclasses.Field[object]) -> StructField:
        default, factory = (
            Mark.ABSENT if isinstance(each, _NO_DEFAULT) else self._freeze(each)
            for each in (field.default, field.default_factory)
        )
        is_stored = "INITVAR" not in repr(field._field_type)  # type: ignore[attr-defined]
        return StructField(
            field.name,
            default,
            factory,
            is_stored,
            field.init,
            field.kw_only is True,
            field.compare,
            field.repr,
        )
