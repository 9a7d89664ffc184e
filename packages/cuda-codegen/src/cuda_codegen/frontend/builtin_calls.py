"""Applies a builtin: one that `semantics/` defines, or one that only our front end has."""

from collections.abc import Hashable, Mapping, Sequence

from cuda_codegen.frontend.frame import Frame
from cuda_codegen.frontend.translation import call_translation
from cuda_codegen.language.foreign import ExternalFunction, InlinePtx
from cuda_codegen.semantics.compile_time.constants import CAST, constant, element_named_by
from cuda_codegen.semantics.data import Datum, KindError, Refusal, Static, Tuple
from cuda_codegen.semantics.foreign.passing import call_declared
from cuda_codegen.semantics.registry import BUILTINS, CALL, Undefined, apply, bound, try_apply


def refuse_redefined(
    frame: Frame, key: object, arguments: Sequence[Datum], keywords: Mapping[str, Datum]
) -> None:
    if frame.language.fallback.has_extensions:
        frame.language.fallback.refuse_redefined(key, arguments, keywords)


def apply_builtin(frame: Frame, key: Hashable, arguments: Sequence[Datum]) -> Datum:
    """For an operator, an item or an attribute. Raises Undefined."""
    try:
        result = apply(frame.code, key, *arguments)
    except Refusal:
        refuse_redefined(frame, key, arguments, {})
        raise
    refuse_redefined(frame, key, arguments, {})
    return result


def _call_defined(
    frame: Frame, callee: Static, arguments: Sequence[Datum], keywords: Mapping[str, Datum]
) -> Datum | None:
    function, code = callee.value, frame.code
    if isinstance(function, Hashable) and function in BUILTINS:
        try:
            given = bound(function, arguments, keywords, lambda default: constant(default, code))
        except KindError as error:
            raise Undefined(function, arguments, keywords, str(error)) from None
        return apply(code, function, *given)
    if not keywords and element_named_by(function):
        return apply(code, CAST, callee, *arguments)
    named = [Tuple([Static(name), datum]) for name, datum in keywords.items()]
    return try_apply(code, CALL, [callee, Tuple(arguments), Tuple(named)])


def call_builtin(
    frame: Frame, callee: Static, arguments: Sequence[Datum], keywords: Mapping[str, Datum]
) -> Datum | None:
    """None if the callee is none of those. Raises Undefined."""
    function = callee.value
    if isinstance(function, ExternalFunction | InlinePtx) and not keywords:
        signature = function.sig.return_type, *function.sig.args
        result, *parameters = map(frame.language.fallback.kind_of, signature)
        return call_declared(frame.code, function, parameters, result, arguments)
    try:
        found = _call_defined(frame, callee, arguments, keywords)
    except Refusal:  # an extension's definition may take what ours refuses
        refuse_redefined(frame, function, arguments, keywords)
        raise
    if found is not None:
        refuse_redefined(frame, function, arguments, keywords)
    return found


def call_through_numba(
    frame: Frame, function: object, arguments: Sequence[Datum], keywords: Mapping[str, Datum]
) -> Datum:
    given = [*arguments, *keywords.values()]
    kinds = tuple([datum.kind for datum in given])
    try:
        translation = frame.language.fallback.translate(function, kinds, list(keywords), frame.code)
    except KindError as error:
        raise Undefined(function, arguments, keywords) from error
    frame.unit.callees.append(translation)
    return call_translation(frame.code, translation, given)
