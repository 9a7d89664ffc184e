"""The types of globals and calls."""

import functools
import inspect
from collections.abc import Callable, Hashable, Sequence

import numpy as np
from llvmlite import ir
from numba.core import base, cgutils, errors, target_extension, types, typing
from numba.core.datamodel import models
from numba.core.typeconv import Conversion
from numba.core.typing import enumdecl, npydecl, templates

from cuda_codegen.language.written import is_kernel_language
from cuda_codegen.numba_target import registration, registry
from cuda_codegen.numba_target.registry import Call
from cuda_codegen.numba_target.type_system import refined
from cuda_codegen.numba_target.type_system.captured import captured_type
from cuda_codegen.numba_target.type_system.half_types import HALVES, bfloat16, is_bfloat16
from cuda_codegen.semantics.data import KindError
from cuda_codegen.semantics.device.memory import captured_view
from cuda_codegen.semantics.maths.ufuncs import check_keywords
from cuda_codegen.source.function import Source, source_of

Keywords = dict[str, types.Type]
Templates = type[templates.FunctionTemplate] | tuple[type[templates.FunctionTemplate], ...]

_NAMESPACES = ("atomic", "const", "local", "shared")  # whose functions have names that others share


def apply_rules(
    context: typing.BaseContext, function: object, args: Sequence[types.Type], kws: Keywords
) -> tuple[typing.Signature, Call] | None:
    """The signature and the Call that the first rule to accept these arguments gives."""
    pysig = None
    if inspect.isfunction(function) and function in registry.RULES:
        pysig = inspect.signature(function)
        try:
            bound = pysig.bind(*args, **kws).arguments
        except TypeError as error:
            raise errors.TypingError(f"{function.__name__}(): {error}") from None
        literal = context.resolve_value_type_prefer_literal
        args = [bound[name] if name in bound else literal(p.default) for name, p in pysig.parameters.items()]
    elif kws and isinstance(function, np.ufunc):
        return _with_out_keyword(context, function, args, kws)
    elif kws:
        return None
    for rule in registry.RULES.get(function, ()):
        if call := rule(*args):
            return typing.signature(call.result, *call.arguments).replace(pysig=pysig), call
    return None


def _with_out_keyword(
    context: typing.BaseContext, ufunc: np.ufunc, inputs: Sequence[types.Type], kws: dict[str, types.Type]
) -> tuple[typing.Signature, Call] | None:
    """`out=` is an array, a tuple of them or None. The rules know the outputs by position."""
    if ufunc not in registry.RULES:
        return None
    try:
        check_keywords(ufunc, len(inputs), kws)
    except KindError as error:
        raise errors.TypingError(str(error)) from None
    out = kws["out"]
    outputs = tuple(out) if isinstance(out, types.BaseTuple) else (out,)
    ruled = apply_rules(context, ufunc, (*inputs, *(kind for kind in outputs if kind != types.none)), {})
    if ruled is None:
        return None
    positional, call = ruled

    def emit(
        target: base.BaseContext, builder: ir.IRBuilder, _: typing.Signature, values: Sequence[ir.Value]
    ) -> ir.Value:
        *given, last = values
        given += cgutils.unpack_tuple(builder, last, len(out)) if isinstance(out, types.BaseTuple) else [last]
        return call.emit(target, builder, positional, given[: len(positional.args)])

    names = [*(f"x{position}" for position in range(ufunc.nin)), "out"]
    pysig = inspect.Signature(
        [inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD) for name in names]
    )
    arguments = (*call.arguments[: ufunc.nin], out)
    return typing.signature(call.result, *arguments).replace(pysig=pysig), Call(call.result, arguments, emit)


class Function(types.Function):
    """Tries our rules before Numba's templates, and remembers the answers.

    Numba's own Function objects keep their latest implementation, whichever target it was for.
    """

    def __init__(self, template: Templates) -> None:
        super().__init__(template)
        self._resolved: dict[Hashable, tuple[typing.Signature, object]] = {}
        self._resolving: set[Hashable] = set()

    def augment(self, other: types.Type) -> "Function | None":
        same = isinstance(other, types.Function) and other.typing_key == self.typing_key
        return Function(self.templates + other.templates) if same else None

    def _apply_rules(
        self, context: typing.BaseContext, args: Sequence[types.Type], kws: Keywords
    ) -> tuple[typing.Signature, Call] | None:
        try:
            return apply_rules(context, self.typing_key, args, kws)
        except errors.TypingError as error:  # shown with the call, as Numba shows its own refusals
            given = ", ".join([*map(str, args), *(f"{key}={kind}" for key, kind in kws.items())])
            name = getattr(self.typing_key, "__name__", str(self.typing_key))
            owner = getattr(self.typing_key, "__module__", "").rpartition(".")[2]
            shown = f"Function(<function {owner}.{name}>)" if owner in _NAMESPACES else self
            raise errors.TypingError(
                f"No implementation of function {shown} found for signature:\n \n >>> {name}({given})\n \n"
                f"{type(error).__name__}: {error.msg}"
            ) from None

    def _ask_numba(
        self, context: typing.BaseContext, args: Sequence[types.Type], kws: Keywords, key: Hashable
    ) -> typing.Signature:
        if key in self._resolving:  # an overload falls back on another, which only the CPU has
            raise errors.TypingError(f"{self} has no implementation for kernels")
        self._resolving.add(key)
        try:
            return super().get_call_type(context, args, kws)
        except ImportError as error:  # of BLAS, which would not help
            raise errors.TypingError(f"{self} needs a library that kernels cannot call") from error
        except TypeError as error:  # one of Numba's templates has asked NumPy for the dtype
            if not any(getattr(kind, "dtype", kind) == bfloat16 for kind in args):
                raise
            raise errors.TypingError(f"{self} does not take ({', '.join(map(str, args))})") from error
        finally:
            self._resolving.remove(key)

    def get_call_type(
        self, context: typing.BaseContext, args: Sequence[types.Type], kws: Keywords
    ) -> typing.Signature:
        key = (*args, *dict(kws).items())
        if key in self._resolved:
            signature, implementation = self._resolved[key]
        elif ruled := self._apply_rules(context, args, dict(kws)):
            signature, implementation = self._resolved[key] = ruled
        else:
            signature = self._ask_numba(context, args, kws, key)
            implementation = self._impl_keys[signature.args]
            if implementation is self.typing_key:  # an overload depends on the caller's flags too
                self._resolved[key] = signature, implementation
        self._impl_keys[signature.args] = implementation
        return signature


class Constructor(Function):
    """The name of a type: it can be called, as its rules say, or given as a dtype."""

    def __init__(self, stub: object, instance_type: types.Type) -> None:
        super().__init__(templates.make_concrete_template(str(stub), stub, []))
        self.instance_type = instance_type


registry.models.register(Function, models.OpaqueModel)
registry.models.register(Constructor, models.OpaqueModel)


@functools.cache
def _method_template(method: tuple[type, str]) -> type[templates.AbstractTemplate]:
    class Method(templates.AbstractTemplate):
        key = method

        def generic(self, args: Sequence[types.Type], kws: Keywords) -> typing.Signature | None:
            ruled = apply_rules(self.context, method, (self.this, *args), kws)
            return ruled and typing.signature(ruled[0].return_type, *ruled[0].args[1:], recvr=self.this)

    return Method


def _holds_functions_or_views(value: object) -> bool:
    return (
        any(map(_holds_functions_or_views, value))
        if isinstance(value, tuple)
        else callable(value) or source_of(value) is not None or captured_view(value) is not None
    )


@functools.cache
def _as_device_function(function: Callable[..., object]) -> Source:
    """So that a kernel which Numba has to compile can still use the library's collectives."""
    return Source(function)


class TypingContext(typing.BaseContext):
    _refreshing, _installed_rules = False, 0

    def load_additional_registries(self) -> None:
        for declarations in (registry.typing, enumdecl.registry, npydecl.registry):
            self.install_registry(declarations)

    def refresh(self) -> None:
        if self._refreshing:  # each attribute template asks for a refresh as it is installed
            return
        self._refreshing = True
        # Numba installs a declaration only once, and only if it suits the current target.
        target = target_extension.current_target()
        try:
            with target_extension.target_override(registration.NAME if target == "cpu" else target):
                super().refresh()
        finally:
            self._refreshing = False
        for function in list(registry.RULES)[self._installed_rules :]:
            if callable(function) and self._lookup_global(function) is None:
                template = templates.make_concrete_template(str(function), function, [])
                self.insert_global(function, Function(template))
        self._installed_rules = len(registry.RULES)

    def _insert_global(self, value: object, its_type: types.Type) -> None:
        super()._insert_global(
            value, Function(its_type.templates) if type(its_type) is types.Function else its_type
        )

    def resolve_value_type(self, value: object) -> types.Type:
        if type(value) in registry.VALUE_TYPES:
            return registry.VALUE_TYPES[type(value)](value)
        if source := source_of(value):
            return source.numba_type
        if is_kernel_language(value):
            return _as_device_function(value).numba_type
        if isinstance(value, tuple) and _holds_functions_or_views(value):
            return types.BaseTuple.from_types([self.resolve_value_type(item) for item in value], type(value))
        if not inspect.ismodule(value) and (view := captured_view(value)) is not None:
            return captured_type(view)
        if isinstance(value, np.ndarray) and is_bfloat16(value.dtype):
            return super().resolve_value_type(value.view(np.uint16)).copy(dtype=bfloat16)
        # Numba's typeof would import cffi for a module, and its containers for a class.
        if inspect.ismodule(value):
            return types.Module(value)
        builtin = (
            isinstance(value, type)
            and value.__module__ == "builtins"
            and not issubclass(value, BaseException)
        )
        known = (
            self._lookup_global(value)
            if builtin or inspect.isroutine(value) or isinstance(value, np.ufunc)
            else None
        )
        return super().resolve_value_type(value) if known is None else known

    def _resolve_user_function_type(
        self, func: object, args: Sequence[types.Type], kws: Keywords, literals: object | None = None
    ) -> typing.Signature | None:
        if isinstance(func, Function):  # spares a search for `__call__`
            return func.get_call_type(self, args, kws)
        return super()._resolve_user_function_type(func, args, kws, literals)

    def resolve_function_type(
        self, func: object, args: Sequence[types.Type], kws: Keywords
    ) -> typing.Signature | None:
        if not isinstance(func, str):  # a name stands for a step of indexing or looping
            args = tuple(map(refined.shown, args))
            kws = kws and {name: refined.shown(kind) for name, kind in dict(kws).items()}
        return super().resolve_function_type(func, args, kws)

    def _as_stored(self, value: types.Type, target: types.Type, key: object) -> types.Type:
        """A difference keeps its sign on the way into floats, alone or in a tuple."""
        if not refined.holds_refined(value):
            return value
        field = self._by_constant_key("static_getitem", target, key)
        place = field.return_type if field else target
        element = place.dtype if type(place) in refined.INDEXED else place
        if isinstance(element, types.Float | types.Complex):
            return refined.replaced(value, lambda leaf: element)
        return refined.shown(value)

    def resolve_setitem(
        self, target: types.Type, index: types.Type, value: types.Type
    ) -> typing.Signature | None:
        value = self._as_stored(value, target, getattr(index, "literal_value", None))
        index = refined.as_index(index) if type(target) in refined.INDEXED else refined.shown(index)
        return super().resolve_setitem(refined.shown(target), index, value)

    def resolve_getattr(self, typ: types.Type, attr: str) -> types.Type | None:
        if call := registry.attribute_call(typ, attr):
            return call.result
        for owner in type(typ).__mro__:
            if (owner, attr) in registry.RULES:
                return types.BoundFunction(_method_template((owner, attr)), typ)
        if isinstance(typ, types.BaseNamedTuple) and attr in typ.fields:
            return super().resolve_getattr(typ, attr)
        return super().resolve_getattr(refined.shown(typ), attr)

    def resolve_setattr(self, target: types.Type, attr: str, value: types.Type) -> typing.Signature | None:
        if isinstance(target, types.Record) and attr in target.fields:
            stored = self.resolve_static_setitem(target, attr, value)
            return stored and typing.signature(types.none, target, stored.args[2])
        return super().resolve_setattr(target, attr, refined.shown(value))

    def _by_constant_key(
        self, operation: str, container: types.Type, key: Hashable, *value: types.Type
    ) -> typing.Signature | None:
        ruled = type(key) in (str, int) and apply_rules(
            self, operation, (container, types.literal(key), *value), {}
        )
        return ruled and ruled[0]

    def resolve_static_getitem(
        self, value: types.Type, index: object
    ) -> typing.Signature | types.Type | None:
        ours = self._by_constant_key("static_getitem", value, index)
        return ours or super().resolve_static_getitem(value, index)

    def resolve_static_setitem(
        self, target: types.Type, index: object, value: types.Type
    ) -> typing.Signature | None:
        value = self._as_stored(value, target, index)
        ours = self._by_constant_key("static_setitem", target, index, value)
        return ours or super().resolve_static_setitem(target, index, value)

    def can_convert(self, fromty: types.Type, toty: types.Type) -> Conversion | None:
        fromty, toty = refined.shown(fromty), refined.shown(toty)
        if fromty != toty and bfloat16 in (fromty, toty):  # Numba's table has only float16
            if fromty in HALVES and toty in HALVES:
                return Conversion.unsafe
            if isinstance(fromty, types.Number | types.Boolean) and isinstance(
                toty, types.Number | types.Boolean
            ):
                fromty, toty = (types.float16 if kind == bfloat16 else kind for kind in (fromty, toty))
        return super().can_convert(fromty, toty)

    def _beside_bfloat16(self, other: types.Type) -> types.Type:
        """NumPy does not know it. It joins as float16 does, and only float32 holds both of those."""
        if other == types.float16:
            return types.float32
        joined = super().unify_pairs(types.float16, other)
        return bfloat16 if joined == types.float16 else joined

    def unify_pairs(self, first: types.Type, second: types.Type) -> types.Type | None:
        first, second = refined.shown(first), refined.shown(second)
        for brain, other in ((first, second), (second, first)):
            if brain == bfloat16 != other and isinstance(other, types.Number | types.Boolean):
                return self._beside_bfloat16(other)
        # Numba makes float64 of a uint64 and a signed integer, which rounds silently.
        for wide, other in ((first, second), (second, first)):
            if wide == types.uint64 and isinstance(other, types.Integer) and other.signed:
                return wide if getattr(other, "literal_value", -1) >= 0 else types.int64
        return super().unify_pairs(first, second)
