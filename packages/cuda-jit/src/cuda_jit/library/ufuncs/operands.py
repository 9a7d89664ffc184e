"""The arguments of a ufunc: what they are, and which of its signatures they fit."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from cuda_codegen.embedding import Described, read_plain
from cuda_jit.arguments import signatures
from cuda_jit.arrays import DeviceNDArray
from cuda_jit.arrays.interface import device_view

Operand = np.ndarray | DeviceNDArray
DTypes = tuple[np.dtype, ...]


def as_operand(value: object) -> Operand:
    if isinstance(value, np.ma.MaskedArray):
        raise TypeError("A ufunc on a device cannot take a masked array")
    view = None if isinstance(value, np.ndarray) else device_view(value)
    return np.asarray(value) if view is None else view


def as_output(out: object) -> Operand | None:
    if out is None:
        return None
    operand = as_operand(out)
    if not isinstance(operand, DeviceNDArray) and not isinstance(out, np.ndarray):
        raise TypeError(f"An output must be a host or device array, not a {type(out).__name__}")
    return operand


def as_list(types: object) -> list[Any]:
    """One signature, or a list or tuple of them, as a list."""
    return list(types) if isinstance(types, list | tuple) else [types]


def described(signature: object) -> Described:
    """A plain string is read without Numba."""
    if plain := read_plain(signature):
        return plain
    args, result = signatures.parse(signature)
    return Described(signatures.from_numba(args), result and signatures.from_numba((result,))[0])


def check_options(target: str, nopython: bool) -> None:
    """Numba's decorators take these two, each of which has only one value here."""
    if not nopython:
        raise TypeError("nopython must be True: a device cannot run Python")
    if target.strip().lower() != "cuda":
        raise ValueError(f"target must be 'cuda', not {target!r}; Numba's decorator has the others")


def is_host_scalar(operand: Operand) -> bool:
    return isinstance(operand, np.ndarray) and not operand.ndim


def _scalar_adapts(operand: Operand, dtype: np.dtype) -> bool:
    """Like Python's numbers in NumPy, a scalar takes any type of its own kind, or of a wider kind."""
    if not is_host_scalar(operand):
        return False
    if operand.dtype.kind in "iu" and dtype.kind in "iu":
        return np.iinfo(dtype).min <= int(np.asarray(operand)) <= np.iinfo(dtype).max
    return np.can_cast(operand.dtype, dtype, "same_kind")


def _is_whole_number(operand: Operand, dtype: np.dtype) -> bool:
    if not (
        is_host_scalar(operand) and operand.dtype.kind == "f" and float(np.asarray(operand)).is_integer()
    ):
        return False
    return _scalar_adapts(np.asarray(int(np.asarray(operand))), dtype)


def _narrows(operand: Operand, dtype: np.dtype) -> bool:
    """Whether a host array can take a smaller type: floats round, but integers must not wrap."""
    if not isinstance(operand, np.ndarray):
        return False
    if operand.dtype.kind in "iu" and dtype.kind in "iu":
        return np.array_equal(operand, operand.astype(dtype))
    return np.can_cast(operand.dtype, dtype, "same_kind")


_Fits = Callable[[Operand, np.dtype], bool]

# Each step allows its own conversion, besides those of the steps before it.
_STEPS: tuple[_Fits, ...] = (
    lambda operand, dtype: operand.dtype == dtype,
    _scalar_adapts,
    lambda operand, dtype: np.can_cast(operand.dtype, dtype),
    _is_whole_number,
    _narrows,
)


def choose_signature(
    name: str, signatures: Iterable[DTypes], inputs: Sequence[Operand], exact: Sequence[bool]
) -> DTypes:
    """The first signature that needs the mildest conversions. Inputs marked `exact` allow none."""
    candidates = list(signatures)
    for count in range(1, len(_STEPS) + 1):
        for dtypes in candidates:
            if all(
                any(fits(operand, dtype) for fits in _STEPS[: 1 if fixed else count])
                for operand, dtype, fixed in zip(inputs, dtypes, exact, strict=True)
            ):
                return dtypes
    given = ", ".join(str(operand.dtype) for operand in inputs)
    known = " or ".join(f"({', '.join(map(str, dtypes))})" for dtypes in candidates)
    on_device = any(isinstance(operand, DeviceNDArray) for operand in inputs)
    hint = (
        ". A ufunc does not support .astype() by itself on a device array: call it first" if on_device else ""
    )
    raise TypeError(f"{name} has no matching signature for ({given}); it takes {known}{hint}")
