"""The derivatives of decompositions, in the kernel language. Only an adjoint runs this code.

Jacobi's method does nothing to a diagonal matrix, so its own steps cannot say how the vectors would turn.
Each function here takes factors that count as constants, and gives them the slopes of perturbation theory.
`change` is the matrix in their basis, of which only the gradient matters.
"""

import math

import numpy as np

from cuda_codegen.language.gradients import stop_gradient
from cuda_codegen.semantics.small.solvers import Matrix

_NOISE = 8  # values that are closer than this many roundings of the largest are equal


def _set_apart(values: Matrix, epsilon: float) -> None:
    """Of values that rise. Where some are equal, the vectors have no slope, but `V f(w) V.T` has one.

    That is the limit of a quotient of differences, which a small gap gives to half of the digits.
    """
    share = math.sqrt(epsilon)
    for k in range(1, len(values)):
        gap = share * abs(values[k - 1])
        if values[k] < values[k - 1] + gap * math.sqrt(share):
            values[k] = values[k - 1] + gap


def _over(numerator: complex, gap: float, least: float) -> complex:
    return numerator / gap if abs(gap) > least else least - least


def _follow(array: Matrix, change: Matrix) -> None:
    array += change - stop_gradient(change)


def follow_eigenvectors(a: Matrix, values: Matrix, vectors: Matrix, epsilon: float) -> None:
    below = np.tril(a, -1)
    change = vectors.conj().T @ (below + np.diag(np.diag(a).real) + below.conj().T) @ vectors
    _set_apart(values, epsilon)
    least = values.dtype.type(_NOISE) * epsilon * np.abs(values).max()
    turn = np.zeros_like(change)
    for i, j in np.ndindex(turn.shape):
        if i != j:
            turn[i, j] = _over(change[i, j], values[j] - values[i], least)
    _follow(values, np.diag(change).real)
    _follow(vectors, vectors @ turn)


def follow_singular_values(a: Matrix, left: Matrix, values: Matrix, right: Matrix) -> None:
    _follow(values, np.diag(left.T @ a @ right))


def follow_singular_vectors(a: Matrix, left: Matrix, values: Matrix, right: Matrix, epsilon: float) -> None:
    """The matrix has no more columns than rows."""
    change, two = left.T @ a @ right, values.dtype.type(2)
    _set_apart(values[::-1], epsilon)
    least = values.dtype.type(_NOISE) * epsilon * values[0]
    left_turn, right_turn = np.zeros_like(left), np.zeros_like(right)
    for j in range(len(right)):
        for i in range(j + 1, len(right)):
            together = _over(change[i, j] + change[j, i], two * (values[j] - values[i]), least)
            opposed = _over(change[i, j] - change[j, i], two * (values[j] + values[i]), least)
            left_turn[i, j], right_turn[i, j] = together + opposed, together - opposed
        for i in range(len(right), len(left)):
            left_turn[i, j] = _over(change[i, j], values[j], least)
    _follow(values, np.diag(change))
    _follow(left, left @ (left_turn - left_turn.T))
    _follow(right, right @ (right_turn - right_turn.T))


def follow_pseudo_inverse(a: Matrix, inverse: Matrix) -> None:
    """Golub and Pereyra's formula, for a rank that stays the same."""
    fixed = stop_gradient(a)
    of_rows = inverse @ inverse.T @ a.T
    of_columns = a.T @ inverse.T @ inverse
    outside = of_rows - of_rows @ fixed @ inverse + of_columns - inverse @ fixed @ of_columns
    _follow(inverse, outside - inverse @ a @ inverse)
