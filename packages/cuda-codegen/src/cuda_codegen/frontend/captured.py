"""The lists, dicts, ranges and dataclasses that a function captures, as the tuples that stand for them."""

from collections.abc import Callable, Collection
from typing import cast

from cuda_codegen.semantics.data import Datum, Refusal, Static, Tuple
from cuda_codegen.semantics.numbers import Num
from cuda_codegen.semantics.sequences import Range
from cuda_codegen.source.ownership import struct_fields

MOST_ITEMS = 4096  # of a list or a dict


def require_within_limit(count: int) -> None:
    if count > MOST_ITEMS:
        raise Refusal(
            f"a list or a dict has {count} items; the limit is {MOST_ITEMS}",
            "make it a NumPy array, or a cuda.local.array",
        )


def opened(datum: Datum, captured: Callable[[object], Datum]) -> Datum:
    """`datum` is what the builtins make of a value, and they do not know these classes."""
    if isinstance(datum, Tuple):
        return Tuple([opened(item, captured) for item in datum.items], datum.named)
    if not isinstance(datum, Static):
        return datum
    value, cls = datum.value, type(datum.value)
    items: Collection[object]
    if isinstance(value, range):
        bounds = (captured(bound) for bound in (value.start, value.stop, value.step))
        return Range(*(cast(Num, bound) for bound in bounds))
    if isinstance(value, list | frozenset) and cls in (list, frozenset):
        items = value
    elif isinstance(value, dict) and cls is dict:
        items = value.items()
    elif (names := struct_fields(value)) is not None:
        items = [getattr(value, name) for name in names]
    else:
        return datum
    require_within_limit(len(items))
    return Tuple([captured(item) for item in items], cls)
