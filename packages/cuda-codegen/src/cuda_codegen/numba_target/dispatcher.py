"""A function as a callee: compiles it once for each signature that callers need."""

import contextlib
import functools
import inspect
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from numba.core import errors, ir, types, typing, utils
from numba.core.compiler_lock import global_compiler_lock

from cuda_codegen.numba_target.adapter import records
from cuda_codegen.numba_target.argument_types import parse_signature, to_numba
from cuda_codegen.numba_target.compiled.function import Compiled
from cuda_codegen.numba_target.descriptor import cuda_target
from cuda_codegen.numba_target.pipeline import CUDACompiler, compile_function
from cuda_codegen.numba_target.type_system import refined
from cuda_codegen.numba_target.typed import binding, callees
from cuda_codegen.options import Options
from cuda_codegen.source.function import LiveSource, Source
from cuda_codegen.source.signatures import Described

Types = tuple[types.Type, ...]


def read_signature(signature: object) -> tuple[Types, types.Type | None]:
    """The types of the arguments, and of the result if it is declared."""
    if isinstance(signature, Described):
        return tuple(map(to_numba, signature.arguments)), signature.result and to_numba(signature.result)
    return parse_signature(signature)


class Dispatcher:
    """What Numba's type inference asks of a dispatcher."""

    targetdescr = cuda_target
    pipeline_class = CUDACompiler

    def __init__(self, source: Source, keeps_literals: bool = False) -> None:
        self.source = source
        self.overloads: dict[Types, Compiled] = {}
        self.locals = source.locals
        self._compiler = self
        self._keeps_literals = keeps_literals
        self._depth = 0
        self.numba_type = types.Dispatcher(self)

    def __repr__(self) -> str:
        return f"CUDADispatcher({self.source.function})"

    def __deepcopy__(self, memo: object) -> "Dispatcher":
        """Numba copies the types of callees when it unrolls a loop."""
        return self

    @property
    def py_func(self) -> Callable[..., object]:
        """The Python function, with its captured values frozen."""
        return self.source.py_func

    @property
    def is_compiling(self) -> bool:
        """Whether a compile is under way, as it is when a recursive call is typed."""
        return self._depth > 0

    @property
    def nopython_signatures(self) -> list[typing.Signature]:
        """The signatures that have been compiled."""
        return [compiled.signature for compiled in self.overloads.values()]

    @property
    def pysig(self) -> inspect.Signature:
        """The function's `inspect.Signature`."""
        signature: inspect.Signature = utils.pysignature(self.py_func)
        return signature

    @functools.cached_property
    def _for_callers(self) -> "Dispatcher":
        """The same function as our own functions call it, with refined integers."""
        return _ForCallers(self)

    @contextlib.contextmanager
    def _busy(self) -> Iterator[None]:
        """Numba recognises a recursive call by this."""
        self._depth += 1
        try:
            yield
        finally:
            self._depth -= 1

    def compile(self, args: Sequence[types.Type], return_type: types.Type | None = None) -> Compiled:
        """Types and lowers the function, once for each signature."""
        with global_compiler_lock:
            return self._compile(tuple(args), return_type)

    def _compile(self, args: Types, return_type: types.Type | None) -> Compiled:
        known = self.overloads.get(args)
        if known and return_type in (None, known.signature.return_type):
            return known
        if len(args) != len(self.pysig.parameters):
            name, count = self.source.function.__name__, len(self.pysig.parameters)
            raise TypeError(f"{name}() has {count} parameters, but the signature {args} has {len(args)}")
        with self._busy():
            compiled: Compiled = compile_function(
                self.py_func, args, return_type, self.source.options, self.locals
            )
        self.source.settle()
        self.overloads.setdefault(args, compiled)
        return compiled

    def fold_argument_types(
        self, args: Sequence[types.Type], kws: Mapping[str, types.Type]
    ) -> tuple[inspect.Signature, Types]:
        """`pysig`, and a type for each parameter, with keywords and defaults bound."""

        def normal(index: int, parameter: inspect.Parameter, kind: types.Type) -> types.Type:
            return kind

        def omitted(index: int, parameter: inspect.Parameter, default: object) -> types.Type:
            return types.Omitted(default)

        def starred(index: int, parameter: inspect.Parameter, kinds: Types) -> types.Type:
            return types.StarArgTuple(kinds)

        pysig = self.pysig
        return pysig, typing.fold_arguments(binding.for_folding(pysig), args, kws, normal, omitted, starred)

    def get_call_template(
        self, args: Sequence[types.Type], kws: Mapping[str, types.Type]
    ) -> tuple[type, inspect.Signature, Types, dict[str, types.Type]]:
        """What Numba types a call with. It compiles the function for those types."""
        pysig, args = self.fold_argument_types(args, kws)
        if self.source.fixed_signatures is None:
            try:
                signatures = [self._compile_for_call(args).signature]
            except errors.ForceLiteralArg as error:
                # The caller looks for the constants among its own variables.
                raise error.bind_fold_arguments(self._fold_variables) from error
        else:
            signatures = [self.compile(*signature).signature for signature in self.declared_for(args)]
            literal = cuda_target.typing_context.resolve_value_type
            args = tuple(literal(kind.value) if isinstance(kind, types.Omitted) else kind for kind in args)
        name = self.source.function.__name__
        return typing.make_concrete_template(f"CallTemplate({name})", name, signatures), pysig, args, {}

    def _fold_variables(self, args: Sequence[ir.Var], kws: Mapping[str, ir.Var]) -> tuple[object, ...]:
        bound = self.pysig.bind(*args, **dict(kws))
        bound.apply_defaults()
        return tuple(bound.arguments.values())

    def declared_for(self, given: Sequence[types.Type]) -> Iterator[tuple[Types, types.Type | None]]:
        """Each fixed signature. One serves unaligned arrays and records too, which get code of their own."""
        for signature in self.source.fixed_signatures or ():
            declared, result = (
                read_signature(signature) if isinstance(signature, str | Described) else signature
            )
            pairs = itertools.zip_longest(declared, given[: len(declared)])
            args = tuple(records.as_aligned_as(kind, other) for kind, other in pairs)
            if args != tuple(declared) and isinstance(result, types.Array | types.Record):
                result = records.unaligned(result)  # it may be a view of that argument
            yield args, result

    def _compile_for_call(self, args: Types) -> Compiled:
        """Calls with different constants share code, unless the function needs the constant's value."""
        numbers = types.IntegerLiteral | types.BooleanLiteral
        general = tuple(types.unliteral(kind) if isinstance(kind, numbers) else kind for kind in args)
        if args in self.overloads or general == args or self._keeps_literals or self.is_compiling:
            return self.compile(args)
        try:
            return self.compile(general)
        except (errors.TypingError, errors.ForceLiteralArg):
            return self.compile(args)

    def get_function_type(self) -> types.Type:
        """There are no function pointers, so each function in a tuple keeps its own type."""
        return self.numba_type

    def get_overload(self, args: Sequence[types.Type]) -> Compiled:
        """What Numba looks the compiled function up by."""
        return self.overloads[tuple(args)]


class _Deferred:
    """Stands for a Compiled with the types that users see, and makes it when one of them asks about it."""

    def __init__(self, public: Dispatcher, args: Types) -> None:
        self._public, self._args = public, args

    @functools.cached_property
    def _compiled(self) -> Compiled:
        with self._public._busy():
            return type(self._public)(self._public.source).compile(self._args)

    def __getattr__(self, name: str) -> object:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._compiled, name)


class _ForCallers(Dispatcher):
    def __init__(self, public: Dispatcher) -> None:
        super().__init__(public.source)
        self.public = public

    def compile(self, args: Sequence[types.Type], return_type: types.Type | None = None) -> Compiled:
        args = tuple(args)
        if args in self.overloads:
            return self.overloads[args]
        known = self.public.overloads.get(args)
        if known and not isinstance(known, _Deferred) and not callees.may_be_refined(known):
            return self.overloads.setdefault(args, known)
        with callees.compiling_for_caller(self.py_func, args), self.public._busy():
            compiled = super().compile(args)
        shown = tuple(map(refined.shown, args))
        differs = refined.holds_refined(compiled.signature.return_type, *args)
        self.public.overloads.setdefault(shown, _Deferred(self.public, shown) if differs else compiled)  # type: ignore[arg-type]
        return compiled


def dispatcher_of(source: Source) -> Dispatcher:
    with global_compiler_lock:
        if source.compiled is None:
            source.compiled = Dispatcher(source)
    dispatcher: Dispatcher = source.compiled
    return dispatcher


def jit_overload(**options: object) -> Callable[[Callable[..., object]], Dispatcher]:
    """How Numba compiles the implementation that an `@overload` returns."""
    fastmath = options.get("fastmath") is True
    return lambda function: Dispatcher(LiveSource(function, Options(fastmath=fastmath)), keeps_literals=True)


def jit_callee(
    function: Callable[..., object] | None = None, *, device: bool = True, **options: Any
) -> object:
    """The target's decorator without cuda-jit: it makes functions that compiled code can call."""
    settings = Options.checked(**options)
    return Source(function, settings) if function else lambda given: Source(given, settings)
