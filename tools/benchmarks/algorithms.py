"""cuda.algorithms beside PyTorch and CuPy, and a sweep of the tilings. Needs a GPU.

algorithms.py [--power 26] [--dtype float32]             each algorithm, beside those that are installed
algorithms.py --sweep [--dtype float64] [KERNEL ...]     each candidate for a row of kernels/tiling.py

A time is the wall time of a call, up to a synchronisation. A sweep checks each result first.
"""

import argparse
import importlib
import importlib.util
import os
import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from harness import cuda, rng

from cuda_jit.library.algorithms import counting, reduction, sorting
from cuda_jit.library.algorithms.kernels import tiling
from cuda_jit.library.algorithms.kernels.tiling import Tiling

run = cuda.algorithms
above_half = cuda.jit(device=True)(lambda item: item > 500)
OURS: dict[str, Callable[[Any], Any]] = {
    "reduce": run.reduce,
    "scan": run.scan,
    "select": lambda x: run.select(x, above_half),
    "sort": run.sort,
    "argsort": run.argsort,
    "count": lambda x: run.histogram(x, 256, (0, 1000)),
}
THEIRS: dict[str, dict[str, Callable[[Any, Any], Any]]] = {
    "torch": {
        "reduce": lambda torch, x: x.sum().item(),
        "scan": lambda torch, x: x.cumsum(0, dtype=x.dtype),
        "select": lambda torch, x: x[x > 500],
        "sort": lambda torch, x: x.sort().values,
        "argsort": lambda torch, x: x.argsort(stable=True),
        "count": lambda torch, x: x.histc(256, 0, 1000),
    },
    "cupy": {
        "reduce": lambda cupy, x: x.sum().item(),
        "scan": lambda cupy, x: x.cumsum(dtype=x.dtype),
        "select": lambda cupy, x: x[x > 500],
        "sort": lambda cupy, x: cupy.sort(x),
        "argsort": lambda cupy, x: x.argsort(),
        "count": lambda cupy, x: cupy.histogram(x, 256, (0, 1000)),
    },
}
# For items of 4 bytes. Wider ones get fewer to a thread.
CANDIDATES = {
    "reduce": [(256, 8, 8), (256, 16, 4), (256, 16, 6), (256, 32, 4), (512, 16, 3)],
    "scan": [(128, 32, 8), (256, 16, 6), (256, 24, 5), (256, 32, 4), (256, 48, 3), (512, 32, 2)],
    "select": [(128, 32, 8), (256, 16, 6), (256, 24, 4), (256, 32, 4), (512, 16, 3), (512, 24, 2)],
    "sort": [(256, 16, 4), (256, 20, 4), (256, 24, 3), (256, 32, 2), (384, 20, 2), (512, 14, 2)],
    "argsort": [(256, 12, 4), (256, 14, 4), (256, 18, 3), (256, 18, 2), (384, 10, 3)],
    "count": [(256, 8, 4), (256, 16, 4), (512, 8, 2), (1024, 4, 1)],
}


def microseconds(work: Callable[[], object], seconds: float) -> float:
    """The median of batches of ten calls, after as long again to warm up."""
    work()
    times: list[float] = []
    until = time.perf_counter() + 2 * seconds
    while len(times) < 2 or time.perf_counter() < until:
        cuda.synchronize()
        began = time.perf_counter()
        for _ in range(10):
            work()
        cuda.synchronize()
        times.append((time.perf_counter() - began) * 1e5)
    return statistics.median(times[len(times) // 2 :])


def compare(x: Any, names: list[str]) -> None:
    libraries = {name: importlib.import_module(name) for name in THEIRS if importlib.util.find_spec(name)}
    print(f"{'us':10}{'ours':>10}" + "".join(f"{name:>10}" for name in libraries))
    for name in names:
        times = [microseconds(lambda name=name: OURS[name](x), 1)]
        for title, library in libraries.items():
            view, call = library.from_dlpack(x), THEIRS[title][name]
            times.append(microseconds(lambda: call(library, view), 0.1))  # noqa: B023
        print(f"{name:10}" + "".join(f"{each:10.1f}" for each in times), flush=True)


def sweep(x: Any, name: str) -> None:
    size_class = max(x.itemsize // 4, 1)
    row, want = tiling.TILINGS[name], np.asarray(OURS[name](x))
    column = size_class.bit_length() - 1
    present = row[column]
    for threads, items, blocks in CANDIDATES[name]:
        row[column] = Tiling(threads, max(items // size_class, 1), blocks)
        for made in reduction.reduction_for, sorting._sorter, counting._counter:
            made.cache_clear()
        np.testing.assert_allclose(np.asarray(OURS[name](x)), want, 1e-4 if name in ("reduce", "scan") else 0)
        mark = "  (present)" if row[column] == present else ""
        print(
            f"{name:10}{row[column]!s:44}{microseconds(lambda: OURS[name](x), 0.1):10.1f}{mark}", flush=True
        )
    row[column] = present


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("kernels", nargs="*", default=list(OURS), metavar="KERNEL", help=", ".join(OURS))
    parser.add_argument("--power", type=int, default=26)
    parser.add_argument("--dtype", default="float32")
    parser.add_argument("--sweep", action="store_true")
    arguments = parser.parse_args()
    if arguments.sweep:  # a variant that arrives in the middle would count for one tiling and not another
        os.environ["CUDA_JIT_RESPECIALIZE"] = "0"
    x = cuda.to_device((1000 * rng.random(2**arguments.power)).astype(arguments.dtype))
    print(f"{cuda.get_current_device().name}, 2**{arguments.power} items of {x.dtype}")
    if not arguments.sweep:
        compare(x, arguments.kernels)
    for name in arguments.kernels if arguments.sweep else ():
        sweep(x, name)


if __name__ == "__main__":
    main()
