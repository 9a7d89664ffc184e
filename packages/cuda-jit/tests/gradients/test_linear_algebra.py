"""At the matrices where a method takes a short cut: diagonal, singular, or with repeated values."""

import numpy as np
import pytest

from cuda_jit import cuda


def turned(rng, values):
    rotation = np.linalg.qr(rng.normal(size=(3, 3)))[0]
    return rotation * values @ rotation.T


def awkward(rng):
    diagonal = [np.eye(3), np.diag([1.0, 2, 3]), np.diag([2.0, 1, 2])]
    return np.array([*diagonal, turned(rng, [1, 1, 1]), turned(rng, [3, 3, 1]), turned(rng, [1, 2, 4])])


def of_each(function):
    @cuda.jit
    def kernel(out, matrices):
        out[cuda.grid(1)] = function(matrices[cuda.grid(1)])

    return lambda out, matrices: kernel[1, len(matrices)](out, matrices)


def test_a_logarithm_from_eigenvectors(check, rng):
    def logarithm(a):
        values, vectors = np.linalg.eigh(a)
        return vectors * np.log(values) @ vectors.T

    check(of_each(logarithm), (6, 3, 3), awkward(rng))


def test_a_stress_from_singular_vectors(check, rng):
    def stress(a):
        u, s, vh = np.linalg.svd(a)
        return u @ vh + u * np.log(s) @ u.T

    check(of_each(stress), (7, 3, 3), np.array([*awkward(rng), rng.normal(size=(3, 3))]))


def test_matrices_that_are_not_square(check, rng):
    def parts(a):
        u, _, vh = np.linalg.svd(a)
        return np.linalg.pinv(a).T + u[:, :2] @ vh + u[:, 2:] ** 2

    check(of_each(parts), (2, 3, 2), np.array([np.eye(3, 2), rng.normal(size=(3, 2))]))


def test_the_determinant_of_a_singular_matrix(check, rng):
    matrices = np.array([np.diag([1.0, 2, 3, 0]), *rng.normal(size=(2, 4, 4))])
    matrices[1, :, 0] = 0
    matrices[2, 2] = 0.3 * matrices[2, 0]
    check(of_each(np.linalg.det), 3, matrices)


def test_an_item_that_elimination_cancels(check):
    matrix = np.array([[1.0, 1, 1], [1, 1, 2], [1, 2, 1]]) * np.outer([0.1, 0.3, 0.7], [0.3, 0.7, 1.1])
    check(of_each(np.linalg.inv), (1, 3, 3), matrix[None])


def test_interpolating_at_a_point_of_the_table(gradient_of):
    program = of_each(lambda x: np.interp(x, [-1, 0, 1], [2, 5, 8]))
    assert gradient_of(program, np.array([0.0, 0.5])) == pytest.approx([3, 3])


def test_complex_matrices(check, rng):
    def inverse(parts):
        return np.linalg.inv(parts[0] + 1j * parts[1]).imag

    check(of_each(inverse), (2, 2, 2), rng.normal(size=(2, 2, 2, 2)))


def test_roots_that_stay_at_zero(gradient_of):
    def flat(x):
        return x + np.sqrt(max(x[0], 0)) + np.linalg.norm(x - x) + (x * 0).std()

    assert gradient_of(of_each(flat), -np.ones((1, 2))).tolist() == [[1, 1]]
