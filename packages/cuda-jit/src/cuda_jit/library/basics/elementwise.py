"""NumPy's ufuncs and conversions on device arrays, with NumPy's dtypes, in the loop of `cuda.vectorize`."""

import functools
import math
import operator
import warnings
from collections.abc import Callable

import numpy as np

from cuda_codegen.language import bfloat16
from cuda_codegen.language.groups import as_dtype
from cuda_jit.arrays import DeviceNDArray, layout, to_device
from cuda_jit.arrays.layout import Shape
from cuda_jit.arrays.ndarray import StreamLike
from cuda_jit.arrays.operations import operation
from cuda_jit.kernel import jit
from cuda_jit.library.algorithms.dtypes import FLOAT32, is_float8, is_half, kind_of
from cuda_jit.library.ufuncs.dimensions import Shapes
from cuda_jit.library.ufuncs.loop import Loop
from cuda_jit.library.ufuncs.operands import DTypes, Operand
from cuda_jit.library.work import Work, as_array

Value = DeviceNDArray | np.generic | complex
COMPARISONS = (np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal)
_FLOAT16 = np.dtype(np.float16)
_LOGIC = (np.bitwise_and, np.bitwise_or, np.bitwise_xor, np.invert)
# Kernels have Python's operators for times, and no ufuncs.
_ON_TIMES: dict[np.ufunc, str] = {
    **{np.add: "add", np.subtract: "sub", np.multiply: "mul", np.divide: "truediv", np.negative: "neg"},
    **{np.less: "lt", np.less_equal: "le", np.greater: "gt", np.greater_equal: "ge", np.equal: "eq"},
}
_SIMPLER_POWERS = {2: np.square, 0.5: np.sqrt}  # as NumPy's `**` has them


def _loop(function: Callable[..., object], name: str, inputs: DTypes, output: np.dtype) -> Loop:
    function.__name__ = function.__qualname__ = name
    return Loop(jit(function, device=True, debug=False), inputs, (output,), [False] * len(inputs))


def _resolve_dtypes(ufunc: np.ufunc, given: tuple[np.dtype | type, ...]) -> DTypes:
    """NumPy has no bfloat16. It is computed as float32, and stays wherever a float16 would."""
    brain = next(
        (each for each in given if isinstance(each, np.dtype) and each.kind == "V" and is_half(each)), None
    )
    if brain is None:
        return ufunc.resolve_dtypes((*given, None))
    as_half, as_single = (
        ufunc.resolve_dtypes((*(stand_in if each == brain else each for each in given), None))
        for stand_in in (_FLOAT16, FLOAT32)
    )
    return (*as_single[:-1], brain) if as_half[-1] == _FLOAT16 and _FLOAT16 not in given else as_single


def _loop_on_times(ufunc: np.ufunc, inputs: DTypes, output: np.dtype) -> Loop:
    function = getattr(operator, _ON_TIMES[ufunc])
    core = (lambda a: function(a)) if ufunc.nin == 1 else (lambda a, b: function(a, b))
    return _loop(core, ufunc.__name__, inputs, output)


@functools.cache
def _ufunc_loop(ufunc: np.ufunc, given: tuple[np.dtype | type, ...]) -> Loop:
    """A Python number is given as its class, and so takes the type of the array."""
    *inputs, output = _resolve_dtypes(ufunc, given)
    kinds = {kind_of(dtype) for dtype in inputs}
    if kinds <= set("biufmM") and kinds & set("mM") and ufunc in _ON_TIMES:
        return _loop_on_times(ufunc, tuple(inputs), output)
    if not kinds <= set("biufc"):
        raise TypeError(f"A device array cannot take {ufunc.__name__} of dtype {inputs[0]}")
    first, second = inputs[0], inputs[-1]

    def of_one(a: object) -> object:
        return ufunc(as_dtype(a, first))

    def of_two(a: object, b: object) -> object:
        return ufunc(as_dtype(a, first), as_dtype(b, second))

    return _loop(of_one if ufunc.nin == 1 else of_two, ufunc.__name__, tuple(inputs), output)


@functools.cache
def _conversion_loop(source: np.dtype, target: np.dtype) -> Loop:
    def converted(a: object) -> object:
        return as_dtype(a, target)

    def real_part(a: complex) -> object:
        return as_dtype(a.real, target)

    def truth(a: complex) -> object:
        return a != 0

    def same(a: object) -> object:
        return a

    if source == target:
        return _loop(same, "copy", (source,), target)
    if source.kind == "c" and target.kind != "c":
        return _loop(truth if target.kind == "b" else real_part, "astype", (source,), target)
    return _loop(converted, "astype", (source,), target)


def _run(
    loop: Loop, inputs: list[Operand], out: DeviceNDArray | None, shape: Shape, stream: StreamLike
) -> DeviceNDArray:
    if out is not None and out.readonly:
        raise ValueError("Cannot write to a read-only device array")
    result: DeviceNDArray = loop(inputs, [out], Shapes(shape, [()] * len(inputs), [()]), stream)[0]
    return result


def _described(value: Value) -> np.dtype | type:
    if isinstance(value, DeviceNDArray | np.generic):
        return value.dtype
    if isinstance(value, bool):
        return np.dtype(bool)
    return next(kind for kind in (int, float, complex) if isinstance(value, kind))


def _beyond_integers(value: Value, others: tuple[Value, ...]) -> Value:
    """NumPy compares with a Python integer that the array's dtype cannot hold. An infinity does the same."""
    for other in others:
        if isinstance(value, int) and isinstance(other, DeviceNDArray) and other.dtype.kind in "iu":
            limits = np.iinfo(other.dtype)
            if not limits.min <= value <= limits.max:
                return math.inf if value > 0 else -math.inf
    return value


def _simplified(ufunc: np.ufunc, operands: tuple[Value, ...]) -> tuple[np.ufunc, tuple[Value, ...]]:
    if ufunc in COMPARISONS:
        return ufunc, tuple(_beyond_integers(value, operands) for value in operands)
    base, exponent = operands[0], operands[-1]
    if ufunc is np.power and isinstance(base, DeviceNDArray) and isinstance(exponent, int | float):
        if base.dtype.kind in "biu" and isinstance(exponent, int) and exponent < 0:
            raise ValueError("Integers to negative integer powers are not allowed")
        if base.dtype.kind in "fc" and exponent in _SIMPLER_POWERS:
            return _SIMPLER_POWERS[exponent], (base,)
    return ufunc, operands


@operation
def apply(
    ufunc: np.ufunc, *operands: Value, out: DeviceNDArray | None = None, stream: StreamLike = 0
) -> DeviceNDArray:
    """`ufunc(*operands)`, of which one at least is a device array."""
    ufunc, operands = _simplified(ufunc, operands)
    loop = _ufunc_loop(ufunc, tuple(map(_described, operands)))
    arrays = [operand for operand in operands if isinstance(operand, DeviceNDArray)]
    shapes = {array.shape for array in arrays}
    shape = shapes.pop() if len(shapes) == 1 else np.broadcast_shapes(*shapes)
    if out is not None and out.shape != shape:
        raise ValueError(f"An array of shape {out.shape} cannot hold a result of shape {shape}")
    inputs = [
        operand if isinstance(operand, DeviceNDArray) else np.array(operand, dtype)
        for operand, dtype in zip(operands, loop.inputs, strict=True)
    ]
    result = _run(loop, inputs, out, shape, stream)
    if out is None and (
        ufunc in COMPARISONS or (ufunc in _LOGIC and any(array._is_comparison for array in arrays))
    ):
        result._is_comparison = True
    return result


@operation
def assign(target: DeviceNDArray, source: DeviceNDArray | np.generic, stream: StreamLike = 0) -> None:
    """`target[...] = source` with any cast. Numbers are converted on the device, with no wait."""
    if all(kind_of(each.dtype) in "biufc" or is_float8(each.dtype) for each in (source, target)):
        given = source if isinstance(source, DeviceNDArray) else np.asarray(source)
        _run(_conversion_loop(source.dtype, target.dtype), [given], target, target.shape, stream)
    else:
        target.setitem(..., source, stream)


def equal(array: DeviceNDArray, other: object, stream: StreamLike) -> DeviceNDArray:
    if not isinstance(other, int | float | complex | np.generic):
        other = to_device(as_array("other", other), stream or array.stream)
    return apply(np.equal, array, other, stream=stream)


def astype(array: DeviceNDArray, dtype: object, copy: bool, stream: StreamLike) -> DeviceNDArray:
    wanted = layout.as_dtype(dtype)
    if wanted == array.dtype and not copy:
        return array
    if not wanted.itemsize or not wanted.isnative:
        raise TypeError(f"A device array cannot be converted to dtype {wanted.str}")
    if array.dtype.kind == "c" and kind_of(wanted) in "iuf":
        message = "Casting complex values to real discards the imaginary part"
        warnings.warn(message, np.exceptions.ComplexWarning, stacklevel=3)
    with Work(stream, array) as work:
        result = work.new(array.shape, wanted, array._own_order)
        assign(result, array, work.stream)
        return result


def fill(array: DeviceNDArray, value: object, stream: StreamLike) -> None:
    """NumPy would take a number for the bits of our own bfloat16 or fp8, so the device converts it."""
    holds_bits = array.dtype == bfloat16.dtype or is_float8(array.dtype)
    if holds_bits and isinstance(value, int | float | np.number):
        assign(array, np.float64(value), stream)
    else:
        array.setitem(..., value, stream)
