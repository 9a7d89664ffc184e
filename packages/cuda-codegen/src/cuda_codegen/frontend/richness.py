"""Tells the data that the builtins know from those that only the front end does. See `objects/`."""

from cuda_codegen.frontend.alternatives import Either, EitherKind
from cuda_codegen.frontend.heap import Generator, Reference
from cuda_codegen.semantics.containers.named_tuples import own_method
from cuda_codegen.semantics.data import Datum, Kind, Tuple, TupleKind


def is_rich(datum: Datum) -> bool:
    if not isinstance(datum, Tuple):
        return isinstance(datum, Reference | Either)
    if datum.named and (not issubclass(datum.named, tuple) or own_method(datum.named)):
        return True
    return any(map(is_rich, datum.items))


def class_of(datum: Datum) -> type | None:
    """For an object, a struct or a tuple."""
    if isinstance(datum, Tuple):
        return datum.named or tuple
    return datum.cls if isinstance(datum, Reference) else None


def holds_reference(kind: Kind) -> bool:
    if isinstance(kind, TupleKind):
        return any(map(holds_reference, kind.items))
    if isinstance(kind, EitherKind):
        return any(map(holds_reference, kind.options))
    return isinstance(kind, Reference)


def is_generator(datum: Datum) -> bool:
    return isinstance(datum, Tuple) and datum.named is Generator
