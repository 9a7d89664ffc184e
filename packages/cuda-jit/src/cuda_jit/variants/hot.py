"""Which launches of a signature get hot variants, and which of those make room for others."""

from collections import Counter
from collections.abc import Mapping
from typing import TYPE_CHECKING

import cuda_codegen
from cuda_codegen import Facts, ScheduleError, hot_facts, shape_measures
from cuda_codegen.embedding import estimated_seconds
from cuda_dispatch import LaunchError
from cuda_jit.cache.findings import PLAIN, Findings
from cuda_jit.variants.hot_shape import HotShape
from cuda_jit.variants.installed import InstalledVariants, exactly

if TYPE_CHECKING:
    from cuda_jit.variants.tuning import Tuning

LOADED_AT_START = 4  # of the shapes on disk; the others are loaded when they are hot again
MOST_SHAPES = 64  # that launches can have compiled, without being asked to
SHAPES_FOR_EACH_DOUBLING = 8  # of the time for which a new shape must run
LARGE_SECONDS = 0.3  # about what it takes to find and compile a schedule
SMALL_SIZE = 2.0**32  # in threads times bytes; a smaller launch is not worth an estimate of its time


class HotShapes:
    def __init__(self, installed: InstalledVariants, most_resident: int, uses_schedules: bool) -> None:
        self.all: list[HotShape] = []  # the latest first
        self.installed, self._most_resident, self._uses_schedules = installed, most_resident, uses_schedules
        self.is_measured = False  # whether its variants are chosen by measuring
        self.tunings: dict[HotShape, Tuning] = {}
        self._hot_seconds = 0.0
        self._compiled = 0
        self._reports: Counter[frozenset[object]] = Counter()  # of the shapes that have not run long enough

    @property
    def _model(self) -> str:
        """A winner on one model of GPU need not win on another, or on a part of the same one."""
        model = f"{self.installed.context.device.name}, {self.installed.machine.multiprocessors}"
        return model if self._uses_schedules else f"{model}, no schedules"

    def watch(self, hot_seconds: float) -> None:
        """Starts with what earlier processes found, and looks out for more."""
        installed, self._hot_seconds = self.installed, hot_seconds
        self.is_measured = True
        history = installed.compilation.history(installed.target, self._model)
        self.all = [HotShape(installed, findings, self._model) for findings in history.findings]
        with installed.choosing:
            for shape in reversed(self.all[:LOADED_AT_START]):
                if shape.load_stored():
                    self.make_resident(shape)
        installed.watch(shape_measures(installed.program), hot_seconds)
        if self._uses_schedules:
            installed.watch_size(max(SMALL_SIZE, 2 * history.examined_size))

    def _recall(self, shape: HotShape) -> bool:
        """Whether it has a variant, in memory or on disk, or is being given one."""
        if shape.variants or shape in self.tunings or shape.load_stored():
            return True
        shape.findings.is_settled = False  # the cache may have lost the winner's code
        return False

    def find(self, seen: Facts) -> HotShape | None:
        return next((shape for shape in self.all if shape.covers(seen)), None)

    def add(self, seen: Facts) -> HotShape:
        findings = Findings(hot_facts(self.installed.program, seen), seen["shared.bytes"][1])
        self.all.insert(0, shape := HotShape(self.installed, findings, self._model))
        return shape

    def make_resident(self, shape: HotShape) -> None:
        """In place of the shape that has gone unused for longest, if there is no room."""
        others = [other for other in reversed(self.all) if other.is_resident and other is not shape]
        if len(others) >= self._most_resident:
            unused = min(others, key=HotShape.last_used)
            unused.is_resident = False
            unused.serve()
            if unused in self.tunings:
                self.tunings[unused].pause()
        shape.is_resident = True
        shape.serve()

    def became_hot(self, seen: Facts) -> None:
        with self.installed.choosing:
            if self.find(seen) or self._has_earned_a_compile(seen):
                self.tune(seen)

    def _has_earned_a_compile(self, seen: Facts) -> bool:
        """Each few shapes double the price of the next, so a sweep over shapes cannot use them all up."""
        if self._compiled >= MOST_SHAPES:
            return False
        watched = shape_measures(self.installed.program)
        key = frozenset((name, seen[name]) for name in watched)
        if len(self._reports) > MOST_SHAPES:
            self._reports.clear()
        self._reports[key] += 1
        if self._reports[key] < 2 ** (self._compiled // SHAPES_FOR_EACH_DOUBLING):
            self.installed.watch(watched, self._hot_seconds)
            return False
        del self._reports[key]
        self._compiled += 1
        return True

    def tune(self, seen: Facts) -> HotShape:
        """Sees to it that these launches have a hot variant, or are on their way to one."""
        from cuda_jit.variants.tuning import Tuning

        with self.installed.choosing:
            shape = self.find(seen) or self.add(seen)
            if not shape.is_resident:
                self._recall(shape)
                self.make_resident(shape)
                shape.save()
            if shape in self.tunings:
                self.tunings[shape].resume()
            elif not shape.findings.is_settled:
                self.tunings[shape] = Tuning(shape, self._uses_schedules)
                self.tunings[shape].start()
        return shape

    def before_large_launch(self, measures: Mapping[str, int], size: float) -> None:
        """Compiles the model's best guess now, if the launch would take longer than that."""
        installed = self.installed
        try:
            if estimated_seconds(installed.program, measures, installed.machine) < LARGE_SECONDS:
                installed.compilation.store_examined_size(installed.target, self._model, size)
            else:
                self._guess(exactly(measures))
        except Exception as error:  # the launch goes on with the variant that it has
            installed.note_failure(error)

    def _guess(self, seen: Facts) -> None:
        installed = self.installed
        with installed.choosing:
            shape = self.find(seen) or self.add(seen)
            if self._recall(shape):
                self.make_resident(shape)
                return
        findings = shape.findings
        findings.proposal = cuda_codegen.propose(installed.program, findings.facts, installed.machine)
        for schedule in [*findings.proposal.schedules, PLAIN]:
            try:
                shape.build(schedule)
            except (ScheduleError, LaunchError):
                continue
            with installed.choosing:
                if shape not in self.tunings:  # which another thread may have begun
                    findings.schedule = schedule
                    self.make_resident(shape)
                    shape.save()
            return
