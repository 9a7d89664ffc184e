"""Unsigned arithmetic without casts: where it has Python's exact value, and where it hashes at 64 bits.

An exact value stays far below 2**63. It is compared only with a constant or a signed value, since a negative
difference wraps beside an unsigned one.
"""

from collections.abc import Sequence
from functools import partial

from ..case import UNSIGNED
from .scope import Lines, indented
from .writer import Writer

_NARROW = UNSIGNED[:3]
_CONSTANTS = (1, 1, 2, 3, 7, 128, 255, 360, 2**16, 2**31, 2**32)
_COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
_MIXERS = (31, 0x100000001B3, 0x2545F4914F6CDD1D, 2**63 - 25, 0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9)


def _narrow(writer: Writer, dtypes: Sequence[str] = _NARROW) -> str:
    arrays = [array for array in writer.scope.arrays if array.dtype in dtypes]
    if arrays and writer.chance(0.5):
        return writer.element(writer.random.choice(arrays), 0)
    return f"{writer.random.choice(dtypes)}({writer.name()}{writer.random.choice(('', ' % 11', ' * 37'))})"


def _exact(writer: Writer, leaves: Sequence[str], depth: int) -> str:
    """The first of the leaves is always used."""
    choose = writer.random.choice
    if depth == 0:
        return leaves[0]
    left = _exact(writer, leaves, depth - 1)

    def right() -> str:
        return choose(leaves[1:] or leaves) if writer.chance(0.7) else _narrow(writer)

    return writer.pick(
        (4, lambda: f"({left} - {right()})"),
        (2, lambda: f"({left} + {right()})"),
        (1, lambda: f"({right()} - {left})"),
        (2, lambda: f"({left} {choose('--+')} {choose(_CONSTANTS)})"),
        (1, lambda: f"({left} * {choose((2, 3, -1, -2))})"),
        (3, lambda: f"({left} {choose(('//', '%'))} {choose((choose(_CONSTANTS), -7, right()))})"),
        (1, lambda: f"divmod({left}, {choose((choose(_CONSTANTS), right()))})[{choose((0, 1))}]"),
        (1, lambda: f"({left} >> {choose((1, 4))})"),
        (1.5, lambda: f"{choose(('abs', 'int'))}({left})"),
        (1, lambda: f"(-({left} {choose('+-')} {right()}))"),  # `-` keeps the width of a bare leaf
        (1, lambda: f"{choose(('min', 'max'))}({left}, {choose((0, 0, -3, 255))})"),
        (1, lambda: f"({left} if {writer.condition(0)} else {choose((right(), 0, -1))})"),
    )


def _shown(writer: Writer, value: str) -> Lines:
    """A cast to int64 would give the same bits for a negative value and for its wrapped twin."""
    choose = writer.random.choice
    other = choose((0, 0, -1, choose(_CONSTANTS), writer.name()))
    return writer.pick(
        (3, lambda: writer.observe(f"float64({value})", "float64")),
        (2, lambda: writer.assign(f"int64({value} {choose(('//', '%'))} {choose((2, 3, 360))})", "signed")),
        (2, lambda: writer.assign(f"({value} {choose(_COMPARISONS)} {other})", "bool")),
        (1, lambda: writer.assign(f"int64(max({value}, 0))", "signed")),
    )


def _directly(writer: Writer, leaves: list[str]) -> Lines:
    return _shown(writer, _exact(writer, leaves, writer.random.randint(1, 3)))


def _product(writer: Writer, leaves: list[str]) -> Lines:
    """That of two uint32 may need all 64 bits."""
    if writer.chance(0.5):
        return _shown(writer, f"({leaves[0]} * {leaves[1]})")
    weighted = f"({_exact(writer, leaves, 1)} * {_narrow(writer, _NARROW[:2])})"
    return _shown(writer, _exact(writer, [weighted, *leaves], 1))


def _through_tuple(writer: Writer, leaves: list[str]) -> Lines:
    pair = f"({_exact(writer, leaves, 1)}, {_exact(writer, leaves[::-1], 1)})"
    if writer.chance(0.5):
        target = writer.new_name()
        items = [f"{target}[0]", f"{target}[1]"]
    else:
        items = [writer.new_name(), writer.new_name()]
        target = ", ".join(items)
    return [f"{target} = {pair}", *_shown(writer, _exact(writer, items, 1))]


def _through_call(writer: Writer, leaves: list[str]) -> Lines:
    inside = writer.in_helper({"int64(m)": "signed", "int64(n)": "signed"})
    first, second = _exact(inside, ["m", "n"], 1), _exact(inside, ["n", "m"], 1)
    returned, item = writer.random.choice(((first, ""), (f"{first}, {second}", "[0]")))
    helper = writer.helper("m, n", [f"return {returned}"])
    call = f"{helper}({_exact(writer, leaves, 1)}, {leaves[1]}){item}"
    return _shown(writer, _exact(writer, [call, *leaves], writer.random.randint(0, 1)))


def _carried(writer: Writer, leaves: list[str]) -> Lines:
    """A variable that starts narrow, or as a constant, and then holds sums and differences."""
    choose, total = writer.random.choice, writer.new_name()
    return [
        f"{total} = {choose((leaves[0], 0))}",
        f"for {writer.new_name()} in range({choose(('3', 't % 4'))}):",
        f"    {total} {choose('+--')}= {_exact(writer, leaves[::-1], writer.random.randint(0, 1))}",
        *_shown(writer, total),
    ]


def _range_of(writer: Writer, leaves: list[str]) -> Lines:
    """Ends that may be below zero. Their types need not be narrow, but their values are small."""
    choose = writer.random.choice
    a, b, counter = writer.new_name(), writer.new_name(), writer.new_name()
    dtype = choose(UNSIGNED)
    lines = [f"{a} = {dtype}({leaves[0]} % 4)", f"{b} = {dtype}({leaves[1]} % 6)"]
    ends = [f"{a} - 1", f"{a} - 1, {a} + 2", f"{b} - 1, {a} - 1, -1", f"{a}, {a} + {b}"]
    if dtype != "uint64":
        ends += [f"{a} - {b}", f"{a} - {b}, {a} + {b}"]
    inner = writer.nested(loop=True)
    body = inner.observe(f"({counter} - {choose((0, 1, 3))}) {choose(('//', '%'))} {choose((2, 5))} + 1")
    if writer.chance(0.2):
        body.append(f"{counter} -= 1")
        return [*lines, f"{counter} = {b} - 1", f"while {counter} >= 0:", *indented(body)]
    return [*lines, f"for {counter} in range({choose(ends)}):", *indented(body)]


def _wide_index(writer: Writer, leaves: list[str]) -> Lines:
    """A uint64 beside constants, at zero or across 2**63."""
    choose, index = writer.random.choice, writer.new_name()
    base = choose((0, 0, 2**63 - 2))
    value = f"({index} {choose('--+')} {choose((1, 1, 2, 5))})"
    return [f"{index} = uint64({leaves[0]} % 4 + uint64({base}))", *_shown(writer, value)]


def _as_index(writer: Writer, leaves: list[str]) -> Lines:
    """A negative difference counts from the end."""
    array = writer.random.choice(writer.scope.arrays)
    first, second = (f"uint8({leaf} % min(len({array.name}), 200))" for leaf in leaves)
    item = f"{array.name}[{first} - {second}{', 0' * (array.ndim - 1)}]"
    return writer.observe(writer.converted(item, array.dtype, "float64"), "float64")


_STATEMENTS = {
    _directly: 3,
    _product: 1,
    _through_tuple: 2,
    _through_call: 2,
    _carried: 2,
    _range_of: 2,
    _wide_index: 1,
    _as_index: 1,
}


def exact_arithmetic(writer: Writer) -> Lines:
    leaves = [writer.new_name(), writer.new_name()]
    lines = [f"{leaf} = {_narrow(writer)}" for leaf in leaves]
    (statement,) = writer.random.choices(list(_STATEMENTS), list(_STATEMENTS.values()))
    return lines + statement(writer, leaves)


def _round(writer: Writer, state: str, word: str) -> str:
    """One step. A difference is cast, unless it comes after a product that has surely wrapped."""
    choose, places = writer.random.choice, writer.random.randint(1, 63)
    mixer = choose(("{}", "{}", "uint64({})")).format(hex(choose(_MIXERS)))
    overflowing = f"({state} | {2**40:#x}) * {choose(_MIXERS[1:]):#x}"
    return choose(
        (
            f"{state} = ({state} ^ {state} >> {places}) * {mixer}",
            f"{state} = ({state} ^ {word}) * {mixer}",
            f"{state} = {state} * {mixer} + {word}",
            f"{state} = {state} << {places} | {state} >> {64 - places}",
            f"{state} = ({overflowing} - {choose((word, mixer, 5))}) >> {places % 16}",
            f"{state} ^= {state} {choose(('<<', '>>'))} {places}",
            f"{state} {choose('+*^')}= {mixer}",
            f"{state} = uint64({choose((f'~{state}', f'{state} - {mixer}', f'{word} - {state}'))})",
        )
    )


def hashing(writer: Writer) -> Lines:
    choose = writer.random.choice
    state, word = writer.new_name(), writer.new_name()
    lines = [
        f"{word} = {choose(UNSIGNED)}({writer.load('unsigned', 0)})",
        f"{state} = uint64({writer.signed(0)})",
    ]
    rounds = [_round(writer, state, word) for _ in range(writer.random.randint(2, 4))]
    match choose(("plain", "call", "tuple")):
        case "call":
            helper = writer.helper(f"{state}, {word}", [*rounds, f"return {state}"])
            rounds = [f"{state} = {helper}({state}, {word})"]
        case "tuple":
            helper = writer.helper(f"{state}, {word}", [*rounds, f"return {state}, {state} >> 32"])
            rounds = [f"{state}, {word} = {helper}({state}, {word})"]
    if writer.chance(0.5):
        rounds = [f"for {writer.new_name()} in range({choose(('3', 't % 3'))}):", *indented(rounds)]
    show = partial(writer.assign, kind="signed")
    shown = writer.pick(
        (2, lambda: show(f"int64({state} {choose(('%', '//'))} {choose((1000, 2**31 - 1, 2**32 + 15))})")),
        (2, lambda: show(f"int64({state} >> {choose((11, 32, 63))})")),
        (1, lambda: show(f"int64({state} {choose(('<', '>='))} {hex(choose(_MIXERS[2:]))})")),
        (1, lambda: writer.observe(f"float64({state})", "float64")),
    )
    return [*lines, *rounds, *shown, *writer.observe(state, "unsigned")]
