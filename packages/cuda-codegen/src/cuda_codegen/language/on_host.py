"""What the stubs do while a device function runs on the host, as plain Python: those that one thread can."""

import operator
from collections.abc import Callable
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from cuda_codegen.language import atomic, bits, const, gradients, hints, local, shared
from cuda_codegen.language._stub import host_twins

_Array = NDArray[np.generic]


def _new_array(shape: int | tuple[int, ...], dtype: object, alignment: int | None = None) -> _Array:
    is_numbas = type(dtype).__module__.startswith("numba.")
    return np.zeros(shape, getattr(dtype, "dtype", str(dtype)) if is_numbas else dtype)


def _bits(number: int, least: int = 0) -> str:
    """Over the width of its type. Python's integers have 64."""
    width = max(8 * np.asarray(number).itemsize, least)
    return format(int(number) % 2**width, f"0{width}b")


def _reversed(x: int) -> np.unsignedinteger:
    digits = _bits(x, least=32)
    return (np.uint64 if len(digits) == 64 else np.uint32)(int(digits[::-1], 2))


def _fused(a: float, b: float, c: float) -> object:
    kind: Callable[[object], object] = np.result_type(a, b, c, 1.0).type
    if not np.isfinite([a, b, c]).all():
        return kind(a * b + c)
    return kind(Fraction(float(a)) * Fraction(float(b)) + Fraction(float(c)))


def _atomic(update: Callable[..., object]) -> Callable[..., object]:
    def twin(ary: _Array, idx: int | tuple[int, ...], *values: object, **named: object) -> object:
        before, operands = ary[idx], np.array([*values, *named.values()]).astype(ary.dtype)
        with np.errstate(over="ignore"):
            ary[idx] = np.asarray(update(before, *operands))
        return before

    return twin


_UPDATES: dict[Callable[..., object], Callable[..., object]] = {
    atomic.add: operator.add,
    atomic.sub: operator.sub,
    atomic.and_: operator.and_,
    atomic.or_: operator.or_,
    atomic.xor: operator.xor,
    atomic.max: max,
    atomic.min: min,
    atomic.nanmax: np.fmax,
    atomic.nanmin: np.fmin,
    atomic.exch: lambda before, new: new,
    atomic.inc: lambda before, most: 0 if before >= most else before + 1,
    atomic.dec: lambda before, most: most if before == 0 or before > most else before - 1,
    atomic.cas: lambda before, old, new: new if before.tobytes() == old.tobytes() else before,
}
TWINS: dict[Callable[..., object], Callable[..., object]] = {
    local.array: _new_array,
    shared.array: _new_array,
    const.array_like: lambda ndarray: ndarray,
    bits.popc: lambda x: _bits(x).count("1"),
    bits.clz: lambda x: len(_bits(x).partition("1")[0]),
    bits.ffs: lambda x: _bits(x)[::-1].find("1") + 1,
    bits.brev: _reversed,
    bits.selp: lambda predicate, a, b: a if predicate else b,
    gradients.stop_gradient: lambda value: value,
    gradients.with_slopes: lambda result, arguments, slopes: result,
    bits.fma: _fused,
    bits.cbrt: lambda x: np.cbrt(x),
    **{stub: _atomic(update) for stub, update in _UPDATES.items()},
    atomic.compare_and_swap: lambda ary, old, val: _atomic(_UPDATES[atomic.cas])(ary, 0, old, val),
    **dict.fromkeys((hints.ldca, hints.ldcg, hints.ldcs, hints.ldcv, hints.ldlu), operator.getitem),
    **dict.fromkeys((hints.stcg, hints.stcs, hints.stwb, hints.stwt), operator.setitem),
}


def run(function: Callable[..., object], /, *args: object, **kwargs: object) -> object:
    token = host_twins.set(TWINS)
    try:
        return function(*args, **kwargs)
    finally:
        host_twins.reset(token)
