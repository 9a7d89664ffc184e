"""Loops that add something up: the optimiser bounds the sum by the number of repeats.

A head is written by the writer of the loop's body, and defines the counter last, so that it cannot use it.
"""

from collections.abc import Callable

from .scope import Lines, indented
from .writer import Statement, Writer

STEPS = (1, 1, 2, 3, -1, -1, -2)
LONG_STEPS = (2**28, 2**29 + 1, 2**30 - 1, 2**31 - 1, 2**31, 2**32 + 1, 2**61, 2**62 + 1, 2**63 - 1)


def _range(writer: Writer) -> str:
    choose, start = writer.random.choice, writer.signed(0)
    step, count = choose(STEPS), writer.random.randint(1, 9)
    long, sign = choose(LONG_STEPS), choose((1, -1))
    stop = max(min(sign * long * count, 2**63 - 1), -(2**63))
    return writer.pick(
        (4, lambda: f"range({count})"),
        (2, lambda: f"range({start} {choose(('%', '&'))} {count})"),
        (2, lambda: f"range(min({writer.extent()}, 20){choose(('', ' - 1, -1, -1'))})"),
        (2, lambda: f"range({start}, {start} + {step * count}, {step})"),
        (1, lambda: f"range({start} % 5, {sign * count}, {writer.name()} | 1)"),
        (2, lambda: f"range({start} % {long}, {stop}, {sign * long})"),
        (1, lambda: f"range(int32({start}), int32({sign * (2**31 - 1)}), int32({sign * (2**29 + 1)}))"),
        (1, lambda: f"range({start}, {writer.name()}, {sign * max(long, 2**61)})"),
    )


def _for_range(writer: Writer) -> Lines:
    items = _range(writer)
    return [f"for {writer.define(assignable=False)} in {items}:"]


def _while_counting(writer: Writer) -> Lines:
    first, step = writer.bounded(1), writer.random.choice((*STEPS, *LONG_STEPS[:4]))
    stop = f"{first} + {step * writer.random.randint(2, 9)}"
    counter = writer.define(assignable=False)
    test = f"{counter} < {stop}" if step > 0 else f"{counter} > {stop}"
    return [f"{counter} = {first}", f"while {test}:", f"    {counter} += {step}"]


def _while_shrinking(writer: Writer) -> Lines:
    first = writer.signed(0)
    counter = writer.define(assignable=False)
    shrink = writer.random.choice((">>= 9", "//= 1000", f"= {counter} // 512 - 1"))
    return [f"{counter} = {first}", f"while {counter} > 0:", f"    {counter} {shrink}"]


def _for_unsigned(writer: Writer) -> Lines:
    choose = writer.random.choice
    ends = (writer.signed(0), choose((2**64 - 1, 2**63 + 5, 2**63 - 1)), choose(LONG_STEPS[-3:]))
    items = ", ".join(f"uint64({end})" for end in ends)
    return [f"for {writer.define('unsigned', assignable=False)} in range({items}):"]


def _for_items(writer: Writer) -> Lines:
    vectors = [array for array in writer.scope.arrays if array.ndim == 1 and "int" in array.dtype]
    if not vectors:
        return _for_range(writer)
    counter, item = writer.define(assignable=False), writer.new_name()
    writer.scope.numbers[f"int64({item})"] = "signed"
    return [f"for {counter}, {item} in enumerate({writer.random.choice(vectors).name}[:9]):"]


_HEADS = {_for_range: 8, _while_counting: 2, _while_shrinking: 1, _for_unsigned: 1, _for_items: 2}


def _any_head(writer: Writer) -> Lines:
    (head,) = writer.random.choices(list(_HEADS), list(_HEADS.values()))
    return head(writer)


def summing_loop(writer: Writer, block: Statement, head: Callable[[Writer], Lines] = _any_head) -> Lines:
    """`block` writes further statements for the body."""
    choose = writer.random.choice
    start = choose(("0", "0", writer.constant(), writer.bounded(1)))
    inner = writer.nested(loop=True)
    total = writer.define()
    opening = head(inner)
    term = inner.pick(
        (3, lambda: inner.bounded(1)),
        (3, lambda: str(choose((1, *LONG_STEPS[:4])))),
        (2, inner.name),
        (1, lambda: inner.load("signed", 1)),
    )
    add = [f"{total} {choose('+++-')}= {term}"]
    if writer.chance(0.25):
        add = [f"if {inner.condition(0)}:", *indented(add)]
    inner.scope.numbers[total] = "signed"
    if writer.chance(0.3):
        inner.scope.variables.append(total)
    others = block(inner) if writer.chance(0.7) else []
    body = choose((add + others, others + add))
    return [f"{total} = {start}", *opening, *indented(body), *writer.observe(total)]
