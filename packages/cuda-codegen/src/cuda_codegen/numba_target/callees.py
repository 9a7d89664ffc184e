"""Calls between our own functions, which pass refined integers so that a helper computes as its caller would.

Users and extensions see a function compiled for the types that they know. Where a call has no refined
integer, both are the same code.
"""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from numba.core import errors, funcdesc, types, typing

from cuda_codegen.numba_target import refined
from cuda_codegen.numba_target.integer_calls import Redirected
from cuda_codegen.source.function import LiveSource

if TYPE_CHECKING:
    from cuda_codegen.numba_target.dispatcher import Dispatcher
    from cuda_codegen.numba_target.pipeline import Compiled

Types = tuple[types.Type, ...]
_for_callers: list[tuple[Callable[..., object], Types]] = []  # being compiled, under the compiler's lock


def is_for_caller(function: Callable[..., object], args: Types) -> bool:
    return (function, tuple(args)) in _for_callers


def infers_types(kind: types.Type) -> bool:
    """Whether this is one of our functions, and has no signatures to which arguments are converted."""
    source = getattr(kind.dispatcher, "source", None) if isinstance(kind, types.Dispatcher) else None
    return source is not None and source.fixed_signatures is None


@contextlib.contextmanager
def _busy(public: "Dispatcher") -> Iterator[None]:
    """Numba recognises a recursive call by this."""
    public._depth += 1
    try:
        yield
    finally:
        public._depth -= 1


class _Deferred:
    """Stands for a Compiled with the types that users see, and makes it when one of them asks about it."""

    def __init__(self, public: "Dispatcher", args: Types) -> None:
        self._public, self._args = public, args

    @functools.cached_property
    def _compiled(self) -> "Compiled":
        with _busy(self._public):
            return type(self._public)(self._public.source).compile(self._args)

    def __getattr__(self, name: str) -> object:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._compiled, name)


@functools.cache
def _inner_class() -> type:
    from cuda_codegen.numba_target.dispatcher import Dispatcher

    class Inner(Dispatcher):
        def __init__(self, public: Dispatcher) -> None:
            super().__init__(public.source)
            self.public = public

        def compile(self, args: Types, return_type: types.Type | None = None) -> "Compiled":
            args = tuple(args)
            if args in self.overloads:
                return self.overloads[args]
            known = self.public.overloads.get(args)
            if known and not isinstance(known, _Deferred) and not _may_be_refined(known):
                return self.overloads.setdefault(args, known)
            _for_callers.append((self.py_func, args))
            try:
                with _busy(self.public):
                    compiled = super().compile(args)
            finally:
                _for_callers.pop()
            shown = tuple(map(refined.shown, args))
            differs = refined.holds_refined(compiled.signature.return_type, *args)
            self.public.overloads.setdefault(shown, _Deferred(self.public, shown) if differs else compiled)  # type: ignore[arg-type]
            return compiled

    return Inner


def _may_be_refined(public: "Compiled") -> bool:
    """Whether its result could be, had it been compiled for a caller."""
    gives_integers = any(map(refined.is_integer, refined.leaves(public.signature.return_type)))
    return gives_integers and refined.holds_refined(*public.fndesc.typemap.values())


def _inner(public: "Dispatcher") -> "Dispatcher":
    own: dict[str, Dispatcher] = vars(public)
    if "inner" not in own:
        own["inner"] = _inner_class()(public)
    return own["inner"]


def compile_for_caller(public: "Dispatcher", args: Types) -> "Compiled":
    return _inner(public).compile(args)


def call(
    context: typing.BaseContext, kind: types.Dispatcher, args: Types, kws: dict[str, types.Type]
) -> typing.Signature | None:
    callee = _inner(kind.dispatcher).numba_type
    args, kws = tuple(map(refined.passed, args)), {name: refined.passed(each) for name, each in kws.items()}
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
    from cuda_codegen.numba_target.dispatcher import Dispatcher
    from cuda_codegen.numba_target.pipeline import Compiled

    compiled = chosen and getattr(kind, "_impl_keys", {}).get(chosen.args)
    if chosen is None or isinstance(chosen, Redirected) or not isinstance(compiled, Compiled):
        return None
    gives_sign = _may_be_refined(compiled) and _has_sign(*compiled.fndesc.typemap.values())
    if not (gives_sign or _has_sign(*args, *kws.values())):
        return None
    if "dispatcher" not in vars(compiled):
        vars(compiled)["dispatcher"] = Dispatcher(LiveSource(compiled.func_ir.func_id.func, compiled.options))
    signature = call(context, vars(compiled)["dispatcher"].numba_type, args, kws)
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
    given, kws = tuple(map(convert, given)), {name: convert(each) for name, each in kws.items()}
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
