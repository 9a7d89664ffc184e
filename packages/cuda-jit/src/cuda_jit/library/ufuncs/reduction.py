"""`cuda.reduce`."""

import functools
import operator
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from cuda_codegen import source_of
from cuda_codegen.embedding import user_facing
from cuda_codegen.language.groups import Array
from cuda_jit.arrays import DeviceNDArray, to_device
from cuda_jit.arrays.interface import device_view
from cuda_jit.arrays.ndarray import StreamLike
from cuda_jit.arrays.tracing import tracer
from cuda_jit.kernel import CUDADispatcher, jit
from cuda_jit.library.algorithms.functions import Function
from cuda_jit.library.algorithms.reduction import Reduction
from cuda_jit.library.launching import library_kernel
from cuda_jit.library.work import Work


class _Unstated(int):
    """The default of `init`, which a 0 from the caller is not."""


_UNSTATED = _Unstated(0)


def _finishing_kernel(combine: Function) -> CUDADispatcher:
    def finish(results: Array, total: Array, initial: object) -> None:
        results[0], results[1] = combine(total[0], initial), total[0]

    return library_kernel(finish)


class Reduce:
    """Makes a reduction of a function of two values, which must be associative and commutative."""

    __wrapped__: Callable[[Any, Any], Any]

    @user_facing
    def __init__(self, functor: Callable[[Any, Any], Any]) -> None:
        functools.update_wrapper(self, functor, updated=())
        self._combine = functor if source_of(functor) else jit(functor, device=True)
        self._finish = _finishing_kernel(self._combine)
        self._reductions: dict[np.dtype, Reduction] = {}

    def __getstate__(self) -> dict[str, object]:
        return {"__wrapped__": self.__wrapped__}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Older pickles hold a kernel too."""
        Reduce.__init__(self, state["__wrapped__"])

    @user_facing
    def __call__(
        self,
        arr: object,
        size: int | None = None,
        res: object = None,
        init: object = _UNSTATED,
        stream: StreamLike = 0,
    ) -> Any:
        """Reduces the first `size` items of a 1-d host or device array, and `init` unless that is None.

        The result has the array's dtype. It is returned, or written to `res[0]` on the device.
        Masked items are left out. If the default `init` changes the result, a warning says so.
        """
        view = device_view(arr)
        items = np.asarray(arr) if view is None else view
        if items.ndim != 1:
            raise TypeError(f"A reduction takes a 1-d array, not one of shape {items.shape}")
        if size is not None:
            if operator.index(size) < 0:
                raise ValueError(f"size must not be negative: {size}")
            items = items[:size]
        if isinstance(arr, np.ma.MaskedArray):
            items = arr[:size].compressed()
        target = None if res is None else device_view(res)
        if res is not None and (target is None or target.ndim != 1 or not target.size):
            raise TypeError("res must be a 1-d device array with room for the result")
        initial = np.array(0 if init is None else init).astype(items.dtype)[()]
        if not items.size:
            if init is None:
                raise ValueError("Cannot reduce an empty array without an initial value")
            return initial if target is None else target.setitem(0, initial, stream)

        queue = stream or (0 if view is None else view.stream)
        results = self._reduce(to_device(items, queue), initial, init is not None, queue)
        if target is None:
            values = results.copy_to_host()
            if init is _UNSTATED and _differ(*values):
                self._warn_of_init()
            return results[0, ...] if tracer.get() else values[0]  # a tape follows only device arrays
        if init is _UNSTATED and not self._zero_is_neutral:
            self._warn_of_init()
        # If the caller named no stream, the other work on `res` is on its own.
        with results._queue(0).ordered_with(None if stream else target._queue(0)):
            return target.setitem(slice(1), results[:1], queue)

    @functools.cached_property
    def _zero_is_neutral(self) -> bool:
        """A guess from the Python function, for when looking at the result would mean waiting for it."""
        function = getattr(self.__wrapped__, "py_func", self.__wrapped__)
        try:
            return all(function(item, 0) == item for item in (-1, 1))
        except Exception:  # it may use what only a device has
            return True

    def _warn_of_init(self) -> None:
        warnings.warn(
            "The reduction counts the default init=0 as an item, which changes what the function "
            "gives. Pass init=None to reduce the array alone, or init=0 if that is meant.",
            RuntimeWarning,
            stacklevel=4,
        )

    def _reduce(
        self, items: DeviceNDArray, initial: object, has_initial: bool, stream: StreamLike
    ) -> DeviceNDArray:
        """The result, and if there is an initial value then the result without it."""
        dtype = items.dtype
        if dtype not in self._reductions:
            self._reductions[dtype] = Reduction(self._combine, dtype, dtype, commutes=True)
        with Work(stream, items) as work:
            total = self._reductions[dtype].total(work, items)
            if not has_initial:
                return total
            results = work.new(2, dtype)
            self._finish[1, 1, work.stream](results, total, initial)
            return results


def _differ(first: np.generic, second: np.generic) -> bool:
    return not np.array_equal(first, second, equal_nan=first.dtype.kind in "fcmM")
