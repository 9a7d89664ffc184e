"""What explain() says of slow accesses, and of what rules a schedule out."""

import inspect
import re

import numpy as np
import pytest
from numpy import float32

from cuda_jit import cuda


def remarks(function, grid, block, *arguments):
    """By the text of the line that each is about."""
    kernel = cuda.jit(function, cache=False)
    kernel[grid, block](*map(cuda.to_device, arguments))
    lines, first = inspect.getsourcelines(function)
    found = re.findall(r"test_remarks\.py:(\d+):? (.*)", kernel.explain())
    return {lines[int(line) - first].strip(): text for line, text in found}


def square():
    return np.zeros((64, 64), float32)


@pytest.mark.parametrize("is_sideways", [False, True])
def test_an_access_that_is_not_coalesced(is_sideways):
    def fill(out):
        x, y = cuda.grid(2)
        out[x, y] = 1

    found = remarks(fill, (2, 16), (32, 4), square() if is_sideways else square().T)
    text = "the access to out is not coalesced as launched: "
    text += "a warp touches 32 sectors of 32 bytes for items that would fill 4"
    assert found == ({"out[x, y] = 1": text} if is_sideways else {})


def test_the_fields_of_a_row_share_their_sectors():
    def lengths(out, points):
        i = cuda.grid(1)
        out[i] = points[i, 0] + points[i, 1] + points[i, 2]

    assert remarks(lengths, 2, 32, np.zeros(64, float32), np.zeros((64, 3), float32)) == {}


@pytest.mark.parametrize(("pitch", "ways"), [(32, 32), (34, 2), (33, 0)])
def test_a_bank_conflict(pitch, ways):
    def transpose(out, x):
        tile = cuda.shared.array((32, pitch), float32)
        column, row = cuda.threadIdx.x, cuda.threadIdx.y
        tile[row, column] = x[row, column]
        cuda.syncthreads()
        out[row, column] = tile[column, row]

    found = remarks(transpose, 1, (32, 32), square(), square())
    text = f"this access to shared memory has a {ways}-way bank conflict; padding each row may end it"
    assert found == ({"out[row, column] = tile[column, row]": text} if ways else {})


def test_what_rules_out_every_schedule():
    def lanes(out):
        x = cuda.grid(1)
        lane = cuda.laneid
        out[0, x] = lane

    found = remarks(lanes, 2, 32, square())
    assert found == {"lane = cuda.laneid": "threads cannot be rescheduled, because it reads laneid"}


def test_what_rules_out_a_faster_schedule(launch):
    def raise_top(top, x):
        i = cuda.grid(1)
        if x[i] > top[0]:
            cuda.atomic.max(top, 0, x[i])

    (remark,) = launch(raise_top, 2, 32, np.zeros(1), np.zeros(64)).proposal().remarks
    assert remark.line == raise_top.__code__.co_firstlineno + 2
    assert remark.text.endswith("because top is the target of atomics, and is also read or written here")
