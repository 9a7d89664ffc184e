"""Takes every call that has a tile among its arguments. Importing this defines all the functions."""

from collections.abc import Hashable, Mapping, Sequence

import numpy as np

from cuda_codegen.semantics.arrays import Array
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.compile_time.sizes import NoConstant
from cuda_codegen.semantics.containers.allocation import Keywords
from cuda_codegen.semantics.data import (
    Datum,
    KindError,
    NeedsConstant,
    NeedsUnrolling,
    Refusal,
    Static,
    Tuple,
)
from cuda_codegen.semantics.registry import (
    CALL,
    INTERCEPTIONS,
    NUMBA_HAS,
    bind_definition,
    keywords_in,
    name_of,
)
from cuda_codegen.semantics.tiles import composed, creation, products, reductions, views  # noqa: F401
from cuda_codegen.semantics.tiles.data import FUNCTIONS, Tile
from cuda_codegen.semantics.tiles.elementwise import apply_ufunc

_NOUNS = {Tile: "a tile", Array: "an array", Tuple: "a tuple"}


def _call(
    code: Code, key: Hashable, arguments: Sequence[Datum], keywords: Mapping[str, Datum]
) -> Datum | None:
    name = name_of(key)
    if key not in FUNCTIONS:
        if isinstance(key, np.ufunc):
            return apply_ufunc(code, key, *arguments, *keywords.values())
        if key is print or str(getattr(key, "__module__", "")).startswith("numpy"):
            raise Refusal(f"{name}() does not take a tile", "store the tile, or take its items by index")
        return None
    bound = bind_definition(key, FUNCTIONS[key], "for tiles", code, arguments, keywords)
    for parameter, given in bound.arguments.items():
        wanted = bound.signature.parameters[parameter].annotation
        if wanted in _NOUNS and not isinstance(given, wanted):
            raise Refusal(f"`{parameter}` of {name}() must be {_NOUNS[wanted]}, not {given.kind}")
    try:
        return FUNCTIONS[key](*bound.args, **bound.kwargs)
    except (Refusal, NeedsUnrolling):
        raise
    except KindError as error:  # Numba's front end has no tiles, and could only say that
        final = NoConstant if isinstance(error, NeedsConstant) else Refusal
        raise final(str(error), error.fix) from None


def call_named(code: Code, callee: Static, arguments: Tuple, keywords: Tuple) -> Datum | None:
    """With the arguments of the builtin CALL."""
    return _call(code, callee.value, arguments.plain().items, keywords_in(keywords.plain()))


def _has_tile(key: object, arguments: Sequence[Datum]) -> bool:
    if key in (np.concatenate, np.stack) and arguments and isinstance(arguments[0], Tuple):
        arguments = arguments[0].items
    return any(isinstance(each, Tile) for each in arguments)


def _intercept(code: Code, key: Hashable, arguments: Sequence[Datum]) -> Datum | None:
    match arguments:
        case [Static() as callee, Tuple() as given, Tuple() as keywords] if key == CALL:
            return call_named(code, callee, given, keywords) if _has_tile(callee.value, given.items) else None
        case [*positional, Keywords() as last] if _has_tile(key, positional):
            return _call(code, key, positional, {name: each.plain() for name, each in last.given.items()})
    return _call(code, key, arguments, {}) if _has_tile(key, arguments) else None


INTERCEPTIONS.insert(0, _intercept)
NUMBA_HAS.add(_intercept)
