"""The kernels that are compiled for the values of a launch, and not only for its types."""

import contextlib
import types
import weakref
from collections.abc import Iterable

from cuda_codegen import LaunchSizes, Size, Source
from cuda_dispatch import Signature, Type
from cuda_jit.cache.describe import Uncertain
from cuda_jit.cache.key import key_of


def with_sizes(signature: Signature, sizes: Iterable[Size]) -> Signature:
    """The sizes that a kernel takes from its launch follow the types of its arguments."""
    listed = tuple(map(tuple, sizes))
    return (*signature, ("sizes", listed)) if listed else signature


def without_sizes(signature: Signature) -> tuple[Signature, LaunchSizes]:
    """The arguments' types, and the sizes as a launch would offer them."""
    if not signature or signature[-1][0] != "sizes":
        return signature, {}
    sizes = map(Size._make, signature[-1][1])
    return signature[:-1], {(size.parameter, size.axis): size.value for size in sizes}


def for_native(sizes: Iterable[Size]) -> list[int]:
    """The native dispatcher holds a uint64 as the int64 of the same bits."""
    signed = ((size.parameter, size.axis, (size.value + 2**63) % 2**64 - 2**63) for size in sizes)
    return [number for row in signed for number in row]


def without_weakness(signature: Signature) -> Signature:
    """Under Numba's rules a Python float is a float64 like any other."""
    return tuple(map(_plain, signature))


def _plain(kind: Type) -> Type:
    if kind[0] == "tuple":
        return "tuple", kind[1], without_weakness(kind[2])
    return ("scalar", kind[1]) if kind[0] == "weak" else kind


def has_values(signature: Signature) -> bool:
    """Whether a kernel of this signature serves only some values of its arguments."""
    return any(
        has_values(kind[2]) if kind[0] == "tuple" else kind[0] in ("sizes", "static", "static number")
        for kind in signature
    )


class KnownFunctions:
    """A `lambda` in a loop is a new function each time. The first stands for those that compile the same."""

    def __init__(self) -> None:
        self._by_content: dict[tuple[types.CodeType, str], types.FunctionType] = {}
        self._twins: weakref.WeakKeyDictionary[types.FunctionType, types.FunctionType] | None = None

    def replaced(self, signature: Signature) -> Signature:
        return tuple(map(self._replaced, signature))

    def _replaced(self, kind: Type) -> Type:
        if kind[0] == "tuple":
            return "tuple", kind[1], self.replaced(kind[2])
        if kind[0] == "static" and isinstance(kind[1], types.FunctionType):
            return "static", self._twin(kind[1]), kind[2]
        return kind

    def _twin(self, function: types.FunctionType) -> types.FunctionType:
        if self._twins is None:
            self._twins = weakref.WeakKeyDictionary()
        if function not in self._twins:
            twin = function
            with contextlib.suppress(Uncertain, OSError):
                content = function.__code__, key_of(Source(function), ()).digest
                twin = self._by_content.setdefault(content, function)
            self._twins[function] = twin
        return self._twins[function]
