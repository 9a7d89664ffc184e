"""Compiles off the launching thread, several jobs at a time where there are cores for that."""

import atexit
import contextlib
import heapq
import itertools
import os
import sys
import threading
from collections.abc import Callable

from cuda_codegen.embedding import forks_held, stages_announced

MOST_WORKERS = 4
# Our own passes hold the GIL, so side by side all would end late. They run in turn, the most urgent first,
# and the next job begins when one reaches a stage that needs no GIL.
_STAGES_WITHOUT_GIL = ("NVVM", "LLVM")
# Each launch lets go of the GIL, and by default would wait 5 ms to get it back from a compile.
SWITCH_SECONDS = 2e-4

Job = Callable[[], None]


def _usable_cores() -> int:
    if sys.platform == "win32":
        return os.cpu_count() or 1
    return len(os.sched_getaffinity(0))


class _Workers:
    def __init__(self) -> None:
        self._jobs: list[tuple[int, int, Job]] = []
        self._numbers = itertools.count()
        self._is_exiting = False
        self._usual_switch = 0.0
        self.forget_threads()

    def forget_threads(self) -> None:
        """A forked child has none of them. It keeps the jobs that none had begun."""
        self._changed = threading.Condition()
        self._started = self._working = 0
        self._turn: int | None = None  # the thread that may run our passes

    def submit(self, job: Job, rank: int) -> None:
        with self._changed:
            heapq.heappush(self._jobs, (rank, next(self._numbers), job))
            self._start_threads()

    def wait_until(self, is_done: Callable[[], bool]) -> None:
        with self._changed:
            self._start_threads()
            self._changed.wait_for(lambda: is_done() or not self._started)

    def finish(self) -> None:
        """The exit must not catch libNVVM or LLVM at work."""
        with self._changed:
            self._is_exiting = True
            self._changed.wait_for(lambda: not self._working)

    def _start_threads(self) -> None:
        most = min(MOST_WORKERS, max(1, _usable_cores() - 1))
        with contextlib.suppress(RuntimeError):  # no thread can start while the interpreter exits
            while self._started < min(most, self._working + len(self._jobs)) and not self._is_exiting:
                threading.Thread(target=self._work, name="cuda-jit compiler", daemon=True).start()
                self._started += 1

    def _work(self) -> None:
        # A fork waits until no job is left. So no job may wait for a new thread, which it holds up.
        with forks_held(), stages_announced(self._at_stage):
            while job := self._take():
                try:
                    job()
                except Exception as error:  # the other jobs must still run
                    sys.excepthook(type(error), error, error.__traceback__)
                finally:
                    self._end_job()

    def _take(self) -> Job | None:
        with self._changed:
            self._changed.wait_for(lambda: self._turn is None or not self._jobs)
            if self._is_exiting or not self._jobs:
                self._started -= 1
                self._changed.notify_all()
                return None
            if not self._working and sys.getswitchinterval() > SWITCH_SECONDS:
                self._usual_switch = sys.getswitchinterval()
                sys.setswitchinterval(SWITCH_SECONDS)
            self._working += 1
            self._turn = threading.get_ident()
            return heapq.heappop(self._jobs)[2]

    def _at_stage(self, name: str) -> None:
        if name in _STAGES_WITHOUT_GIL:
            self._end_turn()

    def _end_turn(self) -> None:
        with self._changed:
            if self._turn == threading.get_ident():
                self._turn = None
                self._changed.notify_all()

    def _end_job(self) -> None:
        with self._changed:
            self._end_turn()
            self._working -= 1
            if not self._working and self._usual_switch:
                if (
                    abs(sys.getswitchinterval() - SWITCH_SECONDS) < 2e-6
                ):  # or else the program has set its own
                    sys.setswitchinterval(self._usual_switch)
                self._usual_switch = 0.0
            self._changed.notify_all()


_workers = _Workers()
atexit.register(_workers.finish)
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_workers.forget_threads)


def submit(job: Job, rank: int = 0) -> None:
    """Jobs of a lower rank begin first."""
    _workers.submit(job, rank)


def wait_until(is_done: Callable[[], bool]) -> None:
    """Asks after each job, and also returns when none is left."""
    _workers.wait_until(is_done)
