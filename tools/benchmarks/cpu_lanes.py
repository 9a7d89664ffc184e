"""The CPU device's SIMD code beside its scalar code, in processor time on one core. Needs no GPU."""

import math
import os
import statistics
import time
from collections.abc import Callable, Iterator

import numpy as np
from everyday import block_sum, histogram, matmul_tiled, transpose
from harness import cuda, random, zeros
from numpy import float32

ROUNDS, LAUNCHES = 5, 4


@cuda.jit
def option_prices(out, spot, years):
    i = cuda.grid(1)
    if i < out.size:
        spread = 0.3 * math.sqrt(years[i])
        d = (math.log(spot[i]) + 0.065 * years[i]) / spread
        discount = math.exp(-0.02 * years[i])
        out[i] = spot[i] * (1 + math.tanh(0.8 * d)) - discount * (1 + math.tanh(0.8 * (d - spread)))


@cuda.jit
def life(out, cells):
    i, j = cuda.grid(2)
    rows, columns = cells.shape
    if i < rows and j < columns:
        around = -cells[i, j]
        for di in range(-1, 2):
            for dj in range(-1, 2):
                around += cells[(i + di) % rows, (j + dj) % columns]
        out[i, j] = around == 3 or (around == 2 and cells[i, j] == 1)


@cuda.jit
def nbody(out, bodies):
    i = cuda.grid(1)
    if i >= len(bodies):
        return
    pull = float32(0)
    for j in range(len(bodies)):
        dx, dy = bodies[j, 0] - bodies[i, 0], bodies[j, 1] - bodies[i, 1]
        square = dx * dx + dy * dy + float32(0.01)
        pull += dx * bodies[j, 2] / (square * math.sqrt(square))
    out[i] = pull


@cuda.jit
def search(out, table, wanted):
    i = cuda.grid(1)
    low, high = 0, table.size
    while low < high:
        middle = (low + high) // 2
        if table[middle] < wanted[i]:
            low = middle + 1
        else:
            high = middle
    out[i] = low


@cuda.jit
def row_sums(out, x):
    row, lane = cuda.grid(1) // 32, cuda.laneid
    total = float32(0)
    for k in range(lane, x.shape[1], 32):
        total += x[row, k]
    for step in (16, 8, 4, 2, 1):
        total += cuda.shfl_down_sync(0xFFFFFFFF, total, step)
    if lane == 0:
        out[row] = total


@cuda.jit
def median(out, x):
    i = cuda.grid(1)
    if i < out.size:
        window = cuda.local.array(7, float32)
        for k in range(7):
            window[k] = x[i + k]
        for end in range(6, 2, -1):
            for k in range(end):
                window[k], window[k + 1] = min(window[k], window[k + 1]), max(window[k], window[k + 1])
        out[i] = window[3]


@cuda.jit
def blur(out, x, weights):
    j, i = cuda.grid(2)
    total = float32(0)
    for di in range(5):
        for dj in range(5):
            row, column = min(max(i + di - 2, 0), x.shape[0] - 1), min(max(j + dj - 2, 0), x.shape[1] - 1)
            total += weights[di, dj] * x[row, column]
    out[i, j] = total


def cases() -> Iterator[tuple]:
    n, square = 2**17, (512, 512)
    yield matmul_tiled, (16, 16), (16, 16), [zeros(256, 256), random(256, 256), random(256, 256)]
    yield block_sum, 512, 256, [zeros(512), random(4 * n)]
    yield transpose, (16, 16), (32, 8), [zeros(*square), random(*square)]
    yield histogram, 64, 256, [np.zeros(256, np.int32), (random(n) * 256).astype(np.uint8)]
    yield (
        option_prices,
        n // 128,
        128,
        [np.zeros(n), random(n) + np.float64(0.5), random(n) + np.float64(0.1)],
    )
    yield life, (32, 32), (16, 16), [np.zeros(square, np.int32), (random(*square) < 0.3).astype(np.int32)]
    yield nbody, 8, 128, [zeros(1000), random(1000, 3)]
    yield search, n // 256, 256, [np.zeros(n, np.int32), np.sort(random(4096)), random(n)]
    yield row_sums, 256, 128, [zeros(1024), random(1024, 200)]
    yield median, n // 256 + 1, 256, [zeros(n + 10), random(n + 16)]
    yield blur, (16, 64), (32, 8), [zeros(*square), random(*square), random(5, 5)]


def milliseconds(launch: Callable[[], None]) -> float:
    began = time.thread_time()
    for _ in range(LAUNCHES):
        launch()
    return (time.thread_time() - began) * 1000 / LAUNCHES


def prepared(kernel, grid, block, arrays, schedule: str) -> tuple[Callable[[], None], np.ndarray]:
    """A launch, and what the first one gave."""
    os.environ["CUDA_JIT_SCHEDULE"] = schedule
    launcher, moved = cuda.jit(kernel.py_func)[grid, block], [cuda.to_device(array) for array in arrays]
    launcher(*moved)
    return (lambda: launcher(*moved)), moved[0].copy_to_host()


def main() -> None:
    os.environ |= {"CUDA_JIT_DEVICE": "cpu", "CUDA_JIT_RESPECIALIZE": "always"}
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    print(f"{'kernel':16}{'scalar ms':>10}{'SIMD ms':>10}{'ratio':>7}")
    ratios = []
    for case in cases():
        (scalar, expected), (simd, found) = prepared(*case, "off"), prepared(*case, "simd")
        np.testing.assert_array_equal(found, expected)
        rounds = [(milliseconds(scalar), milliseconds(simd)) for _ in range(ROUNDS)]
        before, after = map(min, zip(*rounds, strict=True))
        ratios.append(after / before)
        print(f"{case[0].__name__:16}{before:10.3f}{after:10.3f}{ratios[-1]:7.2f}", flush=True)
    print(f"geomean {statistics.geometric_mean(ratios):.2f}")


if __name__ == "__main__":
    main()
