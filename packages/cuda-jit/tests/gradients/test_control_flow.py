"""Branches, loops and calls."""

import math

import numpy as np
import pytest

from cuda_jit import cuda
from cuda_jit.gradients import launches


def running_product(out, x):
    i = cuda.grid(1)
    product, norm = 1.0, 0.0
    for k in range(x.shape[1]):
        product *= math.sin(x[i, k]) + product
        norm += x[i, k] ** 2
    out[i] = product / norm


def newton(out, x):
    i = cuda.grid(1)
    root = square = 50 * x[i, 0] ** 2 + 1
    while True:
        step = (root * root - square) / (2 * root)
        root -= step
        if abs(step) < 1e-14:
            break
    out[i] = root


@cuda.jit(device=True)
def first_large(row, limit):
    total = 1.0
    for a in range(len(row)):
        for b in range(a, -1, -2):
            if row[b] < -0.3:
                continue
            total = total * math.cos(row[a] * row[b]) + row[b]
            if total > limit:
                return total * row[a], a
    return total, -1


def early_exits(out, x):
    i = cuda.grid(1)
    if i >= len(x) - 1:
        return
    value, where = first_large(x[i], 1.4)
    for k in range(x.shape[1]):
        if (k == where and x[i, k] > 0) or value > 5:
            break
        value *= x[i, k] + 1
    else:
        value = math.tanh(value)
    out[i] = value


def swapped_views(out, x):
    i = cuda.grid(1)
    first, second, total = x[i], x[(i + 1) % len(x), ::-1], 0.5
    for k in range(x.shape[1]):
        total = total * first[k] + second[0]
        first, second = second, first
    out[i] = total


def guarded_singularity(out, x):
    i = cuda.grid(1)
    for j in range(len(x)):
        inverse = 1 / math.sqrt((x[i, 0] - x[j, 0]) ** 2 + (x[i, 1] - x[j, 1]) ** 2)
        cubed = inverse * inverse * inverse
        out[i] += 0.001 * cubed if j != i else 0.0


def integer_powers(out, x):
    i = cuda.grid(1)
    out[i] = (x[i, 0] + 1) ** (i - 3) + x[i, 1] ** 3


@pytest.mark.parametrize(
    "function", [running_product, newton, early_exits, swapped_views, guarded_singularity, integer_powers]
)
def test_control_flow(function, check, rng):
    check(cuda.jit(function)[2, 4], 8, rng.uniform(-0.5, 0.5, (8, 6)))


@pytest.mark.filterwarnings("ignore:.*debug=True")
def test_a_debug_kernel(check, rng):
    check(cuda.jit(early_exits, debug=True)[2, 4], 8, rng.uniform(-0.5, 0.5, (8, 6)))


def test_a_function_too_large_to_inline(check, rng, monkeypatch):
    monkeypatch.setattr("cuda_codegen.passes.inline.BUDGET", 0)

    @cuda.jit(cache=False)
    def twice(out, x):
        i = cuda.grid(1)
        out[i] = first_large(x[i], 1.4)[0] * first_large(x[i - 1], 1.2)[0]

    check(twice[1, 8], 8, rng.uniform(-0.5, 0.5, (8, 6)))
    assert len(twice.overloads.popitem()[1].program.module.functions) == 2


def test_a_loop_of_any_length(gradient_of):
    @cuda.jit
    def decay(out, x, turns):
        value = x[0]
        for _ in range(turns):
            value -= 1e-5 * value * value
        out[0] = value

    for turns in (3, 300_000):
        value, slope = 1.0, 1.0
        for _ in range(turns):
            value, slope = value - 1e-5 * value * value, slope * (1 - 2e-5 * value)
        assert gradient_of(lambda out, x, n=turns: decay[1, 1](out, x, n), np.ones(1)) == pytest.approx(slope)


@pytest.fixture
def stacks(monkeypatch):
    """The shape of each stack that is allocated."""
    shapes, allocate = [], launches.allocate

    def noting(shape, dtype, purpose):
        shapes.extend([shape] if "loops" in purpose else [])
        return allocate(shape, dtype, purpose)

    monkeypatch.setattr(launches, "allocate", noting)
    return shapes


def test_loops_that_only_sum_store_nothing(check, rng, stacks):
    @cuda.jit
    def attend(out, x):
        i, j, total, weights = cuda.grid(1), 0, 0.0, 0.0
        while j < len(x):
            score = 0.0
            for k in range(x.shape[1]):
                score += x[i, k] * x[j, k]
            if score > 0:
                total += math.exp(score) * x[j, 0]
            weights += math.exp(score)
            j += 1
        out[i] = total / weights

    check(attend[1, 8], 8, rng.normal(size=(8, 5)))
    assert not stacks


def test_an_inner_loop_is_stored_for_one_turn_of_the_outer(check, rng, stacks):
    @cuda.jit
    def products(out, x):
        i, total = cuda.grid(1), 0.0
        for j in range(len(x)):
            product = x[i, 0]
            for k in range(x.shape[1]):
                product *= x[j, k]
            total += product
        out[i] = total

    check(products[1, 8], 8, rng.normal(size=(8, 5)))
    assert stacks == [(2 * 5, 8)]


def test_a_stack_that_does_not_fit_is_a_memory_error(gradient_of, monkeypatch):
    monkeypatch.setattr(launches.Launch, "_measure_stack", lambda *_: 2**31 - 1)
    with pytest.raises(
        MemoryError, match=r"the values in the loops of running_product: .* each of 256 threads"
    ):
        gradient_of(cuda.jit(running_product)[1, 256], np.ones((256, 2)), np.zeros(256))
