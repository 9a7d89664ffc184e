"""Host time of one launch, beside cuLaunchKernel in a C loop. Needs a GPU, nvcc, CuPy and PyTorch.

Host times drift, so the cases take turns, in batches that stay under the driver's queue depth.
"""

import ctypes
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import cupy
import numpy as np
import torch
from harness import MODULE, cuda

BATCH, ROUNDS = 400, 60
Batch = Callable[[], None]


@cuda.jit
def axpy(out, x, y, a):
    out[0] = a * x[0] + y[0]


@cuda.jit
def eight(a, b, c, d, e, f, g, h):
    a[0, 0] = b[0, 0] + c[0, 0] + d[0, 0] + e[0, 0] + f[0, 0] + g[0, 0] + h[0, 0]


@cuda.jit
def fill_three(out, x, y, a):
    out[0] = x[0] = y[0] = a


def own_features(arrays: list[object]) -> dict[str, Batch]:
    """Launches that numba.cuda lacks, and a plain one to compare them with."""
    from launch_instructions import Arrays, of_struct, plain, sized

    return {
        "3 own arrays and an integer": launches(cuda.jit(plain), *arrays, 4),
        "  the integer is a size": launches(cuda.jit(sized), *arrays, 4),
        "  the arrays are a struct": launches(cuda.jit(of_struct), Arrays(*arrays), 4),
    }


def floor() -> Batch:
    with tempfile.TemporaryDirectory() as folder:
        source, library = Path(__file__).with_name("floor.cu"), Path(folder, "floor.so")
        flags = ["-O3", "-arch=native", "-shared", "-Xcompiler", "-fPIC", "-lcuda"]
        subprocess.run(["nvcc", *flags, source, "-o", library], check=True)
        launch_many = ctypes.CDLL(str(library)).launch_many
    array = cupy.ones(1, np.float32)

    def batch() -> None:
        if code := launch_many(BATCH, ctypes.c_void_p(array.data.ptr)):
            raise RuntimeError(f"the C loop failed with error {code}")

    return batch


def launches(kernel, *args: object) -> Batch:
    def batch() -> None:
        for _ in range(BATCH):
            kernel[1, 1](*args)

    return batch


def microseconds(batch: Batch) -> float:
    cuda.synchronize()
    began = time.perf_counter()
    batch()
    return (time.perf_counter() - began) / BATCH * 1e6


def main() -> None:
    makers = {
        "own": lambda shape: cuda.to_device(np.ones(shape, np.float32)),
        "PyTorch": lambda shape: torch.ones(shape, device="cuda"),
        "CuPy": lambda shape: cupy.ones(shape, np.float32),
    }
    cases = {"cuLaunchKernel from C": floor()}
    for kind, make in makers.items():
        cases[f"3 {kind} arrays and a scalar"] = launches(axpy, make(8), make(8), make(8), 2.0)
        cases[f"8 {kind} 2-D arrays"] = launches(eight, *(make((2, 2)) for _ in range(8)))
    cases["3 PyTorch arrays, all written"] = launches(fill_three, *map(makers["PyTorch"], (8, 8, 8)), 2.0)
    if "jit" in MODULE:
        cases |= own_features([makers["own"](8) for _ in range(3)])
    rounds = [list(map(microseconds, cases.values())) for _ in range(ROUNDS if "jit" in MODULE else 5)]
    medians = [statistics.median(column) for column in zip(*rounds, strict=True)]
    print(MODULE, "on", torch.cuda.get_device_name())
    for name, median in zip(cases, medians, strict=True):
        print(f"{name:32}{median:8.2f} us{median / medians[0]:8.2f} x")


if __name__ == "__main__":
    main()
