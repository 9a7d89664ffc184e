"""Names share an array and copies do not, in loops, branches and calls."""

import numpy as np
import pytest

from cuda_jit import cuda

N = 4


def rows(width):
    return np.random.default_rng(width).uniform(0.5, 2, (N, width))


def three_turns_back(i, out, x):
    a = b = c = x[i] * 1
    for turn in range(i + 3):
        a, b, c = a + turn * c, a, b
    out[i] = a + 10 * b + 100 * c


def kept_from_one_turn(i, out, x):
    best = x[i] * 0
    for turn in range(6):
        trial = x[i] * turn
        if turn == i:
            best = trial
        trial += 1  # which `best` sees, but only in its own turn
    out[i] = best


def view_of_an_earlier_turn(i, out, x):
    tail = x[i, ::-1]
    for _ in range(i):
        tail = (tail + x[i])[::-1]
        tail[0] = 7
    out[i] = tail


def first_turn_writes_the_argument(i, out, x):
    v = x[i]
    for _ in range(i):
        v += 1
        v = v * 2
    out[i] = v


def argument_changes_under_a_view(i, out, x):
    v = x[i] if i % 2 else x[i] + 1
    x[i, 0] = -1
    out[i] = v


def state_is_stored_back(i, out, x):
    position, velocity = x[i], out[i]
    for _ in range(i):
        x[i, 0] += 1
        velocity = velocity - position
        position = position + velocity
    out[i] = position
    x[i] = velocity


def written_through_either_name(i, out, x):
    a, b = x[i] + 1, x[i] + 2
    chosen = a if i % 2 else b
    chosen *= 3
    a[0] = 5
    for each in (a, b):
        each += chosen[1]
    out[i] = a + 10 * b + 100 * chosen


def reversed_choice(which, first, second):
    chosen = first if which else second
    return chosen[::-1]


def overlap_through_a_helper(i, out, x):
    other = x[i] + 2
    made = x[i] + 1
    made[:] = reversed_choice(i % 2, made, other)
    out[i] = made


def swapped_buffers(i, out, x):
    old, new = x[i].copy(), np.zeros_like(x[i])
    for _ in range(i + 1):
        for k in range(len(old)):
            new[k] = old[k - 1] + old[k]
        old, new = new, old
    out[i] = old - new


def left_by_break(i, out, x):
    v = x[i] * 1
    for k in range(len(v)):
        scaled = v * v[k]
        if k >= i % 3:
            break
    else:
        return
    out[i] = scaled + k


def ravel_is_a_view_only_of_whole_rows(i, out, x):
    m = np.stack((x[i], -x[i]))
    m.T.ravel()[0] = 1
    m[:, :].ravel()[1] = 2
    m[:, ::-1].reshape(1, 2, -1)[0, 1, 0] = 3
    m[:, ::-1].reshape(-1)[0] = 4
    out[i] = m[0] + 10 * m[1]


CASES = [
    three_turns_back,
    kept_from_one_turn,
    view_of_an_earlier_turn,
    first_turn_writes_the_argument,
    argument_changes_under_a_view,
    state_is_stored_back,
    written_through_either_name,
    overlap_through_a_helper,
    swapped_buffers,
    left_by_break,
    ravel_is_a_view_only_of_whole_rows,
]


@pytest.mark.parametrize("width", [3, 70], ids=["registers", "memory"])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.__name__)
def test_arrays_have_pythons_identity(agree, case, width):
    agree(case, np.zeros((N, width)), rows(width))


@pytest.mark.parametrize("case", [three_turns_back, swapped_buffers, left_by_break, state_is_stored_back])
def test_arrays_that_only_change_hands_stay_in_registers(agree, case):
    (kernel,) = agree(case, np.zeros((N, 3)), rows(3)).overloads.values()
    assert "alloca" not in kernel.program.ssa


@pytest.mark.parametrize("width", [3, 70], ids=["registers", "memory"])
def test_device_functions_return_new_arrays_and_views_of_them(width):
    def backwards(v, gain):
        made = v * gain
        return made[::-1], made

    def same(v):
        return v

    def body(backwards, same):
        def run(out, x):
            first, base = backwards(x, 2.0)
            for turn in range(3):
                later, _ = backwards(first, turn + 1.0)
                same(base)[0] += later[0]
                first, earlier = later, first
            out[:] = first + 10 * earlier + 100 * base

        return run

    x, expected, out = rows(width)[0], np.zeros(width), np.zeros(width)
    body(backwards, same)(expected, x)
    cuda.jit(body(cuda.jit(backwards, device=True), cuda.jit(same, device=True)))[1, 1](out, x)
    np.testing.assert_allclose(out, expected)


def test_each_thread_keeps_its_arrays_across_a_barrier():
    @cuda.jit
    def rotate(x):
        t = cuda.threadIdx.x
        row = x[(t + 1) % len(x)]
        mine = row * 1 if t else row.copy()
        cuda.syncthreads()
        x[t] = mine

    x = rows(3)
    expected = np.roll(x, -1, axis=0)
    rotate[1, N](x)
    np.testing.assert_array_equal(x, expected)
