"""From a seed to a kernel that the reference accepts."""

import contextlib
import traceback
from collections import Counter
from dataclasses import replace
from random import Random

from . import reference
from .case import SIGNED, UNSIGNED, Case, Data, Launch, dtype_of
from .data import draw, large_table
from .launches import another_launch, first_launch
from .writing.kernel import FIXED_PARTS, KernelWriter
from .writing.topics import MARK, draw_topics

_OTHER_LAUNCHES = 3


def _tables(random: Random, topics: list[str], launch: Launch) -> dict[str, Data]:
    tables = {}
    if random.random() < (0.6 if "views" in topics else 0.4):
        items = draw(random, dtype_of(random.choice(SIGNED + UNSIGNED)), 6)
        items >>= random.choice((0, 0, 1, 2, 6))  # type: ignore[misc]
        tables["TABLE"] = items.reshape(random.choice(((6,), (6,), (2, 3))))
    if "large table" in topics:
        tables["LARGE"] = large_table(random)
    if "r0" in launch.buffers and random.random() < 0.3:
        tables["RECORDS"] = draw(random, launch.buffers["r0"].dtype, 3)
    return tables


def _marks(case: Case) -> dict[int, str]:
    """The topic of each line that has one."""
    lines = enumerate(case.source.splitlines(), start=1)
    return {number: line.partition(MARK)[2] for number, line in lines if MARK in line}


def _topics_run(case: Case, launch: Launch) -> frozenset[str]:
    """Raises one of the reference's errors if the launch is not well defined."""
    marks = _marks(case)
    return frozenset(marks[line] for line in reference.run(case, launch, frozenset(marks)).reached)


def _parts_at_fault(error: Exception, owners: list[str]) -> set[str]:
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if frame.filename == reference.FILENAME and frame.lineno]
    drawn = [owners[line - 1] for line in lines if owners[line - 1] not in FIXED_PARTS]
    # The fixed parts fail only when the others have used up the steps.
    return set(drawn[-1:] or owners)


def _accepted(seed: int, topics: list[str], launch: Launch, tables: dict[str, Data]) -> Case:
    attempts: Counter[str] = Counter()
    while True:
        source, owners = "", []
        for part, lines in KernelWriter(seed, topics, launch, tables, attempts).parts():
            source += "".join(f"{line}\n" for line in lines)
            owners += [part] * len(lines)
        case = Case(source, tables, [launch])
        try:
            return replace(case, topics=_topics_run(case, launch))
        except reference.ERRORS as error:
            attempts.update(_parts_at_fault(error, owners))


def generate(seed: int) -> Case:
    random = Random(seed)
    topics = draw_topics(random)
    launch = first_launch(random, topics, many_blocks=seed % 10 == 9)
    case = _accepted(seed, topics, launch, _tables(random, topics, launch))
    for _ in range(_OTHER_LAUNCHES):
        other = another_launch(random, launch)
        with contextlib.suppress(*reference.ERRORS):
            topics_run = case.topics | _topics_run(case, other)
            case = replace(case, launches=[*case.launches, other], topics=topics_run)
    return case
