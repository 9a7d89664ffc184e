"""How the reference refuses a kernel."""

from collections.abc import Hashable, Iterable
from typing import TypeVar

_Result = TypeVar("_Result", bound=Hashable)


class Invalid(Exception):
    """The kernel has no single right result, or takes too long."""


class Unspecified:
    """What a shuffle gets from a lane that takes no part. A kernel may hold it, but not use it."""


def agreed(results: Iterable[_Result]) -> _Result:
    """The one result that every allowed rounding gives."""
    first, *others = set(results)
    if others:
        raise Invalid("the result depends on a rounding")
    return first
