"""Arrays of every sort, with the adjoints under the race checker."""

import dataclasses
import math

import numpy as np
import pytest

from cuda_jit import cuda

pytestmark = pytest.mark.usefixtures("checked")


def test_gathers_and_atomic_sums(check, rng):
    cells = cuda.to_device(rng.integers(0, 5, 64))

    @cuda.jit
    def deposit(out, charge, field):
        i = cuda.grid(1)
        cuda.atomic.add(out, cells[i], charge[i] * math.exp(field[cells[63 - i]]))
        cuda.atomic.sub(out, 0, cuda.ldcs(charge, i))

    check(deposit[2, 32], 5, rng.random(64), rng.random(5))


def test_local_arrays(check, rng):
    @cuda.jit
    def sort_and_weigh(out, x):
        i, mine = cuda.grid(1), cuda.local.array(5, np.float64)
        for k in range(5):
            place = k
            while place > 0 and mine[place - 1] > x[i, k]:
                mine[place] = mine[place - 1]
                place -= 1
            mine[place] = x[i, k]
        out[i] = mine[0] * mine[1] + 3 * mine[4]

    check(sort_and_weigh[1, 4], 4, rng.normal(size=(4, 5)))


def test_updates_in_place_and_arrays_passed_twice(check, rng):
    @cuda.jit
    def accumulate(y, x):
        i = cuda.grid(1)
        for k in range(1, x.shape[1]):
            y[i, k] *= math.sin(x[i, k - 1]) + x[i, k]

    def program(out, x):
        accumulate[1, 4](x, x)
        accumulate[1, 4](x[:, 1:], x[:, :-1])
        accumulate[1, 2](x[::2], x[1::2])
        out[:] = x

    check(program, (4, 5), rng.normal(size=(4, 5)))


def test_threads_that_store_one_value_to_one_item(check, rng):
    @cuda.jit
    def everyone(out, x):
        out[0] = x[0] * x[1]
        out[1 + cuda.threadIdx.x] = x[2] ** 2

    check(everyone[(2, 2), (2, 3)], 3, rng.normal(size=3))


def test_a_launch_with_more_axes_than_its_indices(check, rng):
    @cuda.jit
    def square(out, x):
        i = cuda.grid(1)
        out[i] = x[i] * x[i]

    for configuration in ((2, 4), ((2, 3), 4), (2, (4, 2))):
        check(square[configuration], 8, rng.normal(size=8))


def test_loops_over_the_grid(check, rng):
    @cuda.jit
    def squash(out, x):
        for i in range(cuda.grid(1), len(x), cuda.gridsize(1)):
            x[i] = math.tanh(x[i])
            out[i] = x[i] ** 2

    check(squash[2, 4], 30, rng.normal(size=30))


def test_complex_numbers(check, rng):
    @cuda.jit
    def spin(out, z):
        i = cuda.grid(1)
        z[i] = z[i] * z[i] / (z[i] + 2j)
        out[i] = abs(z[i]) + z.imag[i]

    check(spin[1, 4], 4, rng.normal(size=8).view(complex))


@pytest.mark.parametrize("align", [False, True])
def test_records(check, rng, align):
    body = np.dtype([("place", float, 2), ("mass", float)], align=align)

    @cuda.jit
    def weigh(out, bodies, spare):
        i = cuda.grid(1)
        spare[i] = bodies[i]
        spare[i].mass *= bodies[i - 1].place[1]
        out[i] = spare[i].mass * spare[i].place[0]

    check(lambda out, x: weigh[1, 4](out, x, x.copy()), 4, rng.normal(size=12).view(body))


def test_a_record_with_an_integer_field():
    body = np.dtype(
        [("x", np.float32), ("count", np.int32), ("y", np.float32), ("tag", np.int32)], align=True
    )

    @cuda.jit
    def step(out, bodies, copies):
        i = cuda.grid(1)
        bodies[i].count += 1
        copies[i] = bodies[i]
        out[i] = copies[i].x * copies[i].y * copies[i].count

    bodies, out = cuda.to_device(np.array([(2, 3, 5, 0)] * 2, body)), cuda.device_array(2)
    with cuda.Tape() as tape:
        step[1, 2](out, bodies, cuda.device_array(2, body))
    assert tape.gradient(out, bodies).copy_to_host().tolist() == [(20, 0, 8, 0)] * 2


def test_a_captured_array(check, rng):
    table = cuda.to_device(np.zeros(4))

    @cuda.jit
    def fill(x):
        table[cuda.grid(1)] = math.exp(x[cuda.grid(1)])

    @cuda.jit
    def use(out):
        i = cuda.grid(1)
        out[i] += table[i] * table[3 - i]

    def program(out, x):
        fill[1, 4](x)
        use[1, 4](out)
        fill[1, 4](out)
        use[1, 4](out)

    check(program, 4, rng.normal(size=4) / 2)


def test_a_captured_array_in_a_function_that_is_too_large_to_inline(monkeypatch):
    monkeypatch.setattr("cuda_codegen.passes.inline.BUDGET", 0)
    weights, out = cuda.to_device(np.array([2.0, 5.0])), cuda.to_device(np.zeros(1))

    @cuda.jit(device=True)
    def squared(i):
        return weights[i] ** 2

    @cuda.jit(cache=False)
    def total(out):
        out[0] = squared(0) + 3 * squared(1)

    with cuda.Tape() as tape:
        total[1, 1](out)
    assert tape.gradient(out, weights).copy_to_host().tolist() == [4, 30]


def test_a_captured_array_that_is_overwritten_after_the_tape():
    table = cuda.to_device(np.arange(4.0))

    @cuda.jit
    def clear():
        table[cuda.grid(1)] = 0

    @cuda.jit
    def scale(out, x):
        i = cuda.grid(1)
        out[i] = x[i] * table[i]

    out, x = cuda.zeros(4), cuda.ones(4)
    with cuda.Tape() as tape:
        scale[1, 4](out, x)
    clear[1, 4]()
    assert table.copy_to_host().tolist() == [0, 0, 0, 0]
    assert tape.gradient(out, x).copy_to_host().tolist() == [0, 1, 2, 3]


def test_an_array_that_a_method_captures(check, rng):
    table = cuda.to_device(np.zeros(4))

    @dataclasses.dataclass(frozen=True)
    class Lookup:
        factor: float

        def at(self, i):
            return self.factor * table[i]

    @cuda.jit
    def use(out):
        i = cuda.grid(1)
        out[i] = Lookup(3.0).at(i) ** 2

    def program(out, x):
        table.copy_to_device(x)
        use[1, 4](out)

    check(program, 4, rng.normal(size=4))


def test_random_draws_are_replayed(check, rng):
    from cuda_jit.cuda.random import create_xoroshiro128p_states, xoroshiro128p_normal_float64

    @cuda.jit
    def walk(out, spread, states):
        i, price = cuda.grid(1), 1.0
        for _ in range(5):
            price *= 1 + spread[0] * xoroshiro128p_normal_float64(states, i)
        out[i] += price

    def program(out, spread):
        states = create_xoroshiro128p_states(4, seed=1)
        for _ in range(2):
            walk[1, 4](out, spread, states)

    check(program, 4, np.array([0.2]))


@pytest.mark.parametrize("dtype", [np.float16, cuda.bfloat16, np.float32])
def test_narrow_floats(dtype):
    @cuda.jit
    def narrow(y, x):
        y[cuda.grid(1)] = x[cuda.grid(1)]

    @cuda.jit
    def mix(y, x):
        i, staged = cuda.grid(1), cuda.shared.array(4, dtype)
        staged[3 - i] = -x[i] * x[i]
        cuda.syncthreads()
        y[3 - i] = abs(staged[i]) + cuda.shfl_xor_sync(15, x[i], 1) + max(x[i], x[0])

    x, out = cuda.to_device(np.array([1.0, -2.0, 0.5, 3.0])), cuda.device_array(4)
    a, b = (
        cuda.device_array(4, getattr(dtype, "dtype", dtype) if dtype is cuda.bfloat16 else dtype)
        for _ in "ab"
    )
    with cuda.Tape() as tape:
        narrow[1, 4](a, x)
        mix[1, 4](b, a)
        narrow[1, 4](out, b)
    assert tape.gradient(out, x).copy_to_host().tolist() == [2 + 1 + 3, -4 + 1, 1 + 1, 6 + 1 + 1]
    assert tape.gradient(b, x).copy_to_host().tolist() == [6, -3, 2, 8]


def test_assignments_between_arrays_that_may_overlap(check, rng):
    @cuda.jit
    def copy(target, source):
        i = cuda.grid(1)
        target[i] = source[i]
        target[i] *= source[i]

    def program(out, x):
        copy[1, 2](x, x[:, ::-1])
        copy[1, 2](out, x)

    check(program, (2, 4), rng.normal(size=(2, 4)) / 2 + 0.5)


def test_a_row_or_a_captured_array(check, rng):
    wall = rng.normal(size=3)

    @cuda.jit
    def flux(out, x):
        i = cuda.grid(1)
        neighbour = x[i - 1] if i else wall
        out[i] = neighbour @ x[i]

    check(flux[1, 4], 4, rng.normal(size=(4, 3)))
