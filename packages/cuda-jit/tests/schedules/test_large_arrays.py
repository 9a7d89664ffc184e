"""Offsets on each side of 2**31 and 2**32 bytes and items. Only a few pages of the memory are touched."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from cuda_dispatch import Array
from cuda_jit import cuda

BYTES = 2**33 + 2**20
WIDTH = 96


@pytest.fixture(scope="module")
def memory():
    return cuda.device_array(BYTES, np.uint8)


def view(memory, dtype, offset, shape, strides):
    return Array(memory.pointer + offset, shape, strides, np.dtype(dtype), memory.device_id)


def window(memory, dtype, offset):
    size = np.dtype(dtype).itemsize
    return memory[offset : offset + WIDTH * size].view(dtype)


@pytest.mark.parametrize(
    ("dtype", "items"),
    [
        ("u1", 2**31 - 1),
        ("u1", 2**31 + 32),
        ("u1", 2**32 + 32),
        ("i4", 2**29 + 32),
        ("i4", 2**31 - 1),
        ("i4", 2**31 + 32),
    ],
)
def test_the_two_ends_of_an_array(launch, memory, dtype, items):
    def ends(out, x, start):
        i = cuda.grid(1)
        out[0, i] = x[start + i]
        out[1, i] = x[-1 - i]
        out[2, i] = x[i]

    size, marks = np.dtype(dtype).itemsize, np.arange(WIDTH, dtype=dtype)
    window(memory, dtype, 0).copy_to_device(marks + 100)
    window(memory, dtype, (items - WIDTH) * size).copy_to_device(marks)
    job = launch(
        ends, 3, 32, np.zeros((3, WIDTH), dtype), view(memory, dtype, 0, (items,), (size,)), items - WIDTH
    )
    for watched in (True, False):
        assert_array_equal(job.run("remap(x=8) coarsen(x=4)", watched)[0], [marks, marks[::-1], marks + 100])


@pytest.mark.parametrize("pitch", [2**28 - 16, 2**28 + 16, 2**30 - 16, 2**30, -(2**30)])
def test_rows_that_are_far_apart(launch, memory, pitch):
    def differences(out, x):
        i, total = cuda.grid(1), 0
        for k in range(WIDTH):
            total += (x[i + 1, k] - x[i, k]) * x[-1, k]
        out[i] = total

    rows, first = np.random.default_rng(0).integers(0, 99, (9, WIDTH), np.int32), max(0, -8 * pitch)
    for number, row in enumerate(rows):
        window(memory, "i4", first + number * pitch).copy_to_device(row)
    job = launch(differences, 1, 8, np.zeros(8, np.int64), view(memory, "i4", first, rows.shape, (pitch, 4)))
    for schedule in (
        "remap(x=4) coarsen(x=2) stage(depth=8)",
        "remap(x=4) split-rows(threads=8,run=4,each=4)",
    ):
        assert_array_equal(job.run(schedule)[0], np.diff(rows, axis=0) @ rows[-1])


@pytest.mark.gpu
def test_more_threads_than_32_bits_count(launch, memory):
    def stamp(out):
        i = cuda.grid(1)
        if i < out.size:
            out[i] = (i ^ 5) >> 25

    size = 2**32 + 2**16 + 5
    launch(stamp, size // 1024 + 1, 1024, memory[:size]).run("remap(x=256) coarsen(x=16)")
    for start in (0, 2**31 - 48, 2**32 - 48, size - WIDTH):
        assert_array_equal(window(memory, "u1", start).copy_to_host(), np.arange(start, start + WIDTH) >> 25)
