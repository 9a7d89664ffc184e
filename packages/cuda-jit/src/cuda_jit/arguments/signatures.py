"""Signatures in Numba's types. Calling any of these but `of_kernel` imports the compiler."""

import itertools
from typing import Any

from cuda_codegen.embedding import forks_held, read_plain
from cuda_dispatch import Signature, Type


def of_kernel(signature: object) -> Signature:
    """The argument types. A string of numbers and arrays is read without Numba, for a cache hit's sake."""
    plain = read_plain(signature)
    if plain and plain.result in (None, ("none",)):
        return plain.arguments
    args, return_type = parse(signature)
    if return_type is not None and str(return_type) != "none":
        raise TypeError(f"CUDA kernel must have void return type, not {return_type}")
    return from_numba(args)


@forks_held()
def parse(signature: object) -> tuple[tuple[Any, ...], Any]:
    from cuda_codegen import extending

    return extending.parse_signature(signature)


@forks_held()
def to_numba(signature: Signature) -> tuple[Any, ...]:
    from cuda_codegen import extending

    return tuple(map(extending.to_numba, signature))


@forks_held()
def from_numba(args: tuple[object, ...]) -> Signature:
    from cuda_codegen import extending

    return tuple(map(extending.from_numba, args))


def _choices(kind: Type) -> list[Type]:
    if kind[0] == "tuple":
        return [("tuple", kind[1], items) for items in alternatives(kind[2])]
    if kind[0] == "other":
        from numba.core import types

        if isinstance(kind[1], types.Optional):
            return [*_choices(from_numba((kind[1].type,))[0]), ("none",)]
    return [kind]


def alternatives(signature: Signature) -> list[Signature]:
    """A signature for each way to give its `optional` arguments, or leave them None. The first gives all."""
    return list(itertools.product(*map(_choices, signature)))


def show(signature: Signature) -> str:
    return f"({', '.join(map(repr, to_numba(signature)))})"
