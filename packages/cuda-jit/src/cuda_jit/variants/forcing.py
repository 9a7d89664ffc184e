"""Compiles a hot variant before a launch, as CUDA_JIT_SCHEDULE and CUDA_JIT_RESPECIALIZE=always ask."""

import os
from collections.abc import Mapping

import cuda_codegen
from cuda_codegen import Facts, ScheduleError, shape_measures
from cuda_codegen.embedding import tidy_schedule
from cuda_dispatch import LaunchError
from cuda_jit.cache.findings import PLAIN
from cuda_jit.variants.hot import HotShapes
from cuda_jit.variants.hot_shape import HotShape
from cuda_jit.variants.installed import InstalledVariants, exactly, widened

SETTING = "CUDA_JIT_SCHEDULE"
MEASURED, OFF, EACH = "auto", "off", "each"
_WORDS = {
    **dict.fromkeys(["", MEASURED, "on", "true", "yes"], MEASURED),
    **dict.fromkeys([OFF, "false", "no", "none", "plain"], OFF),
    EACH: EACH,
}


def wanted_schedule() -> int | str:
    """MEASURED, OFF, EACH, a position among the legal schedules, or a schedule."""
    given = os.environ.get(SETTING, "")
    word = given.strip().lower()
    if word in _WORDS:
        return _WORDS[word]
    if word.isdecimal():
        return int(word)
    try:
        return tidy_schedule(word)
    except ScheduleError as error:
        raise ValueError(
            f"{SETTING} is {given!r}; it must be auto, off, each, a number or a schedule: {error}"
        ) from None


class Forcing:
    """Its user holds the lock for compiles."""

    def __init__(self, installed: InstalledVariants, shapes: HotShapes, wanted: int | str, most: int) -> None:
        """With MEASURED or OFF it stands for `always`, which compiles for `most` shapes and no more."""
        self._installed, self._shapes, self._wanted, self._most = installed, shapes, wanted, most
        self._is_always = wanted in (MEASURED, OFF)
        self._seen: dict[tuple[int, ...], Facts] = {}  # by the measures that make a shape
        self._legal: dict[HotShape, list[str]] = {}
        self._failed: set[HotShape] = set()
        self._launches = 0

    def prepare(self, measures: Mapping[str, int]) -> None:
        """Installs the variant for a launch that the kernel, as written, can run."""
        if (shape := self._shape_for(measures)) is None or shape in self._failed:
            return
        try:
            schedule = self._choose(shape, measures)
        except Exception as error:
            if not (self._is_always or isinstance(error, LaunchError)):
                raise  # a fault in a schedule is what the setting is there to find
            self._installed.note_failure(error)
            self._failed.add(shape)
            return
        with self._installed.choosing:
            shape.findings.schedule = schedule
            self._shapes.make_resident(shape)

    def count_launch(self) -> None:
        self._launches += 1

    def _shape_for(self, measures: Mapping[str, int]) -> HotShape | None:
        seen = exactly(measures)
        with self._installed.choosing:
            if shape := self._shapes.find(seen):
                return shape
            if self._is_always:
                return self._shapes.add(seen) if len(self._shapes.all) < self._most else None
            # An integer that changes is not a constant again, or a loop would compile at every step.
            key = tuple(measures[name] for name in shape_measures(self._installed.program))
            self._seen[key] = widened(self._seen.get(key, {}), measures)
            return self._shapes.add(self._seen[key])

    def _choose(self, shape: HotShape, measures: Mapping[str, int]) -> str:
        if shape not in self._legal:
            self._begin(shape)
        legal = self._legal[shape]
        position = self._launches if self._wanted == EACH else self._wanted
        start = position % len(legal) if isinstance(position, int) and legal else 0
        for schedule in legal[start:] + legal[:start]:
            try:
                if shape.build(schedule).admits(measures):
                    return schedule
            except (ScheduleError, LaunchError) as error:
                legal.remove(schedule)
                if schedule == self._wanted:
                    self._installed.note_failure(error)
        shape.build(PLAIN)
        return PLAIN

    def _begin(self, shape: HotShape) -> None:
        installed, findings = self._installed, shape.findings
        self._legal[shape] = []
        if self._is_always and installed.compilation.is_cached:
            # Later processes start with this one. A forced schedule has not been shown to be faster.
            shape.build(PLAIN)
            with installed.choosing:
                shape.save()
        if isinstance(self._wanted, int) or self._wanted in (MEASURED, EACH):
            findings.proposal = cuda_codegen.propose(
                installed.program, findings.facts, installed.machine, forced=True
            )
            self._legal[shape] = list(findings.proposal.schedules)
        elif self._wanted != OFF:
            self._legal[shape] = [self._wanted]
