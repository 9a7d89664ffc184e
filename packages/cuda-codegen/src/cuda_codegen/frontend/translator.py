"""Compiles a function once for the kinds of its arguments, as a function of the IR."""

import contextlib
import functools
from collections.abc import Hashable, Sequence
from typing import cast

from cuda_codegen.frontend import inlining
from cuda_codegen.frontend.asking import functions_of, serving
from cuda_codegen.frontend.binding import parameter_names
from cuda_codegen.frontend.calls import Calls, ReturnsObject, TooLarge, belongs_to_unit, kinds_within
from cuda_codegen.frontend.errors import Declined
from cuda_codegen.frontend.fallback import Fallback
from cuda_codegen.frontend.flow import Ended
from cuda_codegen.frontend.frame import Unit
from cuda_codegen.frontend.marks import Marks
from cuda_codegen.frontend.rules import inherited
from cuda_codegen.frontend.signatures import Declared, shown
from cuda_codegen.frontend.translation import Translation, parameters_for, unique_name
from cuda_codegen.ir import module
from cuda_codegen.ir.ops import Call, Location, Op, Slot
from cuda_codegen.ir.types import PTR, VOID, View
from cuda_codegen.ir.values import Value
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.compile_time.sizes import Asked, Sizes, WrongGuess
from cuda_codegen.semantics.data import (
    NONE,
    Datum,
    Kind,
    KindError,
    Static,
    convert,
)
from cuda_codegen.source.function import Source
from cuda_codegen.source.members import Members
from cuda_codegen.source.snapshot import Snapshot


class _NeedsIdentity(Exception):
    """The program changes a struct, or asks which one it is, and it has been compiled as a plain value."""


def _takes_local_array(value: Value, seen: set[Value]) -> bool:
    if value in seen or not isinstance(value, Op) or not (value.type is PTR or isinstance(value.type, View)):
        return False
    seen.add(value)
    is_derived = not isinstance(value, Call)
    return (isinstance(value, Slot) and not value.is_fresh) or (
        is_derived and any(_takes_local_array(each, seen) for each in value.operands)
    )


def _snapshots_in(kinds: Sequence[Kind]) -> list[Snapshot]:
    """Of the functions that are passed as arguments. One that is captured again has a new snapshot."""
    values = (kind.value for kind in kinds_within(kinds) if isinstance(kind, Static))
    return [value.snapshot for value in values if isinstance(value, Source)]


class Translator(Calls):
    """For one kernel and its callees. With `check`, all of them are checked."""

    def __init__(self, fallback: Fallback, check: bool) -> None:
        super().__init__(fallback)
        self._check = check
        self._root: Source | None = None
        self._with_identity: frozenset[type] = frozenset()
        self._uses_of_members = 0

    # Classes

    @property
    def members(self) -> Members:
        """They are frozen for each kernel, so what is made with their help serves no other."""
        assert self._root
        self._uses_of_members += 1
        return self._root.snapshot.members

    def has_identity(self, cls: type) -> bool:
        return cls in self._with_identity

    def require_identity(self, cls: type) -> None:
        if cls not in self._with_identity:
            self._with_identity |= {cls}
            raise _NeedsIdentity

    # Functions of the IR

    def translate(
        self,
        source: Source,
        arguments: Sequence[Kind],
        result: Kind | None = None,
        asked: Asked | None = None,
    ) -> Translation:
        """`asked` gives the values of the arguments that the function needs as constants."""
        self._root = self._root or source
        key = tuple(arguments), result, self._check, inherited.get(), *_snapshots_in(arguments)
        room, uses = inlining.MOST_OPTIONAL_STATEMENTS, self._uses_of_members
        changing: set[int] = set()
        while (found := self._known(source, key, asked)) is None:
            try:
                made = self._translate(source, arguments, result, room, asked, changing)
            except TooLarge:
                room = 0
            except WrongGuess as guess:
                changing.add(guess.number)
            except _NeedsIdentity:
                if self._active:
                    raise
                changing.clear()
            else:
                self._translations(source, key, uses < self._uses_of_members).append(made)
                source.settle()
        return found

    def _translations(self, source: Source, key: Hashable, uses_members: bool) -> list[Translation]:
        if uses_members:
            found = self.members.derived.setdefault((source.snapshot, key, self._with_identity), [])
        else:
            found = source.snapshot.derived.setdefault(key, [])
        return cast(list[Translation], found)

    def _known(self, source: Source, key: Hashable, asked: Asked | None) -> Translation | None:
        found = serving(self._translations(source, key, uses_members=False), asked)
        if found is None and self._uses_of_members:
            return serving(self._translations(source, key, uses_members=True), asked)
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
        unit, parameters = Unit(code, self, room), parameters_for(kinds)
        code.run = functools.partial(self._run_for_builtin, unit)
        code.sizes = sizes = Sizes(code, parameters, asked, lambda: functions_of(unit.callees), changing)
        remaining, names = iter(parameters), parameter_names(source.snapshot.function)
        if len(names) != len(kinds):
            raise Declined(f"{source.function.__name__} has {len(names)} parameters, not {len(kinds)}")
        given = {name: kind.assemble(code, remaining) for name, kind in zip(names, kinds, strict=True)}
        found: Datum | None = None
        with contextlib.suppress(Ended):
            found = self._of_source(unit, source, given, None, declared)
        sizes.check_guesses()
        kind = declared or (NONE if found is None else found.kind.passed)
        if found is not None:
            if belongs_to_unit([found.kind]):
                raise ReturnsObject(
                    f"{source.function.__name__} returns {found.kind}, which only kernels can take"
                )
            returned = convert(code, found, kind).parts()
            if any(_takes_local_array(part, set()) for part in returned):
                raise KindError(
                    f"`{source.function.__name__}` returns one, but a local array ends with its function",
                    "make it with np.empty, or give the function inline=True",
                )
            code.append(Op("return", VOID, returned))
        name = unique_name(source.function.__qualname__)
        result = module.result_type(kind.part_types())
        function = module.Function(name, result, parameters, [code.block], True, start)
        # A loop that was written again, for wider kinds, has left its first callees behind.
        called = {call.callee.name for call in function.calls()} if unit.callees else set()
        callees = [callee for callee in unit.callees if callee.function.name in called]
        return Translation(function, kinds, kind, code.needs, callees, answers=sizes.answers)
