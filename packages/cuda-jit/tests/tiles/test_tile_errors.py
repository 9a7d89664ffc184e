"""Misused tiles are refused, with the line."""

import inspect

import numpy as np
import pytest

from cuda_jit import cuda

tile = cuda.tile


def in_a_branch(x):
    if cuda.threadIdx.x < 16:
        tile.store(x, (0, 0), tile.ones((4, 4)))  # only some threads


def after_a_return(x):
    if cuda.grid(1) >= len(x):
        return
    tile.store(x, (0, 0), tile.ones((4, 4)))  # only some threads


def before_a_break(x):
    for k in range(len(x)):
        tile.store(x, (k, 0), tile.ones((4, 4)))  # only some threads
        if x[cuda.laneid % 8, 0] > 0:
            break


def after_a_choice(x):
    count = 1
    if cuda.threadIdx.x % 2:
        count = 2
    for k in range(count):
        tile.store(x, (k, 0), tile.ones((4, 4)))  # only some threads


def own_offset(x):
    x[0, 0] = tile.load(x, (cuda.threadIdx.x, 0), (4, 4)).sum()  # may differ among the threads


def own_factor(x):
    tile.store(x, (0, 0), tile.ones((4, 4)) * cuda.threadIdx.x)  # may differ among the threads


def shape_from_data(x):
    tile.zeros((int(x[0, 0]), 4))  # must be a constant


def unequal_depths(x):
    tile.ones((4, 8)) @ tile.ones((4, 8))  # cannot be multiplied


def unequal_shapes(x):
    tile.ones((4, 8)) + tile.ones((4, 4))  # could not be broadcast


def too_many_items(x):
    tile.zeros((4096, 4096))  # does not fit 64 threads


def too_much_shared_memory(x):
    a = tile.load(x, (0, 0), (8, 4096))  # bytes of shared memory
    tile.store(x, (0, 0), a @ a.T)


def beside_an_array(x):
    tile.ones((8, 8)) + x  # cannot be combined with


def assigned_item(x):
    tile.ones((8, 8))[0, 0] = 2  # cannot be assigned


def short_offset(x):
    tile.load(x, 0, (4, 4))  # must be 2 integers


def stored_number(x):
    tile.store(x, (0, 0), 1.0)  # must be a tile


@pytest.mark.parametrize(
    "function",
    [
        *(in_a_branch, after_a_return, before_a_break, after_a_choice, own_offset, own_factor),
        *(shape_from_data, unequal_depths, unequal_shapes, too_many_items, too_much_shared_memory),
        *(beside_an_array, assigned_item, short_offset, stored_number),
    ],
)
def test_the_error_has_the_line_and_the_words_of_its_comment(function):
    lines, first = inspect.getsourcelines(function)
    ((number, line),) = [(number, line) for number, line in enumerate(lines, first) if "#" in line]
    with pytest.raises(Exception, match=line.partition("# ")[2].strip()) as caught:
        cuda.jit(function)[1, 64](np.zeros((8, 8)))
    assert line.partition("# ")[2].strip() in str(caught.value).splitlines()[0]
    assert f"line {number}," in str(caught.value)


@cuda.jit
def double(out, x):
    if cuda.threadIdx.x == 99:  # threads that have parted meet again
        for _ in range(3):
            if x[0] > 0:
                break
    if cuda.blockIdx.x > 0:
        return
    tile.store(out, 0, 2 * tile.load(x, 0, 8))


def test_a_block_must_have_whole_warps():
    with pytest.raises(Exception, match="whole warps, but this launch has 48 threads"):
        double[1, 48](np.zeros(8), np.ones(8))


def test_a_gradient_through_tiles_is_refused():
    out, x = cuda.to_device(np.zeros(8)), cuda.to_device(np.ones(8))
    with pytest.raises(cuda.GradientError, match="tile operations have no derivatives"):
        with cuda.Tape() as tape:
            double[2, 32](out, x)
        tape.gradient(out, [x])
    double[2, 32](out, x)
    assert (out.copy_to_host() == 2).all()
