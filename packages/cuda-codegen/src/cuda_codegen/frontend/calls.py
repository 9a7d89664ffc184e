"""Compiles a function once for the kinds of its arguments, and the calls in it."""

import functools
import inspect
import itertools
import types
from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple, Protocol, cast

from cuda_codegen.frontend.errors import Declined
from cuda_codegen.frontend.expressions import Expressions
from cuda_codegen.frontend.frame import Frame
from cuda_codegen.frontend.liveness import Liveness, body_of
from cuda_codegen.frontend.marks import Marks
from cuda_codegen.frontend.statements import Statements
from cuda_codegen.ir.module import Function, result_type
from cuda_codegen.ir.ops import Call, Location, Op, Slot
from cuda_codegen.ir.types import PTR, VOID, Struct, View
from cuda_codegen.ir.values import Parameter, Value
from cuda_codegen.semantics.code import Code, Needs
from cuda_codegen.semantics.constants import CAST, constant, element_named_by
from cuda_codegen.semantics.data import NONE, Datum, Kind, KindError, NeedsConstant, Static, Tuple, convert
from cuda_codegen.semantics.registry import BUILTINS, CALL, apply, bound, try_apply
from cuda_codegen.source.function import Source
from cuda_codegen.source.text import Definition, NoSource, definition_of

_numbers = itertools.count()


class Translation(NamedTuple):
    """A function of the IR, and all that it calls. Other kernels share it, so nothing may change it."""

    function: Function
    arguments: Sequence[Kind]
    result: Kind
    needs: Needs  # its own
    callees: Sequence["Translation"] = ()

    def closure(self) -> list["Translation"]:
        """Itself first."""
        found, seen = [self], {self.function}
        for translation in found:
            for callee in translation.callees:
                if callee.function not in seen:
                    seen.add(callee.function)
                    found.append(callee)
        return found


class Fallback(Protocol):
    """What only Numba can say. Each method may raise Declined."""

    def kind_of(self, given: object) -> Kind:
        """For one of Numba's types, or for a description of an argument that holds one."""

    def redefines(self, function: object) -> bool:
        """Whether an extension has its own definition of a builtin, or of a function that has a body."""

    def signature_for(self, source: Source, arguments: Sequence[Kind]) -> tuple[Sequence[Kind], Kind | None]:
        """Of the function's declared signatures, the kinds of the arguments and the result of the best."""

    def translate(
        self, function: object, arguments: Sequence[Kind], keywords: Sequence[str], code: Code
    ) -> Translation:
        """A flat function that calls an `@overload`, an `@intrinsic` or a function with no source.

        The last arguments go by these keywords. `code` has the caller's settings.
        """


def _takes_local_array(value: Value, seen: set[Value]) -> bool:
    if value in seen or not isinstance(value, Op) or not (value.type is PTR or isinstance(value.type, View)):
        return False
    seen.add(value)
    is_derived = not isinstance(value, Call)
    return isinstance(value, Slot) or (
        is_derived and any(_takes_local_array(each, seen) for each in value.operands)
    )


def _syntax(source: Source) -> tuple[Definition, Liveness]:
    snapshot = source.snapshot
    if "syntax" not in snapshot.derived:
        definition = definition_of(cast(types.FunctionType, source.function))
        snapshot.derived["syntax"] = definition, Liveness(definition, source.function.__code__.co_filename)
    return cast(tuple[Definition, Liveness], snapshot.derived["syntax"])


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

    def translate(self, source: Source, arguments: Sequence[Kind], result: Kind | None = None) -> Translation:
        key, known = (tuple(arguments), result, self._check), source.snapshot.derived
        if key not in known:
            known.setdefault(key, self._translate(source, arguments, result))
        return cast(Translation, known[key])

    def _translate(self, source: Source, kinds: Sequence[Kind], declared: Kind | None) -> Translation:
        options, own = source.options, source.function.__code__
        code = Code(
            Location(own.co_filename, own.co_firstlineno, own.co_name), options.fastmath, options.debug
        )
        code.checks = Marks(code) if self._check else None
        code.needs.links += options.link
        parts = [part for kind in kinds for part in kind.part_types()]
        parameters = [Parameter(part, f"p{number}") for number, part in enumerate(parts)]
        remaining, callees = iter(parameters), list[Translation]()
        start = code.place if options.debug or options.lineinfo else None
        found = self._body(
            source, code, [kind.assemble(code, remaining) for kind in kinds], callees, bool(start)
        )
        kind = declared or (NONE if found is None else found.kind.passed)
        if found is not None:
            returned = convert(code, found, kind).parts()
            if any(_takes_local_array(part, set()) for part in returned):
                raise Declined("it returns a local array", code.place)
            code.append(Op("return", VOID, returned))
        name = f"{source.function.__qualname__}#{next(_numbers)}"
        function = Function(name, result_type(kind.part_types()), parameters, [code.block], True, start)
        return Translation(function, kinds, kind, code.needs, callees)

    def _body(
        self,
        source: Source,
        code: Code,
        arguments: Sequence[Datum],
        callees: list[Translation],
        has_lines: bool,
    ) -> Datum | None:
        """Writes the function's body, and gives its result."""
        function = source.snapshot.function
        if source in self._active:
            raise Declined(f"{function.__name__} calls itself", code.place)
        if source.options.pipeline_class or source.locals:
            raise Declined(
                f"{function.__name__} has a pipeline_class, or declares the types of its variables"
            )
        names = parameter_names(function)
        if len(names) != len(arguments):
            raise Declined(f"{function.__name__} has {len(names)} parameters, not {len(arguments)}")
        definition, liveness = _syntax(source)
        frame = Frame(function, code, dict(zip(names, arguments, strict=True)), has_lines)
        expressions = Expressions(frame, functools.partial(self._call, code, callees, has_lines))
        self._active.append(source)
        try:
            return Statements(frame, expressions, liveness).function_body(body_of(definition))
        except NeedsConstant:
            raise
        except KindError as error:
            raise Declined(str(error), code.place) from error
        finally:
            self._active.pop()

    def _call(
        self,
        code: Code,
        callees: list[Translation],
        has_lines: bool,
        callee: Datum,
        arguments: Sequence[Datum],
        keywords: Mapping[str, Datum],
    ) -> Datum:
        if not isinstance(callee, Static):
            raise KindError(f"{callee.kind} cannot be called")
        function = callee.value
        if self._fallback.redefines(function.function if isinstance(function, Source) else function):
            raise Declined(f"an extension redefines {callee}", code.place)
        if isinstance(function, Source) and _has_source(function):
            arguments = _by_position(code, function.snapshot.function, arguments, keywords)
            if function.targetoptions["inline"] == "always":
                return self._inline(code, callees, has_lines, function, arguments)
            translation = self._of_source(function, [argument.kind for argument in arguments])
        elif (found := _call_builtin(code, callee, arguments, keywords)) is not None:
            return found
        else:
            arguments = [*arguments, *keywords.values()]
            translation = self._fallback.translate(
                function, [each.kind for each in arguments], list(keywords), code
            )
        callees.append(translation)
        return call_translation(code, translation, arguments)

    def _inline(
        self,
        code: Code,
        callees: list[Translation],
        has_lines: bool,
        source: Source,
        arguments: Sequence[Datum],
    ) -> Datum:
        """Before anything has a type: each call gets its own shared arrays, and may return a local one."""
        place, location = code.place, code.location
        code.needs.links += source.options.link
        found = self._body(source, code, arguments, callees, has_lines)
        code.place, code.location = place, location
        if found is None:
            raise Declined(f"{source.function.__name__} never returns", place)
        return found

    def _of_source(self, source: Source, kinds: Sequence[Kind]) -> Translation:
        if callable(source.options.inline):
            raise Declined(f"a function decides whether to inline {source.function.__name__}")
        if source.fixed_signatures is not None:
            return self.translate(source, *self._fallback.signature_for(source, kinds))
        general = [kind.passed for kind in kinds]
        try:
            return self.translate(source, general)
        except NeedsConstant:  # calls with different constants share code, unless that needs their values
            if general == list(kinds):
                raise
        return self.translate(source, kinds)


def _has_source(source: Source) -> bool:
    try:
        _syntax(source)
    except NoSource:
        return False
    return True


def _by_position(
    code: Code, function: types.FunctionType, arguments: Sequence[Datum], keywords: Mapping[str, Datum]
) -> Sequence[Datum]:
    """One datum for each parameter."""
    own = function.__code__
    if not keywords and len(arguments) == own.co_argcount == len(parameter_names(function)):
        return arguments
    signature = inspect.signature(function, follow_wrapped=False)
    try:
        given = signature.bind(*arguments, **keywords).arguments
    except TypeError as error:
        raise KindError(f"{function.__name__}(): {error}") from None
    found: list[Datum] = []
    for name, parameter in signature.parameters.items():
        if parameter.kind is parameter.VAR_POSITIONAL:
            found.append(Tuple(given.get(name, ())))
        else:
            found.append(given[name] if name in given else constant(parameter.default, code))
    return found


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


def call_translation(code: Code, callee: Translation, arguments: Sequence[Datum]) -> Datum:
    converted = [convert(code, *pair) for pair in zip(arguments, callee.arguments, strict=True)]
    call = code.append(
        Call(callee.function.as_callee, [part for datum in converted for part in datum.parts()])
    )
    results: list[Value] = [call]
    if isinstance(call.type, Struct):
        results = [code.member(call, index) for index in range(len(call.type.members))]
    return callee.result.assemble(code, iter(results))
