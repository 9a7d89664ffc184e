"""The topics. Each kernel has up to two, beside the statements that all have."""

from functools import partial
from random import Random
from typing import NamedTuple

from . import floats, limits, records, unsigned, views, warps
from .scope import Lines
from .writer import Statement, Writer

MARK = "  # "  # a topic's name follows this, on the first line of each of its statements


class Topic(NamedTuple):
    write: Statement
    weight: float
    statements: int = 2  # at the top level of a kernel whose first topic it is
    nests: bool = True  # whether it may also be inside branches and loops


TOPICS = {
    "unsigned": Topic(unsigned.exact_arithmetic, 3),
    "hashing": Topic(unsigned.hashing, 1.5, statements=1),
    "views": Topic(views.views, 3),
    "large table": Topic(views.large_table, 0.5, statements=1, nests=False),
    "packed records": Topic(records.records, 2),
    "aligned records": Topic(records.records, 1),
    "float16": Topic(partial(floats.halves, "float16"), 1.5),
    "bfloat16": Topic(partial(floats.halves, "bfloat16"), 1.5),
    "complex": Topic(floats.complex_arithmetic, 2),
    "math": Topic(floats.math_functions, 2.5),
    "whole warps": Topic(warps.warp_operations, 1, nests=False),
    "partial warps": Topic(warps.warp_operations, 1.5, nests=False),
    "loop limits": Topic(limits.loop_at_limit, 2, statements=1),
}


def draw_topics(random: Random) -> list[str]:
    """Two topics that share a writer differ in the launch, so a kernel has only one of them."""
    weights = [topic.weight for topic in TOPICS.values()]
    drawn = random.choices(list(TOPICS), weights, k=random.choice((0, 1, 1, 2, 2)))
    return list({TOPICS[name].write: name for name in drawn}.values())


def marked(name: str, writer: Writer) -> Lines:
    first, *others = TOPICS[name].write(writer)
    return [first + MARK + name, *others]
