"""`cuda.vectorize`."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from cuda_codegen import Source
from cuda_codegen.embedding import Described, user_facing
from cuda_dispatch import Signature
from cuda_jit.arguments import signatures
from cuda_jit.arrays.ndarray import StreamLike
from cuda_jit.kernel import CUDADispatcher, jit
from cuda_jit.library.ufuncs.dimensions import Shapes
from cuda_jit.library.ufuncs.loop import Loop
from cuda_jit.library.ufuncs.operands import (
    DTypes,
    Operand,
    as_list,
    as_operand,
    as_output,
    check_options,
    choose_signature,
    described,
)
from cuda_jit.library.ufuncs.overrides import defer
from cuda_jit.library.ufuncs.reduction import Reduce


class UFunc:
    """A function of scalars, applied to each item of host or device arrays, with broadcasting."""

    __name__: str
    nout = 1
    signature = None  # as for NumPy's ufuncs that have no core dimensions

    @user_facing
    def __init__(
        self, function: Callable[..., object], types: Sequence[Any] = (), identity: Any = None, **options: Any
    ) -> None:
        self._function = getattr(function, "py_func", function)
        functools.update_wrapper(self, self._function, updated=())
        self.nin = len(inspect.signature(self._function).parameters)
        self.identity = None if identity == "reorderable" else identity
        self._callee: CUDADispatcher = jit(list(types), device=True, **options)(self._function)
        self._rebuild = functools.partial(UFunc, types=list(types), identity=identity, **options)
        self._is_dynamic = not types
        self._loops: dict[DTypes, Loop] = {}
        self._reductions: dict[Loop, Reduce] = {}
        for signature in types:
            self._add(described(signature))

    def __reduce__(self) -> Any:
        return self._rebuild, (self._callee,)

    def __repr__(self) -> str:
        return f"<CUDA ufunc {self.__name__!r}>"

    @property
    def __cuda_source__(self) -> Source:
        """Kernels can call it on scalars."""
        return self._callee.__cuda_source__

    def _add(self, signature: Described) -> None:
        kinds: Signature = (
            *signature.arguments,
            signature.result or self.__cuda_source__.result_for(signature),
        )
        if any(kind[0] != "scalar" for kind in kinds):
            *args, result = signatures.to_numba(kinds)
            raise TypeError(f"{self.__name__} must take and return scalars, not {tuple(args)} and {result}")
        dtypes = tuple(kind[1] for kind in kinds)
        self._loops.setdefault(dtypes[:-1], Loop(self._callee, dtypes[:-1], dtypes[-1:], [False] * self.nin))

    def _loop_for(self, inputs: Sequence[Operand]) -> Loop:
        dtypes = tuple(operand.dtype for operand in inputs)
        if dtypes not in self._loops and self._is_dynamic:
            dtypes = tuple(dtype.newbyteorder("=") for dtype in dtypes)
            self._add(Described(tuple(("scalar", dtype) for dtype in dtypes), None))
        if dtypes not in self._loops:
            dtypes = choose_signature(self.__name__, self._loops, inputs, [False] * self.nin)
        return self._loops[dtypes]

    @user_facing
    def __call__(self, *args: object, out: object = None, stream: StreamLike = 0) -> Any:
        """The result is `out`, or else a new array: on the device if any argument is."""
        if len(args) == self.nin + 1 and out is None:
            args, out = args[:-1], args[-1]
        if len(args) != self.nin:
            raise TypeError(f"{self.__name__} takes {self.nin} arguments and an output, not {len(args)}")
        if isinstance(out, tuple) and len(out) == 1:
            (out,) = out
        if (result := defer(self, "__call__", args, [out], stream)) is not NotImplemented:
            return result
        inputs, target = list(map(as_operand, args)), as_output(out)
        shapes = {operand.shape for operand in (*inputs, target) if operand is not None}
        shape = shapes.pop() if len(shapes) == 1 else np.broadcast_shapes(*shapes)
        return self._loop_for(inputs)(inputs, [target], Shapes(shape, [()] * self.nin, [()]), stream)[0]

    @user_facing
    def reduce(self, arg: object, stream: StreamLike = 0) -> Any:
        """Reduces a 1-d array to a host scalar. The function must be associative and commutative."""
        if self.nin != 2:
            raise TypeError(f"Only a ufunc of two arguments can reduce; {self.__name__} has {self.nin}")
        if (result := defer(self, "reduce", [arg], [], stream)) is not NotImplemented:
            return result
        items = as_operand(arg)
        loop = self._loop_for([items, items])
        if isinstance(items, np.ndarray):
            items = items.astype(loop.inputs[0], copy=False)
        if {*loop.inputs, *loop.outputs} != {items.dtype}:
            raise TypeError(f"To reduce {items.dtype}, {self.__name__} must take and return that type")
        if loop not in self._reductions:
            self._reductions[loop] = Reduce(loop.core)
        return self._reductions[loop](items, init=None if items.size else self.identity, stream=stream)


def vectorize(
    ftylist_or_function: Any = (),
    *,
    target: str = "cuda",
    identity: Any = None,
    nopython: bool = True,
    **options: Any,
) -> Any:
    """Makes a UFunc for a list of signatures, or without any for whatever types it is called with.

    The options are those of `cuda.jit`.
    """
    check_options(target, nopython)
    if inspect.isfunction(getattr(ftylist_or_function, "py_func", ftylist_or_function)):
        return UFunc(ftylist_or_function, (), identity, **options)
    return lambda function: UFunc(function, as_list(ftylist_or_function), identity, **options)
