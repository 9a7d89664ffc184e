"""Tells the data that the builtins know from those that only the front end does. See `objects/`."""

from cuda_codegen.frontend.alternatives import Either
from cuda_codegen.frontend.heap import Reference
from cuda_codegen.semantics.containers.named_tuples import own_method
from cuda_codegen.semantics.data import Datum, Tuple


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
