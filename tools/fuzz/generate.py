"""From a seed to a kernel that the reference accepts."""

import contextlib
import math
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
_MANY_THREADS = 16  # so many see enough data in one other launch, and are slow in the reference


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


def _run(case: Case, launch: Launch) -> reference.Outcome:
    """Raises one of the reference's errors if the launch is not well defined."""
    return reference.run(case, launch, watched=frozenset(_marks(case)))


def _parts_at_fault(error: Exception, owners: list[str]) -> set[str]:
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if frame.filename == reference.FILENAME and frame.lineno]
    drawn = [owners[line - 1] for line in lines if owners[line - 1] not in FIXED_PARTS]
    # The fixed parts fail only when the others have used up the steps.
    return set(drawn[-1:] or owners)


def _accepted(
    seed: int, topics: list[str], launch: Launch, tables: dict[str, Data]
) -> tuple[Case, reference.Outcome]:
    attempts: Counter[str] = Counter()
    while True:
        source, owners = "", []
        for part, lines in KernelWriter(seed, topics, launch, tables, attempts).parts():
            source += "".join(f"{line}\n" for line in lines)
            owners += [part] * len(lines)
        case = Case(source, tables, [launch])
        try:
            return case, _run(case, launch)
        except reference.ERRORS as error:
            attempts.update(_parts_at_fault(error, owners))


def generate_with_outcomes(seed: int) -> tuple[Case, list[reference.Outcome]]:
    """Also gives what the reference made of each launch."""
    random = Random(seed)
    topics = draw_topics(random)
    first = first_launch(random, topics, many_blocks=seed % 10 == 9)
    case, outcome = _accepted(seed, topics, first, _tables(random, topics, first))
    launches, outcomes = [first], [outcome]
    threads = math.prod(first.grid + first.block)
    for _ in range(1 if threads > _MANY_THREADS else _OTHER_LAUNCHES):
        other = another_launch(random, first)
        with contextlib.suppress(*reference.ERRORS):
            outcomes.append(_run(case, other))
            launches.append(other)
    marks = _marks(case)
    topics_run = frozenset(marks[line] for outcome in outcomes for line in outcome.reached)
    return replace(case, launches=launches, topics=topics_run), outcomes


def generate(seed: int) -> Case:
    return generate_with_outcomes(seed)[0]
