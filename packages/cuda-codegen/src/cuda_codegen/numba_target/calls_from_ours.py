"""What Numba says of the calls of device functions that our front end compiles."""

import contextlib
from collections.abc import Sequence

from numba.core import errors, target_extension, types, typing
from numba.core.compiler_lock import global_compiler_lock

from cuda_codegen.frontend.calls import CallKinds
from cuda_codegen.frontend.signatures import Declared
from cuda_codegen.numba_target.adapter.kinds import kind_of, numba_type
from cuda_codegen.numba_target.adapter.opaque import OpaqueKind
from cuda_codegen.numba_target.descriptor import NAME, cuda_target
from cuda_codegen.numba_target.dispatcher import dispatcher_of, read_signature
from cuda_codegen.numba_target.type_system import refined
from cuda_codegen.semantics.arrays import ArrayKind
from cuda_codegen.semantics.data import Kind, KindError, Static, TupleKind
from cuda_codegen.semantics.elements import Element
from cuda_codegen.source.function import Source
from cuda_codegen.source.signatures import Described


def own_kind(given: types.Type) -> Kind:
    """Raises KindError for a type whose rules our front end does not have."""
    kind = kind_of(given)
    if _holds_opaque(kind):
        raise KindError(f"only Numba knows the type {given}")
    return kind


def _holds_opaque(kind: Kind) -> bool:
    if isinstance(kind, TupleKind):
        return any(map(_holds_opaque, kind.items))
    return isinstance(kind.element if isinstance(kind, ArrayKind) else kind, OpaqueKind)


def shown_type(kind: Kind) -> types.Type:
    """The type that users and extensions see. Raises KindError if there is none."""
    if not isinstance(kind, Static) or isinstance(kind.value, Element | str | None):
        return refined.shown(numba_type(kind))
    try:
        with global_compiler_lock:
            cuda_target.typing_context.refresh()
            return cuda_target.typing_context.resolve_value_type(kind.value)
    except (TypeError, ValueError, errors.NumbaError):
        raise KindError(f"Numba has no type for {kind}") from None


@global_compiler_lock
def signature_for(source: Source, arguments: Sequence[Kind]) -> Declared:
    given, name = tuple(map(shown_type, arguments)), source.function.__name__
    cases = [typing.signature(result, *args) for args, result in dispatcher_of(source).declared_for(given)]
    best = cuda_target.typing_context.resolve_overload(name, cases, given, {})
    if best is None:
        raise KindError(f"no signature of {name} takes {given}")
    return Declared(tuple(map(own_kind, best.args)), best.return_type and own_kind(best.return_type))


def declared_result(source: Source, arguments: Sequence[Kind]) -> Kind | None:
    for args, result in source.declared_returns.items():
        try:
            is_match = tuple(map(own_kind, args)) == tuple(arguments)
        except KindError:  # then our front end cannot have such arguments
            continue
        if is_match:
            return own_kind(result)
    return None


@global_compiler_lock
def list_overloads(source: Source) -> None:
    """Compiles what our front end has, so that the function's overloads show it."""
    unlisted = source.snapshot.unlisted
    requests = list(unlisted)
    unlisted.clear()
    for request in requests:
        # What only our front end can compile has no overload.
        with contextlib.suppress(KindError, errors.NumbaError), target_extension.target_override(NAME):
            if isinstance(request, Described):
                source.compile(*read_signature(request))
            elif isinstance(request, CallKinds) and source.options.promotion == "numba":
                keywords = {name: shown_type(kind) for name, kind in request.keywords}
                dispatcher_of(source).get_call_template(tuple(map(shown_type, request.positional)), keywords)
