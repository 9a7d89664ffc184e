"""A `functools.partial` or a bound method, as a named tuple: kernels capture and take those already."""

import functools
import types
from typing import NamedTuple

from cuda_codegen.source.ownership import is_helper


class Keyword(NamedTuple):
    name: str
    value: object


class PreparedCall(NamedTuple):
    function: object
    first: tuple[object, ...]
    keywords: tuple[Keyword, ...]


def prepared_call(value: object) -> PreparedCall | None:
    """None for any other value, and for a method of a library's."""
    if isinstance(value, types.MethodType) and is_helper(value.__func__):
        return PreparedCall(value.__func__, (value.__self__,), ())
    if type(value) is functools.partial:
        return PreparedCall(value.func, value.args, tuple(Keyword(*pair) for pair in value.keywords.items()))
    return None
