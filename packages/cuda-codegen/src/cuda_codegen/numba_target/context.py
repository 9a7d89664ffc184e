"""The lowering context, and the calling convention of device functions."""

import functools
import hashlib
import inspect
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NoReturn, cast

import llvmlite.binding as llvm
import numpy as np
from llvmlite import ir
from numba.core import base, callconv, cgutils, datamodel, errors, imputils, itanium_mangler, types, typing
from numba.core.compiler import Flags
from numba.core.ir import Loc
from numba.core.runtime.context import NRTContext
from numpy.typing import NDArray

from cuda_codegen.ir.gpu_target import DATA_LAYOUT
from cuda_codegen.language.indexing import Register
from cuda_codegen.numba_target import registry
from cuda_codegen.numba_target.adapter import memory, threads
from cuda_codegen.numba_target.compiled.function import Compiled
from cuda_codegen.numba_target.registry import Call
from cuda_codegen.numba_target.typing_context import apply_rules
from cuda_codegen.semantics.containers.allocation import NO_ALLOCATOR
from cuda_codegen.source.function import source_of
from cuda_codegen.support import services

Lowering = Callable[..., ir.Value]


class CallConv(callconv.MinimalCallConv):
    def return_user_exc(
        self,
        builder: ir.IRBuilder,
        exc: type[BaseException] | None,
        exc_args: Sequence[object] | None = None,
        loc: Loc | None = None,
        func_name: str | None = None,
    ) -> None:
        loc = loc or self.context.active_code_library.location
        place = (self.context.active_code_library.name.rpartition(".")[2], loc.filename, loc.line)
        code = self.context.active_code_library.add_exception(
            exc or RuntimeError, tuple(exc_args or ()), place
        )
        self._return_errcode_raw(builder, code)

    def set_try_status(self, builder: ir.IRBuilder) -> None:
        raise errors.TypingError("kernels cannot catch exceptions: remove the try statement")

    def return_dynamic_user_exc(
        self,
        builder: ir.IRBuilder,
        exc: type[BaseException] | None,
        exc_args: Sequence[object],
        nb_types: Sequence[types.Type | None],
        loc: Loc | None = None,
        func_name: str | None = None,
    ) -> None:
        """Only constants reach the host: a run-time argument is shown by its type."""
        shown = tuple(
            arg if kind is None else f"<{kind}>" for arg, kind in zip(exc_args, nb_types, strict=True)
        )
        self.return_user_exc(builder, exc, shown, loc)


class _NoAllocator(NRTContext):
    def _require_nrt(self) -> None:
        raise errors.TypingError(NO_ALLOCATOR)


class _Overrides(base.BaseContext):
    """Holds only our lowerings, so that they win without making Numba's ambiguous."""

    def __init__(self) -> None:
        self._registries: dict[imputils.Registry, imputils.RegistryLoader] = {}
        tables: list[dict[object, base.OverloadSelector]] = [
            defaultdict(base.OverloadSelector) for _ in range(3)
        ]
        self._defns, self._getattrs, self._setattrs = tables
        self._casts, self._get_constants = base.OverloadSelector(), base.OverloadSelector()


def _find(selector: base.OverloadSelector, key: tuple[types.Type, ...]) -> Lowering | None:
    return _search(selector, len(selector.versions), key) if selector else None


@functools.lru_cache(maxsize=512)  # a selector remembers only what it finds, and a miss costs more
def _search(selector: base.OverloadSelector, registered: int, key: tuple[types.Type, ...]) -> Lowering | None:
    try:
        return cast(Lowering, selector.find(key))
    except errors.NumbaNotImplementedError:
        return None


@functools.cache
def _takes_location(implementation: Lowering) -> bool:
    return "loc" in inspect.signature(implementation).parameters


def _is_on_integers(key: object, signature: typing.Signature) -> bool:
    """Whether one of Numba's templates has typed the call. Its own lowering may leave overflow undefined."""
    return inspect.isbuiltin(key) and all(isinstance(kind, types.Integer) for kind in signature.args)


class TargetContext(base.BaseContext):
    strict_alignment = False
    enable_boundscheck = False

    def init(self) -> None:
        self.data_model_manager = registry.models.chain(datamodel.default_manager)
        self._overrides = _Overrides()
        self._target_data = llvm.create_target_data(DATA_LAYOUT)
        self._sizes: dict[str, tuple[int, int]] = {}

    def load_additional_registries(self) -> None:
        self._overrides.install_registry(registry.lowering)

    def codegen(self) -> None:
        """There is no JIT engine: each function's Library is linked when a kernel is finished."""

    @property
    def target_data(self) -> llvm.TargetData:
        return self._target_data

    @property
    def call_conv(self) -> CallConv:
        return CallConv(self)

    def mangler(
        self,
        name: str,
        argtypes: Sequence[types.Type],
        *,
        abi_tags: Sequence[str] = (),
        uid: int | None = None,
    ) -> str:
        return str(itanium_mangler.mangle(name, argtypes, uid=uid))

    def _size_and_alignment(self, kind: ir.Type) -> tuple[int, int]:
        if str(kind) not in self._sizes:  # each query makes LLVM parse a module
            self._sizes[str(kind)] = super().get_abi_sizeof(kind), super().get_abi_alignment(kind)
        return self._sizes[str(kind)]

    def get_abi_sizeof(self, ty: ir.Type) -> int:
        return self._size_and_alignment(ty)[0]

    def get_abi_alignment(self, ty: ir.Type) -> int:
        return self._size_and_alignment(ty)[1]

    def get_function(self, fn: types.Type, sig: typing.Signature, _firstcall: bool = True) -> Lowering:
        sig = sig.as_function()
        key = fn.get_impl_key(sig) if isinstance(fn, types.Callable) else fn
        untyped = key is fn or isinstance(fn, types.BoundFunction)
        asks_rules = untyped or _is_on_integers(key, sig)
        if asks_rules and (ruled := apply_rules(self.typing_context, key, sig.args, {})):
            return self._call_with_casts(sig, *ruled)  # Numba's own lowerings ask by function, untyped
        implementation: Lowering | None
        if isinstance(key, Call):
            implementation = key.emit
        elif hasattr(key, "fndesc"):  # a compiled function: in Numba's table it would stay for ever
            implementation = imputils.user_function(key.fndesc, [key.library])
        else:
            implementation = _find(self._overrides._defns.get(key), sig.args) or _find(
                self._defns.get(key), sig.args
            )
        if implementation is None:
            return cast(Lowering, super().get_function(fn, sig, _firstcall))

        def call(builder: ir.IRBuilder, args: Sequence[ir.Value], loc: Loc | None = None) -> ir.Value:
            self.add_linking_libs(getattr(implementation, "libs", ()))
            is_numbas = not isinstance(key, Call) and not hasattr(key, "fndesc")
            wants_location = is_numbas and _takes_location(implementation)
            return implementation(self, builder, sig, args, **({"loc": loc} if wants_location else {}))

        return call

    def _call_with_casts(self, asked: typing.Signature, ruled: typing.Signature, rule_call: Call) -> Lowering:
        def call(builder: ir.IRBuilder, args: Sequence[ir.Value], loc: Loc | None = None) -> ir.Value:
            values = [
                self.cast(builder, *triple) for triple in zip(args, asked.args, ruled.args, strict=True)
            ]
            result = rule_call.emit(self, builder, ruled, values)
            return result and self.cast(builder, result, ruled.return_type, asked.return_type)

        return call

    def get_getattr(self, typ: types.Type, attr: str) -> Lowering:
        if call := registry.attribute_call(typ, attr):
            signature = typing.signature(call.result, typ)
            return lambda context, builder, kind, value, name: call.emit(context, builder, signature, [value])
        ours = self._overrides._getattrs
        return (
            _find(ours.get(attr), (typ,)) or _find(ours.get(None), (typ,)) or super().get_getattr(typ, attr)
        )

    def get_setattr(self, attr: str, sig: typing.Signature) -> Lowering:
        ours = self._overrides._setattrs
        if found := _find(ours.get(attr), sig.args) or _find(ours.get(None), sig.args):
            return lambda builder, args: found(self, builder, sig, args, attr)
        return cast(Lowering, super().get_setattr(attr, sig))

    def cast(self, builder: ir.IRBuilder, val: ir.Value, fromty: types.Type, toty: types.Type) -> ir.Value:
        for converts, convert in registry.CONVERSIONS:
            if converts(fromty, toty):
                return convert(self, builder, val, fromty, toty)
        if fromty != toty and (found := _find(self._overrides._casts, (fromty, toty))):
            return found(self, builder, fromty, toty, val)
        return super().cast(builder, val, fromty, toty)

    def get_constant_generic(self, builder: ir.IRBuilder, ty: types.Type, val: object) -> ir.Value:
        if type(val) is Register:
            return threads.read(self, builder, ty, val)
        if isinstance(ty, types.Dispatcher):  # which function it is, is all in the type
            return self.get_dummy_value()
        if found := _find(self._overrides._get_constants, (ty,)):
            return found(self, builder, ty, val)
        return super().get_constant_generic(builder, ty, val)

    def make_constant_array(
        self, builder: ir.IRBuilder, typ: types.Type, ary: NDArray[np.generic]
    ) -> ir.Value:
        return memory.constant_array(self, builder, typ, ary)

    def insert_const_bytes(self, mod: ir.Module, bytes: bytes, name: str | None = None) -> ir.Value:
        return super().insert_const_bytes(mod, bytes, hashlib.sha256(bytes).hexdigest())

    def insert_const_string(self, mod: ir.Module, string: str) -> ir.Value:
        return self.insert_const_bytes(mod, string.encode() + b"\0")

    def insert_string_const_addrspace(self, builder: ir.IRBuilder, string: str) -> ir.Value:
        """The address of the text in UTF-8, which a zero ends."""
        return memory.constant_bytes(self, builder, string.encode() + b"\0")

    @property
    def nrt(self) -> NRTContext:
        return _NoAllocator(self, enabled=False)

    def get_python_api(self, builder: ir.IRBuilder) -> NoReturn:
        raise errors.TypingError("this needs the Python interpreter, which kernels cannot call")

    def declare_env_global(self, module: ir.Module, envname: str) -> None:
        """Device code has no Python environment."""

    def compile_subroutine(
        self,
        builder: ir.IRBuilder,
        impl: Callable[..., object],
        sig: typing.Signature,
        *args: object,
        **options: object,
    ) -> Compiled:
        """Takes a device function too, which keeps its own options."""
        source = source_of(impl)
        if source is None:
            return cast(Compiled, super().compile_subroutine(builder, impl, sig, *args, **options))
        compiled: Compiled = source.compile(tuple(sig.args), sig.return_type)
        self.active_code_library.add_linking_library(compiled.library)
        return compiled

    def _compile_subroutine_no_cache(
        self,
        builder: ir.IRBuilder,
        impl: Callable[..., object],
        sig: typing.Signature,
        locals: dict[str, types.Type] | None = None,
        flags: Flags | None = None,
    ) -> Compiled:
        compiled: Compiled = services.numba_target.compile_subroutine(impl, sig, locals)
        return compiled

    def call_unresolved(
        self, builder: ir.IRBuilder, name: str, sig: typing.Signature, args: Sequence[ir.Value]
    ) -> ir.Value:
        self.active_code_library.unresolved.append(name)
        kind = self.call_conv.get_function_type(sig.return_type, sig.args)
        callee = cgutils.get_or_insert_function(builder.module, kind, name)
        status, result = self.call_conv.call_function(builder, callee, sig.return_type, sig.args, args)
        with cgutils.if_unlikely(builder, status.is_error):
            self.call_conv.return_status_propagate(builder, status)
        return imputils.fix_returning_optional(self, builder, sig, status, result)
