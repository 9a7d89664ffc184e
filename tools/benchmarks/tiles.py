"""Five tile kernels beside PyTorch and Triton: the time of each choice of shapes, and then of the best.

The bars are 1.35 times cuBLAS for the product, and 1.7 times PyTorch for attention. On the CPU device the
sizes are small, and only the agreement of the results means anything. Name some jobs to run only those.
"""

import functools
import importlib.util
import sys
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from harness import cuda
from torch import Tensor
from torch.nn import functional

from cuda_codegen import ResourceError

IS_GPU = not cuda.gpus[0].is_cpu
DEVICE = "cuda" if IS_GPU else "cpu"
HAS_TRITON = IS_GPU and importlib.util.find_spec("triton") is not None
SIDE = 4096 if IS_GPU else 64
# Rows, columns, depth and threads.
PRODUCT_SHAPES = [(128, 128, 64, 128), (128, 128, 32, 128), (128, 128, 64, 256), (128, 256, 64, 256)]
tile = cuda.tile


class Job(NamedTuple):
    """`ours` takes the output and one of the choices, and the others return their result."""

    ours: Callable[..., None]
    choices: Sequence[tuple[int, ...]]
    pytorch: Callable[[], Tensor]
    triton: tuple[object, ...]  # a function's name in tiles_triton.py, and its arguments


def random(*shape: int) -> Tensor:
    return torch.randn(shape, device=DEVICE).half()


@cuda.jit(promotion="numpy")
def multiply(c, a, b, bias, rows, columns, depth, dtype: cuda.Static[type]):
    i, j = cuda.blockIdx.y * rows, cuda.blockIdx.x * columns
    total = tile.zeros((rows, columns), dtype)
    for k in range(0, a.shape[1], depth):
        total += tile.load(a, (i, k), (rows, depth)) @ tile.load(b, (k, j), (depth, columns))
    if bias is not None:
        total = np.maximum(total + tile.load(bias, j, columns), 0)
    tile.store(c, (i, j), total)


def product(a: Tensor, b: Tensor, bias: Tensor | None, pytorch: Callable[[], Tensor]) -> Job:
    def ours(c: Tensor, rows: int, columns: int, depth: int, threads: int) -> None:
        dtype, depth = (np.float32, depth) if a.is_floating_point() else (np.int32, 2 * depth)
        multiply[(SIDE // columns, SIDE // rows), threads](c, a, b, bias, rows, columns, depth, dtype)

    return Job(ours, PRODUCT_SHAPES if IS_GPU else [(32, 32, 16, 64)], pytorch, ("product", a, b, bias))


def matmul() -> Job:
    a, b = random(2, SIDE, SIDE)
    return product(a, b, None, lambda: a @ b)


def fused() -> Job:
    (a, b), bias = random(2, SIDE, SIDE), random(SIDE)
    return product(a, b, bias, lambda: torch.addmm(bias, a, b).relu_())


def int8() -> Job:
    a, b = torch.randint(-128, 128, (2, SIDE, SIDE), dtype=torch.int8, device=DEVICE)
    return product(a, b.T, None, lambda: torch._int_mm(a, b.T))


@cuda.jit(promotion="numpy")
def attend(out, q, k, v, scale, rows, columns):
    head, i, width = cuda.blockIdx.y, cuda.blockIdx.x * rows, q.shape[2]
    queries = tile.load(q[head], (i, 0), (rows, width))
    peak = tile.full((rows, 1), -np.inf, np.float32)
    weight, total = np.zeros_like(peak), tile.zeros((rows, width), np.float32)
    for j in range(0, k.shape[1], columns):
        scores = queries @ tile.load(k[head], (j, 0), (columns, width)).T * scale
        scores = np.where(j + tile.arange(columns) < k.shape[1], scores, -np.inf)
        higher = np.maximum(peak, scores.max(axis=1, keepdims=True))
        terms, shrink = np.exp(scores - higher), np.exp(peak - higher)
        weight = weight * shrink + terms.sum(axis=1, keepdims=True)
        total = total * shrink + terms.astype(v.dtype) @ tile.load(v[head], (j, 0), (columns, width))
        peak = higher
    tile.store(out[head], (i, 0), total / weight)


def attention() -> Job:
    heads, width = (32, 128) if IS_GPU else (2, 16)
    q, k, v = random(3, heads, SIDE, width)

    def ours(out: Tensor, rows: int, columns: int, threads: int) -> None:
        attend[(SIDE // rows, heads), threads](out, q, k, v, width**-0.5, rows, columns)

    def pytorch() -> Tensor:
        return functional.scaled_dot_product_attention(q[None], k[None], v[None])[0]

    choices = [(64, 64, 128), (128, 32, 128), (128, 64, 128), (128, 64, 256), (128, 128, 256)]
    return Job(ours, choices if IS_GPU else [(32, 16, 64)], pytorch, ("attention", q, k, v))


@cuda.jit(promotion="numpy")
def normalise(out, x, gain, bias, rows):
    i, width = cuda.blockIdx.x * rows, x.shape[1]
    values = tile.load(x, (i, 0), (rows, width)).astype(np.float32)
    centred = values - values.mean(axis=1, keepdims=True)
    scale = 1 / np.sqrt((centred * centred).mean(axis=1, keepdims=True) + 1e-5)
    tile.store(out, (i, 0), centred * scale * tile.load(gain, 0, width) + tile.load(bias, 0, width))


def layer_norm() -> Job:
    x, (gain, bias) = random(4 * SIDE, SIDE), random(2, SIDE)

    def ours(out: Tensor, rows: int, threads: int) -> None:
        normalise[len(x) // rows, threads](out, x, gain, bias, rows)

    pytorch = functools.partial(functional.layer_norm, x, (SIDE,), gain, bias)
    choices = [(1, 128), (1, 256), (1, 512)] if IS_GPU else [(2, 64)]
    return Job(ours, choices, pytorch, ("layer_norm", x, gain, bias))


def microseconds(function: Callable[[], object]) -> float:
    return 1e6 * cuda.timeit(function).seconds


def require_close(found: Tensor, expected: Tensor) -> None:
    error = (found.double() - expected.double()).abs().max() / expected.double().abs().max()
    assert error <= (5e-3 if expected.is_floating_point() else 0), f"the result is off by {error:.3g}"


def run(name: str, job: Job) -> None:
    expected, times = job.pytorch(), {}
    for choice in job.choices:
        out = torch.zeros_like(expected)
        try:
            times[choice] = microseconds(functools.partial(job.ours, out, *choice))
        except ResourceError as error:
            print(f"  {choice}: {error}")
            continue
        require_close(out, expected)
        print(f"  {choice}: {times[choice]:.1f} us")
    others = {"PyTorch": job.pytorch}
    if HAS_TRITON:
        function, *arguments = job.triton
        others["Triton"] = functools.partial(
            getattr(importlib.import_module("tiles_triton"), function), *arguments
        )
        require_close(others["Triton"](), expected)
    best = min(times.values())
    ratios = (f"{best / microseconds(function):.2f} of {other}'s time" for other, function in others.items())
    print(f"{name}: {best:.1f} us, {', '.join(ratios)}")


JOBS = {job.__name__: job for job in (matmul, attention, fused, layer_norm, int8)}

if __name__ == "__main__":
    for name in sys.argv[1:] or JOBS:
        run(name, JOBS[name]())
