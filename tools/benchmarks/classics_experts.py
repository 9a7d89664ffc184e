"""Contenders for classics.py, in Triton and in the CUDA C++ of classics.cu. Needs CuPy, Triton and nvcc."""

import functools
from pathlib import Path

import numpy as np
import torch
import triton
import triton.language as tl
from kernels import load_twins


@triton.jit
def _brighten(out, pixels, amount, SIZE: tl.constexpr):
    i = tl.program_id(0) * 4096 + tl.arange(0, 4096)
    tl.store(out + i, tl.minimum(tl.load(pixels + i, i < SIZE).to(tl.int32) + amount, 255), i < SIZE)


@triton.jit
def _transpose(out, a, HEIGHT: tl.constexpr, WIDTH: tl.constexpr):
    i = tl.program_id(0) * 64 + tl.arange(0, 64)[:, None]
    j = tl.program_id(1) * 64 + tl.arange(0, 64)[None, :]
    inside = (i < HEIGHT) & (j < WIDTH)
    tl.store(out + j * HEIGHT + i, tl.load(a + i * WIDTH + j, inside), inside)


@triton.jit
def _softmax(out, x, WIDTH: tl.constexpr):
    j = tl.arange(0, 1024)
    row = tl.load(x + tl.program_id(0) * WIDTH + j, j < WIDTH, float("-inf"))
    powers = tl.exp(row - tl.max(row))
    tl.store(out + tl.program_id(0) * WIDTH + j, powers / tl.sum(powers), j < WIDTH)


def brighten(out, pixels, amount):
    _brighten[(triton.cdiv(len(pixels), 4096),)](out, pixels, amount, len(pixels))


def transpose(out, a):
    height, width = a.shape
    _transpose[triton.cdiv(height, 64), triton.cdiv(width, 64)](out, a, height, width)


def softmax(out, x):
    _softmax[(len(x),)](out, x, x.shape[1])


@functools.cache
def _module():
    return load_twins(Path(__file__).with_name("classics.cu").read_text())


def _for_c(argument):
    if torch.is_tensor(argument):
        return np.uint64(argument.data_ptr())
    return np.int32(argument) if isinstance(argument, int) else np.float32(argument)


def hand_tuned(name, grid, block):
    function = _module().get_function(name)
    return lambda *args: function(grid, block, tuple(map(_for_c, args)))
