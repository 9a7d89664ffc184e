"""The globals of a kernel in the reference: `cuda`, `math`, the scalar types and the builtins."""

import functools
import inspect
import operator
from collections.abc import Callable, Iterable, Iterator
from types import SimpleNamespace
from typing import NamedTuple, TypeVar

import numpy as np

from ..case import TYPES, Extents, Launch, dtype_of
from .arrays import Array, Index, Shape, plain_shape
from .casts import Number, ScalarType, cast
from .complexes import CMATH, Complex
from .floats import Float, each_rounded
from .formats import FLOAT64
from .functions import MATH, extreme, fma
from .inexact import exact
from .integers import Int, result
from .memory import Buffer
from .races import WARP_SIZE, Clock
from .threads import Wait

_Item = TypeVar("_Item")
_ATOMICS: dict[str, Callable[..., Number]] = {
    **{name: getattr(operator, name) for name in ("add", "sub", "and_", "or_", "xor")},
    "max": max,
    "min": min,
}


class _Dim3(NamedTuple):
    x: Int
    y: Int
    z: Int


def _dim3(values: Iterable[int]) -> _Dim3:
    return _Dim3(*(Int(value, bits=32) for value in values))


@functools.cache
def _position(number: int, extents: Extents) -> _Dim3:
    return _dim3(map(int, np.unravel_index(number, extents, order="F")))


def _atomic(name: str, array: Array, index: Index, value: Number) -> None:
    buffer, offset = array.locate(index)
    old = buffer.read(offset, array.item_type, name)
    buffer.write(offset, array.item_type, _ATOMICS[name](old, cast(array.item_type, value)), name)


class _Cuda:
    def __init__(self, launch: Launch, clock: Clock) -> None:
        self._launch, self._clock = launch, clock
        self._shared: dict[tuple[int, int], Array] = {}  # by block and line
        self.gridDim, self.blockDim = _dim3(launch.grid), _dim3(launch.block)
        self.atomic = SimpleNamespace(**{name: functools.partial(_atomic, name) for name in _ATOMICS})
        self.local = SimpleNamespace(array=self._allocate)
        self.shared = SimpleNamespace(array=self._share)
        self.fp16 = SimpleNamespace(hfma=fma)
        self.fma = fma

    def jit(self, function: _Item) -> _Item:
        return function

    def threadfence(self) -> None:
        """Orders nothing that a kernel without races can see."""

    def _allocate(self, shape: Shape, item: ScalarType | np.dtype[np.void]) -> Array:
        dtype = dtype_of(item.name) if isinstance(item, ScalarType) else item
        unset = np.zeros(plain_shape(shape), dtype)
        return Array.whole(Buffer(self._clock, unset, is_set=False), unset.shape)

    def _share(self, shape: Shape, item: ScalarType | np.dtype[np.void]) -> Array:
        frame = inspect.currentframe()
        assert frame and frame.f_back
        key = (self._clock.now.block, frame.f_back.f_lineno)
        if key not in self._shared:
            self._shared[key] = self._allocate(shape, item)
        return self._shared[key]

    @property
    def blockIdx(self) -> _Dim3:
        return _position(self._clock.now.block, self._launch.grid)

    @property
    def threadIdx(self) -> _Dim3:
        return _position(self._clock.now.thread, self._launch.block)

    @property
    def laneid(self) -> Int:
        return Int(self._clock.now.thread % WARP_SIZE, bits=32)

    def lanemask_lt(self) -> Int:
        return Int(2**self.laneid.value - 1, signed=False, bits=32)

    def popc(self, value: Int) -> Int:
        return Int((value.value % 2**value.bits).bit_count(), value.signed, value.bits)

    def _along(self, ndim: Int, blocks: _Dim3, threads: _Dim3) -> Int | tuple[Int, ...]:
        found = tuple(blocks[axis] * self.blockDim[axis] + threads[axis] for axis in range(ndim))
        return found if len(found) > 1 else found[0]

    def grid(self, ndim: Int) -> Int | tuple[Int, ...]:
        return self._along(ndim, self.blockIdx, self.threadIdx)

    def gridsize(self, ndim: Int) -> Int | tuple[Int, ...]:
        return self._along(ndim, self.gridDim, _dim3((0, 0, 0)))


@functools.lru_cache(4096, typed=True)
def _constant(value: float) -> Int | Float:
    if isinstance(value, int):
        return Int(value, signed=value < 2**63, is_constant=True)
    return Float(FLOAT64, [value])


def _extreme(choose: Callable[..., int], a: Int | Float, b: Int | Float) -> Int | Float:
    if isinstance(a, Int) and isinstance(b, Int):
        return result(choose(a.value, b.value), a, b)
    return extreme(choose, exact(a), exact(b))  # type: ignore[arg-type]


def _range(*ends: Int) -> Iterator[Int]:
    return (result(value, *ends) for value in range(*ends))


_BUILTINS: dict[str, object] = {
    **{name: ScalarType(name) for name in TYPES},
    "math": SimpleNamespace(**MATH),
    "cmath": SimpleNamespace(**CMATH),
    "complex": Complex.of,
    "enumerate": lambda items: ((Int(index), item) for index, item in enumerate(items)),
    "int": lambda integer: result(integer.value, integer),
    "len": lambda array: Int(len(array)),
    "max": functools.partial(_extreme, max),
    "min": functools.partial(_extreme, min),
    "range": _range,
    "round": lambda x: cast("int64", each_rounded(x.format, np.rint, exact(x))),
    "constant": _constant,
    "Wait": Wait,
}


def kernel_globals(launch: Launch, clock: Clock) -> dict[str, object]:
    return {**_BUILTINS, "cuda": _Cuda(launch, clock), "tick": clock.tick}
