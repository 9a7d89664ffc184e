"""Kernel time beside CUDA C++ twins, with and without `__restrict__`. Needs a GPU, nvcc and CuPy.

Both sides run on the same buffers, in turn, timed with events. Results are compared before and after
the warm-up. CUDA_MODULE=numba.cuda measures numba-cuda; CUDA_JIT_RESPECIALIZE=0 the first variants.
"""

import argparse
import importlib
import json
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cupy
import numpy as np
from harness import MODULE, Case, cuda

SUITES = ("everyday", "fields", "untuned")


def load_twins(source: str) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "twins.cu").write_text(source)
        subprocess.run(["nvcc", "-O3", "-cubin", "-arch=native", "twins.cu"], cwd=folder, check=True)
        module = cupy.cuda.Module()
        module.load(Path(folder, "twins.cubin").read_bytes())
    return module


def microseconds(launch: Callable[[], None], repeats: int = 10) -> float:
    start, end = cupy.cuda.Event(), cupy.cuda.Event()
    launch()
    start.record()
    for _ in range(repeats):
        launch()
    end.record()
    end.synchronize()
    return cupy.cuda.get_elapsed_time(start, end) * 1000 / repeats


def measure(case: Case, twins: list[Any], warm_up: float) -> dict[str, float]:
    args = [cuda.to_device(arg) if isinstance(arg, np.ndarray) else arg for arg in case.args]
    views = [arg if np.isscalar(arg) else cupy.asarray(arg) for arg in args]
    shape = [tuple(np.atleast_1d(sizes).tolist()) for sizes in (case.grid, case.block)]
    twin_args = (*views, *map(np.int32, case.extra))
    launches = [lambda: case.kernel[case.grid, case.block](*args)]
    launches += [lambda twin=twin: twin(*shape, twin_args) for twin in twins]

    def output(launch: Callable[[], None]) -> Any:
        views[0].fill(0)
        launch()
        return views[0].astype(np.float64)

    def check() -> None:
        error = float(cupy.sqrt(((output(launches[0]) - expected) ** 2).sum() / (expected**2).sum()))
        if not error < 1e-3:
            raise AssertionError(f"the result differs from the twin's by {error:.1e}")

    expected = output(launches[1])
    began = time.perf_counter()
    launches[0]()
    compile_ms = 1000 * (time.perf_counter() - began)
    check()
    began = time.perf_counter()
    while time.perf_counter() - began < warm_up:
        microseconds(launches[0])
    check()
    rounds = [[microseconds(launch) for launch in launches] for _ in range(5)]
    medians = map(statistics.median, zip(*rounds, strict=True))
    return {"compile_ms": compile_ms, **dict(zip(("us", "cpp_us", "restrict_us"), medians, strict=True))}


def run_suite(suite: str, only: list[str], warm_up: float) -> dict[str, dict[str, float]]:
    source = Path(__file__).with_name(f"{suite}.cu").read_text()
    restricted = re.sub(r"(float|double|int|char)\* ", r"\1* __restrict__ ", source)
    modules, rows = [load_twins(source), load_twins(restricted)], {}
    print(f"{suite:20}{'compile ms':>11}{'us':>10}{'C++':>10}{'restrict':>10}{'/ C++':>8}")
    for case in importlib.import_module(suite).cases():
        if (name := case.kernel.py_func.__name__) in (only or [name]):
            row = rows[name] = measure(case, [module.get_function(name) for module in modules], warm_up)
            print(
                "{:20}{:11.0f}{:10.1f}{:10.1f}{:10.1f}{:8.2f}".format(
                    name, *row.values(), row["us"] / row["cpp_us"]
                )
            )
    if ratios := [row["us"] / row["cpp_us"] for row in rows.values()]:
        print(f"geomean {statistics.geometric_mean(ratios):.3f}, worst {max(ratios):.2f}")
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernels", nargs="*", help="run only these")
    parser.add_argument("--suite", choices=SUITES, action="append")
    parser.add_argument("--warm-up", type=float, default=1, help="seconds for each kernel")
    parser.add_argument("--json", type=Path, help="write the figures here, for chart.py")
    options = parser.parse_args()
    print(MODULE, "on", cupy.cuda.runtime.getDeviceProperties(0)["name"].decode())
    results = {suite: run_suite(suite, options.kernels, options.warm_up) for suite in options.suite or SUITES}
    if options.json:
        options.json.write_text(json.dumps(results, indent=1))


if __name__ == "__main__":
    main()
