"""A function as a callee: compiles it once for each signature that callers need."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from numba.core import errors, ir, types, typing, utils
from numba.core.compiler_lock import global_compiler_lock

from cuda_codegen.numba_target import binding
from cuda_codegen.numba_target.adapter import records
from cuda_codegen.numba_target.argument_types import parse_signature, to_numba
from cuda_codegen.numba_target.descriptor import cuda_target
from cuda_codegen.numba_target.pipeline import Compiled, CUDACompiler, compile_function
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
        self.overloads: dict[tuple[Any, ...], Compiled] = {}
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
    def py_func(self) -> Callable[..., Any]:
        """The Python function, with its captured values frozen."""
        return self.source.py_func

    @property
    def is_compiling(self) -> bool:
        """Whether a compile is under way, as it is when a recursive call is typed."""
        return self._depth > 0

    @property
    def nopython_signatures(self) -> list[Any]:
        """The signatures that have been compiled."""
        return [compiled.signature for compiled in self.overloads.values()]

    @property
    def pysig(self) -> Any:
        """The function's `inspect.Signature`."""
        return utils.pysignature(self.py_func)

    def compile(self, args: Any, return_type: Any = None) -> Compiled:
        """Types and lowers the function, once for each signature."""
        with global_compiler_lock:
            return self._compile(tuple(args), return_type)

    def _compile(self, args: tuple[Any, ...], return_type: Any) -> Compiled:
        known = self.overloads.get(args)
        if known and return_type in (None, known.signature.return_type):
            return known
        if len(args) != len(self.pysig.parameters):
            name, count = self.source.function.__name__, len(self.pysig.parameters)
            raise TypeError(f"{name}() has {count} parameters, but the signature {args} has {len(args)}")
        self._depth += 1
        try:
            compiled: Compiled = compile_function(
                self.py_func, args, return_type, self.source.options, self.locals
            )
        finally:
            self._depth -= 1
        self.source.settle()
        self.overloads.setdefault(args, compiled)
        return compiled

    def fold_argument_types(self, args: Any, kws: Any) -> tuple[Any, tuple[Any, ...]]:
        """`pysig`, and a type for each parameter, with keywords and defaults bound."""

        def normal(index: int, parameter: Any, kind: Any) -> Any:
            return kind

        def omitted(index: int, parameter: Any, default: Any) -> Any:
            return types.Omitted(default)

        def starred(index: int, parameter: Any, kinds: Any) -> Any:
            return types.StarArgTuple(kinds)

        pysig = self.pysig
        return pysig, typing.fold_arguments(binding.for_folding(pysig), args, kws, normal, omitted, starred)

    def get_call_template(self, args: Any, kws: Any) -> tuple[Any, Any, Any, Any]:
        """What Numba types a call with. It compiles the function for those types."""
        pysig, args = self.fold_argument_types(args, kws)
        if self.source.fixed_signatures is None:
            try:
                signatures = [self._compile_for_call(args).signature]
            except (
                errors.ForceLiteralArg
            ) as error:  # the caller looks for the constants among its own variables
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

    def _compile_for_call(self, args: tuple[Any, ...]) -> Compiled:
        """Calls with different constants share code, unless the function needs the constant's value."""
        numbers = types.IntegerLiteral | types.BooleanLiteral
        general = tuple(types.unliteral(kind) if isinstance(kind, numbers) else kind for kind in args)
        if args in self.overloads or general == args or self._keeps_literals or self.is_compiling:
            return self.compile(args)
        try:
            return self.compile(general)
        except (errors.TypingError, errors.ForceLiteralArg):
            return self.compile(args)

    def get_function_type(self) -> Any:
        """There are no function pointers, so each function in a tuple keeps its own type."""
        return self.numba_type

    def get_overload(self, args: Any) -> Compiled:
        """What Numba looks the compiled function up by."""
        return self.overloads[tuple(args)]


def dispatcher_of(source: Source) -> Dispatcher:
    with global_compiler_lock:
        if source.compiled is None:
            source.compiled = Dispatcher(source)
    dispatcher: Dispatcher = source.compiled
    return dispatcher


def jit_overload(**options: Any) -> Callable[[Callable[..., Any]], Dispatcher]:
    """How Numba compiles the implementation that an `@overload` returns."""
    fastmath = options.get("fastmath") is True
    return lambda function: Dispatcher(LiveSource(function, Options(fastmath=fastmath)), keeps_literals=True)


def jit_callee(function: Callable[..., Any] | None = None, *, device: bool = True, **options: Any) -> Any:
    """The target's decorator without cuda-jit: it makes functions that compiled code can call."""
    settings = Options.checked(**options)
    return Source(function, settings) if function else lambda given: Source(given, settings)
