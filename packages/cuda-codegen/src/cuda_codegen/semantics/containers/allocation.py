"""Refuses what would allocate memory, in words that say what to write instead."""

from typing import NoReturn

from cuda_codegen.semantics.data import KindError

NO_ALLOCATOR = (
    "this needs to allocate memory, which kernels cannot do: a new array, list, set, dict or string. "
    "Use cuda.local.array, cuda.shared.array, a tuple or an argument, and a loop for an array expression"
)


def refuse_to_allocate(what: str) -> NoReturn:
    raise KindError(f"{what}: {NO_ALLOCATOR}")
