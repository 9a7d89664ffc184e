"""Factorisations of matrices that are singular, nearly so, badly scaled or have repeated values."""

import numpy as np
import pytest

from cuda_jit import cuda


def matrices(dtype):
    draw = np.random.default_rng(3)
    turn = np.linalg.qr(draw.normal(size=(3, 3)))[0]
    spectra = [(0, 0, 0), (1, 1, 1), (2, 2, -1), (1, 0, 0), (1, 1, 0), (1, 1e-4, 1e-12), (1, 1 + 1e-7, 3)]
    found = [turn @ np.diag(spectrum) @ turn.T for spectrum in spectra]
    found += [np.ones((3, 3)), np.eye(3)[::-1], np.diag([3, -1, 2]), np.eye(3, k=1)]
    found += [scale * draw.normal(size=(3, 3)) for scale in (1e-25, 1e25, *[1] * 200)]
    return np.array(found, dtype)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_factors_are_orthogonal_and_give_the_matrix_back(dtype):
    @cuda.jit
    def factorise(a, u, s, vt, w, q):
        i = cuda.grid(1)
        u[i], s[i], vt[i] = np.linalg.svd(a[i])
        w[i], q[i] = np.linalg.eigh(a[i] + a[i].T)

    a = matrices(dtype)
    u, vt, q = np.zeros((3, *a.shape), dtype)
    s, w = np.zeros((2, len(a), 3), dtype)
    factorise[len(a), 1](a, u, s, vt, w, q)
    tolerance = 20 * np.finfo(dtype).eps
    bound = tolerance * abs(a).max(axis=(1, 2), keepdims=True).astype(float)
    for factor in u, vt, q:
        assert abs(factor @ factor.mT - np.eye(3)).max() <= tolerance
    assert (abs(u * s[:, None] @ vt - a) <= bound).all()
    assert (abs(q * w[:, None] @ q.mT - (a + a.mT)) <= 2 * bound).all()
    assert (abs(s - np.linalg.svdvals(a.astype(float))) <= bound[:, 0]).all()
    assert (np.diff(w) >= 0).all()


@cuda.jit
def solve(x, a, b):
    x[:] = np.linalg.solve(a, b)


@pytest.mark.parametrize(
    "rows",
    [
        [[0, 1, 0], [0, 0, 1], [1, 0, 0]],
        [[1e-20, 1, 0], [1, 1, 0], [0, 0, 1]],
        [[1, 1, 0], [0, 1e-200, 0], [0, 0, 1e200]],
        [[1, 1, 0], [1, 1 + 2**-52, 0], [0, 0, 1]],
        [[1, 2, 0], [np.nan, 1, 0], [0, 0, 1]],
    ],
)
def test_what_numpy_solves_is_not_singular(rows):
    a, b, x = np.array(rows, float), np.array([1.0, 2, 3]), np.zeros(3)
    solve[1, 1](x, a, b)
    np.testing.assert_allclose(x[:2], np.linalg.solve(a, b)[:2])


@pytest.mark.parametrize(
    "rows",
    [[[0] * 3] * 3, [[1, 2, 5], [3, 6, 15], [0, 1, 1]], [[0.1, 0.7, 0.3]] * 2 + [[1, 0, 1]], [[1, 0, 2]] * 3],
)
def test_a_row_that_is_a_multiple_of_another_is_singular(rows):
    with pytest.raises(np.linalg.LinAlgError):
        solve[1, 1](np.zeros(3), np.array(rows, float), np.ones(3))
