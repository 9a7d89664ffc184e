"""Compiles the candidates for one hot shape in the background, and has its launches time them."""

import functools
import time
from collections.abc import Callable

import cuda_codegen
from cuda_codegen import ScheduleError
from cuda_dispatch import Contender, LaunchError
from cuda_jit.cache.findings import PLAIN
from cuda_jit.variants import background
from cuda_jit.variants.contest import Contest
from cuda_jit.variants.hot_shape import HotShape

# A loop that never waits would queue all its launches before any time is known. So for a while, the host
# runs only this far ahead of the device.
AHEAD_SECONDS, LEAST_AHEAD = 0.03, 2
PACED_SECONDS = 5.0


class Tuning:
    """Its public methods need the `choosing` lock, but for `wait_for_compiles`."""

    def __init__(self, shape: HotShape, uses_schedules: bool) -> None:
        self._shape, self._uses_schedules = shape, uses_schedules
        self._installed, self._findings = shape.installed, shape.findings
        self._contest = Contest()
        self._contenders: dict[str, Contender] = {}
        self._jobs = 0
        self._has_no_plain = False
        self._trial: int | None = None
        self._order: list[str] = []  # of the trial; a new list for each
        self._began = time.monotonic()

    def start(self) -> None:
        self._jobs += 1  # nothing is settled until all jobs are submitted
        for schedule in sorted(self._shape.variants, key=lambda each: each != self._findings.schedule):
            self._enter(schedule)
        self._submit(functools.partial(self._compile, PLAIN))
        if self._uses_schedules:
            self._submit(self._propose)
        self._end_job()

    def pause(self) -> None:
        if self._trial is not None:
            self._installed.cancel_trial(self._trial)
        self._trial, self._order = None, []

    def resume(self) -> None:
        if self._trial is None:
            self._began = time.monotonic()
            self._advance()

    def wait_for_compiles(self) -> None:
        background.wait_until(lambda: not self._jobs)

    # In the background

    def _submit(self, work: Callable[[], None], rank: int = 0) -> None:
        def job() -> None:
            try:
                work()
            except Exception as error:  # the launches go on with the variants that they have
                self._installed.note_failure(error)
            with self._installed.choosing:
                self._end_job()

        with self._installed.choosing:
            self._jobs += 1
        background.submit(job, rank)

    def _propose(self) -> None:
        installed, findings = self._installed, self._findings
        if findings.proposal is None:
            findings.proposal = cuda_codegen.propose(installed.program, findings.facts, installed.machine)
            with installed.choosing:
                self._shape.save()
        # Every hot kernel's best guess is compiled before the second guess of any.
        for rank, schedule in enumerate(findings.proposal.schedules):
            self._submit(functools.partial(self._compile, schedule), rank)

    def _compile(self, schedule: str) -> None:
        try:
            self._shape.build(schedule)
        except Exception as error:
            if schedule == PLAIN:
                self._has_no_plain = True
            elif isinstance(error, ScheduleError | LaunchError):
                return
            raise
        with self._installed.choosing:
            self._enter(schedule)

    def _enter(self, schedule: str) -> None:
        if schedule not in self._contenders:
            variant = self._shape.variants[schedule]
            self._contenders[schedule] = self._installed.contender(
                variant.function, variant.facts, variant.launch
            )
            self._contest.enter(schedule)

    def _end_job(self) -> None:
        self._jobs -= 1
        if len(set(self._order)) <= 1:  # a trial that compares goes on, and its end takes the next step
            self.pause()
            self._advance()

    # On any thread

    def _timed(self, order: list[str], seconds: list[float]) -> None:
        with self._installed.choosing:
            if order is self._order:
                self._trial, self._order = None, []
                self._contest.record(order, seconds)
                self._advance()

    def _advance(self) -> None:
        """Serves the leader, and settles on it or starts the next trial."""
        contest, findings = self._contest, self._findings
        if findings.is_settled:
            return
        if self._has_no_plain:  # so no schedule can be shown to be a gain
            findings.schedule, findings.is_settled = PLAIN, True
            self._shape.serve()
            return
        if not contest.alive:
            return
        findings.is_settled = not self._jobs and len(contest.alive) == 1
        # A schedule gets ordinary launches only once the device has run it.
        is_proven = contest.leader == PLAIN or contest.seconds_of(contest.leader) > 0
        if findings.is_settled or (is_proven and not self._shape.is_serving(contest.leader)):
            findings.schedule, findings.results = contest.leader, contest.results()
            self._shape.serve()
            self._shape.save()
        if not findings.is_settled and self._shape.is_resident:
            self._start_trial()

    def _start_trial(self) -> None:
        contest = self._contest
        seconds = contest.seconds_of(contest.leader)
        ahead = max(LEAST_AHEAD, int(AHEAD_SECONDS / seconds)) if seconds else LEAST_AHEAD
        self._order = contest.plan()
        # With nothing to compare, the leader is timed only now and then, to keep the host in step.
        is_alone = len(contest.alive) == 1 and seconds > 0
        self._trial = self._installed.start_trial(
            self._findings.bounds,
            [self._contenders[schedule] for schedule in self._order],
            functools.partial(self._timed, self._order),
            delay=ahead // 2 if is_alone else 0,
            most_ahead=ahead if time.monotonic() - self._began < PACED_SECONDS else 0,
        )
