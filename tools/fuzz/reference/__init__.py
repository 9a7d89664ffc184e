"""Runs a kernel's source in Python, and raises for one that is not well defined. It imports no compiler."""

import math
from collections.abc import Callable
from typing import NamedTuple, cast

import numpy as np

from ..case import Case, Launch, View, name_of
from .arrays import Array
from .casts import Number
from .memory import Buffer
from .names import kernel_globals
from .races import Clock, Moment
from .threads import Steps, run_block
from .translate import FILENAME, translate
from .undefined import Invalid

__all__ = ["ERRORS", "FILENAME", "Buffer", "Outcome", "run"]

ERRORS = (Invalid, IndexError, OverflowError, ValueError)  # NumPy and `range` raise the last three


class Outcome(NamedTuple):
    buffers: dict[str, Buffer]
    reached: set[int]  # the watched lines that some thread ran


def run(case: Case, launch: Launch, watched: frozenset[int] = frozenset()) -> Outcome:
    clock = Clock(Moment())
    outcome = Outcome({name: Buffer(clock, data) for name, data in launch.buffers.items()}, set())

    def argument(value: View | np.generic) -> Array | Number:
        if isinstance(value, View):
            return Array.argument(outcome.buffers[value.buffer], value)
        return Buffer(clock, np.array(value)).read(0, name_of(value.dtype))

    names = kernel_globals(launch, clock) | {"reach": outcome.reached.add}
    for name, table in case.tables.items():
        names[name] = Array.whole(Buffer(clock, table), table.shape)
    names.update(case.record_types)
    exec(translate(case.source, watched), names)
    kernel = cast(Callable[..., Steps], names["kernel"])
    arguments = [argument(value) for value in launch.arguments.values()]
    with np.errstate(all="ignore"):
        for block in range(math.prod(launch.grid)):
            run_block(clock, block, [kernel(*arguments) for _ in range(math.prod(launch.block))])
    return outcome
