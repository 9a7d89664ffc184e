"""What Numba's `vectorize` and `guvectorize` build their ufuncs with, for `target="cuda"`."""

import inspect
import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from types import SimpleNamespace
from typing import Any

from cuda_jit.arrays.layout import Shape
from cuda_jit.kernel import jit
from cuda_jit.library.ufuncs import GUFunc, UFunc
from cuda_jit.library.ufuncs.dimensions import CoreDimensions

__all__ = ["CUDAGUFuncVectorize", "CUDAVectorize", "GUFuncEngine"]


class _Builder:
    def __init__(self, function: Callable[..., object], targetoptions: Mapping[str, Any] | None) -> None:
        self._function = function
        self._types: list[Any] = []
        self._options = dict(targetoptions or {})
        if not self._options.pop("nopython", True):
            raise TypeError("nopython flag must be True")
        self._unknown = ", ".join(map(repr, self._options.keys() - inspect.signature(jit).parameters.keys()))

    def add(self, sig: object) -> None:
        self._types.append(sig)

    def disable_compile(self) -> None:
        """Numba calls this after the last signature. A ufunc with signatures never compiles others."""


class CUDAVectorize(_Builder):
    def __init__(
        self,
        func: Callable[..., object],
        identity: object = None,
        cache: bool = False,
        targetoptions: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__(func, targetoptions)
        self._identity = identity
        if self._unknown:
            raise KeyError(f"Unrecognized options for the cuda target: {self._unknown}")
        if "nopython" in (targetoptions or {}):
            warnings.warn("nopython kwarg for cuda target is redundant", RuntimeWarning, stacklevel=4)

    def build_ufunc(self) -> UFunc:
        return UFunc(self._function, self._types, self._identity, **self._options)


class CUDAGUFuncVectorize(_Builder):
    def __init__(
        self,
        func: Callable[..., object],
        sig: str,
        identity: object = None,
        cache: bool = False,
        targetoptions: Mapping[str, Any] | None = None,
        writable_args: Sequence[object] = (),
    ) -> None:
        super().__init__(func, {k: v for k, v in (targetoptions or {}).items() if k != "is_dynamic"})
        self._dimensions = sig
        if writable_args:
            raise TypeError("writable_args is not supported for the cuda target: make them outputs")
        if self._unknown:
            raise TypeError(f"The following target options are not supported: {self._unknown}")

    def build_ufunc(self) -> GUFunc:
        return GUFunc(self._function, self._types, self._dimensions, **self._options)


class GUFuncEngine:
    """Works out the shapes of a generalized ufunc's call."""

    def __init__(self, dimensions: CoreDimensions) -> None:
        self._dimensions = dimensions
        self.nin, self.nout = map(len, dimensions)

    @classmethod
    def from_signature(cls, signature: str) -> "GUFuncEngine":
        return cls(CoreDimensions.parse(signature))

    def schedule(self, ishapes: Sequence[Shape]) -> SimpleNamespace:
        loop, inputs, outputs = self._dimensions.match(ishapes)
        return SimpleNamespace(
            ishapes=inputs,
            oshapes=outputs,
            loopdims=loop,
            loopn=math.prod(loop),
            pinned=[tuple(shape) != loop + core for shape, core in zip(ishapes, inputs, strict=True)],
            output_shapes=[loop + core for core in outputs],
        )
