"""Whole programs, from a new process with an empty cache to its end, with and without schedules. Needs a GPU.

A time includes importing, compiling and choosing a schedule. The two runs of a program must print the same.
"""

import math
import os
import subprocess
import sys
import tempfile
import time

import numpy as np

from cuda_jit import cuda


@cuda.jit
def relax(new, old):
    i, j = cuda.grid(2)
    if 0 < i < old.shape[0] - 1 and 0 < j < old.shape[1] - 1:
        new[i, j] = (old[i - 1, j] + old[i + 1, j] + old[i, j - 1] + old[i, j + 1]) / 4


@cuda.jit
def greatest_change(change, new, old):
    i, j = cuda.grid(2)
    if i < old.shape[0] and j < old.shape[1]:
        cuda.atomic.max(change, 0, abs(new[i, j] - old[i, j]))


def laplace() -> float:
    """Jacobi's method, which looks at its progress now and then."""
    side = 4096
    start = np.zeros((side, side))
    start[0] = 100
    old, new = cuda.to_device(start), cuda.to_device(start)
    launch = (side // 16, side // 16), (16, 16)
    for _ in range(100):
        for _ in range(100):
            relax[launch](new, old)
            old, new = new, old
        greatest_change[launch](change := cuda.zeros(1), new, old)
        if change[0] < 1e-4:
            break
    return change[0]


@cuda.jit
def assign(labels, points, centres):
    i = cuda.grid(1)
    if i < len(points):
        least = math.inf
        for c in range(len(centres)):
            squared = 0.0
            for k in range(points.shape[1]):
                squared += (points[i, k] - centres[c, k]) ** 2
            if squared < least:
                least, labels[i] = squared, c


@cuda.jit
def accumulate(sums, counts, points, labels):
    i = cuda.grid(1)
    if i < len(points):
        cuda.atomic.add(counts, labels[i], 1)
        for k in range(points.shape[1]):
            cuda.atomic.add(sums, (labels[i], k), points[i, k])


def k_means() -> float:
    """The points are whole numbers, so their sums are exact in any order."""
    host = np.random.default_rng(0).integers(0, 256, (2**21, 8)).astype(float)
    points, centres, labels = cuda.to_device(host), host[:32], cuda.zeros(len(host), np.int32)
    launch = len(host) // 256, 256
    for _ in range(500):
        sums, counts = cuda.zeros(centres.shape), cuda.zeros(len(centres), np.int32)
        assign[launch](labels, points, cuda.to_device(centres))
        accumulate[launch](sums, counts, points, labels)
        centres = sums.copy_to_host() / counts.copy_to_host()[:, None]
    return centres.sum()


@cuda.jit
def kick(speeds, places, step):
    i = cuda.grid(1)
    if i < len(places):
        pull = np.zeros(3)
        for j in range(len(places)):
            if j != i:
                apart = places[j] - places[i]
                squared = apart @ apart + 1e-3
                pull += apart * (1 / (squared * math.sqrt(squared)))
        speeds[i] += step * pull


def gravity() -> float:
    count, step = 16384, 1e-5
    places, speeds = cuda.to_device(np.random.default_rng(0).random((count, 3))), cuda.zeros((count, 3))
    for _ in range(600):
        kick[count // 128, 128](speeds, places, step)
        places += speeds * step
    return places.copy_to_host().std()


PROGRAMS = {program.__name__: program for program in (laplace, k_means, gravity)}


def run_alone(name: str, schedule: str) -> tuple[float, bytes]:
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"CUDA_JIT_CACHE_DIR": cache, "CUDA_JIT_SCHEDULE": schedule}
        began = time.perf_counter()
        printed = subprocess.check_output([sys.executable, "-W", "ignore", __file__, name], env=environment)
        return time.perf_counter() - began, printed


def main() -> None:
    if sys.argv[1:]:
        print(PROGRAMS[sys.argv[1]]())
        return
    print(f"{'seconds':12}{'schedules':>10}{'none':>8}")
    for name in PROGRAMS:
        (fast, result), (plain, expected) = run_alone(name, "auto"), run_alone(name, "off")
        assert result == expected, (result, expected)
        print(f"{name:12}{fast:10.2f}{plain:8.2f}")


if __name__ == "__main__":
    main()
