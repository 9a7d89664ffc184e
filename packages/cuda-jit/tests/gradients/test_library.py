"""Small arrays, structs, and the operations on device arrays."""

import dataclasses
import math
import operator
from typing import NamedTuple

import numpy as np
import pytest

from cuda_jit import cuda


def linear_algebra(out, x):
    i = cuda.grid(1)
    m = x[i] @ x[i].T + np.eye(3)
    v = np.cross(x[i, 0], x[i, 1]) / np.linalg.norm(x[i, 2])
    out[i] = np.linalg.solve(m, v) * np.linalg.det(x[i]) + np.linalg.inv(m) @ np.sort(v)


def factorisations(out, x):
    i = cuda.grid(1)
    m = x[i] @ x[i].T + np.eye(3)
    values, vectors = np.linalg.eigh(m)
    out[i] = values + (vectors * vectors)[0] + np.linalg.cholesky(m)[2]


def carried_vector(out, x):
    i = cuda.grid(1)
    state = x[i, 0].copy()
    for other in x:
        state = np.tanh(other @ state) + np.cumsum(state).max()
    out[i] = state


@pytest.mark.parametrize("function", [linear_algebra, factorisations, carried_vector])
def test_small_arrays(function, check, rng):
    check(cuda.jit(function, promotion="numpy")[1, 4], (4, 3), rng.normal(size=(4, 3, 3)))


def test_small_arrays_that_are_cut_off_or_given_a_derivative(gradient_of):
    @cuda.with_derivative(lambda v: 10 * v)
    def length(v):
        return np.linalg.norm(v)

    @cuda.jit
    def use(out, x):
        out[0, 0] = length(x[0]) + cuda.stop_gradient(x[1] * 1) @ x[1]

    assert gradient_of(use[1, 1], np.array([[3.0, 4], [5, 6]])).tolist() == [[30, 40], [5, 6]]


def test_counter_based_draws(check):
    @cuda.jit
    def noisy(out, spread):
        i = cuda.grid(1)
        for draw in range(3):
            out[i] += math.exp(spread[0] * cuda.random.philox_normal_float64(7, i, draw))

    check(noisy[1, 4], 4, np.array([0.4]))


class Spring(NamedTuple):
    stiffness: np.ndarray
    rest: float


@dataclasses.dataclass
class Bodies:
    place: np.ndarray
    spring: Spring


def test_structs(check, rng):
    @cuda.jit
    def energy(out, bodies):
        i = cuda.grid(1)
        out[i] = bodies.spring.stiffness[0] * (bodies.place[i] - bodies.spring.rest) ** 2

    check(lambda out, x, k: energy[1, 4](out, Bodies(x, Spring(k, 0.5))), 4, rng.random(4), rng.random(1))


def test_operators_and_reductions(check, rng):
    def program(out, x, w):
        y = (x * w - 1) ** 2 / (2 + abs(x))
        y[1:] += y[:-1]
        out[0] = y.sum(axis=0) + y.max() * x.T.mean(axis=1)
        out[1] = y[[2, 0]].sum(axis=0) * x[x > 0].sum()
        out[1, [0, 2]] = w[:2]

    check(program, (2, 3), rng.normal(size=(4, 3)), rng.normal(size=3))


def test_ufuncs(check, rng):
    bump = cuda.vectorize(lambda a, b: a * math.exp(-b * b))

    @cuda.guvectorize(["void(float64[:], float64[:])"], "(n)->()")
    def length(row, result):
        result[0] = 0
        for value in row:
            result[0] += value * value

    product = cuda.reduce(lambda a, b: a * b)
    check(lambda out, x: bump(length(x), product(x[0], init=None), out=out), 4, rng.normal(size=(4, 3)))


def test_a_conversion_between_floats(gradient_of):
    def program(out, x):
        single = cuda.device_array(3, np.float32)
        single[:] = x
        out[:] = single * single

    assert gradient_of(program, np.arange(3.0)).tolist() == [0, 2, 4]


def test_a_reduction_stays_on_the_device():
    x = cuda.to_device(np.arange(4.0))
    with cuda.Tape() as tape:
        totals = [(x * x).sum(), cuda.algorithms.reduce(x * x)]
    for total in totals:
        assert (total.shape, float(total)) == ((), 14)
        assert tape.gradient(total, x).copy_to_host().tolist() == [0, 2, 4, 6]
    assert isinstance(x.sum(), np.float64)


ALGORITHMS = {
    "sum": lambda out, x: cuda.algorithms.scan(x, out=out),
    "product": lambda out, x: out.copy_to_device(cuda.algorithms.scan(x, operator.mul, 2, True, out=x)),
    "sort": lambda out, x: cuda.algorithms.sort(x, out=out),
    "order": lambda out, x: out.copy_to_device(x[cuda.algorithms.argsort(x)] * x),
    "unique": lambda out, x: cuda.algorithms.unique(x, out=out),
    "select": lambda out, x: cuda.algorithms.select(x, lambda item: item > 1, out=out),
    "segments": lambda out, x: cuda.algorithms.reduce_segments(x, [0, 5, 6, 300], out=out[:3]),
}


@pytest.mark.parametrize("name", ALGORITHMS)
def test_algorithms(name, check, rng):
    check(ALGORITHMS[name], 300, rng.permutation(np.linspace(0.9, 1.1, 300)))


def test_derivatives_of_functions_that_give_arrays(gradient_of):
    @cuda.with_derivative(lambda v: np.array([[1.0, 2], [30, 40]]))
    def turn(v):
        return v[::-1] * 1

    @cuda.with_derivative(lambda v: 2 * v)
    def rounded(v):
        return np.round(v)

    @cuda.jit
    def use(out, x):
        out[:] = turn(x) + rounded(x)

    assert gradient_of(use[1, 1], np.array([0.25, 3])).tolist() == [31.5, 48]
    assert rounded(np.array([0.25, 3])).tolist() == [0, 3]
