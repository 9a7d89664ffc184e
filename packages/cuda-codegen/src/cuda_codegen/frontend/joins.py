"""Where several ways meet: gives each variable one kind, and a phi for each of its parts that differs."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from cuda_codegen.ir.ops import Block, Construct, Phi
from cuda_codegen.ir.values import Value
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.data import Datum, Kind, convert, join, zero_of

Variables = dict[str, Datum]
RESULT = "<result>"  # a name for the value of an expression or a function, which no variable can have


class Way(NamedTuple):
    """A block that still lacks its last operation, and the variables there."""

    block: Block
    variables: Variables


def kinds_of(names: Iterable[str], ways: Sequence[Way]) -> dict[str, Kind]:
    """For the variables that some way has assigned."""
    found = {}
    for name in names:
        if kinds := [way.variables[name].kind for way in ways if name in way.variables]:
            found[name] = functools.reduce(join, kinds)
    return found


def parts_along(code: Code, way: Way, kinds: Mapping[str, Kind]) -> list[Value]:
    """Converts the variables at the end of a way. One that it has not assigned is zero, as in Numba."""
    parts: list[Value] = []
    with code.inside(way.block):
        for name, kind in kinds.items():
            datum = way.variables.get(name)
            parts += (zero_of(code, kind) if datum is None else convert(code, datum, kind)).parts()
    return parts


def assembled(code: Code, kinds: Mapping[str, Kind], parts: Iterable[Value]) -> Variables:
    remaining = iter(parts)
    return {name: kind.assemble(code, remaining) for name, kind in kinds.items()}


def meet(code: Code, construct: Construct, ways: Sequence[Way], names: Sequence[str]) -> Variables:
    """Ends each way, of which there is at least one, with a break out of `construct`, the last operation."""
    first = ways[0].variables
    kinds = kinds_of(
        [name for name in names if any(way.variables.get(name) is not first.get(name) for way in ways)], ways
    )
    columns = zip(*[parts_along(code, way, kinds) for way in ways], strict=True)
    blocks = [way.block for way in ways]
    parts = [
        values[0]
        if all(value is values[0] for value in values)
        else code.append(Phi(values[0].type, values, blocks))
        for values in columns
    ]
    for block in blocks:
        with code.inside(block):
            code.leave(construct)
    return first | assembled(code, kinds, parts)
