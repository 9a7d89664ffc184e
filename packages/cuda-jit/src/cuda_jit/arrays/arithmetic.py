"""The operators and reductions of a device array. Their kernels are in the library, loaded on first use."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable
from types import ModuleType
from typing import Any, Self

import numpy as np

from cuda_dispatch import Array

Axes = int | tuple[int, ...] | None
_UNSTATED: Any = object()


@functools.cache
def basics(module: str) -> ModuleType:
    """The library lies above the arrays, so it is named here and not imported."""
    return importlib.import_module(f".{module}", "cuda_jit.library.basics")


def _is_operand(value: object) -> bool:
    """NumPy's and other libraries' arrays and scalars take the operation over, and give their own arrays."""
    return isinstance(value, Arithmetic | int | float | complex) and not isinstance(value, np.generic)


def _unary(ufunc: np.ufunc) -> Callable[[Arithmetic], Any]:
    return lambda self: basics("elementwise").apply(ufunc, self)


def _binary(
    ufunc: np.ufunc, reflected: bool = False, in_place: bool = False
) -> Callable[[Arithmetic, object], Any]:
    def method(self: Arithmetic, other: object) -> Any:
        if not _is_operand(other):
            return NotImplemented
        operands = (other, self) if reflected else (self, other)
        return basics("elementwise").apply(ufunc, *operands, out=self if in_place else None)

    return method


def _three_forms(ufunc: np.ufunc) -> tuple[Callable[[Arithmetic, object], Any], ...]:
    return _binary(ufunc), _binary(ufunc, reflected=True), _binary(ufunc, in_place=True)


def _reduction(name: str, summary: str) -> Callable[..., Any]:
    def method(
        self: Arithmetic,
        axis: Axes = None,
        dtype: object = None,
        out: object = _UNSTATED,
        keepdims: bool = False,
        stream: object = 0,
        **others: object,
    ) -> Any:
        if out is not _UNSTATED and not isinstance(out, Arithmetic):
            # `np.sum(array)` comes here, always with `out`, and gives a host array.
            others |= {} if dtype is None else {"dtype": dtype}
            return getattr(np.asarray(self), name)(axis, out=out, keepdims=keepdims, **others)
        if others:
            raise TypeError(f"{name}() of a device array takes no {', '.join(others)}")
        target = None if out is _UNSTATED else out
        return basics("reductions").reduce_axes(name, self, axis, dtype, keepdims, target, stream)

    method.__name__ = name
    method.__doc__ = f"{summary}, as in NumPy: a device array, or over all axes a scalar on the host."
    return method


class Arithmetic(Array):
    """`==` and `!=` keep comparing identities, so that arrays are hashable."""

    __slots__ = ()

    __add__, __radd__, __iadd__ = _three_forms(np.add)
    __sub__, __rsub__, __isub__ = _three_forms(np.subtract)
    __mul__, __rmul__, __imul__ = _three_forms(np.multiply)
    __truediv__, __rtruediv__, __itruediv__ = _three_forms(np.true_divide)
    __floordiv__, __rfloordiv__, __ifloordiv__ = _three_forms(np.floor_divide)
    __mod__, __rmod__, __imod__ = _three_forms(np.remainder)
    __pow__, __rpow__, __ipow__ = _three_forms(np.power)
    __and__, __rand__, __iand__ = _three_forms(np.bitwise_and)
    __or__, __ror__, __ior__ = _three_forms(np.bitwise_or)
    __xor__, __rxor__, __ixor__ = _three_forms(np.bitwise_xor)
    __lshift__, __rlshift__, __ilshift__ = _three_forms(np.left_shift)
    __rshift__, __rrshift__, __irshift__ = _three_forms(np.right_shift)
    __lt__, __le__ = _binary(np.less), _binary(np.less_equal)
    __gt__, __ge__ = _binary(np.greater), _binary(np.greater_equal)
    __neg__, __pos__ = _unary(np.negative), _unary(np.positive)
    __abs__, __invert__ = _unary(np.absolute), _unary(np.invert)

    sum = _reduction("sum", "The sum over `axis`")
    mean = _reduction("mean", "The mean over `axis`")
    min = _reduction("min", "The least item over `axis`")
    max = _reduction("max", "The greatest item over `axis`")
    any = _reduction("any", "Whether any item over `axis` is true")
    all = _reduction("all", "Whether all items over `axis` are true")

    def equal(self, other: object, stream: object = 0) -> Self:
        """Compares item by item with a number, or with a host or device array. Gives a device array."""
        result: Self = basics("elementwise").equal(self, other, stream)
        return result

    def astype(self, dtype: object, *, copy: bool = True, stream: object = 0) -> Self:
        """The items converted as in NumPy, in a new device array. `copy=False` may give the array itself."""
        result: Self = basics("elementwise").astype(self, dtype, copy, stream)
        return result

    def fill(self, value: object, stream: object = 0) -> None:
        """Sets every item to `value`."""
        basics("elementwise").fill(self, value, stream)
