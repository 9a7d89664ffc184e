"""Shuffles, votes and matches, among all the lanes of a warp or some. Every thread starts each statement."""

from typing import NamedTuple

from ..case import FLOATS, SIGNED, UNSIGNED
from .scope import Lines, indented, kind_of
from .writer import Writer

_ALL_LANES = ("0xFFFFFFFF", "0xFFFFFFFF", "-1")
_EXCHANGED = (*SIGNED, *UNSIGNED, *FLOATS, "int32", "int64", "float32", "bool")
_SOURCES = {
    "shfl_sync": "{0}",
    "shfl_up_sync": "cuda.laneid - {0}",
    "shfl_down_sync": "cuda.laneid + {0}",
    "shfl_xor_sync": "cuda.laneid ^ {0}",
}


class _Group(NamedTuple):
    mask: str  # may name lanes that are absent
    members: str  # the lanes that do take part


def _value(writer: Writer, dtype: str) -> str:
    """Mostly different in each lane."""
    if dtype == "bool":
        return _predicate(writer)
    if writer.chance(0.6):
        return f"{dtype}({writer.signed(0)} + t * {writer.random.choice((1, -5, 2**31 + 9, 2**40 + 1))})"
    return f"{dtype}({writer.of(kind_of(dtype), 1)})"


def _predicate(writer: Writer) -> str:
    choose = writer.random.choice
    return writer.pick(
        (2, lambda: writer.condition(0)),
        (2, lambda: f"((t + {writer.name()}) % {choose((2, 3, 7))} {choose(('==', '!='))} 0)"),
        (1, lambda: f"(u {choose(('<', '>=', '!='))} {choose((1, 5, 16, 31, 32))})"),
    )


def _shuffle(writer: Writer, group: _Group) -> Lines:
    """The result is used only if its lane took part. Past either end of the warp, a lane gets its own."""
    choose = writer.random.choice
    dtype, operation = choose(_EXCHANGED), choose(list(_SOURCES))
    given, source, result = (writer.new_name() for _ in range(3))
    distance = choose((choose((0, 1, 1, 2, 3, 16, 31)), f"{writer.signed(0)} & {choose((3, 31))}"))
    return [
        f"{given} = {distance}",
        f"{source} = {_SOURCES[operation].format(given)}",
        f"{result} = cuda.{operation}({group.mask}, {_value(writer, dtype)}, {given})",
        f"if not 0 <= {source} < 32 or {group.members} >> {source} & 1:",
        *indented(writer.observe(result, kind_of(dtype))),
    ]


def _vote(writer: Writer, group: _Group) -> Lines:
    question = writer.random.choice(("all", "any", "eq"))
    return writer.assign(f"cuda.{question}_sync({group.mask}, {_predicate(writer)})", "bool")


def _ballot(writer: Writer, group: _Group) -> Lines:
    lanes = f"uint32(cuda.ballot_sync({group.mask}, {_predicate(writer)}))"
    value = writer.random.choice((lanes, lanes, f"cuda.popc(uint32({lanes} & cuda.lanemask_lt()))"))
    return writer.assign(f"int64({value})", "signed")


def _match(writer: Writer, group: _Group) -> Lines:
    """Some values differ only in their upper 32 bits."""
    choose = writer.random.choice
    few = f"(t + {writer.name()}) // {choose((1, 3, 64))} % {choose((1, 2, 5))}"
    value = f"{choose((*SIGNED, *UNSIGNED, *FLOATS))}({few} * {choose((1, -1, 2**32))})"
    if writer.chance(0.6):
        return writer.assign(f"int64(uint32(cuda.match_any_sync({group.mask}, {value})))", "signed")
    lanes, same = writer.new_name(), writer.new_name()
    call = f"{lanes}, {same} = cuda.match_all_sync({group.mask}, {value})"
    return [call, *writer.observe(f"int64(uint32({lanes})) * 2 + int64({same})")]


def _reduction(writer: Writer, group: _Group) -> Lines:
    """The usual tree of shuffles, in a device function."""
    choose = writer.random.choice
    dtype = choose(("int32", "int64", "float32", "float64", "float16"))
    operation = choose(("shfl_down_sync", "shfl_xor_sync", "shfl_up_sync"))
    step = [
        f"other = cuda.{operation}(mask, total, distance)",
        f"if members >> ({_SOURCES[operation].format('distance')}) & 1:",
        f"    total = {dtype}({choose(('total + other', 'total + other', 'max(total, other)'))})",
    ]
    if writer.chance(0.5):
        loop = ["distance = 16", "while distance > 0:", *indented([*step, "distance //= 2"])]
    else:
        loop = ["for level in range(5):", *indented(["distance = 1 << level", *step])]
    helper = writer.helper("mask, members, total", [*loop, "return total"])
    return writer.assign(f"{helper}({group.mask}, {group.members}, {_value(writer, dtype)})", kind_of(dtype))


_OPERATIONS = {_shuffle: 5, _vote: 2, _ballot: 2, _match: 2, _reduction: 1.5}


def _operation(writer: Writer, group: _Group) -> Lines:
    (operation,) = writer.random.choices(list(_OPERATIONS), list(_OPERATIONS.values()))
    return operation(writer, group)


def _width(writer: Writer) -> str:
    return f"min({writer.function.block_threads} - u // 32 * 32, 32)"


def _among_all(writer: Writer) -> Lines:
    members = writer.new_name()
    mask = writer.random.choice((*_ALL_LANES, members))
    return [f"{members} = (1 << {_width(writer)}) - 1", *_operation(writer, _Group(mask, members))]


def _in_groups(writer: Writer) -> Lines:
    """Each lane has the mask of its own tile, or of the lanes that have its label."""
    members, size = writer.new_name(), writer.random.choice((2, 8, 16))
    tile = f"{2**size - 1} << (cuda.laneid & {32 - size}) & (1 << {_width(writer)}) - 1"
    labelled = f"int64(uint32(cuda.match_any_sync(-1, (t + {writer.name()}) % 3)))"
    group = _Group(members, members)
    return [f"{members} = {writer.random.choice((tile, labelled))}", *_operation(writer, group)]


def _election(writer: Writer) -> tuple[str, str, Lines]:
    """The names of a predicate and of the lanes in which it holds, and their definitions."""
    chosen, members = writer.new_name(), writer.new_name()
    lines = [f"{chosen} = {_predicate(writer)}", f"{members} = int64(uint32(cuda.ballot_sync(-1, {chosen})))"]
    return chosen, members, lines


def _in_branch(writer: Writer) -> Lines:
    chosen, members, lines = _election(writer)
    return [*lines, f"if {chosen}:", *indented(_operation(writer.nested(), _Group(members, members)))]


def _through_shared_memory(writer: Writer) -> Lines:
    name, dtype = writer.new_name(), writer.random.choice(_EXCHANGED)
    other = f"{name}[u - cuda.laneid + (u + {writer.name()} % 32) % {_width(writer)}]"
    return [
        f"{name} = cuda.shared.array({writer.function.block_threads}, {dtype.replace('bool', 'uint8')})",
        f"{name}[u] = {_value(writer, dtype)}",
        f"cuda.syncwarp({writer.random.choice(('', *_ALL_LANES))})",
        *writer.observe(other, kind_of(dtype)),
    ]


_STATEMENTS = {_among_all: 5, _in_groups: 1.5, _in_branch: 2, _through_shared_memory: 1}


def warp_operations(writer: Writer) -> Lines:
    (statement,) = writer.random.choices(list(_STATEMENTS), list(_STATEMENTS.values()))
    return statement(writer)


def after_some_return(writer: Writer) -> Lines:
    """The mask names lanes that have ended. No barrier can follow."""
    chosen, members, lines = _election(writer)
    lines += [f"if not {chosen}:", "    out[t, 0] = h", "    return"]
    return lines + _operation(writer, _Group(writer.random.choice(_ALL_LANES), members))
