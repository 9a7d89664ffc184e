"""Describes values by content, alike in every process, or says that it cannot be sure of one."""

import enum
import hashlib
import os
import struct
import sys
import types
from collections.abc import Iterable
from typing import Any

import numpy as np

from cuda_codegen import LinkableCode, Source
from cuda_codegen.embedding import (
    OWN_PACKAGES,
    Mark,
    Members,
    class_name,
    is_helper,
    is_library,
    is_users_class,
    is_users_object,
    struct_fields,
)

_PLAIN = (type(None), bool, str, bytes, type(...), range)
_CODE_FIELDS = (
    *("co_name", "co_qualname", "co_argcount", "co_posonlyargcount", "co_kwonlyargcount", "co_flags"),
    *("co_code", "co_exceptiontable", "co_consts", "co_names", "co_varnames", "co_freevars", "co_cellvars"),
)


class Uncertain(Exception):
    """Something may change the code in a way that no key can tell. The message says what."""


def digest(description: object) -> str:
    return hashlib.sha256(ascii(description).encode()).hexdigest()


def _library_name(value: object) -> str | None:
    """The name under which a library defines this very object. The key holds the libraries' versions."""
    module = "numpy" if isinstance(value, np.ufunc) else getattr(value, "__module__", None)
    if not is_library(str(module)):
        return None
    found: Any = sys.modules.get(str(module))
    name = getattr(value, "__qualname__", None) or getattr(value, "__name__", "")
    for part in name.split("."):
        found = getattr(found, part, None)
    if found is value:
        return f"{module}:{name}"
    if not str(module).startswith(OWN_PACKAGES) or not isinstance(value, type | types.FunctionType):
        return None
    # Our stubs that are made from tables do not know the module that offers them.
    homes = [home for home in list(sys.modules) if home.startswith("cuda_codegen.language.")]
    names = (f"{home}:{key}" for home in homes for key, v in vars(sys.modules[home]).items() if v is value)
    return min(names, default=None)


def _dtype(dtype: np.dtype) -> Any:
    if dtype.hasobject:
        raise Uncertain("an array of Python objects")
    fields = [(name, _dtype(field[0]), *field[1:]) for name, field in (dtype.fields or {}).items()]
    inner = dtype.subdtype and (_dtype(dtype.subdtype[0]), dtype.shape)
    return dtype.str, dtype.isalignedstruct, fields, inner


class Describer:
    """Gives nested plain values whose `ascii()` differs whenever the described values do.

    With `takes_owners`, the user's classes and objects are described only by their names, and are listed in
    `owners`. Their members that the code can read must then be described as well.
    """

    def __init__(self, takes_owners: bool = False, members: Members | None = None) -> None:
        self._takes_owners, self._members = takes_owners, members
        self.owners: list[object] = []
        self.callees: list[Source] = []  # a description holds a position in this
        self.exception_classes: dict[str, type[BaseException]] = {}

    def each(self, values: Iterable[object]) -> list[Any]:
        return [self(value) for value in values]

    def __call__(self, value: Any) -> Any:
        kind = type(value)
        if kind in _PLAIN:
            return value
        if kind is int:
            return "int", hex(value)
        if kind in (float, complex):
            return kind.__name__, struct.pack("dd", value.real, value.imag)
        if kind is tuple:
            return self.each(value)
        if kind is list:
            return "list", self.each(value)
        if kind is dict:
            return "dict", self.each(value.items())
        if kind is Mark:
            return "mark", value.name
        if self._members and is_helper(value):  # a launch has passed it
            value = self._members.frozen(value)
        if kind is slice:
            return "slice", self((value.start, value.stop, value.step))
        if kind is frozenset:
            return "frozenset", sorted(map(ascii, self.each(value)))
        if kind is types.CodeType:
            return "code", self.each(getattr(value, name) for name in _CODE_FIELDS)
        if isinstance(value, Source):
            self.callees.append(value)
            return "callee", len(self.callees)
        if isinstance(value, type):
            return self._class(value)
        if isinstance(value, enum.Enum):
            return "member", self(kind), self(value.value)
        if isinstance(value, tuple):
            return "named tuple", self(kind), self.each(tuple.__iter__(value))
        if isinstance(value, np.dtype):
            return "dtype", _dtype(value)
        if hasattr(value, "__cuda_array_interface__"):
            raise Uncertain("it captures a device array, whose address differs between processes")
        if isinstance(value, np.ndarray | np.generic) and _library_name(kind):
            dtype, content = _dtype(value.dtype), hashlib.sha256(value.tobytes()).hexdigest()
            return class_name(kind), dtype, value.shape, value.strides, content
        if isinstance(value, os.PathLike) and os.path.isfile(value):
            with open(value, "rb") as file:
                return "file", os.fspath(value), hashlib.file_digest(file, "sha256").hexdigest()
        if self._takes_owners and (fields := struct_fields(value)) is not None:
            return "struct", self(kind), self.each(getattr(value, name) for name in fields)
        if self._takes_owners and is_users_object(value):
            self.owners.append(value)
            return "object", self(kind) if is_users_class(kind) else class_name(kind)
        return self._object(value)

    def _object(self, value: Any) -> Any:
        kind = type(value)
        if getattr(sys.modules.get("numba.core.types.abstract"), "Type", None) in kind.__mro__:
            return "type", self(kind), value.name, self(value.key)
        if class_name(kind) == "cffi.api:FFI":  # kernels use only its `from_buffer`
            return "ffi"
        if any(value is each for each in (np.r_, np.c_, np.mgrid)):
            return "library", class_name(kind)
        if callable(value) and (name := _library_name(value)):
            return "library", name
        if isinstance(value, LinkableCode):
            if value.has_callbacks:
                raise Uncertain("linked code with callbacks")
            return "linked", self(kind), self.each(vars(value.frozen()).items())
        if kind.__module__.startswith("cuda_codegen.") and not isinstance(value, types.ModuleType):
            fields = ((name, tuple(v) if isinstance(v, list) else v) for name, v in vars(value).items())
            return "own", self(kind), self.each(fields)
        if callable(value) or isinstance(value, types.ModuleType):
            raise Uncertain(f"a {'function' if callable(value) else 'module'} of another library")
        raise Uncertain(f"an object of type {kind.__name__}")

    def _class(self, kind: Any) -> Any:
        if name := _library_name(kind):
            return "library", name
        name, bases = class_name(kind), [class_name(base) for base in kind.__mro__]
        if issubclass(kind, enum.Enum):
            return "enum", bases, self.each((key, member.value) for key, member in kind.__members__.items())
        if self._takes_owners and is_users_class(kind):
            self.owners += [base for base in kind.__mro__ if is_users_class(base)]
        if issubclass(kind, tuple) and hasattr(kind, "_fields"):
            constructor = getattr(kind.__new__, "__code__", None), getattr(kind.__new__, "__defaults__", None)
            methods = [sorted(vars(base)) for base in kind.__mro__[:-2]]
            return "named tuple", bases, self(kind._fields), self(constructor), methods
        if self._takes_owners and is_users_class(kind):
            return "class", bases
        # Numba makes the exception while it compiles, so a constructor could change the message.
        constructors = [base for base in kind.__mro__ if {"__init__", "__new__"} & vars(base).keys()]
        if issubclass(kind, BaseException) and all(base.__module__ == "builtins" for base in constructors):
            self.exception_classes[name] = kind
            return "exception", bases
        raise Uncertain(f"the class {kind.__qualname__}")
