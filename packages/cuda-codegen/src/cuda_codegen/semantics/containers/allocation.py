"""The way to the library of small arrays, which only a kernel that uses it imports.

Numba's front end has no small arrays. There, what would make an array is refused.
"""

import importlib
import operator
from collections.abc import Hashable, Mapping, Sequence
from typing import NoReturn, Protocol, cast

import numpy as np

from cuda_codegen.ir.values import Value
from cuda_codegen.language import atomic
from cuda_codegen.semantics.arrays import Array
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.compile_time.constants import CAST, element_named_by
from cuda_codegen.semantics.data import Datum, Kind, KindError, Static, Tuple
from cuda_codegen.semantics.elements import Element
from cuda_codegen.semantics.registry import (
    BINDERS,
    BUILTINS,
    CALL,
    Attribute,
    Method,
    adaptation,
    builtin,
    keywords_in,
)

NO_ALLOCATOR = (
    "this needs to allocate memory, which kernels cannot do: a new array, list, set, dict or string. "
    "Use cuda.local.array, cuda.shared.array, a tuple or an argument, and a loop for an array expression"
)
# Those that only the library has. The front end must know them for methods before it is imported.
METHODS = """argsort astype clip conj conjugate copy cumprod cumsum diagonal dot flatten repeat round
    searchsorted sort squeeze swapaxes take tolist trace""".split()  # noqa: SIM905
ATOMICS = atomic.add, atomic.sub, atomic.max, atomic.min  # which also take an array as the value


class Library(Protocol):
    """small/library.py"""

    def call(
        self, code: Code, key: Hashable, arguments: Sequence[Datum], keywords: Mapping[str, Datum]
    ) -> Datum | None: ...

    def apply_ufunc(
        self, code: Code, ufunc: np.ufunc, inputs: Sequence[Datum], outputs: Sequence[Datum]
    ) -> Datum: ...

    def as_array(self, code: Code, given: Datum, element: Element | None = None) -> Array: ...

    def fitted(self, code: Code, target: Array, sources: Sequence[Datum]) -> tuple[Array, list[Datum]]: ...


def has_small_arrays(code: Code) -> bool:
    """Whether our own front end is at work."""
    return hasattr(code, "run")


def small_arrays() -> Library:
    return cast(Library, importlib.import_module("cuda_codegen.semantics.small.library"))


def refuse_to_allocate(what: str) -> NoReturn:
    raise KindError(f"{what}: {NO_ALLOCATOR}")


class Keywords(Datum):
    """The last argument of a call that has keywords. No builtin takes it, so the library gets the call."""

    def __init__(self, given: Mapping[str, Datum]) -> None:
        self.given = given

    @property
    def kind(self) -> Kind:
        return Static(", ".join(f"{name}={datum.kind}" for name, datum in self.given.items()))

    def parts(self) -> Sequence[Value]:
        return ()

    def plain(self) -> "Keywords":
        return Keywords({name: datum.plain() for name, datum in self.given.items()})


def _with_keywords(key: Hashable, arguments: Sequence[Datum], keywords: Mapping[str, Datum]) -> list[Datum]:
    if isinstance(key, Method) and key.owner is not Array and not arguments[0].kind.tile_element:
        raise KindError(f"{key.name}() takes no keywords in a kernel")
    return [*arguments, Keywords(keywords)]


def _is_numpys(function: object) -> bool:
    return isinstance(getattr(function, "__self__", function), np.ufunc) or str(
        getattr(function, "__module__", "")
    ).startswith("numpy")


@adaptation
def _left_by_the_builtins(code: Code, key: Hashable, arguments: Sequence[Datum]) -> Datum | None:
    if not has_small_arrays(code):
        return None
    if not (_is_numpys(key) or any(isinstance(argument, Array) for argument in arguments)):
        return None
    if arguments and isinstance(last := arguments[-1], Keywords):
        return small_arrays().call(code, key, arguments[:-1], last.given)
    return small_arrays().call(code, key, arguments, {})


@builtin(CALL, numba_has_it=True)
def _numpy_function(code: Code, callee: Static, arguments: Tuple, keywords: Tuple) -> Datum | None:
    if not (has_small_arrays(code) and _is_numpys(callee.value)):
        return None
    return small_arrays().call(code, callee.value, arguments.items, keywords_in(keywords))


@builtin(getattr, numba_has_it=True)
def _method_of_ufunc(code: Code, ufunc: Static, name: Static) -> Static | None:
    is_known = isinstance(ufunc.value, np.ufunc) and name.value in ("reduce", "accumulate", "outer", "at")
    return Static(getattr(ufunc.value, str(name.value))) if is_known and has_small_arrays(code) else None


@builtin(operator.getitem, numba_has_it=True)
def _index_trick(code: Code, owner: Static, index: Datum) -> Datum | None:
    """As in `np.r_[v, 1]`."""
    if not (has_small_arrays(code) and type(owner.value).__module__.startswith("numpy.")):
        return None
    return small_arrays().call(code, owner.value, [owner, index], {})


@builtin(CAST, numba_has_it=True, first=True)
def _cast_items(code: Code, name: Static, items: Array | Tuple) -> Datum | None:
    """As in `np.float32([1, 2, 3])`."""
    if not (has_small_arrays(code) and _is_numpys(name.value) and element_named_by(name.value)):
        return None
    return small_arrays().call(code, np.asarray, [items, name], {})


def _define_atomic(function: Hashable) -> None:
    @builtin(function, numba_has_it=True, first=True)
    def of_each_item(code: Code, array: Array, index: Datum, value: Array) -> Datum | None:
        return (
            small_arrays().call(code, function, [array, index, value], {}) if has_small_arrays(code) else None
        )


for _function in ATOMICS:
    _define_atomic(_function)
BINDERS[Method] = BINDERS[type(np.sum)] = _with_keywords
for _key in (*(Method(Array, name) for name in METHODS), Attribute(Array, "mT")):
    BUILTINS.setdefault(_key, [])
