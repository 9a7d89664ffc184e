"""Compiles a function once for the kinds of its arguments, and the calls in it."""

import ast
import functools
import inspect
import types
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, cast

from cuda_codegen.frontend import inlining
from cuda_codegen.frontend.asking import CallSite, functions_of, serving
from cuda_codegen.frontend.errors import Declined
from cuda_codegen.frontend.expressions import Expressions
from cuda_codegen.frontend.fallback import Fallback
from cuda_codegen.frontend.frame import Frame
from cuda_codegen.frontend.liveness import Liveness, body_of
from cuda_codegen.frontend.marks import Marks
from cuda_codegen.frontend.origins import forget_origin
from cuda_codegen.frontend.rules import inherited, with_own_rules
from cuda_codegen.frontend.signatures import Declared, shown
from cuda_codegen.frontend.statements import Statements
from cuda_codegen.frontend.translation import Translation, call_translation, parameters_for, unique_name
from cuda_codegen.ir.module import Function, result_type
from cuda_codegen.ir.ops import Call, Location, Op, Slot
from cuda_codegen.ir.types import PTR, VOID, View
from cuda_codegen.ir.values import Value
from cuda_codegen.language.foreign import ExternalFunction, InlinePtx
from cuda_codegen.language.written import is_kernel_language
from cuda_codegen.options import Options
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.constants import CAST, constant, element_named_by
from cuda_codegen.semantics.data import (
    NONE,
    Datum,
    Kind,
    KindError,
    NeedsConstant,
    Static,
    Tuple,
    TupleKind,
    convert,
)
from cuda_codegen.semantics.foreign.passing import call_declared
from cuda_codegen.semantics.registry import BUILTINS, CALL, WRITTEN, Undefined, apply, bound, try_apply
from cuda_codegen.semantics.sizes import Asked, Sizes, WrongGuess
from cuda_codegen.source.function import Helper, Helpers, Source
from cuda_codegen.source.ownership import is_helper
from cuda_codegen.source.snapshot import Snapshot
from cuda_codegen.source.text import Definition, NoSource, definition_of


class CallKinds(NamedTuple):
    """A call as it was written. Numba compiles the same if a user asks about the callee's overloads."""

    positional: tuple[Kind, ...]
    keywords: tuple[tuple[str, Kind], ...]


class _Library(Helper):
    """A function of our own that is written in the kernel language."""


def _library_source(function: object) -> _Library:
    assert isinstance(function, types.FunctionType)
    if "__library_source__" not in vars(function):
        vars(function)["__library_source__"] = _Library(function, Helpers(Options()))
    return cast(_Library, vars(function)["__library_source__"])


class _TooLarge(Exception):
    """`inline=True` has added too much to a function."""


@dataclass
class _Unit:
    """One function of the IR while it is written, with all that is inlined into it."""

    code: Code
    has_lines: bool
    declared: Kind | None  # its result
    room: int  # for the statements of functions whose inlining is optional; 0 calls them
    callees: list[Translation] = field(default_factory=list)


class _CallFrame(Frame):
    """Shares the constants of a `caller` that it is inlined into. Declines a builtin that is redefined."""

    def __init__(
        self,
        function: types.FunctionType,
        definition: Definition,
        unit: _Unit,
        arguments: dict[str, Datum],
        caller: Frame | None,
        fallback: Fallback,
        is_library: bool,
    ) -> None:
        super().__init__(
            function, definition, unit.code, arguments, unit.has_lines, fallback.compiled_lines, is_library
        )
        self._fallback = fallback
        if caller:
            self._constants, self._arguments = caller._constants, caller._arguments

    def apply(
        self, key: Hashable, arguments: Sequence[Datum], node: ast.AST, subject: ast.expr | None = None
    ) -> Datum:
        try:
            result = super().apply(key, arguments, node, subject)
        except Undefined:
            if key not in WRITTEN:
                raise
            return self.code.run(WRITTEN[key], *arguments)
        if self._fallback.has_extensions:
            self._fallback.refuse_redefined(key, arguments, {})
        return result


def _takes_local_array(value: Value, seen: set[Value]) -> bool:
    if value in seen or not isinstance(value, Op) or not (value.type is PTR or isinstance(value.type, View)):
        return False
    seen.add(value)
    is_derived = not isinstance(value, Call)
    return (isinstance(value, Slot) and not value.is_fresh) or (
        is_derived and any(_takes_local_array(each, seen) for each in value.operands)
    )


def syntax_of(source: Source) -> tuple[Definition, Liveness]:
    snapshot = source.snapshot
    if "syntax" not in snapshot.derived:
        definition = definition_of(cast(types.FunctionType, source.function))
        snapshot.derived["syntax"] = definition, Liveness(definition, source.function.__code__.co_filename)
    return cast(tuple[Definition, Liveness], snapshot.derived["syntax"])


def _has_source(source: Source) -> bool:
    try:
        syntax_of(source)
    except NoSource:
        return False
    return True


def _size(source: Source) -> int:
    """About as many statements as Numba's front end makes of the function."""
    nodes = ast.walk(syntax_of(source)[0])
    return sum(
        1 for node in nodes if isinstance(node, ast.stmt | ast.expr) and not isinstance(node, ast.Name)
    )


def _snapshots_in(kinds: Sequence[Kind]) -> Iterator[Snapshot]:
    """Of the functions that are passed as arguments. One that is captured again has a new snapshot."""
    for kind in kinds:
        if isinstance(kind, TupleKind):
            yield from _snapshots_in(kind.items)
        elif isinstance(kind, Static) and isinstance(kind.value, Source):
            yield kind.value.snapshot


def parameter_names(function: types.FunctionType) -> list[str]:
    """In the order of the signature, which has `*args` ahead of the keyword-only ones."""
    code = function.__code__
    names = list(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount])
    if code.co_flags & inspect.CO_VARARGS:
        names.insert(code.co_argcount, code.co_varnames[len(names)])
    return names


class Translator:
    """For one kernel and its callees. With `check`, all of them are checked."""

    def __init__(self, fallback: Fallback, check: bool) -> None:
        self._fallback, self._check = fallback, check
        self._active: list[Source] = []

    def translate(
        self,
        source: Source,
        arguments: Sequence[Kind],
        result: Kind | None = None,
        asked: Asked | None = None,
    ) -> Translation:
        """`asked` gives the values of the arguments that the function needs as constants."""
        key = tuple(arguments), result, self._check, inherited.get(), *_snapshots_in(arguments)
        known = cast(list[Translation], source.snapshot.derived.setdefault(key, []))
        room, changing = inlining.MOST_OPTIONAL_STATEMENTS, set()
        while (found := serving(known, asked)) is None:
            try:
                known.append(self._translate(source, arguments, result, room, asked, changing))
                source.settle()
            except _TooLarge:
                room = 0
            except WrongGuess as guess:
                changing.add(guess.number)
        return found

    def translate_declared(self, source: Source, signature: Declared) -> Translation:
        """Its result has a type that users see, even if that is inferred."""
        found = self.translate(source, *signature)
        if shown(found.result) != found.result:
            return self.translate(source, signature.arguments, shown(found.result))
        return found

    def _translate(
        self,
        source: Source,
        kinds: Sequence[Kind],
        declared: Kind | None,
        room: int,
        asked: Asked | None,
        changing: set[int],
    ) -> Translation:
        options, own = source.options, source.function.__code__
        code = Code(
            Location(own.co_filename, own.co_firstlineno, own.co_name), options.fastmath, options.debug
        )
        code.checks = Marks(code) if self._check else None
        start = code.place if options.debug or options.lineinfo else None
        unit, parameters = _Unit(code, True, declared, room), parameters_for(kinds)
        code.sizes = sizes = Sizes(code, parameters, asked, lambda: functions_of(unit.callees), changing)
        remaining = iter(parameters)
        found = self._body(source, unit, [kind.assemble(code, remaining) for kind in kinds])
        sizes.check_guesses()
        kind = declared or (NONE if found is None else found.kind.passed)
        if found is not None:
            returned = convert(code, found, kind).parts()
            if any(_takes_local_array(part, set()) for part in returned):
                raise Declined("it returns a local array")
            code.append(Op("return", VOID, returned))
        name = unique_name(source.function.__qualname__)
        function = Function(name, result_type(kind.part_types()), parameters, [code.block], True, start)
        # A loop that was written again, for wider kinds, has left its first callees behind.
        called = {call.callee.name for call in function.calls()} if unit.callees else set()
        callees = [callee for callee in unit.callees if callee.function.name in called]
        return Translation(function, kinds, kind, code.needs, callees, answers=sizes.answers)

    def _body(
        self, source: Source, unit: _Unit, arguments: Sequence[Datum], caller: Frame | None = None
    ) -> Datum | None:
        """Writes the function's body, and gives its result. It is inlined if it has a `caller`."""
        write = functools.partial(self._statements, source, unit, caller=caller)
        return with_own_rules(unit.code, source, arguments, isinstance(source, _Library), write)

    def _statements(
        self, source: Source, unit: _Unit, arguments: Sequence[Datum], caller: Frame | None
    ) -> Datum | None:
        function, code = source.snapshot.function, unit.code
        if source in self._active and not isinstance(source, _Library):
            raise Declined(f"{function.__name__} calls itself")
        if source.options.pipeline_class or source.locals:
            raise Declined(
                f"{function.__name__} has a pipeline_class, or declares the types of its variables"
            )
        names = parameter_names(function)
        if len(names) != len(arguments):
            raise Declined(f"{function.__name__} has {len(names)} parameters, not {len(arguments)}")
        definition, liveness = syntax_of(source)
        code.needs.links += source.options.link
        variables = dict(zip(names, arguments, strict=True))
        frame = _CallFrame(
            function, definition, unit, variables, caller, self._fallback, isinstance(source, _Library)
        )
        expressions = Expressions(frame, functools.partial(self._call, unit, frame))
        self._active.append(source)
        outer_run, code.run = getattr(code, "run", None), functools.partial(self._run, unit, frame)
        try:
            if self._fallback.has_extensions:
                self._fallback.refuse_retyped(source.snapshot.values.values())
            declared = None if caller else unit.declared
            return Statements(frame, expressions, liveness, declared).function_body(body_of(definition))
        except (KindError, Declined) as error:
            if not frame.is_library:
                error.places += (frame.place,)
            raise
        finally:
            self._active.pop()
            if outer_run:
                code.run = outer_run

    def _run(
        self, unit: _Unit, frame: Frame, function: object, /, *arguments: Datum, **keywords: Datum
    ) -> Datum:
        callee = function if isinstance(function, Datum) else Static(_library_source(function))
        return self._call(unit, frame, callee, arguments, keywords)

    def _call(
        self,
        unit: _Unit,
        frame: Frame,
        callee: Datum,
        arguments: Sequence[Datum],
        keywords: Mapping[str, Datum],
    ) -> Datum:
        if not isinstance(callee, Static):
            raise KindError(f"{callee.kind} cannot be called")
        function, code = callee.value, unit.code
        if isinstance(function, types.FunctionType) and function not in BUILTINS and function not in WRITTEN:
            is_library = is_kernel_language(function) or (frame.is_library and not is_helper(function))
            found_source = (
                _library_source(function) if is_library else self._active[0].snapshot.source_of(function)
            )
            function = found_source or function
        if isinstance(function, Source) and _has_source(function):
            return self._call_source(unit, frame, function, arguments, keywords)
        if isinstance(function, ExternalFunction | InlinePtx) and not keywords:
            result, *parameters = map(self._fallback.kind_of, (function.sig.return_type, *function.sig.args))
            return call_declared(code, function, parameters, result, arguments)
        written = WRITTEN.get(function) if isinstance(function, Hashable) else None
        try:
            found = _call_builtin(code, callee, arguments, keywords)
        except Undefined as error:
            if not written or error.key != function:
                raise
            found = None
        if found is None and written:
            return code.run(written, *arguments, **keywords)
        if found is not None:
            if self._fallback.has_extensions:
                self._fallback.refuse_redefined(function, arguments, keywords)
            return found
        arguments = [*arguments, *keywords.values()]
        translation = self._fallback.translate(function, _kinds(arguments), list(keywords), code)
        unit.callees.append(translation)
        return call_translation(code, translation, arguments)

    def _call_source(
        self, unit: _Unit, frame: Frame, source: Source, given: Sequence[Datum], keywords: Mapping[str, Datum]
    ) -> Datum:
        arguments, omitted = _by_position(source.snapshot.function, given, keywords, frame.constant)
        if self._inlines(unit, source):
            place, location = unit.code.place, unit.code.location
            if source.options.inline is True and not isinstance(
                source, Helper
            ):  # it must round as a call would
                arguments = list(map(forget_origin, arguments))
            found = self._body(source, unit, arguments, caller=frame)
            unit.code.place, unit.code.location = place, location
            if found is None:
                raise Declined(f"{source.function.__name__} never returns")
            return found
        translation = self._of_source(unit.code, source, arguments, omitted)
        named = tuple(zip(keywords, _kinds(list(keywords.values())), strict=True))
        source.snapshot.unlisted[CallKinds(_kinds(given), named)] = None
        unit.callees.append(translation)
        return call_translation(unit.code, translation, arguments)

    @staticmethod
    def _inlines(unit: _Unit, source: Source) -> bool:
        if callable(source.options.inline):
            raise Declined(f"a function decides whether to inline {source.function.__name__}")
        if isinstance(source, Helper) or inlining.is_required(source):
            return True
        if not (unit.room and inlining.is_optional(source, unit.code.fastmath)):
            return False
        unit.room -= _size(source)
        if unit.room <= 0:
            raise _TooLarge
        return True

    def _of_source(
        self, code: Code, source: Source, arguments: Sequence[Datum], omitted: Sequence[int]
    ) -> Translation:
        kinds = _kinds(arguments)
        if source.fixed_signatures is not None:
            return self.translate_declared(source, self._fallback.signature_for(source, kinds))
        # Calls with different constants share code, unless that needs their values. A default is a constant.
        general = tuple(kind if index in omitted else _as_argument(kind) for index, kind in enumerate(kinds))
        is_declared = source.declared_returns and not omitted
        result = self._fallback.declared_result(source, general) if is_declared else None
        try:
            return self.translate(source, general, result, CallSite(code, arguments, general))
        except NeedsConstant:
            if general == tuple(kinds):
                raise
        return self.translate(source, kinds, None, CallSite(code, arguments, kinds))


def _as_argument(kind: Kind, is_item: bool = False) -> Kind:
    """As in Numba's front end, a constant stays one within a tuple."""
    if isinstance(kind, TupleKind):
        return TupleKind(tuple([_as_argument(item, is_item=True) for item in kind.items]), kind.named)
    return kind if is_item and kind.general != kind else kind.passed


def _kinds(data: Sequence[Datum]) -> tuple[Kind, ...]:
    return tuple([datum.kind for datum in data])


def _by_position(
    function: types.FunctionType,
    arguments: Sequence[Datum],
    keywords: Mapping[str, Datum],
    default: Callable[[object], Datum],
) -> tuple[Sequence[Datum], Sequence[int]]:
    """One datum for each parameter, and the positions of those that are defaults."""
    if not keywords and len(arguments) == function.__code__.co_argcount == len(parameter_names(function)):
        return arguments, ()
    signature = inspect.signature(function, follow_wrapped=False)
    try:
        given = signature.bind(*arguments, **keywords).arguments
    except TypeError as error:
        raise KindError(f"{function.__name__}(): {error}") from None
    found: list[Datum] = []
    omitted = []
    for name, parameter in signature.parameters.items():
        if parameter.kind is parameter.VAR_KEYWORD:
            raise KindError(f"{function.__name__}() has a ** parameter")
        if parameter.kind is parameter.VAR_POSITIONAL:
            found.append(Tuple(given.get(name, ())))
        elif name in given:
            found.append(given[name])
        else:
            omitted.append(len(found))
            found.append(default(parameter.default))
    return found, omitted


def _call_builtin(
    code: Code, callee: Static, arguments: Sequence[Datum], keywords: Mapping[str, Datum]
) -> Datum | None:
    """None if the callee is none of ours."""
    function = callee.value
    if isinstance(function, Hashable) and function in BUILTINS:
        return apply(
            code, function, *bound(function, arguments, keywords, lambda default: constant(default, code))
        )
    if not keywords and element_named_by(function):
        return apply(code, CAST, callee, *arguments)
    named = [Tuple([Static(name), datum]) for name, datum in keywords.items()]
    return try_apply(code, CALL, [callee, Tuple(arguments), Tuple(named)])
