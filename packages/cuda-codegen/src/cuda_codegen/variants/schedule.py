"""Schedules as data: how a variant maps the threads of a launch onto the device."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from cuda_codegen.errors import ScheduleError

_STEP = re.compile(r"([a-z-]+)(?:\(([^()]*)\))?")
_AMOUNT = re.compile(r"([a-z]+\d*)=(\d{1,9})")


class Machine(NamedTuple):
    """What the choice of a schedule knows of a GPU. The CPU device has no multiprocessors."""

    multiprocessors: int
    threads_per_multiprocessor: int = 2048
    shared_bytes: int = 48 * 1024


class Remark(NamedTuple):
    """Something that keeps a kernel from being faster. The line is 0 if it is about the whole launch."""

    file: str
    line: int
    text: str


class Proposal(NamedTuple):
    """The schedules that are worth timing for some launches, the most promising first."""

    schedules: list[str]
    remarks: list[Remark]


Steps = Mapping[str, Mapping[str, int]]  # such as {"coarsen": {"x": 4}}


def text_of(steps: Steps) -> str:
    words = []
    for name, amounts in steps.items():
        listed = ",".join(f"{key}={amount}" for key, amount in amounts.items())
        words.append(f"{name}({listed})" if listed else name)
    return " ".join(words)


def steps_of(text: str) -> Steps:
    """Reads `remap(y=32,x=4) coarsen(y=4)`, in any letter case and spacing."""
    tidy = re.sub(r"\s*([(,=])\s*|\s+(?=\))", lambda found: found[1] or "", text.lower().replace("_", "-"))
    steps = {}
    for word in tidy.replace(")", ") ").split():
        step = _STEP.fullmatch(word)
        amounts = [_AMOUNT.fullmatch(each) for each in step[2].split(",")] if step and step[2] else []
        if not step or not all(amounts):
            raise ScheduleError(f"cannot read {word!r} in the schedule {text!r}")
        steps[step[1]] = {amount[1]: int(amount[2]) for amount in amounts if amount}
    return steps
