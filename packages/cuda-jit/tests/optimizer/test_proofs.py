"""Results on both sides of what the optimiser proves beyond ranges."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from cuda_jit import cuda

LEAST, MOST = -(2**31), 2**31 - 1


def assert_as_in_python(jit, function, shape, *args):
    """The function's first argument is its int64 output."""
    out, expected = np.zeros((2, *np.atleast_1d(shape)), np.int64)
    jit(function)[1, 1](out, *args)
    exact = [each.astype(object) if isinstance(each, np.ndarray) else each for each in args]
    function(expected, *exact)
    assert_array_equal(out, expected)


def behind_a_guard(out, a, reach):
    for x in range(a.size):
        if reach <= x:
            for k in range(reach + 1):
                out[x, 0] += a[x - k]
                out[x, 1] += a[x - k - 1]
                out[x, 2] += (x - k) // 3 + (x - k - 1) // 3
            for k in range(reach + 2):
                out[x, 3] += a[x - k]
            for k in range(reach, -1, -1):
                out[x, 4] += a[x - k] + a[reach - k - 1]
        else:
            out[x, 0] = a[reach - x - 1] + a[reach - x - 2] + a[x - reach]
        if x > reach or x == 1:
            out[x, 5] = a[x - reach]
        for k in range(min(x, reach) + 1):
            out[x, 6] += a[x - k] + a[reach - k]
        for k in range(max(x, reach) + 1):
            out[x, 7] += a[x - k] + a[reach - k]


def test_index_wraps_unless_a_guard_rules_that_out(jit):
    assert_as_in_python(jit, behind_a_guard, (9, 8), 3 ** np.arange(9), 3)


def counters(out, a, start):
    k = start
    for turn in range(4):
        out[turn, 0] = a[k - start]
        k += 1 - 3 * (turn & 1)
    for k in range(start, start + 3):
        out[k - start, 1] = a[k - start] + a[start - k]


def test_only_a_counter_that_moves_one_way_stays_beside_its_start(jit):
    assert_as_in_python(jit, counters, (4, 2), 3 ** np.arange(9), 5)


def test_guard_on_a_wrapped_sum_proves_nothing(jit):
    def kernel(out, a, starts, steps):
        x, k = np.int64(starts[0]), np.int64(steps[0])
        if np.int32(k + MOST) <= x:
            out[0] = a[x - k]
        if np.uint64(k - 3) >= np.uint64(x):
            out[1] = a[k - 3 - x]

    out = np.zeros(2, np.int64)
    jit(kernel)[1, 1](out, np.arange(10, 20), np.int32([1]), np.int32([2]))
    assert out.tolist() == [19, 18]


def neighbours(out, n):
    for i in range(n):
        for step in range(-1, 2):
            out[i, step + 1] = (i + step) % n
        out[i, 3], out[i, 4] = (i + n) % n, (i + n + 1) % n
        out[i, 5], out[i, 6] = (i - n) % n, (i - n - 1) % n
        out[i, 7], out[i, 8] = (i + 2) % n, (i - 2) % n
        out[i, 9], out[i, 10] = i % n, (i * 7 % n + 1) % n
    for i in range(n + 1):
        out[i, 11] = i % n


@pytest.mark.parametrize("n", [1, 3])
def test_remainder_of_a_neighbour(jit, n):
    assert_as_in_python(jit, neighbours, (n + 1, 12), n)


def windows(out, rows, step, n):
    for i in range(rows.size):
        start = (rows[i] & MOST) * step
        for k in range(start, n):
            out[i, 0] += k + 1
        for k in range(-start, -n, -1):
            out[i, 1] += k - 1
        k = start
        while k < n:
            k += 2
        out[i, 2] = k


def test_loop_whose_start_passes_32_bits(jit):
    rows = np.int32([0, 1, 2, 2**29, 2**30, 2**30 + 1, MOST])
    assert_as_in_python(jit, windows, (rows.size, 3), rows, 4, 7)


def recurrence(out, cells):
    for i in range(cells.shape[0]):
        a, b, c = cells[i, 0], cells[i, 1], cells[i, 2]
        extra = 1 if cells[i, 3] else 0
        out[i, 0], out[i, 1] = min(a + extra, b + 1, c + 1), max(a + extra, b + 1, c + 1)
        out[i, 2], out[i, 3] = min(a + extra, b, c), max(a + extra, b, c)
        out[i, 4], out[i, 5] = min(a - 1, b - extra), max(a - extra, b - 1)
        out[i, 6], out[i, 7] = min(a + 2, b), max(a + extra, b + 1 - extra)
        out[i, 8] = min(max(a + 1, b), c + 2)


def test_extremes_of_sums_that_nearly_tie(jit):
    edges = [LEAST, LEAST + 1, -1, 0, 1, 2, MOST - 1, MOST]
    cells = np.int32(list(itertools.product(edges, edges, edges, [0, 1])))
    assert_as_in_python(jit, recurrence, (len(cells), 9), cells)


def lookups(out, table, places):
    for i in range(places.shape[0]):
        sure = min(int(places[i, 0]), table.size - 1)
        out[i, 0] = table[sure] + int(np.float32(sure))
        unsure = int(places[i, 1])
        out[i, 1] = int(np.float64(unsure))
        if places[i, 2]:
            out[i, 2] = table[unsure]


def test_only_a_value_that_is_sure_to_index_is_short(jit):
    places = np.float32([[2.5, 2**40, 0], [-3.5, -(2**31) - 512, 0], [2**40, -2, 1]])
    assert_as_in_python(jit, lookups, (3, 3), np.arange(10, 20), places)


def test_checked_index_keeps_its_high_bits():
    @cuda.jit(boundscheck=True)
    def kernel(out, places):
        place = int(places[0])
        out[place] = place

    with pytest.raises(IndexError):
        kernel[1, 1](np.zeros(4), np.float32([2**32]))


@pytest.mark.parametrize("overlaps", [False, True])
def test_load_after_a_loop_sees_what_the_loop_stored(jit, overlaps):
    def kernel(out, x, n):
        for k in range(n):
            out[k] = k + 1
        out[n] = x[n - 1] * 10

    out = cuda.to_device(np.zeros(4, np.int32))
    jit(kernel)[1, 1](out, out if overlaps else np.full(4, 7, np.int32), 3)
    assert out.copy_to_host().tolist() == [1, 2, 3, 30 if overlaps else 70]
