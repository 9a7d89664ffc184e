"""Calls between our own functions, which pass refined integers so that a helper computes as its caller would.

Users and extensions see a function compiled for the types that they know. Where a call has no refined
integer, both are the same code.
"""

import contextlib
from collections.abc import Callable, Iterator

from numba.core import errors, funcdesc, types, typing

from cuda_codegen.numba_target.compiled.function import Compiled
from cuda_codegen.numba_target.type_system import refined
from cuda_codegen.numba_target.typed.integer_calls import Redirected
from cuda_codegen.source.function import LiveSource

Types = tuple[types.Type, ...]
_for_callers: list[tuple[Callable[..., object], Types]] = []  # being compiled, under the compiler's lock


@contextlib.contextmanager
def compiling_for_caller(function: Callable[..., object], args: Types) -> Iterator[None]:
    _for_callers.append((function, args))
    try:
        yield
    finally:
        _for_callers.pop()


def is_for_caller(function: Callable[..., object], args: Types) -> bool:
    return (function, tuple(args)) in _for_callers


def infers_types(kind: types.Type) -> bool:
    """Whether this is one of our functions, and has no signatures to which arguments are converted."""
    source = getattr(kind.dispatcher, "source", None) if isinstance(kind, types.Dispatcher) else None
    return source is not None and source.fixed_signatures is None


def may_be_refined(public: Compiled) -> bool:
    """Whether its result could be, had it been compiled for a caller."""
    gives_integers = any(map(refined.is_integer, refined.leaves(public.signature.return_type)))
    return gives_integers and refined.holds_refined(*public.fndesc.typemap.values())


def call(
    context: typing.BaseContext, kind: types.Dispatcher, args: Types, kws: dict[str, types.Type]
) -> typing.Signature | None:
    callee = kind.dispatcher._for_callers.numba_type
    args = tuple(map(refined.passed, args))
    kws = {name: refined.passed(each) for name, each in kws.items()}
    signature = typing.BaseContext.resolve_function_type(context, callee, args, kws)
    return signature and Redirected(signature, callee=callee)


def _has_sign(*kinds: types.Type) -> bool:
    """Whether any is, or can become, negative where the shown type would not."""
    found = (leaf for kind in kinds for leaf in refined.leaves(kind) if isinstance(leaf, refined.Refined))
    return any(leaf.description.negative or leaf.description.mixed for leaf in found)


def overload_call(
    context: typing.BaseContext,
    kind: types.Type,
    args: Types,
    kws: dict[str, types.Type],
    chosen: typing.Signature | None,
) -> typing.Signature | None:
    """An `@overload` chooses its implementation by the shown types. This compiles it again, with signs."""
    compiled = chosen and getattr(kind, "_impl_keys", {}).get(chosen.args)
    if chosen is None or isinstance(chosen, Redirected) or not isinstance(compiled, Compiled):
        return None
    gives_sign = may_be_refined(compiled) and _has_sign(*compiled.fndesc.typemap.values())
    if not (gives_sign or _has_sign(*args, *kws.values())):
        return None
    if "source" not in vars(compiled):
        vars(compiled)["source"] = LiveSource(compiled.func_ir.func_id.func, compiled.options)
    signature = call(context, vars(compiled)["source"].numba_type, args, kws)
    if signature is None:
        return None
    # An overload can give a signature of its own, to which the arguments are converted.
    expected, found = (
        [types.unliteral(refined.shown(arg)) for arg in each.args] for each in (chosen, signature)
    )
    return signature if found == expected else None


def recursive_call(
    context: typing.BaseContext, kind: types.RecursiveCall, given: Types, kws: dict[str, types.Type]
) -> typing.Signature | None:
    public = kind.dispatcher_type.dispatcher
    inferred = infers_types(kind.dispatcher_type)
    convert = refined.passed if inferred else refined.shown
    given = tuple(map(convert, given))
    kws = {name: convert(each) for name, each in kws.items()}
    pysig, args = public.fold_argument_types(given, kws)
    frame = context.callstack.match(public.py_func, args)
    if frame is None:  # other types, which get code of their own
        if inferred:
            return call(context, kind.dispatcher_type, given, kws)
        signature = context.resolve_function_type(kind.dispatcher_type, given, kws)
        return signature and Redirected(signature, callee=kind.dispatcher_type)
    name = funcdesc.qualifying_prefix(frame.func_id.modname, frame.func_id.func_qualname)
    kind.add_overloads(args, name, frame.func_id.unique_id)
    result = frame.typeinfer.return_types_from_partial()
    if result is None:
        raise errors.TypingError("cannot type infer runaway recursion")
    frame.add_return_type(result)
    return typing.signature(result, *args).replace(pysig=pysig)
