"""Makes a rule of each builtin. To type a call it runs the builtin, and to lower one it replays that."""

import functools
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

from llvmlite import ir
from numba.core import errors, types, typing
from numba.core.base import BaseContext
from numba.core.typing import templates

from cuda_codegen import semantics
from cuda_codegen.ir.module import Function, Module
from cuda_codegen.ir.ops import NOWHERE, Location, Op
from cuda_codegen.ir.types import VOID
from cuda_codegen.ir.values import Parameter, Value
from cuda_codegen.language import groups, warp
from cuda_codegen.numba_target import registry, typing_context
from cuda_codegen.numba_target.adapter import extension_casts
from cuda_codegen.numba_target.adapter.kinds import (
    Unknown,
    element_kind,
    kind_of,
    numba_type,
    parts_of,
    value_of,
)
from cuda_codegen.numba_target.adapter.origins import origin_of
from cuda_codegen.numba_target.adapter.replay import our_type, replay
from cuda_codegen.numba_target.registry import Call
from cuda_codegen.passes.flatten import flatten
from cuda_codegen.semantics.arrays import Array
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.data import Datum, Kind, KindError, NeedsConstant, Static, Tuple
from cuda_codegen.semantics.numbers import Complex, Num, Origin
from cuda_codegen.semantics.registry import BUILTINS, CALL, NUMBA_HAS, Attribute, Direct, Method, try_apply

# The classes of Numba's types for the data that have methods. Other files of this folder add theirs.
OWNERS: dict[type[Datum], tuple[type[types.Type], ...]] = {
    Array: (types.Array,),
    Num: (types.Integer, types.Float, types.Boolean),
    Complex: (types.Complex,),
}
_REMEMBERED_CALLS = 2048
_ONLY_MOVE = {
    *(warp.shfl_sync, warp.shfl_up_sync, warp.shfl_down_sync, warp.shfl_xor_sync),
    *(
        groups.as_dtype,
        groups.has_redux,
        groups.redux,
        groups.shared_words,
        groups.read_words,
        groups.write_words,
    ),
}


class _Called(NamedTuple):
    """The key of a call of an object that the builtins of `CALL` know."""

    callee: object


class _Settings(NamedTuple):
    """All that a builtin's operations depend on, besides its arguments' kinds and the library."""

    fastmath: bool
    debug: bool
    origins: tuple[Origin, ...]


class _Trace(NamedTuple):
    function: Function  # flat
    result: Kind


def _own_code(context: BaseContext, builder: ir.IRBuilder) -> Code:
    """For the statement that Numba is lowering. What it needs goes to that function's library."""
    library = context.active_code_library
    place = Location(library.location.filename, library.location.line, library.name.rpartition(".")[2])
    code = Code(place, bool(context.fastmath), context.error_model.raise_on_fp_zero_division)
    code.needs, code.checks = library.needs, getattr(builder, "checks", None)
    return code


def _flat(code: Code, parameters: list[Parameter], results: Sequence[Value]) -> Function:
    code.append(Op("return", VOID, results))
    function = Function("builtin", VOID, parameters, [code.block], structured=True)
    flatten(Module(function.name, [function]))
    return function


def _replay(
    function: Function, context: BaseContext, builder: ir.IRBuilder, parts: Sequence[ir.Value]
) -> list[ir.Value]:
    return replay(
        function,
        builder,
        parts,
        lambda status: context.call_conv._return_errcode_raw(builder, status),
        functools.partial(extension_casts.replayed, context, builder),
    )


def write(
    context: BaseContext,
    builder: ir.IRBuilder,
    parts: Sequence[ir.Value],
    body: Callable[[Code, Sequence[Parameter]], Sequence[Value]],
) -> list[ir.Value]:
    """Writes what `body` does with these parts into the function that Numba is lowering."""
    code = _own_code(context, builder)
    parameters = [Parameter(our_type(part.type), "") for part in parts]
    return _replay(_flat(code, parameters, body(code, parameters)), context, builder, parts)


class _Use:
    """A builtin with arguments of given kinds. It keeps the traces that any function can replay."""

    def __init__(self, key: Hashable, kinds: Sequence[Kind]) -> None:
        self._key, self._kinds = key, kinds
        self._shared: dict[_Settings, _Trace | None] = {}  # None where it needs something of the library

    def _trace(self, code: Code, origins: Sequence[Origin]) -> _Trace | None:
        parameters = [Parameter(part, "") for kind in self._kinds for part in kind.part_types()]
        remaining = iter(parameters)
        key, arguments = self._key, [kind.assemble(code, remaining) for kind in self._kinds]
        for argument, origin in zip(arguments, origins, strict=True):
            if isinstance(argument, Num) and not argument.is_written:
                argument.origin = origin
        if isinstance(key, _Called):
            arguments = [Static(key.callee), Tuple(arguments), Tuple(())]
            key = CALL
        result = try_apply(code, key, arguments, without=NUMBA_HAS)
        return (
            None if result is None else _Trace(_flat(code, parameters, result.parts()), result.kind.general)
        )

    def _trace_alone(self, settings: _Settings) -> _Trace | None:
        code = Code(NOWHERE, settings.fastmath, settings.debug)
        trace = self._trace(code, settings.origins)
        self._shared[settings] = None if any(vars(code.needs).values()) else trace
        return trace

    def result(self) -> Kind | None:
        """None if no builtin takes these kinds."""
        trace = self._trace_alone(_Settings(False, False, (Origin(),) * len(self._kinds)))
        return trace.result if trace else None

    def emit(
        self, context: BaseContext, builder: ir.IRBuilder, _: typing.Signature, values: Sequence[ir.Value]
    ) -> ir.Value:
        origins, trace = tuple(map(origin_of, values)), None
        # A cast of our own must not come back to the extension that has asked for it.
        own_cast = None if isinstance(self._key, Direct) else extension_casts.own_casts()
        if getattr(builder, "checks", None) is None and not own_cast:  # checked code names each statement
            settings = _Settings(
                bool(context.fastmath), context.error_model.raise_on_fp_zero_division, origins
            )
            if settings not in self._shared:
                self._trace_alone(settings)
            trace = self._shared[settings]
        if not trace:
            code = _own_code(context, builder)
            code.own_cast = own_cast
            trace = self._trace(code, origins)
        assert trace
        pairs = zip(self._kinds, values, strict=True)
        parts = [part for kind, value in pairs for part in parts_of(kind, context, builder, value)]
        return value_of(
            trace.result, context, builder, iter(_replay(trace.function, context, builder, parts))
        )


def _present(given: types.Type) -> types.Type:
    """Numba checks that an optional value is not None when it casts it."""
    return given.type if isinstance(given, types.Optional) else given


def _as_number(given: types.Type) -> types.Type:
    return given.dtype if isinstance(given, types.IntEnumMember) else given


def _kind_for(key: Hashable, given: types.Type) -> Kind:
    """Only Numba computes with times, but some builtins just move their values."""
    is_time = isinstance(given, types.NPDatetime | types.NPTimedelta)
    return element_kind(given) if is_time and key in _ONLY_MOVE else kind_of(given)


def _call_with(key: Hashable, arguments: tuple[types.Type, ...]) -> Call | None:
    try:
        use = _Use(key, [_kind_for(key, each) for each in arguments])
        result = use.result()
        return None if result is None else Call(numba_type(result), arguments, use.emit)
    except Unknown:
        return None
    except NeedsConstant as error:
        raise errors.RequireLiteralValue(str(error)) from None
    except KindError as error:
        raise errors.TypingError(str(error)) from None


_remembered_call = functools.lru_cache(_REMEMBERED_CALLS)(_call_with)


def _holds_function(given: types.Type) -> bool:
    if isinstance(given, types.BaseTuple):
        return any(map(_holds_function, given))
    return isinstance(given, types.Dispatcher)


def call_of(key: Hashable, *given: types.Type) -> Call | None:
    """None leaves the call to Numba's own definitions."""
    arguments = tuple([_as_number(_present(each)) for each in given])
    if any(map(_holds_function, arguments)):  # to remember it would keep a user's function alive
        return _call_with(key, arguments)
    return _remembered_call(key, arguments)


@functools.cache
def type_of_called(callee: Callable[..., object]) -> types.Type:
    """For `registry.VALUE_TYPES`: the type of an object that the builtins of `CALL` know."""
    registry.rule(callee)(functools.partial(call_of, _Called(callee)))
    return typing_context.Function(templates.make_concrete_template(callee.__name__, callee, []))


def _attribute(given: types.Type, name: str) -> Call | None:
    owners = (owner for owner, classes in OWNERS.items() if isinstance(given, classes))
    return next(
        (call_of(Attribute(owner, name), given) for owner in owners if Attribute(owner, name) in BUILTINS),
        None,
    )


@functools.cache
def install() -> None:
    semantics.load()
    for key, entries in BUILTINS.items():
        if NUMBA_HAS.issuperset(entry.function for entry in entries) or isinstance(key, Attribute):
            continue
        keys = [(owner, key.name) for owner in OWNERS[key.owner]] if isinstance(key, Method) else [key]
        registry.rule(*keys)(functools.partial(call_of, key))
    registry.attribute(_attribute)
