"""More of linear algebra, and polynomials, in the kernel language."""
# mypy: disable-error-code="no-any-return"

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from cuda_codegen.semantics.small.composing import AnySize, Constant, Fixed, as_floats, composes, refuse

Array = np.ndarray


class QRResult(NamedTuple):
    Q: Array
    R: Array


def _reflect(r: Array, q: Array, k: int) -> None:
    """Householder's step for one column, with LAPACK's signs."""
    zero = r.dtype.type(0)
    normal, below = np.zeros(len(r), r.dtype), zero
    for row in range(k + 1, len(r)):
        normal[row] = r[row, k]
        below += r[row, k] * r[row, k]
    diagonal = -math.copysign(math.sqrt(r[k, k] * r[k, k] + below), r[k, k])
    if k == len(r) - 1 or diagonal == zero:
        return
    normal[k] = r[k, k] - diagonal
    scaled = normal / (diagonal * normal[k])
    r += np.outer(scaled, normal @ r)
    q += np.outer(q @ normal, scaled)
    if (
        below == zero
    ):  # LAPACK leaves such a column alone. A reflection and a change of sign keep its gradient.
        r[k], q[:, k] = -r[k], -q[:, k]


@composes(np.linalg.qr)
def _qr(a: Fixed, mode: str = "reduced") -> QRResult | Array:
    r = as_floats(a)
    if r.ndim != 2 or r.dtype != r.real.dtype or mode not in ("reduced", "complete", "r"):
        refuse("np.linalg.qr takes one real matrix, and the modes 'reduced', 'complete' and 'r'")
    q = np.eye(len(r), dtype=r.dtype)
    for k in range(min(r.shape)):
        _reflect(r, q, k)
    count = len(r) if mode == "complete" else min(r.shape)
    return np.triu(r[:count]) if mode == "r" else QRResult(q[:, :count].copy(), np.triu(r[:count]))


@composes(np.linalg.cond)
def _cond(x: Fixed) -> float:
    values = np.linalg.svdvals(x)
    return values[0] / values[-1]


@composes(np.linalg.matrix_rank)
def _matrix_rank(A: Fixed, tol: float | None = None) -> np.intp:
    values = np.linalg.svdvals(A)
    least = values[0] * max(A.shape) * np.finfo(values.dtype).eps if tol is None else tol
    return np.count_nonzero(values > least)


@composes(np.linalg.vector_norm)
def _vector_norm(
    x: AnySize, /, *, axis: Constant | None = None, keepdims: bool = False, ord: float = 2
) -> Array | np.floating:
    if axis is None and x.ndim > 1:
        if keepdims:
            refuse("np.linalg.vector_norm needs an axis beside `keepdims` in a kernel")
        return np.linalg.norm(x.ravel(), ord)
    return np.linalg.norm(x, ord, axis, keepdims)


@composes(np.linalg.matrix_norm)
def _matrix_norm(
    x: AnySize, /, *, keepdims: bool = False, ord: float | Literal["fro", "nuc"] = "fro"
) -> Array:
    return np.linalg.norm(x, ord, (-2, -1), keepdims)


@composes(np.linalg.trace)
def _trace(x: Fixed, /) -> Array:
    return np.einsum("...ii", x)


@composes(np.linalg.multi_dot)
def _multi_dot(arrays: Sequence[Array]) -> Array:
    return arrays[0] if len(arrays) == 1 else _multi_dot(arrays[:-1]) @ arrays[-1]


def _axes(given: int | Sequence[int], ndim: int) -> list[int]:
    return [axis % ndim for axis in ([given] if isinstance(given, int) else given)]


def _as_matrix(a: Array, summed: list[int]) -> tuple[Array, tuple[int, ...]]:
    """With a column for each position on the summed axes. Also the shape of the other axes."""
    kept = [axis for axis in [*range(a.ndim)] if axis not in summed]
    shape = tuple([a.shape[axis] for axis in kept])
    columns = math.prod([a.shape[axis] for axis in summed])
    return np.moveaxis(a, kept + summed, [*range(a.ndim)]).copy().reshape(math.prod(shape), columns), shape


@composes(np.tensordot, np.linalg.tensordot)
def _tensordot(a: Fixed, b: Fixed, axes: int | Sequence[Sequence[int]] = 2) -> Array:
    of_a, of_b = ([*range(-axes, 0)], [*range(axes)]) if isinstance(axes, int) else axes
    (first, rows), (second, columns) = _as_matrix(a, _axes(of_a, a.ndim)), _as_matrix(b, _axes(of_b, b.ndim))
    product = first @ second.T
    return product.reshape(rows + columns) if len(rows + columns) else product[0, 0]


if hasattr(np, "matvec"):  # from NumPy 2.2 on

    @composes(np.matvec)
    def _matvec(x1: Fixed, x2: Fixed, /) -> Array:
        return (x1 @ x2[..., None])[..., 0]

    @composes(np.vecmat)
    def _vecmat(x1: Fixed, x2: Fixed, /) -> Array:
        return (x1.conj()[..., None, :] @ x2)[..., 0, :]


# Polynomials, with the highest power first


@composes(np.vander)
def _vander(x: Fixed, N: Constant | None = None, increasing: bool = False) -> Array:
    count = len(x) if N is None else N
    powers = np.ones((len(x), count), (x * np.ones(1, np.int64)).dtype)
    for power in range(1, count):
        powers[:, power] = powers[:, power - 1] * x
    return powers if increasing else powers[:, ::-1].copy()


@composes(np.polyfit)
def _polyfit(x: Fixed, y: Fixed, deg: Constant) -> Array:
    powers = _vander(x.astype(np.float64), deg + 1)
    scales = np.linalg.norm(powers, axis=0)
    return (np.linalg.lstsq(powers / scales, y)[0].T / scales).T


@composes(np.polyder)
def _polyder(p: Fixed) -> Array:
    return p[:-1] * np.arange(len(p) - 1, 0, -1)
