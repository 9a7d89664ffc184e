"""Shared, local and constant arrays, and the arrays that a function captures."""

import base64
import hashlib
import itertools
import math
import types
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from cuda_codegen.ir.module import Memory
from cuda_codegen.ir.ops import Slot
from cuda_codegen.ir.primitives import MEMORY_PREFIX
from cuda_codegen.ir.types import I64, PTR, VOID, Layout, Row
from cuda_codegen.ir.values import Value, integer
from cuda_codegen.language import const, local, shared
from cuda_codegen.semantics.arrays import Array, ArrayKind
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.compile_time.constants import constant, element_for, element_of
from cuda_codegen.semantics.compile_time.known import integer_of
from cuda_codegen.semantics.compile_time.sizes import is_from_launch, is_integer, required_integer
from cuda_codegen.semantics.data import NONE, Datum, KindError, NeedsConstant, Refusal, Static, Tuple
from cuda_codegen.semantics.device.threads import read_register
from cuda_codegen.semantics.elements import Element
from cuda_codegen.semantics.numbers import BOOL
from cuda_codegen.semantics.registry import builtin

MAX_LOCAL_BYTES = 512 * 1024
_WIDEST_LOAD = 16
_shared_arrays = itertools.count()


def _address(code: Code, identity: object, memory: Memory) -> Value:
    name = f"{MEMORY_PREFIX}{identity}"
    code.needs.memory[name] = memory
    return code.call(name, PTR, pure=True)


def _sizes(numbers: Sequence[int]) -> list[Value]:
    return [integer(I64, number) for number in numbers]


# New arrays


def _constant_count(datum: Datum) -> int | None:
    """None unless it is a constant integer that is not negative."""
    value = None if datum.kind == BOOL else integer_of(datum)
    return None if value is None or value < 0 else value


def _extent(code: Code, given: Datum) -> int | None:
    """None for what is no count."""
    if (count := _constant_count(given)) is not None or not (code.sizes and is_integer(code, given)):
        return count
    what = "the shape of a shared or local array"
    extent = required_integer(code, given, what)
    if extent < 0 and is_from_launch(code, given):
        raise Refusal(f"{what} cannot be negative, but this launch makes it {extent}")
    return extent if extent >= 0 and given.kind != BOOL else None


def _extents(code: Code, shape: Datum) -> list[int]:
    items = _items(shape)
    extents = [extent for item in items if (extent := _extent(code, item)) is not None]
    if len(extents) < len(items) or getattr(shape, "named", None) is list:
        raise NeedsConstant(
            "the shape of a shared or local array must be a constant integer or a tuple of them, "
            f"not {shape.kind}"
        )
    return extents


def _items(shape: Datum) -> Sequence[Datum]:
    return shape.items if isinstance(shape, Tuple) else [shape]


def _alignment(given: Datum) -> int:
    asked = 1 if given.kind == NONE else _constant_count(given)
    if not asked or asked.bit_count() != 1:
        raise NeedsConstant(f"alignment must be a constant power of two, not {given.kind}")
    return asked


def _new_array(
    code: Code, space: str, element: Element, declared: Sequence[int], data: Value, shape: Sequence[Value]
) -> Array:
    array = Array(code, ArrayKind(element, len(shape), "C"), data, shape)
    if code.checks:
        site = code.checks.site(space=space, shape=list(declared), itemsize=element.size)
        code.primitive("check_at", VOID, integer(I64, site))
        size = code.arithmetic("mul", array.size(code), integer(I64, element.size))
        code.primitive(f"check_{space}", VOID, data, size)
    return array


def shared_array(
    code: Code, extents: list[int], element: Element, asked: int, may_be_dynamic: bool = True
) -> Array:
    """`asked` is the least alignment. The shape (0,) gives the launch's dynamic memory."""
    if extents == [0] and may_be_dynamic:
        data = _address(code, "dynamic", Memory(space="dynamic", bytes=0, alignment=max(asked, _WIDEST_LOAD)))
        length = read_register(code, "dynamic").to(I64, signed=False) // element.size
        return _new_array(code, "shared", element, extents, data, [length.ir])
    size = math.prod(extents) * element.size
    # The lowest bit of an element's size suits any record.
    least = _WIDEST_LOAD if size >= _WIDEST_LOAD else element.size & -element.size
    data = _address(
        code, next(_shared_arrays), Memory(space="shared", bytes=size, alignment=max(asked, least))
    )
    return _new_array(code, "shared", element, extents, data, _sizes(extents))


def local_array(code: Code, extents: list[int], element: Element, asked: int) -> Array:
    count = math.prod(extents)
    code.needs.local_bytes += count * element.size
    if (taken := code.needs.local_bytes) > MAX_LOCAL_BYTES:
        mistake = Refusal if code.sizes and code.sizes.answers else KindError  # Numba has no such sizes
        raise mistake(f"the arrays take {taken} bytes of local memory; the limit is {MAX_LOCAL_BYTES}")
    data = code.append(Slot(Row(element.stored, count), max(asked, 8, element.alignment)))
    return _new_array(code, "local", element, extents, data, _sizes(extents))


@builtin(shared.array)
def _shared(code: Code, shape: Datum, dtype: Datum, alignment: Datum) -> Array:
    extents = _extents(code, shape)
    is_dynamic = extents == [0] and not is_from_launch(code, _items(shape)[0])
    return shared_array(code, extents, element_for(dtype), _alignment(alignment), is_dynamic)


@builtin(local.array)
def _local(code: Code, shape: Datum, dtype: Datum, alignment: Datum) -> Array:
    return local_array(code, _extents(code, shape), element_for(dtype), _alignment(alignment))


@builtin(getattr, numba_has_it=True)
def _scalar_type(code: Code, dtype: Static, name: Static) -> Static | None:
    is_wanted = name.value == "type" and isinstance(dtype.value, Element | np.dtype)
    return Static(element_for(dtype)) if is_wanted else None


@builtin(np.dtype)
def _dtype(code: Code, given: Datum) -> Static:
    return Static(element_for(given))


# Captured arrays


def constant_bytes(code: Code, data: bytes) -> Value:
    """The address of read-only data that is compiled into the kernel."""
    text = base64.b64encode(data).decode()
    memory = Memory(space="constant", bytes=len(data), alignment=_WIDEST_LOAD, data=text)
    return _address(code, hashlib.sha256(data).hexdigest()[:32], memory)


class _Described:
    def __init__(self, interface: Mapping[str, object]) -> None:
        self.__array_interface__ = {**interface, "version": 3}


def captured_view(value: object) -> NDArray[np.generic] | None:
    """A NumPy view at a device array's address, whose elements must not be read. None for other values."""
    if isinstance(value, type | types.ModuleType):
        return None
    interface = getattr(value, "__cuda_array_interface__", None)
    return None if interface is None else np.asarray(_Described(interface))


def _layout(array: NDArray[np.generic]) -> Layout:
    if array.flags.c_contiguous:
        return "C"
    return "F" if array.flags.f_contiguous else "A"


def constant_array(code: Code, array: NDArray[np.generic], element: Element) -> Array:
    """A read-only copy of a NumPy array."""
    kind = ArrayKind(element, array.ndim, _layout(array), readonly=True)
    data = constant_bytes(code, array.tobytes("F" if kind.layout == "F" else "C"))
    strides = [element.size * math.prod(array.shape[axis + 1 :]) for axis in range(array.ndim)]
    return Array(code, kind, data, _sizes(array.shape), _sizes(strides))


def device_array(code: Code, view: NDArray[np.generic], element: Element) -> Array:
    """Its address is compiled in, and its contents stay live."""
    kind = ArrayKind(element, view.ndim, _layout(view), not view.flags.writeable, view.flags.aligned)
    # Through a call, so that the optimiser sees a pointer that may overlap any argument.
    address = code.primitive("index_u", I64, *_sizes([view.ctypes.data, 2**63 - 1]))
    return Array(code, kind, code.cast("inttoptr", address, PTR), _sizes(view.shape), _sizes(view.strides))


@constant.register(object)
def _captured(value: object, code: Code) -> Datum:
    if (view := captured_view(value)) is not None:
        array = device_array(code, view, element_of(view.dtype))
    elif isinstance(value, np.ndarray) and not hasattr(type(value), "mask"):  # a copy would lose the mask
        array = constant_array(code, value, element_of(value.dtype))
    else:
        return Static(value)
    array.is_captured = True
    return array


@builtin(const.array_like)
def _array_like(code: Code, array: Array) -> Array:
    return array
