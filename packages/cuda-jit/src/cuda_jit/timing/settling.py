"""Runs a function until the launches that it makes have their final variants."""

import math
from collections import Counter
from collections.abc import Callable, Sequence

from cuda_codegen import Facts, shape_measures
from cuda_dispatch import Launcher, Signature
from cuda_driver import CaptureError, Context, refuse_in_capture
from cuda_jit import runtime
from cuda_jit.timing.backup import Backup, unrecorded
from cuda_jit.variants import loaded
from cuda_jit.variants.hot import HotShapes
from cuda_jit.variants.installed import widened
from cuda_jit.variants.observing import observed_by

MOST_CALLS = 1000  # a contest needs a few hundred launches at most

_Key = tuple[HotShapes, tuple[int, ...]]  # a signature, and the measures that make a shape


def context_for(operation: str) -> Context:
    """The current context. Raises while a graph is being captured, since timing must wait for the device."""
    refuse_in_capture(operation)
    context = runtime.launch_context()
    if context.device.is_capturing():
        raise CaptureError(f"{operation} waits for the device, so it must come before a graph's capture")
    return context


class _Launches:
    """The shapes that a function launches."""

    def __init__(self, function: Callable[[], object], context: Context) -> None:
        self._function, self._context = function, context
        self.seen: dict[_Key, Facts] = {}
        self._threads: Counter[_Key] = Counter()

    def call(self) -> Counter[_Key]:
        """Calls the function, and gives the threads that it launched with each shape."""
        self._threads = Counter()
        with observed_by(self._note):
            self._function()
        self._context.synchronize()
        return self._threads

    def _note(self, shapes: HotShapes, launcher: Launcher, args: tuple[object, ...]) -> None:
        if not shapes.is_measured:
            return
        installed = shapes.installed
        measures = installed.measure(launcher, args)
        # A launch that is about to be refused must not get a variant that could run it.
        if any(each.admits(measures) and installed.can_run(each, measures) for each in list(installed.all)):
            key = shapes, tuple(measures[name] for name in shape_measures(installed.program))
            self.seen[key] = widened(self.seen.get(key, {}), measures)
            self._threads[key] += math.prod(launcher.griddim) * math.prod(launcher.blockdim)


def _largest(threads: Counter[_Key]) -> list[_Key]:
    """As many of each signature's shapes as can have hot variants together."""
    chosen, counts = [], Counter[HotShapes]()
    for key, _ in threads.most_common():
        counts[key[0]] += 1
        if counts[key[0]] <= loaded.MAX_HOT_VARIANTS:
            chosen.append(key)
    return chosen


def settle(function: Callable[[], object], context: Context) -> None:
    """The function must have run once, so that its first variants are compiled.

    Only shapes that recur are tuned. Two calls also show which integer arguments change.
    """
    launches = _Launches(function, context)
    keys = _largest(launches.call() & launches.call())
    tuned = {key: key[0].tune(launches.seen[key]) for key in reversed(keys)}
    for (shapes, _), shape in tuned.items():
        if shape in shapes.tunings:
            shapes.tunings[shape].wait_for_compiles()
    for _ in range(MOST_CALLS):
        tuned = {
            key: shape for key, shape in tuned.items() if shape.is_resident and not shape.findings.is_settled
        }
        if not tuned:
            return
        launches.seen.clear()
        launches.call()
        tuned = {
            key: shape
            for key, shape in tuned.items()
            if key in launches.seen and shape.covers(launches.seen[key])
        }


def _has_pointer(signature: Signature) -> bool:
    return any(kind[0] == "pointer" or (kind[0] == "tuple" and _has_pointer(kind[2])) for kind in signature)


def optimize(launch: Callable[[], object], signature: Signature, arguments: Sequence[object]) -> None:
    """Settles one launch, and leaves its arrays as they were."""
    context = context_for("optimize()")
    if _has_pointer(signature):
        raise TypeError("optimize() cannot restore what a kernel writes through a pointer: use cuda.timeit")
    backup = Backup(context)
    backup.save(arguments, on_device=False)

    def repeat() -> None:
        backup.restore()  # every launch finds the same data: a counter that ran on could lead out of bounds
        launch()

    def trials() -> None:
        try:
            with observed_by(backup.before_launch):
                launch()
            settle(repeat, context)
        finally:
            backup.restore()

    unrecorded(trials)
