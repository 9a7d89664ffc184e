"""Compares each variant of generated kernels with a reference, on the device that CUDA_JIT_DEVICE names."""

import argparse
import contextlib
import math
import re
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from .arrays import cases as arrays
from .case import Case, Checks, Failure
from .faults import FAULTS
from .generate import generate
from .gradients import cases as gradients
from .promotion import cases as promotion
from .schedules import generate as for_schedules
from .self_checking import UNDECIDED, SelfChecking
from .shrink import shrink
from .syntax import cases as syntax
from .worker import Patience, Verdict, Worker
from .writing.topics import TOPICS

_PROGRESS_EVERY = 250
# The families that have a reference of their own, by their options.
_FAMILIES = {
    "--small-arrays": (arrays.generate, "small arrays, against NumPy"),
    "--syntax": (syntax.generate, "structs and lists, against Python"),
    "--promotion": (promotion.generate, 'promotion="numpy", against Python and NumPy'),
    "--gradients": (gradients.generate, "gradients, against central differences"),
}
_STEP = re.compile(r"(?:^| )([a-z-]+)")


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m tools.fuzz", description=__doc__)
    add, usual = parser.add_argument, Patience()
    add("start", type=int, help="the first seed")
    add("stop", type=int, nargs="?", help="the seed after the last; without it, one kernel")
    add("--jobs", type=int, default=1, help="the number of processes")
    add("--seconds", type=float, default=math.inf, help="start no kernel after this time")
    add("--front-end", choices=("both", "own", "numba"), default="both", help="both must give the same bits")
    add("--assemble", type=int, default=0, metavar="N", help="compile every Nth for --architecture too")
    add("--architecture", default="sm_90")
    add("--shrink", type=float, default=0, metavar="SECONDS", help="shrink each failure for up to this time")
    add("--failures", type=int, default=math.inf, metavar="N", help="stop after this many")
    add("--patience", type=float, default=usual.compile, metavar="SECONDS", help="the limit for a compile")
    add("--launch-patience", type=float, default=usual.launches, metavar="SECONDS", help="and for launches")
    add("--plant", choices=FAULTS, metavar="FAULT", help="plant this fault in the optimiser")
    family = parser.add_mutually_exclusive_group().add_argument
    for option, (draw, summary) in _FAMILIES.items():
        family(option, dest="family", action="store_const", const=draw, help=summary)
    family(
        "--for-schedules", action="store_true", help="kernels built for the schedules, against no schedule"
    )
    add("--schedules", type=int, default=2, metavar="N", help="run each kernel with up to this many")
    add("--simd", action="store_true", help="the CPU device's SIMD variants, in place of the schedules")
    add("--show", action="store_true", help="print the kernels, and run nothing")
    options = parser.parse_args()
    if options.for_schedules and options.shrink:
        parser.error("--for-schedules does not go with --shrink")
    return options


class _Run:
    def __init__(self, options: argparse.Namespace, seeds: range) -> None:
        self._options, self._seeds = options, iter(seeds)
        self._began = time.monotonic()
        self._verdicts: list[Verdict] = []
        self.failed: list[int] = []

    def work(self) -> None:
        """Takes seeds until none is left. Several threads may."""
        options = self._options
        patience = Patience(options.patience, options.launch_patience)
        with contextlib.closing(Worker(options.plant, patience)) as worker:
            for seed in self._seeds:
                if len(self.failed) >= options.failures or time.monotonic() - self._began > options.seconds:
                    break
                self._check(worker, seed)

    def _check(self, worker: Worker, seed: int) -> None:
        options = self._options
        target = options.architecture if options.assemble and seed % options.assemble == 0 else None
        checks = Checks(options.front_end, target, options.schedules, options.for_schedules, options.simd)
        verdict = worker.check(options.family(seed) if options.family else seed, checks)
        self._verdicts.append(verdict)
        if len(self._verdicts) % _PROGRESS_EVERY == 0:
            print(f"{len(self._verdicts)} checked", flush=True)
        if (failure := verdict.failure) and failure != UNDECIDED:
            self.failed.append(seed)
            print(f"seed {seed}: {failure.kind}: {failure.detail}", flush=True)
            if options.shrink:
                self._shrink(worker, seed, checks, failure)

    def _shrink(self, worker: Worker, seed: int, checks: Checks, failure: Failure) -> None:
        def fails(case: SelfChecking | Case) -> bool:
            found = worker.check(case, checks).failure
            return found is not None and found.kind == failure.kind

        family, seconds = self._options.family, self._options.shrink
        small = family(seed).shrunk(fails, seconds) if family else shrink(generate(seed), fails, seconds)
        print(f"seed {seed}, shrunk:\n{small}\n# {worker.check(small, checks).failure}", flush=True)

    def report(self) -> None:
        if not self._options.family:
            self._report_coverage()
        undecided = sum(verdict.failure == UNDECIDED for verdict in self._verdicts)
        if undecided:
            print(f"{undecided} undecided: {UNDECIDED.detail}")
        passed = len(self._verdicts) - len(self.failed) - undecided
        print(f"{passed} passed, {len(self.failed)} failed, in {time.monotonic() - self._began:.0f} s")

    def _report_coverage(self) -> None:
        print(f"{'topic':16} kernels  failed")
        for topic in for_schedules.TOPICS if self._options.for_schedules else TOPICS:
            used = [verdict for verdict in self._verdicts if topic in verdict.topics]
            print(f"{topic:16} {len(used):7} {sum(1 for verdict in used if verdict.failure):7}")
        scheduled = [verdict.schedules for verdict in self._verdicts if verdict.schedules]
        steps = Counter(step for texts in scheduled for text in texts for step in _STEP.findall(text))
        print(f"{sum(map(len, scheduled))} schedules applied to {len(scheduled)} kernels:", end=" ")
        print(", ".join(f"{step} {count}" for step, count in steps.most_common()))


def main() -> int:
    options = _arguments()
    seeds = range(options.start, options.start + 1 if options.stop is None else options.stop)
    if options.show:
        draw = options.family or generate
        print(*map(for_schedules.generate if options.for_schedules else draw, seeds), sep="\n\n")
        return 0
    run = _Run(options, seeds)
    with ThreadPoolExecutor(options.jobs) as threads:
        for job in [threads.submit(run.work) for _ in range(options.jobs)]:
            job.result()
    run.report()
    return 1 if run.failed else 0


if __name__ == "__main__":
    sys.exit(main())
