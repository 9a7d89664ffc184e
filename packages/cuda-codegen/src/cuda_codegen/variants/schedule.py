"""Schedules as data: how a variant maps the threads of a launch onto the device."""

import math
import re
from collections.abc import Mapping
from typing import NamedTuple

from cuda_codegen.errors import ScheduleError

_STEP = re.compile(r"([a-z-]+)(?:\(([^()]*)\))?")
_AMOUNT = re.compile(r"([a-z]+\d*)=(\d{1,9})")


class Machine(NamedTuple):
    """What the choice of a schedule knows of a GPU. The CPU device has no multiprocessors."""

    multiprocessors: int
    shared_bytes: int = 48 * 1024  # the most that a block can have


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


# The amounts that each step takes; None for the names of axes.
_AMOUNTS: dict[str, tuple[str, ...] | None] = {
    "pad": (),
    "remap": None,
    "coarsen": None,
    "unroll": ("by", "upto"),
    "jam": ("by",),
    "stage": ("depth",),
    "speculate": ("widen",),
    "privatize": ("blocks", "copies", "kb"),
    "gather": (),
    "split-rows": ("threads", "run", "each"),
    "merge": None,
    "merge-blocks": (),
    "fit": ("blocks",),
    "simd": ("x", "y", "z", "all"),
}
_GOES_ONLY_WITH = {
    "jam": {"pad", "remap", "coarsen", "unroll", "speculate", "privatize", "gather", "fit"},
    "split-rows": {"pad", "remap", "unroll", "fit"},
    "merge": {"unroll", "gather", "fit"},
    "merge-blocks": set(),
}
_LARGEST = {"by": 64, "depth": 1024, "copies": 32, "upto": 1024, "widen": 64, "kb": 256}
MOST_THREADS = 1024


def _check(steps: Steps) -> None:
    for name, amounts in steps.items():
        if name not in _AMOUNTS:
            raise ScheduleError(f"a schedule has no step {name!r}: there are {', '.join(_AMOUNTS)}")
        allowed = _AMOUNTS[name]
        for key, amount in amounts.items():
            if allowed is not None and key not in allowed:
                raise ScheduleError(f"the step {name} takes {', '.join(allowed) or 'nothing'}, not {key}")
            if not 1 <= amount <= _LARGEST.get(key, amount):
                raise ScheduleError(f"the step {name} cannot take {key}={amount}")
        if name in _GOES_ONLY_WITH and (others := steps.keys() - _GOES_ONLY_WITH[name] - {name}):
            raise ScheduleError(f"the step {name} does not go with {min(others)}")
    threads = math.prod(steps.get("remap", {}).values()) * steps.get("split-rows", {}).get("threads", 1)
    if threads > MOST_THREADS:
        raise ScheduleError(f"a block can have at most {MOST_THREADS} threads, not {threads}")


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
    _check(steps)
    return steps
