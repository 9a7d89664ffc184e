"""`cuda.guvectorize`."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from cuda_codegen.embedding import Described, needs_launch, user_facing
from cuda_dispatch import Signature
from cuda_jit.arguments import signatures
from cuda_jit.arrays import DeviceNDArray
from cuda_jit.arrays.ndarray import StreamLike
from cuda_jit.kernel import CUDADispatcher, jit
from cuda_jit.library.ufuncs.dimensions import CoreDimensions
from cuda_jit.library.ufuncs.loop import Loop
from cuda_jit.library.ufuncs.operands import (
    DTypes,
    as_list,
    as_operand,
    as_output,
    check_options,
    choose_signature,
    described,
)
from cuda_jit.library.ufuncs.overrides import defer


def _count(arguments: int) -> str:
    return f"{arguments} positional argument{'' if arguments == 1 else 's'}"


def _core(function: Callable[..., object], kinds: Signature, options: dict[str, Any]) -> CUDADispatcher:
    """Compiled now, unless it needs its core dimensions as constants, which only a call can give."""
    try:
        core: CUDADispatcher = jit([Described(kinds, None)], device=True, **options)(function)
    except Exception as error:
        if not needs_launch(error):
            raise
        core = jit(function, device=True, **options)
    return core


class GUFunc:
    """A function of subarrays, applied along the leading axes of host or device arrays, a thread for each."""

    __name__: str

    @user_facing
    def __init__(
        self, function: Callable[..., object], types: Sequence[Any], signature: str, **options: Any
    ) -> None:
        function = getattr(function, "py_func", function)
        functools.update_wrapper(self, function, updated=())
        if not types:
            raise TypeError(f"{self.__name__} needs a list of signatures, which give its outputs their types")
        self.signature = signature
        self._function = function
        self._rebuild = functools.partial(GUFunc, types=list(types), signature=signature, **options)
        self._dimensions = CoreDimensions.parse(signature)
        self.nin, self.nout = map(len, self._dimensions)
        self._loops: dict[DTypes, Loop] = {}
        for given in types:
            kinds = self._parameters(given)
            core = _core(function, kinds, options)
            dtypes = tuple(kind[1] for kind in kinds)
            takes_array = [kind[0] == "array" for kind in kinds]
            inputs = dtypes[: self.nin]
            self._loops.setdefault(inputs, Loop(core, inputs, dtypes[self.nin :], takes_array))

    def __reduce__(self) -> Any:
        return self._rebuild, (jit(self._function, device=True),)  # which can pickle any function

    def __repr__(self) -> str:
        return f"<CUDA gufunc {self.__name__!r} {self.signature}>"

    def _parameters(self, given: object) -> Signature:
        """The types of a signature, with arrays of any layout, since subarrays are views."""
        kinds: Signature
        kinds, result = described(given)
        if result not in (None, ("none",)):
            _, shown = signatures.parse(given)
            raise TypeError(
                f"guvectorized functions cannot return values: {given} specifies {shown} return type"
            )
        cores = self._dimensions.inputs + self._dimensions.outputs
        if len(kinds) != len(cores):
            raise TypeError(f"{given} has {len(kinds)} parameters, but {self.signature} has {len(cores)}")
        for position, (kind, core) in enumerate(zip(kinds, cores, strict=True)):
            is_scalar = kind[0] == "scalar" and not core and position < self.nin
            if not is_scalar and (kind[0] != "array" or kind[2] != max(len(core), 1)):
                raise TypeError(f"Parameter {position + 1} of {given} must be a {len(core) or 1}-d array")
        return tuple((*kind[:3], "A", *kind[4:]) if kind[0] == "array" else kind for kind in kinds)

    @user_facing
    def __call__(self, *args: object, out: object = None, stream: StreamLike = 0) -> Any:
        """The outputs follow the inputs, or are `out`. New ones are on the device if any argument is."""
        if len(args) not in (self.nin, self.nin + self.nout):
            raise TypeError(
                f"This gufunc accepts {_count(self.nin)} for its inputs, or {_count(self.nin + self.nout)} "
                f"with its outputs. Got {_count(len(args))}."
            )
        if out is not None and len(args) > self.nin:
            raise ValueError("cannot specify argument 'out' as both positional and keyword")
        given = args[self.nin :] or ([None] * self.nout if out is None else as_list(out))
        if len(given) != self.nout:
            raise ValueError(f"out must have {self.nout} arrays, not {len(given)}")
        if (result := defer(self, "__call__", args[: self.nin], given, stream)) is not NotImplemented:
            return result
        inputs, outputs = list(map(as_operand, args[: self.nin])), list(map(as_output, given))
        shapes = self._dimensions.match(
            [operand.shape for operand in inputs], [None if o is None else o.shape for o in outputs]
        )
        # A scalar converts as it is loaded, but a view of device memory cannot.
        views = zip(inputs, *(loop.takes_array for loop in self._loops.values()), strict=False)
        exact = [isinstance(operand, DeviceNDArray) and any(is_view) for operand, *is_view in views]
        loop = self._loops[choose_signature(self.__name__, self._loops, inputs, exact)]
        results = loop(inputs, outputs, shapes, stream)
        return results[0] if self.nout == 1 else tuple(results) or None


def guvectorize(
    ftylist: object,
    signature: str,
    *,
    target: str = "cuda",
    nopython: bool = True,
    identity: object = None,
    writable_args: Sequence[int | str] = (),
    **options: object,
) -> Callable[[Callable[..., Any]], GUFunc]:
    """Makes a GUFunc for a list of signatures and core dimensions such as "(m,n),(n)->(m)".

    The function takes its outputs as arrays, after its inputs. The options are those of `cuda.jit`.
    Numba's `identity` and `writable_args` change nothing: there is no `reduce`, and any input may be written.
    """
    check_options(target, nopython)
    return lambda function: GUFunc(function, as_list(ftylist), signature, **options)
