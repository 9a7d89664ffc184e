"""Freezes the values that a function captures, so that the cache's key and the compiler see the same."""

import builtins
import collections
import contextlib
import dis
import functools
import sys
import types
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any

import numpy as np

from cuda_codegen.source.members import Members
from cuda_codegen.source.ownership import is_users_class, struct_fields
from cuda_codegen.source.prepared_calls import prepared_call

_MISSING = object()
_MOST_DEPTH = 32
_GLOBAL_READS = ("LOAD_GLOBAL", "LOAD_NAME")
_ATTRIBUTE_READS = ("LOAD_ATTR", "LOAD_METHOD")


class Reads:
    """What code reads of one value: these attributes, and maybe the value as a whole."""

    def __init__(self) -> None:
        self.attributes: dict[str, Reads] = {}
        self.whole = False

    def attribute(self, name: str) -> "Reads":
        return self.attributes.setdefault(name, Reads())


def _find_reads(code: types.CodeType, of_globals: Reads, of_cells: Reads) -> None:
    current = None
    for instruction in dis.get_instructions(code):
        operation, name = instruction.opname, instruction.argval
        if current and operation in _ATTRIBUTE_READS:
            current = current.attribute(name)
        elif operation != "EXTENDED_ARG":
            if current:
                current.whole = True
            root = of_globals if operation in _GLOBAL_READS else operation == "LOAD_DEREF" and of_cells
            current = root.attribute(name) if root else None
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            _find_reads(constant, of_globals, of_cells)


def _read_global(function: types.FunctionType, name: str) -> Any:
    value = function.__globals__.get(name, getattr(builtins, name, _MISSING))
    if sys.version_info >= (3, 15) and isinstance(value, types.LazyImportType):
        return value.resolve()  # only the interpreter's own reads run a `lazy import`
    return value


class FrozenModule(types.ModuleType):
    """A module whose attributes keep the values that they had when they were first read."""

    def __init__(self, module: types.ModuleType, freeze: Callable[[Any], Any]) -> None:
        super().__init__(module.__name__)
        self.__module, self.__freeze = module, freeze

    def __getattr__(self, name: str) -> Any:
        return vars(self).setdefault(name, self.__freeze(getattr(self.__module, name)))


class _Freezer:
    def __init__(self, source_of: Callable[[object], Any]) -> None:
        self._source_of = source_of
        self.callees: list[Any] = []

    def freeze(self, value: Any, depth: int = 0) -> Any:
        if source := self._source_of(value):
            self.callees.append(source)
            return source
        if isinstance(value, np.ndarray) and not hasattr(value, "__cuda_array_interface__"):
            return value.copy(order="K")
        if isinstance(value, np.void):
            return value.copy()
        if isinstance(value, types.ModuleType):
            return FrozenModule(value, self.freeze)
        inner = functools.partial(self.freeze, depth=depth + 1)
        value = prepared_call(value) or value
        if isinstance(value, tuple) and (type(value) is tuple or hasattr(value, "_make")):
            return tuple.__new__(type(value), map(inner, tuple.__iter__(value)))
        if type(value) in (set, frozenset):
            return frozenset(value)
        is_dict = type(value) in (dict, collections.OrderedDict, types.MappingProxyType)
        names = struct_fields(value)
        if depth > _MOST_DEPTH and (is_dict or type(value) is list or names):
            raise ValueError(
                f"a captured {type(value).__name__} holds itself, or others over {_MOST_DEPTH} deep"
            )
        if type(value) is list:
            return list(map(inner, value))
        if is_dict:
            return {inner(key): inner(item) for key, item in value.items()}
        return (
            value
            if names is None
            else _with_fields(value, {name: inner(getattr(value, name)) for name in names})
        )


def _with_fields(struct: object, fields: dict[str, object]) -> object:
    frozen = object.__new__(type(struct))
    for name, value in fields.items():
        object.__setattr__(frozen, name, value)
    return frozen


def _has_members(value: object) -> bool:
    """Whether its attributes are Python's own, or are read through `Members`."""
    return (
        value is object
        or type(value) is tuple
        or is_users_class(value if isinstance(value, type) else type(value))
    )


def _leaves(value: object) -> Iterator[object]:
    """What a frozen value holds, through its tuples, lists, dicts and structs."""
    if isinstance(value, tuple | list):
        held: Iterable[object] = tuple.__iter__(value) if isinstance(value, tuple) else value
    elif isinstance(value, dict):
        held = value.values()
    elif (names := struct_fields(value)) is not None:
        held = (getattr(value, name) for name in names)
    else:
        yield value
        return
    for item in held:
        yield from _leaves(item)


class Snapshot:
    """A function with its captured values frozen.

    `function` is a copy of the given one that later assignments and writes to arrays do not reach.

    Each callee is replaced by what `source_of` gives for it, and `itself` stands for a recursive
    function whose name is not bound yet.
    """

    def __init__(self, given: Any, itself: object, source_of: Callable[[object], Any]) -> None:
        self.values: dict[str, Any] = {}  # everything captured, by a name such as "config.WIDTH"
        freezer = _Freezer(source_of)
        self.callees, self._freeze = freezer.callees, freezer.freeze
        self.doubts: list[str] = []  # why `values` may not be all that the compiler will read
        self.derived: dict[Hashable, object] = {}  # what our front end has made of it
        # The signatures and calls that our front end has compiled, and that the overloads do not list yet.
        self.unlisted: dict[Hashable, None] = {}
        self.source_of = source_of
        code = given.__code__
        of_globals, of_cells = Reads(), Reads()
        _find_reads(code, of_globals, of_cells)

        def capture(name: str, value: object, reads: Reads) -> Any:
            return self._capture(name, itself if value is _MISSING and name == code.co_name else value, reads)

        scope = {"__name__": given.__module__}
        for name, reads in of_globals.attributes.items():
            value = capture(name, _read_global(given, name), reads)
            if value is not _MISSING:
                scope[name] = value
        cells = []
        for name, cell in zip(code.co_freevars, given.__closure__ or (), strict=True):
            value = _MISSING
            with contextlib.suppress(ValueError):  # the variable has not been assigned yet
                value = cell.cell_contents
            value = capture(name, value, of_cells.attribute(name))
            cells.append(types.CellType() if value is _MISSING else types.CellType(value))
        defaults = tuple(
            self._capture(f"default {index}", value) for index, value in enumerate(given.__defaults__ or ())
        )
        self.function = types.FunctionType(code, scope, given.__name__, defaults or None, tuple(cells))
        with contextlib.suppress(NameError):  # from Python 3.14 on, this is what evaluates them
            self.function.__annotations__ = dict(given.__annotations__)
        self.function.__qualname__ = given.__qualname__
        self.function.__kwdefaults__ = {
            name: self._capture(f"default {name}", value)
            for name, value in (given.__kwdefaults__ or {}).items()
        }

    def _capture(self, name: str, value: object, reads: Reads | None = None) -> Any:
        if value is _MISSING:
            self.doubts.append(f"{name} is not defined")
            return value
        if reads and isinstance(value, types.ModuleType):
            return self._capture_module(name, value, reads)
        members = getattr(value, "__members__" if isinstance(value, type) else "_fields", ())
        if reads and isinstance(value, type | tuple) and not _has_members(value):
            others = (attribute for attribute in reads.attributes if attribute not in members)
            self.doubts += [f"{name}.{attribute} is an attribute of a class" for attribute in others]
        frozen = self.values[name if name not in self.values else f"{name} (closure)"] = self._freeze(value)
        return frozen

    def _capture_module(self, name: str, module: types.ModuleType, reads: Reads) -> types.ModuleType:
        if reads.whole:
            self.doubts.append(f"the module {name} is used as a value")
        attributes = {
            attribute: self._capture(f"{name}.{attribute}", getattr(module, attribute, _MISSING), inner)
            for attribute, inner in reads.attributes.items()
        }
        if any(value is _MISSING for value in attributes.values()):
            return module  # an extension may know the attribute, of the module itself
        frozen = FrozenModule(module, self._freeze)
        vars(frozen).update(attributes)
        return frozen

    @functools.cached_property
    def members(self) -> Members:
        """For when the function is compiled as a kernel, or by itself."""
        return Members(_Freezer(self.source_of).freeze, self.source_of)

    def members_read(self) -> list[tuple[object, str, object]]:
        """The owner, the name and the value of each attribute that compiling has read so far."""
        return self.members.read() if "members" in vars(self) else []

    def captured(self) -> Iterator[tuple[str, object]]:
        """Each number, array and function that it holds so far, with the name that leads to it."""
        for name, value in (*self.values.items(), *((name, value) for _, name, value in self.members_read())):
            yield from ((name, leaf) for leaf in _leaves(value))
