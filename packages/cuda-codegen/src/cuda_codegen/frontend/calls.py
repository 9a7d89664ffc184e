"""Writes each call: of a builtin, of a function of the IR, or of a body that is inlined."""

import abc
import contextlib
import types
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple, cast

from cuda_codegen.frontend import inlining
from cuda_codegen.frontend.alternatives import Either, EitherKind, is_alternative
from cuda_codegen.frontend.asking import CallSite
from cuda_codegen.frontend.binding import bind, bind_function, parameter_names, signature_of
from cuda_codegen.frontend.builtin_calls import apply_builtin, call_builtin, call_through_numba
from cuda_codegen.frontend.errors import Declined, PrefersNumba
from cuda_codegen.frontend.fallback import Fallback
from cuda_codegen.frontend.flow import Ended, on_heap
from cuda_codegen.frontend.frame import Frame, Unit
from cuda_codegen.frontend.heap import Bound, Closure, Function, Reference
from cuda_codegen.frontend.reading.bodies import Body, body_of, has_source, library_source
from cuda_codegen.frontend.reading.origins import forget_origin
from cuda_codegen.frontend.richness import is_rich
from cuda_codegen.frontend.rules import passed_to, with_own_rules
from cuda_codegen.frontend.signatures import Declared
from cuda_codegen.frontend.statements import Statements
from cuda_codegen.frontend.translation import Translation, call_translation
from cuda_codegen.language.written import is_kernel_language
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.compile_time.constants import CAST
from cuda_codegen.semantics.compile_time.sizes import Asked
from cuda_codegen.semantics.data import (
    Datum,
    Kind,
    KindError,
    NeedsConstant,
    NeedsUnrolling,
    Refusal,
    Static,
    Tuple,
    TupleKind,
)
from cuda_codegen.semantics.registry import BUILTINS, Undefined, keywords_in
from cuda_codegen.source.function import Helper, Source
from cuda_codegen.source.members import Members
from cuda_codegen.source.ownership import is_helper
from cuda_codegen.source.prepared_calls import PreparedCall
from cuda_codegen.source.text import NoSource
from cuda_codegen.support.recursion import allow_frames

MOST_RECURSION = 24  # how often a function can be inlined within itself
_FRAMES_PER_CALL = 100
# Its functions are Python's own, and so have their caller's rules.
_PRELUDE = "cuda_codegen.frontend.objects.prelude"


class CallKinds(NamedTuple):
    """A call as it was written. Numba compiles the same if a user asks about the callee's overloads."""

    positional: tuple[Kind, ...]
    keywords: tuple[tuple[str, Kind], ...]


class TooLarge(Exception):
    """`inline=True` has added too much to a function."""


class ReturnsObject(KindError):
    """Only a function that is inlined can."""


def kinds_within(kinds: Sequence[Kind]) -> Iterator[Kind]:
    """These, and their items and options at any depth."""
    for kind in kinds:
        yield kind
        if isinstance(kind, TupleKind | EitherKind):
            yield from kinds_within(kind.items if isinstance(kind, TupleKind) else kind.options)


def _is_function(kind: Kind) -> bool:
    return isinstance(kind, TupleKind) and kind.named is not None and issubclass(kind.named, Function)


def belongs_to_unit(kinds: Sequence[Kind]) -> bool:
    """Whether any of them means something only in the function of the IR that has made it."""
    return any(isinstance(kind, Reference) or _is_function(kind) for kind in kinds_within(kinds))


class Calls(abc.ABC):
    """translator.py completes it: it compiles the callees that are not inlined."""

    def __init__(self, fallback: Fallback) -> None:
        self.fallback = fallback
        self._active: list[Body] = []

    @property
    @abc.abstractmethod
    def members(self) -> Members: ...

    @abc.abstractmethod
    def translate(
        self,
        source: Source,
        arguments: Sequence[Kind],
        result: Kind | None = None,
        asked: Asked | None = None,
    ) -> Translation: ...

    @abc.abstractmethod
    def translate_declared(self, source: Source, signature: Declared) -> Translation: ...

    # Bodies

    def _of_source(
        self,
        unit: Unit,
        source: Source,
        given: dict[str, Datum],
        caller: Frame | None,
        declared: Kind | None = None,
    ) -> Datum:
        name, body = source.function.__name__, body_of(source)
        if source.options.pipeline_class or source.locals:
            raise Declined(f"{name} has a pipeline_class, or declares the types of its variables")
        may_recur = caller and (isinstance(source, Helper) or belongs_to_unit(_kinds(list(given.values()))))
        if body in self._active and not may_recur:
            raise _recursion(name)
        if self.fallback.has_extensions:
            self.fallback.refuse_retyped(source.snapshot.values.values())
        unit.code.needs.links += source.options.link

        def write(arguments: Sequence[Datum]) -> Datum | None:
            unit.arguments = unit.arguments if caller else arguments
            unit.note_rules(body)
            with contextlib.suppress(Ended):
                return self._write(unit, body, dict(zip(given, arguments, strict=True)), caller, declared)
            return None

        data = list(given.values())
        if caller and _follows_caller(source, body, unit.code):
            result = write(data)
        else:
            result = with_own_rules(unit.code, source, data, body.is_library, write)
        if result is None:
            raise Ended
        return result

    def _of_closure(
        self, frame: Frame, closure: Tuple, arguments: Sequence[Datum], keywords: Mapping[str, Datum]
    ) -> Datum:
        body, defaults, cells = cast(tuple[Static, Tuple, Tuple], closure.items)
        inner = cast(Body, body.value)
        signature = signature_of(inner.definition.args, defaults.items)
        given = bind(inner.name, signature, arguments, keywords, lambda default: cast(Datum, default)).given
        result = self._write(
            frame.unit, inner, given | dict(zip(inner.taken, cells.items, strict=True)), frame
        )
        return result if frame.code.promotion else result.plain()

    def _write(
        self,
        unit: Unit,
        body: Body,
        given: Mapping[str, Datum],
        caller: Frame | None,
        declared: Kind | None = None,
    ) -> Datum:
        """Writes the function's body, and gives its result. It is inlined if it has a `caller`."""
        if body in self._active and not body.is_library:
            unit.count_turns(1)
        if self._active.count(body) > MOST_RECURSION and body.outer:
            raise Refusal(
                f"the inner function `{body.name}` cannot call itself", "write the recursion as a loop"
            )
        if self._active.count(body) > MOST_RECURSION:
            raise _recursion(body.name)
        allow_frames(_FRAMES_PER_CALL * len(self._active) + 1000)
        code, frame = unit.code, Frame(unit, body, given, caller)
        place, location = code.place, code.location
        self._active.append(body)
        unit.current = frame
        try:
            with unit.ruling(body):
                result = Statements(frame, declared).function_body()
        except (KindError, Declined) as error:
            # An error that was kept for a while has its place in this function already.
            is_placed = error.places and error.places[-1]._replace(line=0) == frame.place._replace(line=0)
            if not (body.is_library or is_placed):
                error.places += (frame.place,)
            error.is_beyond_numba |= code.has_used_small_arrays
            raise
        finally:
            self._active.pop()
            code.place, code.location, unit.current = place, location, caller
        if caller:
            caller.flow.take_heap(frame.flow)
        return result

    def _run_for_builtin(
        self, unit: Unit, function: object, /, *arguments: Datum, **keywords: Datum
    ) -> Datum:
        """The builtin may be within a branch or a loop of its own, so no object may change or stay."""
        frame = unit.current
        assert frame
        callee = function if isinstance(function, Datum) else Static(library_source(function))
        before = on_heap(frame.flow.variables)
        result = self.call(frame, callee, arguments, keywords)
        if not frame.unit.heap.count:
            return result
        from cuda_codegen.frontend.objects.values import by_value

        result, after = by_value(frame, result), on_heap(frame.flow.variables)
        if any(after.get(name) is not datum for name, datum in before.items()):
            raise Refusal(
                "a function that is passed here cannot change a list, a struct or a nonlocal variable",
                "return the new value",
            )
        for name in after.keys() - before.keys():
            del frame.flow.variables[name]
        return result

    # Calls

    def apply(self, frame: Frame, key: Hashable, arguments: Sequence[Datum]) -> Datum:
        if not any(map(is_rich, arguments)):
            try:
                return apply_builtin(frame, key, arguments)
            except Undefined as error:
                if error.key != key:
                    raise
            except NeedsUnrolling:
                # Functions and structs can be chosen at run time, though their kinds differ.
                if not any(
                    isinstance(each, Tuple) and any(map(is_alternative, each.items)) for each in arguments
                ):
                    raise
        from cuda_codegen.frontend.objects import operations

        return operations.apply(frame, key, arguments)

    def call(
        self, frame: Frame, callee: Datum, arguments: Sequence[Datum], keywords: Mapping[str, Datum]
    ) -> Datum:
        if isinstance(callee, Either):
            callee = callee.without_none()
        if isinstance(callee, Either):
            return frame.flow.by_option(callee, lambda option: self.call(frame, option, arguments, keywords))
        if isinstance(callee, Tuple) and callee.named is Closure:
            return self._of_closure(frame, callee, arguments, keywords)
        if isinstance(callee, Tuple) and callee.named is Bound:
            return self.call(frame, callee.items[0], [callee.items[1], *arguments], keywords)
        if isinstance(callee, Tuple) and callee.named is PreparedCall:
            function, first, pairs = cast(tuple[Datum, Tuple, Tuple], callee.items)
            return self.call(frame, function, [*first.items, *arguments], {**keywords_in(pairs), **keywords})
        source = self._source_for(frame, callee.value) if isinstance(callee, Static) else None
        if source and has_source(source):
            return self._call_source(frame, source, arguments, keywords)
        if source:
            return self._call_without_source(frame, source, arguments, keywords)
        if isinstance(callee, Static) and not any(map(is_rich, (*arguments, *keywords.values()))):
            try:
                if (found := call_builtin(frame, callee, arguments, keywords)) is not None:
                    return found
            except Undefined as error:
                if error.key != callee.value and error.key != CAST:
                    raise
        from cuda_codegen.frontend.objects import calling

        return calling.call(frame, callee, arguments, keywords)

    def _source_for(self, frame: Frame, function: object) -> Source | None:
        if not isinstance(function, types.FunctionType) or function in BUILTINS:
            return function if isinstance(function, Source) else None
        if is_helper(function):  # a launch has passed it, or no snapshot would have left it as it is
            return cast(Source, self.members.frozen(function))
        is_ours = frame.body.is_library and function.__module__.startswith(("cuda_codegen.", "cuda_jit."))
        return library_source(function) if is_ours or is_kernel_language(function) else None

    @staticmethod
    def _call_without_source(
        frame: Frame, source: Source, arguments: Sequence[Datum], keywords: Mapping[str, Datum]
    ) -> Datum:
        try:
            return call_through_numba(frame, source, arguments, keywords)
        except Undefined as error:
            raise KindError(
                f"`{source.function.__name__}` has no source that matches its code, and Numba's front end, "
                "which needs none, cannot compile this call",
                NoSource.fix,
            ) from error

    def _call_source(
        self, frame: Frame, source: Source, arguments: Sequence[Datum], keywords: Mapping[str, Datum]
    ) -> Datum:
        unit = frame.unit
        given, omitted = bind_function(source.snapshot.function, arguments, keywords, frame.constant)
        given = passed_to(unit.code, source, given)
        data = list(given.values())
        if self._inlines(unit, source):
            # It must round as a call would.
            if source.options.inline is True and not isinstance(source, Helper):
                given = {name: forget_origin(datum) for name, datum in given.items()}
            return self._of_source(unit, source, given, frame)
        takes_keywords = len(data) > len(parameter_names(source.snapshot.function))
        if not (takes_keywords or belongs_to_unit(_kinds(data))):
            with contextlib.suppress(ReturnsObject):
                translation = self._translation_for(unit.code, source, data, omitted)
                named = tuple(zip(keywords, _kinds(list(keywords.values())), strict=True))
                source.snapshot.unlisted[CallKinds(_kinds(arguments), named)] = None
                unit.callees.append(translation)
                return call_translation(unit.code, translation, data)
        return self._inline_for_objects(frame, source, given)

    def _inline_for_objects(self, frame: Frame, source: Source, given: dict[str, Datum]) -> Datum:
        """A device function that takes or returns an object or an inner function. It keeps its options."""
        code, options = frame.code, source.options
        if source.fixed_signatures is not None:
            raise KindError(
                f"`{source.function.__name__}` has a signature, which cannot name a list, an inner function, "
                "or a struct that changes",
                "leave the signature out",
            )
        takes_closure = any(map(_is_function, _kinds(list(given.values()))))
        is_observable = code.fastmath or options.fastmath or inlining.makes_shared_array(source)
        if takes_closure and is_observable and not self.fallback.is_last_resort:
            raise PrefersNumba(
                f"{source.function.__name__} takes an inner function, with fastmath or a shared array"
            )
        outer = code.fastmath, code.debug
        code.fastmath, code.debug = options.fastmath, options.debug
        try:
            return self._of_source(
                frame.unit, source, {name: forget_origin(each) for name, each in given.items()}, frame
            )
        finally:
            code.fastmath, code.debug = outer

    @staticmethod
    def _inlines(unit: Unit, source: Source) -> bool:
        if callable(source.options.inline):
            raise Declined(f"a function decides whether to inline {source.function.__name__}")
        if isinstance(source, Helper) or inlining.is_required(source):
            return True
        if not (unit.room and inlining.is_optional(source, unit.code.fastmath)):
            return False
        unit.room -= body_of(source).size
        if unit.room <= 0:
            raise TooLarge
        return True

    def _translation_for(
        self, code: Code, source: Source, arguments: Sequence[Datum], omitted: Sequence[int]
    ) -> Translation:
        kinds = _kinds(arguments)
        if source.fixed_signatures is not None:
            return self.translate_declared(source, self.fallback.signature_for(source, kinds))
        # Calls with different constants share code, unless that needs their values. A default is a constant.
        general = tuple(kind if index in omitted else _as_argument(kind) for index, kind in enumerate(kinds))
        is_declared = source.declared_returns and not omitted
        result = self.fallback.declared_result(source, general) if is_declared else None
        try:
            return self.translate(source, general, result, CallSite(code, arguments, general))
        except NeedsConstant:
            if general == tuple(kinds):
                raise
        return self.translate(source, kinds, None, CallSite(code, arguments, kinds))


def _follows_caller(source: Source, body: Body, code: Code) -> bool:
    """Whether the function has no rules of its own. A builtin that calls one has set its caller's aside."""
    if body.is_library:
        return body.function.__module__ == _PRELUDE
    has_callers_rules = code.numpy_rules == (code.promotion is not None)
    return isinstance(source, Helper) and has_callers_rules and not source.static_parameters


def _recursion(name: str) -> Declined:
    return Declined(f"{name} calls itself", "write the recursion as a loop")


def _as_argument(kind: Kind, is_item: bool = False) -> Kind:
    """As in Numba's front end, a constant stays one within a tuple."""
    if isinstance(kind, TupleKind):
        return TupleKind(tuple([_as_argument(item, is_item=True) for item in kind.items]), kind.named)
    return kind if is_item and kind.general != kind else kind.passed


def _kinds(data: Sequence[Datum]) -> tuple[Kind, ...]:
    return tuple([datum.kind for datum in data])
