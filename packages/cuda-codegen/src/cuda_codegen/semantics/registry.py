"""Where the other files of this folder define what kernels can use, once for both front ends.

A builtin is a function that gets the `Code` and the arguments' data, writes operations, and returns a datum.
Its annotations say which data it takes. It may also return None, to leave the call to the next one.
"""

import functools
import inspect
from collections import defaultdict
from collections.abc import Callable, Container, Hashable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar, cast

from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.data import NONE, Datum, KindError, Refusal, Static, Tuple

Builtin = Callable[..., Datum | None]
Adaptation = Callable[[Code, Hashable, Sequence[Datum]], Datum | None]
_B = TypeVar("_B", bound=Builtin)
_A = TypeVar("_A", bound=Adaptation)


class Attribute(NamedTuple):
    """The key of `datum.name`."""

    owner: type  # of the datum
    name: str


class Method(NamedTuple):
    """The key of `datum.name(...)`. The builtin gets that datum first."""

    owner: type  # of the datum
    name: str
    is_method: bool = True  # so that it differs from the attribute's key


class Direct(NamedTuple):
    """The key of `builtin(*settings, code, *arguments)`, which no Python function stands for."""

    builtin: Builtin
    settings: tuple[Hashable, ...] = ()


class _Entry:
    def __init__(self, function: Builtin) -> None:
        self.function = function

    @functools.cached_property
    def _parameters(self) -> tuple[list[type], int, type | None]:
        """The annotations of those after `code`, how many have no default, and the annotation of `*rest`."""
        _, *listed = inspect.signature(self.function).parameters.values()
        named = [each for each in listed if each.kind is each.POSITIONAL_OR_KEYWORD]
        rest = next((each.annotation for each in listed if each.kind is each.VAR_POSITIONAL), None)
        return [each.annotation for each in named], sum(each.default is each.empty for each in named), rest

    def takes(self, arguments: Sequence[Datum]) -> bool:
        named, required, rest = self._parameters
        if len(arguments) < required or not all(map(isinstance, arguments, named)):
            return False
        return all(rest and isinstance(argument, rest) for argument in arguments[len(named) :])


BUILTINS: dict[Hashable, list[_Entry]] = defaultdict(list)
# The key of a call of an object that no key names, such as a named tuple's class. The builtin gets the
# object, a tuple of the arguments, and a tuple of the keywords as pairs.
CALL = "call"
# Numba has its own of these, and needs none of ours.
NUMBA_HAS: set[Builtin] = set()
# Each may turn a call that no builtin takes into one that some builtin does.
ADAPTATIONS: list[Adaptation] = []
# The same, but ahead of the builtins, which then need not know of a kind: a float16 is widened for them.
INTERCEPTIONS: list[Adaptation] = []
# What `bound` does, by the class of a function that takes keywords and has no stub, such as a ufunc.
BINDERS: dict[type, Callable[[Hashable, Sequence[Datum], Mapping[str, Datum]], Sequence[Datum]]] = {}


def builtin(*keys: Hashable, numba_has_it: bool = False, first: bool = False) -> Callable[[_B], _B]:
    """A key is the Python function, an `Attribute` or a `Method`. Operators are those of `operator`.

    With `first`, it is a special case of a builtin that has been defined already.
    """

    def register(function: _B) -> _B:
        entry = _Entry(function)
        for key in keys:
            BUILTINS[key].insert(0 if first else len(BUILTINS[key]), entry)
        if numba_has_it:
            NUMBA_HAS.add(function)
        return function

    return register


class Intrinsic:
    """A builtin for functions in the kernel language, which call it without `code`."""

    def __init__(self, name: str) -> None:
        self.__name__ = name

    def __call__(self, *arguments: object) -> Any:
        raise NotImplementedError(f"only a kernel can call {self.__name__}")


def intrinsic(function: Builtin) -> Intrinsic:
    """Decorates `function(code, *data)`."""
    key = Intrinsic(function.__name__)
    builtin(key)(function)
    return key


def adaptation(function: _A) -> _A:
    ADAPTATIONS.append(function)
    return function


def interception(numba_has_it: bool = False) -> Callable[[_A], _A]:
    def register(function: _A) -> _A:
        INTERCEPTIONS.append(function)
        if numba_has_it:
            NUMBA_HAS.add(function)
        return function

    return register


def bound(
    key: Hashable,
    arguments: Sequence[Datum],
    keywords: Mapping[str, Datum],
    default: Callable[[object], Datum],
) -> Sequence[Datum]:
    """The arguments in the order of a stub's parameters. Other builtins take theirs by position only."""
    if keywords and type(key) in BINDERS:
        return BINDERS[type(key)](key, arguments, keywords)
    if not inspect.isfunction(key):
        if keywords:
            raise KindError(f"{getattr(key, '__name__', key)}() takes no keywords in a kernel")
        return arguments
    signature = _signature(key)
    if not keywords and len(arguments) == len(signature.parameters):
        return arguments
    try:
        given = signature.bind(*arguments, **keywords).arguments
    except TypeError as error:
        raise KindError(f"{key.__name__}(): {error}") from None
    return [
        given[name] if name in given else default(each.default) for name, each in signature.parameters.items()
    ]


def keywords_in(pairs: Tuple) -> dict[str, Datum]:
    """From the last argument of CALL."""
    items = [cast(Tuple, pair).items for pair in pairs.items]
    return {str(cast(Static, name).value): datum for name, datum in items}


def name_of(key: object) -> str:
    return str(getattr(key, "__name__", None) or getattr(key, "name", key))


def bind_definition(
    key: Hashable,
    function: Builtin,
    whose: str,
    code: Code,
    arguments: Sequence[Datum],
    keywords: Mapping[str, Datum],
) -> inspect.BoundArguments:
    """For a definition that has NumPy's parameters after `code`. `whose` is, say, "for tiles"."""
    signature = _signature(function)
    try:
        return signature.bind(code, *arguments, **keywords)
    except TypeError as error:
        takes = ", ".join(list(signature.parameters)[1:])
        raise Refusal(f"{name_of(key)}(): {error}", f"{whose} it takes {takes}") from None


_signature = functools.cache(inspect.signature)


def try_apply(
    code: Code, key: Hashable, arguments: Sequence[Datum], without: Container[Builtin] = ()
) -> Datum | None:
    """None if no builtin takes these arguments."""
    if promotion := code.promotion:
        code.promotion = None
        try:
            found: Datum | None = promotion.apply(code, key, arguments)
        finally:
            code.promotion = promotion
        return found
    if isinstance(key, Direct):
        return key.builtin(*key.settings, code, *arguments)
    for intercept in INTERCEPTIONS:
        if intercept not in without and (result := intercept(code, key, arguments)) is not None:
            return result
    for entry in BUILTINS.get(key, ()):
        if entry.takes(arguments) and entry.function not in without:
            result = entry.function(code, *arguments)
            if result is not None:
                return result
    for adapt in ADAPTATIONS:
        if (result := adapt(code, key, arguments)) is not None:
            return result
    return None


class Undefined(KindError):
    """No builtin takes these arguments."""

    def __init__(
        self,
        key: object,
        arguments: Sequence[Datum],
        keywords: Mapping[str, Datum] | None = None,
        what: str = "",
    ) -> None:
        kinds = ", ".join(str(argument.kind) for argument in arguments)
        super().__init__(what or f"{getattr(key, '__name__', key)}({kinds}) is not defined")
        self.key, self.arguments, self.keywords = key, arguments, keywords or {}
        self.is_worded = bool(what)  # as a person would say it; frontend/wording.py sees to the others

    @property
    def is_about_none(self) -> bool:
        return any(argument.kind == NONE for argument in self.arguments)


def apply(code: Code, key: Hashable, *arguments: Datum) -> Datum:
    result = try_apply(code, key, arguments)
    if result is None:
        raise Undefined(key, arguments)
    return result
