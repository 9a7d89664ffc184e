"""Textbook kernels beside what an expert would call. Needs a GPU and PyTorch.

Both run on the same buffers, timed with events, and must agree before and after the kernel has settled.
"""

import argparse
import functools
import importlib
import json
import statistics
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from harness import MODULE, Data, Job, cuda

SUITES = ("classics", "textbook", "textbook_more", "textbook_untuned")
SIDE = 8192
TOLERANCE = 5e-3  # of the error's norm over the result's; in a search, a few near ties fall the other way
LONG_MICROSECONDS = 5000  # one launch that takes so long is measure enough
torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False


def _mean_microseconds(launch: Callable[[], object], repeats: int) -> float:
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    launch()
    start.record()
    for _ in range(repeats):
        launch()
    end.record()
    end.synchronize()
    return start.elapsed_time(end) * 1000 / repeats


def microseconds(launch: Callable[[], object]) -> float:
    if (once := _mean_microseconds(launch, 1)) > LONG_MICROSECONDS:
        return once
    return statistics.median(_mean_microseconds(launch, 10) for _ in range(5))


def _for_kernel(given: object, argument: Any) -> Any:
    if not isinstance(given, Data):
        return argument
    array = cuda.as_cuda_array(argument)
    return array if given.seen_as is None else array.view(given.seen_as)


class Contest:
    def __init__(self, job: Job, device: str, compiles: bool) -> None:
        self._job = job
        self.args = [torch.from_numpy(a.made()).to(device) if isinstance(a, Data) else a for a in job.args]
        self._initial = [(arg, arg.clone()) for arg in self.args if torch.is_tensor(arg)]
        numbers = [arg.item() if isinstance(arg, np.generic) else arg for arg in self.args]
        expert = torch.compile(job.expert) if job.fuses and compiles else job.expert
        self.kernel_args = list(map(_for_kernel, job.args, self.args))
        self.ours = functools.partial(self._launch, job.kernel[job.grid, job.block], self.kernel_args)
        self.experts = [functools.partial(self._launch, each, numbers) for each in (expert, *job.others)]
        self._expected = self._result(self.experts[0])

    def _launch(self, function: Callable[..., Any], args: list[Any]) -> Any:
        if self._job.cleared is not None:
            self.args[self._job.cleared].zero_()
        return function(*args)

    def _result(self, launch: Callable[[], Any]) -> torch.Tensor:
        for tensor, values in self._initial:
            tensor.copy_(values)
        returned = launch()
        result = (self.args[0] if returned is None else returned).flatten().to(torch.float64, copy=True)
        return result[result > 0].sort().values if self._job.is_unordered else result

    def check(self) -> None:
        error = float((self._result(self.ours) - self._expected).norm() / self._expected.norm())
        if not error < TOLERANCE:
            raise AssertionError(f"the result differs from the expert's by {error:.1e}")


def measure(job: Job, compiles: bool) -> dict[str, float]:
    contest = Contest(job, "cuda", compiles)
    contest.check()
    if hasattr(job.kernel, "optimize"):
        job.kernel.optimize(job.grid, job.block, *contest.kernel_args)
        contest.check()
    return {"us": microseconds(contest.ours), "expert_us": min(map(microseconds, contest.experts))}


def run_suite(suite: str, options: argparse.Namespace) -> dict[str, dict[str, float]]:
    rows = {}
    print(f"{suite:24}{'us':>10}{'expert':>10}{'ratio':>8}")
    for job in importlib.import_module(suite).jobs(SIDE, torch):
        if (name := job.kernel.py_func.__name__) in (options.kernels or [name]):
            ours, expert = rows.setdefault(name, measure(job, not options.eager)).values()
            print(f"{name:24}{ours:10.1f}{expert:10.1f}{ours / expert:8.2f}", flush=True)
            if options.explain:
                print(job.kernel.explain())
    if ratios := [row["us"] / row["expert_us"] for row in rows.values()]:
        print(f"geomean {statistics.geometric_mean(ratios):.2f}, worst {max(ratios):.2f}")
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernels", nargs="*", help="run only these")
    parser.add_argument("--suite", choices=SUITES, action="append")
    parser.add_argument("--eager", action="store_true", help="leave experts of several calls unfused")
    parser.add_argument("--explain", action="store_true", help="print each schedule that was timed")
    parser.add_argument("--json", type=Path, help="write the figures here")
    options = parser.parse_args()
    print(MODULE, "on", cuda.get_current_device().name)
    results = {suite: run_suite(suite, options) for suite in options.suite or SUITES}
    if options.json:
        options.json.write_text(json.dumps(results, indent=1))


if __name__ == "__main__":
    main()
