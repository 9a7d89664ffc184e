"""Linear algebra, in the kernel language. Each function works in place, on arrays that linalg.py has made.

Every index comes from a loop's counter, and a row is exchanged under a test. So the loops of a small matrix
unroll, and its items stay in registers. `one` and `epsilon` have the type of an item's real part, and keep
the arithmetic in that type under either promotion.
"""

import math

import numpy as np

from cuda_codegen.language.gradients import stop_gradient
from cuda_codegen.semantics.device.gradients import differentiating

Matrix = np.ndarray
Item = np.inexact  # of a matrix
MOST_SWEEPS = 40  # Jacobi's method needs about ten, and only a NaN keeps it going


def _size(item: complex) -> float:
    return abs(item.real) + abs(item.imag)


def _zero_that_follows(item: Item, a: Matrix) -> Item:
    """Zero in the matrix's dtype, with the item's gradient."""
    zero: Item = item - stop_gradient(item) if differentiating() else a.dtype.type(0)
    return zero


def _exchange_rows(a: Matrix, first: int, second: int, start: int) -> None:
    for column in range(start, a.shape[1]):
        a[first, column], a[second, column] = a[second, column], a[first, column]


def eliminate(a: Matrix, b: Matrix, one: float, epsilon: float) -> tuple[float, bool]:
    """Gauss's method, with row pivoting. Gives the sign of the exchanges, and whether a pivot was zero."""
    count, sign, is_singular = len(a), one, False
    for k in range(count):
        for row in range(k + 1, count):
            if _size(a[row, k]) > _size(a[k, k]):
                _exchange_rows(a, k, row, k)
                _exchange_rows(b, k, row, 0)
                sign = -sign
        is_singular |= a[k, k] == a.dtype.type(0)
        if differentiating() and a[k, k] == a.dtype.type(0):
            a[k, k] += epsilon * epsilon  # a determinant of zero has slopes, which are those just beside it
        for row in range(k + 1, count):
            factor = a[row, k] / a[k, k]
            for column in range(k + 1, count):
                rest = a[row, column] - factor * a[k, column]
                # Of a row that is a multiple of another, a fused multiply-add leaves the factor's rounding.
                is_noise = _size(rest) < epsilon * _size(a[row, column])
                a[row, column] = _zero_that_follows(rest, a) if is_noise else rest
            for column in range(b.shape[1]):
                b[row, column] -= factor * b[k, column]
    return sign, is_singular


def substitute(a: Matrix, b: Matrix) -> None:
    """Solves for the upper triangle of `a`."""
    for row in range(len(a) - 1, -1, -1):
        reciprocal = a.dtype.type(1) / a[row, row]
        for column in range(b.shape[1]):
            rest = b[row, column]
            for k in range(row + 1, len(a)):
                rest -= a[row, k] * b[k, column]
            b[row, column] = rest * reciprocal


def determinant_of_2(a: Matrix) -> Item:
    found: Item = a[0, 0] * a[1, 1] - a[0, 1] * a[1, 0]
    return found


def determinant_of_3(a: Matrix) -> Item:
    first = a[1, 1] * a[2, 2] - a[1, 2] * a[2, 1]
    second = a[1, 0] * a[2, 2] - a[1, 2] * a[2, 0]
    third = a[1, 0] * a[2, 1] - a[1, 1] * a[2, 0]
    found: Item = a[0, 0] * first - a[0, 1] * second + a[0, 2] * third
    return found


def determinant(a: Matrix, nothing: Matrix, one: float, epsilon: float) -> Item:
    sign, is_singular = eliminate(a, nothing, one, epsilon)
    product: Item = a.dtype.type(sign)
    for k in range(len(a)):
        product *= a[k, k]
    return _zero_that_follows(product, a) if is_singular else product


def cholesky(a: Matrix, one: float) -> bool:
    """Leaves the lower factor. Gives whether the matrix was not positive definite."""
    has_failed = False
    for k in range(len(a)):
        square = a[k, k].real
        for inner in range(k):
            square -= (a[k, inner] * a[k, inner].conjugate()).real
        has_failed |= square <= one - one
        root = math.sqrt(square)
        a[k, k] = root
        for row in range(k + 1, len(a)):
            rest = a[row, k]
            for inner in range(k):
                rest -= a[row, inner] * a[k, inner].conjugate()
            a[row, k] = rest * (one / root)
            a[k, row] = 0
    return has_failed


def _rotation(first: float, second: float, between: float, one: float) -> tuple[float, float]:
    """The tangent and the cosine of the smaller angle that makes a symmetric 2 x 2 matrix diagonal."""
    ratio = (second - first) / (between + between)
    tangent = math.copysign(one, ratio) / (abs(ratio) + math.sqrt(ratio * ratio + one))
    return tangent, one / math.sqrt(tangent * tangent + one)


def _rotate_row(a: Matrix, row: int, p: int, q: int, cosine: float, sine: complex) -> None:
    first, second = a[row, p], a[row, q]
    a[row, p] = cosine * first - sine.conjugate() * second
    a[row, q] = sine * first + cosine * second


def _order_columns(values: Matrix, vectors: Matrix) -> None:
    """So that the values rise."""
    for k in range(len(values)):
        for later in range(k + 1, len(values)):
            if values[later] < values[k]:
                values[k], values[later] = values[later], values[k]
                _exchange_rows(vectors.T, k, later, 0)


def eigenvectors(a: Matrix, values: Matrix, vectors: Matrix, one: float, epsilon: float) -> None:
    """Jacobi's method, on the lower triangle of a Hermitian matrix. `vectors` begins as the identity."""
    count = len(a)
    for k in range(count):
        values[k] = a[k, k].real
        for row in range(k + 1, count):
            a[k, row] = a[row, k].conjugate()
    for _ in range(MOST_SWEEPS):
        has_rotated = False
        for p in range(count):
            for q in range(p + 1, count):
                between = abs(a[p, q])
                if between + between <= epsilon * (abs(values[p]) + abs(values[q])):
                    continue
                has_rotated = True
                tangent, cosine = _rotation(values[p], values[q], between, one)
                sine = np.sign(a[p, q]) * (tangent * cosine)
                values[p] -= tangent * between
                values[q] += tangent * between
                a[p, q] = a[q, p] = 0
                for row in range(count):
                    if row != p and row != q:
                        _rotate_row(a, row, p, q, cosine, sine)
                        a[p, row], a[q, row] = a[row, p].conjugate(), a[row, q].conjugate()
                for row in range(len(vectors)):
                    _rotate_row(vectors, row, p, q, cosine, sine)
        if not has_rotated:
            break
    _order_columns(values, vectors)


def _make_columns_orthogonal(a: Matrix, right: Matrix, one: float, epsilon: float) -> None:
    for _ in range(MOST_SWEEPS):
        has_rotated = False
        for p in range(a.shape[1]):
            for q in range(p + 1, a.shape[1]):
                first, second, between = a[:, p] @ a[:, p], a[:, q] @ a[:, q], a[:, p] @ a[:, q]
                if abs(between) <= (epsilon + epsilon) * math.sqrt(first) * math.sqrt(second):
                    continue
                tangent, cosine = _rotation(first, second, between, one)
                has_rotated |= abs(tangent) > epsilon * epsilon
                for row in range(len(a)):
                    _rotate_row(a, row, p, q, cosine, tangent * cosine)
                for row in range(len(right)):
                    _rotate_row(right, row, p, q, cosine, tangent * cosine)
        if not has_rotated:
            break


def singular_vectors(
    a: Matrix, left: Matrix, values: Matrix, right: Matrix, one: float, epsilon: float
) -> None:
    """Of a real matrix with no more columns than rows. `left` and `right` begin as identities.

    Rotations make the columns orthogonal, and further ones make the matrix diagonal. These give a whole
    `left`, even where a column has vanished.
    """
    scale = np.abs(a).max()
    scale = scale if scale > one - one else one  # so that no square overflows
    a /= scale
    _make_columns_orthogonal(a, right, one, epsilon)
    for k in range(len(values)):
        for later in range(k + 1, len(values)):
            if a[:, later] @ a[:, later] > a[:, k] @ a[:, k]:
                _exchange_rows(a.T, k, later, 0)
                _exchange_rows(right.T, k, later, 0)
        for row in range(k + 1, len(a)):
            length = math.hypot(a[k, k], a[row, k])
            if length > one - one:
                cosine, sine = a[k, k] / length, -a[row, k] / length
                for column in range(a.shape[1]):
                    _rotate_row(a.T, column, k, row, cosine, sine)
                for inner in range(len(left)):
                    _rotate_row(left, inner, k, row, cosine, sine)
        values[k] = abs(a[k, k]) * scale
        if a[k, k] < one - one:
            left[:, k] *= -one
