"""What makes two calls of a tuned function alike, in one process and from one to the next."""

import dataclasses
import inspect
import re
from collections.abc import Callable
from types import FunctionType, ModuleType

from cuda_codegen.embedding import names_in
from cuda_jit.cache.describe import Describer

_CONSTANTS = (bool, int, float, str)


def kind_of(value: object) -> object:
    """The type and the shape of an argument, as a hashable value."""
    if (dtype := getattr(value, "dtype", None)) is not None and not isinstance(value, type):
        stride = getattr(value, "stride", None)  # as PyTorch has it
        return (
            dtype,
            tuple(getattr(value, "shape", ())),
            stride() if callable(stride) else getattr(value, "strides", None),
        )
    if isinstance(value, tuple | list):
        return type(value), tuple(map(kind_of, value))
    if isinstance(value, dict):
        return dict, tuple((key, kind_of(item)) for key, item in value.items())
    if isinstance(value, type):
        return value
    if dataclasses.is_dataclass(value):
        return type(value), tuple(kind_of(getattr(value, field.name)) for field in dataclasses.fields(value))
    if interface := getattr(value, "__cuda_array_interface__", None):
        return interface["typestr"], tuple(interface["shape"]), tuple(interface.get("strides") or ())
    return type(value)


def steady_text(value: object) -> str:
    """Its `repr`, without the addresses that differ between processes."""
    return re.sub(r" at 0x[0-9a-f]+", "", repr(value))


def captured_by(function: Callable[..., object]) -> list[object]:
    """The globals, closure values and defaults that a function names, and its object if it is a method."""
    values = [function.__self__] if inspect.ismethod(function) else []
    plain = getattr(function, "__func__", function)
    if not isinstance(plain, FunctionType):
        return [function]
    names = list(dict.fromkeys(names_in(plain.__code__)))
    values += [plain.__globals__[name] for name in names if name in plain.__globals__]
    for module in [value for value in values if isinstance(value, ModuleType)]:
        values += [vars(module)[name] for name in names if name in vars(module)]
    for cell in plain.__closure__ or ():
        try:
            values.append(cell.cell_contents)
        except ValueError:  # not assigned yet
            continue
    return [*values, *(plain.__defaults__ or ()), *(plain.__kwdefaults__ or {}).values()]


def code_of(function: Callable[..., object]) -> list[object]:
    """Describes a function and its kernels, so that an edit of either has the choices timed again."""
    description: list[object] = []
    pending: list[object] = [inspect.unwrap(function)]
    seen: set[int] = set()
    while pending:
        value = pending.pop()
        if type(value) in _CONSTANTS:
            description.append(value)
            continue
        is_kernel = hasattr(type(value), "__cuda_source__")
        inner = vars(value)["py_func"] if is_kernel else getattr(value, "__func__", value)
        if not isinstance(inner, FunctionType) or id(inner) in seen:
            continue
        # The host functions of other modules would lead through whole libraries.
        if is_kernel or inner.__module__ == getattr(function, "__module__", None):
            seen.add(id(inner))
            description.append((inner.__module__, Describer()(inner.__code__)))
            pending += captured_by(inner)
    return description
