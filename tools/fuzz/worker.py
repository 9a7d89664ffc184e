"""Checks cases in another process, since a miscompiled kernel can crash, hang or end the CUDA context."""

import gc
import multiprocessing
import os
import traceback
import warnings
from collections.abc import Sequence
from multiprocessing.connection import Connection
from typing import NamedTuple

from . import faults, reference
from .case import Case, Checks, Failure
from .compare import compare, lower_thresholds
from .generate import generate_with_outcomes
from .schedules.compare import compare_schedules
from .schedules.generate import generate as generate_for_schedules
from .self_checking import SelfChecking

_CASES_PER_PROCESS = 500  # Numba never frees what it compiled
_USUAL = Checks()
_OBJECTS_BETWEEN_COLLECTIONS = 200_000


class Verdict(NamedTuple):
    failure: Failure | None
    topics: frozenset[str] = frozenset()
    schedules: Sequence[str] = ()  # those that applied
    spoils_process: bool = False


class Patience(NamedTuple):
    """In seconds. The reference has run every launch in a few thousand steps, so a long one is spinning."""

    compile: float = 120
    launches: float = 10


class _Launching(NamedTuple):
    """What the process says when it has compiled a case."""

    topics: frozenset[str]
    schedules: Sequence[str]


def _failure_for(error: Exception) -> Failure:
    place = traceback.extract_tb(error.__traceback__)[-1]
    detail = "; ".join([str(error), f"in {place.name}", *getattr(error, "__notes__", ())])
    return Failure(type(error).__name__, detail)


def _judge(connection: Connection, case_or_seed: SelfChecking | Case | int, checks: Checks) -> Verdict:
    if isinstance(case_or_seed, SelfChecking):
        try:  # the launch compiles the kernel, so all of this counts as the compile
            return Verdict(case_or_seed.compare(checks.assemble_for))
        except Exception as error:
            return Verdict(_failure_for(error), spoils_process=True)
    if checks.for_schedules:
        case = case_or_seed if isinstance(case_or_seed, Case) else generate_for_schedules(case_or_seed)
    elif isinstance(case_or_seed, Case):
        case = case_or_seed
        expected = [reference.run(case, launch) for launch in case.launches]
    else:
        case, expected = generate_with_outcomes(case_or_seed)
    launched: list[_Launching] = []

    def before_launching(schedules: Sequence[str]) -> None:
        launched.append(_Launching(case.topics, schedules))
        connection.send(launched[0])

    try:
        if checks.for_schedules:
            failure = compare_schedules(case, checks, before_launching)
        else:
            failure = compare(case, expected, checks, before_launching)
        return Verdict(failure, *launched[0])
    except Exception as error:
        # After an error in a launch, a GPU's context fails every call.
        return Verdict(_failure_for(error), case.topics, spoils_process=bool(launched))


def _serve(connection: Connection, fault: str | None) -> None:
    os.environ["CUDA_JIT_CACHE"] = "0"
    warnings.simplefilter("ignore")
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    lower_thresholds()
    if fault:
        faults.plant(fault)
    while True:
        connection.send(_judge(connection, *connection.recv()))


class _Process:
    def __init__(self, fault: str | None) -> None:
        context = multiprocessing.get_context("spawn")
        self._connection, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs, fault), daemon=True)
        self._process.start()
        theirs.close()
        self.served = 0

    def check(self, case: SelfChecking | Case | int, checks: Checks, patience: Patience) -> Verdict:
        self.served += 1
        stage, seconds = "compile", patience.compile
        topics: frozenset[str] = frozenset()
        try:
            self._connection.send((case, checks))
            while self._connection.poll(seconds):
                message: Verdict | _Launching = self._connection.recv()
                if isinstance(message, Verdict):
                    return message
                stage, seconds, topics = f"launches of {message.schedules}", patience.launches, message.topics
            failure = Failure("hang", f"the {stage} took over {seconds:g} s")
        except (EOFError, ConnectionError):
            failure = Failure("crash", f"the process ended in the {stage}")
        return Verdict(failure, topics, spoils_process=True)

    def kill(self) -> None:
        """This also ends a kernel that still runs."""
        self._process.kill()
        self._process.join()
        self._connection.close()


class Worker:
    """Starts a new process whenever a case has spoilt the last."""

    def __init__(self, fault: str | None, patience: Patience) -> None:
        self._fault, self._patience = fault, patience
        self._process: _Process | None = None

    def check(self, case: SelfChecking | Case | int, checks: Checks = _USUAL) -> Verdict:
        """`case` may be a seed."""
        if self._process is None:
            self._process = _Process(self._fault)
        verdict = self._process.check(case, checks, self._patience)
        if verdict.spoils_process or self._process.served == _CASES_PER_PROCESS:
            self.close()
        return verdict

    def close(self) -> None:
        if self._process:
            self._process.kill()
            self._process = None
