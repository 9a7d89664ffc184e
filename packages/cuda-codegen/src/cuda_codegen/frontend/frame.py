"""The names and objects of one function while it is being compiled, and the place that has been reached."""

import ast
import builtins
import contextlib
import operator
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Protocol

from cuda_codegen.frontend.alternatives import Either
from cuda_codegen.frontend.captured import opened
from cuda_codegen.frontend.fallback import Fallback
from cuda_codegen.frontend.flow import Condition, Flow, settled
from cuda_codegen.frontend.heap import SPOILT, Cell, Heap, Reference
from cuda_codegen.frontend.marks import Marks
from cuda_codegen.frontend.reading.bodies import Body
from cuda_codegen.frontend.reading.origins import forget_origin
from cuda_codegen.frontend.rules import inherited
from cuda_codegen.frontend.translation import Translation
from cuda_codegen.ir.ops import Location
from cuda_codegen.ir.types import PTR
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.compile_time.constants import constant
from cuda_codegen.semantics.compile_time.known import integer_of
from cuda_codegen.semantics.compile_time.python_values import noted
from cuda_codegen.semantics.data import NONE, Datum, KindError, Refusal, Static, Tuple
from cuda_codegen.semantics.numbers import Num, Origin
from cuda_codegen.semantics.registry import Undefined
from cuda_codegen.semantics.sequences import Range
from cuda_codegen.source.members import Members

_RULES = ("settles_branches", "promotion", "numpy_rules", "boundscheck", "fastmath", "debug")  # of `Code`
MOST_TURNS = 4096  # of all the loops that one function unrolls


class Language(Protocol):
    """The parts of the front end that a frame's users cannot import. translator.py provides them."""

    fallback: Fallback

    @property
    def members(self) -> Members: ...

    def call(
        self, frame: "Frame", callee: Datum, arguments: Sequence[Datum], keywords: Mapping[str, Datum]
    ) -> Datum: ...

    def apply(self, frame: "Frame", key: Hashable, arguments: Sequence[Datum]) -> Datum: ...

    def has_identity(self, cls: type) -> bool:
        """Whether the structs of a class are objects. They are plain values until the program can tell."""

    def require_identity(self, cls: type) -> None:
        """Starts the compile again, unless they are."""


class Unit:
    """One function of the IR while it is written, with all that is inlined into it."""

    def __init__(self, code: Code, language: Language, room: int) -> None:
        self.code, self.language, self.heap = code, language, Heap()
        self.room = room  # for the statements of functions whose inlining is optional; 0 calls them
        self.arguments: Sequence[Datum] = ()
        self.callees: list[Translation] = []
        self.current: Frame | None = None  # the one that holds the objects
        # Numba drops a branch that these settle before it types variables. So must we, and no other.
        self.constants: dict[int, tuple[Datum, object]] = {}  # by identity, with their Python values
        self._rules: dict[Body, dict[str, object]] = {}  # as each whole function last had them
        self._turns = 0

    def note_rules(self, body: Body) -> None:
        """As a whole function begins."""
        self._rules[body] = {name: getattr(self.code, name) for name in _RULES}

    @contextlib.contextmanager
    def ruling(self, body: Body) -> Iterator[None]:
        """An inner function has the rules of the one around it, whoever calls it."""
        outer = {name: getattr(self.code, name) for name in _RULES}
        vars(self.code).update(self._rules[body.root])
        self.code.settles_branches |= body.settles
        try:
            yield
        finally:
            vars(self.code).update(outer)

    def count_turns(self, count: int) -> None:
        self._turns += count
        if self._turns > MOST_TURNS:
            raise Refusal(
                f"this writes a loop out turn by turn, and a function can have {MOST_TURNS} such turns",
                "keep long sequences in arrays, and go through them with a `for` statement",
            )


def _holds_memory(datum: Datum) -> bool:
    return any(part.type is PTR for part in datum.parts())


class Frame:
    """Each operation gets its source line. Those of our own library get their caller's."""

    def __init__(
        self, unit: Unit, body: Body, given: Mapping[str, Datum], caller: "Frame | None" = None
    ) -> None:
        """`given` holds the arguments, and the cells and values that it takes from a function around it."""
        self.unit, self.body, self.code, self.language = unit, body, unit.code, unit.language
        self.flow = Flow(unit.code, unit.heap)
        self.mark = unit.heap.count  # of the objects that are older than it
        if caller:
            self.flow.take_heap(caller.flow)
        own = body.function.__code__
        self.place = Location(own.co_filename, getattr(body.node, "lineno", 0), body.name, self.code.location)
        self._marks = self.code.checks if isinstance(self.code.checks, Marks) else None
        self.cells: dict[str, Reference] = {name: unit.heap.new(Cell) for name in body.cells}
        for name, datum in given.items():
            if isinstance(datum, Reference) and datum.cls is Cell:
                self.cells[name] = datum
            else:
                self._assign(name, datum)

    def go_to(self, node: ast.AST) -> None:
        line = getattr(node, "lineno", self.place.line)
        if (line != self.place.line or self.code.place is not self.place) and not self.body.is_library:
            self.place = self.code.place = self.code.location = self.place._replace(line=line)
            self.language.fallback.compiled_lines.add((self.place.file, line))

    @contextlib.contextmanager
    def visiting(self, other: "Frame") -> Iterator[None]:
        """Lends the objects to another frame, which then goes on writing at this place."""
        place, location = self.code.place, self.code.location
        other.flow.take_heap(self.flow)
        self.unit.current = other
        try:
            with self.unit.ruling(other.body):
                yield
        finally:
            self.code.place, self.code.location, self.unit.current = place, location, self
        self.flow.take_heap(other.flow)

    # Names

    def read(self, name: str) -> Datum:
        variables = self.flow.variables
        if name in variables:
            return variables[name]
        if name in self.cells and self.cells[name].name in variables:
            return self.items(self.cells[name])[0]
        if self.body.is_variable(name):
            raise KindError(f"`{name}` is used before it is assigned")
        function = self.body.function
        try:
            if name in (shared := function.__code__.co_freevars):
                return self.constant((function.__closure__ or ())[shared.index(name)].cell_contents)
            scope = function.__globals__
            return self.constant(scope[name] if name in scope else getattr(builtins, name))
        except (AttributeError, ValueError):
            raise KindError(f"NameError: name '{name}' is not defined") from None

    def write(self, name: str, datum: Datum) -> None:
        if name not in self.body.locals and name not in self.cells:
            raise KindError(
                f"a kernel cannot assign to `{name}`, which is a variable of the host",
                "store the value in an array argument",
            )
        self._assign(name, datum)

    def _assign(self, name: str, datum: Datum) -> None:
        if (assignments := inherited.get().assignments) and not self.body.is_library:
            assignments.kinds[self.place, name] = datum.kind
        has_origin = isinstance(datum, Num) and datum.is_float and datum.origin != Origin()
        if has_origin and name in self.body.forgetful:
            datum = forget_origin(datum)
        if name not in self.cells:
            self.flow.variables[name] = datum
        elif self.cells[name].name in self.flow.variables:
            self.change(self.cells[name], lambda _: [datum])
        else:
            self.flow.variables[self.cells[name].name] = Tuple([datum])

    # Objects

    def new(self, cls: type, items: Sequence[Datum]) -> Reference:
        reference = self.unit.heap.new(cls)
        self.flow.variables[reference.name] = Tuple(items)
        return reference

    def items(self, whole: Datum) -> Sequence[Datum]:
        """Of an object as it is now, or of a tuple."""
        found = self.flow.variables.get(whole.name) if isinstance(whole, Reference) else whole
        if found is SPOILT:
            raise Refusal(
                f"this {whole} may have another name, through which its length or an item's type has changed",
                "change a copy, or give it its final length and types where it is made",
            )
        if not isinstance(found, Tuple):
            raise Refusal("an iterator has outlived the function that made its list", "return a list")
        return found.items

    def change(self, target: Reference, update: Callable[[Sequence[Datum]], Sequence[Datum]]) -> None:
        """Gives an object new items, under each name that it may have."""
        flow, heap = self.flow, self.unit.heap
        before = self.items(target)
        after = update(before)
        flow.variables[target.name] = Tuple(after)
        if len(after) != len(before):
            heap.last_resize = self.code.place
        for other in sorted(heap.aliases.get(target.name, ())):
            is_same = flow.variables.get(heap.sameness(target.name, other))
            if isinstance(is_same, Num) and other in flow.variables and settled(is_same.ir) is not False:
                self._follow(other, is_same, before, after)

    def _follow(self, alias: str, is_same: Num, before: Sequence[Datum], after: Sequence[Datum]) -> None:
        followed: Datum = Tuple(after)
        if settled(is_same.ir) is not True:
            try:
                rows = zip(before, after, self.items(self.flow.variables[alias]), strict=True)
                followed = Tuple(
                    [own if new is old else self.flow.select(is_same, new, own) for old, new, own in rows]
                )
            except (KindError, ValueError):
                followed = SPOILT
        self.flow.variables[alias] = followed

    # Constants that settle branches

    def captured(self, value: object) -> Datum:
        return opened(noted(constant(value, self.code), value), self.captured)

    def constant(self, value: object) -> Datum:
        datum = self.captured(value)
        if not _holds_memory(datum) and type(value).__module__ in ("builtins", "numpy"):
            self.unit.constants[id(datum)] = datum, value
        return datum

    def as_constant_of(self, owner: Datum, count: Datum) -> Datum:
        """An argument's `ndim` or length is one too."""
        if any(owner is argument for argument in self.unit.arguments) and isinstance(count, Num):
            return self.constant(getattr(count.ir, "value"))  # noqa: B009
        return count

    def is_constant(self, datum: Datum) -> bool:
        return id(datum) in self.unit.constants

    def python_value(self, datum: Datum) -> object:
        return self.unit.constants[id(datum)][1]

    def settled_relation(
        self, relation: Callable[[object, object], object], a: Datum, b: Datum
    ) -> bool | None:
        """Between two constants, or between None and a constant or an argument that is None."""
        values = []
        for datum in (a, b):
            if self.is_constant(datum):
                values.append(self.python_value(datum))
            elif isinstance(datum, Static) and datum == NONE:
                values.append(None)
        try:
            return bool(relation(*values)) if len(values) == 2 else None
        except TypeError:
            return None

    def truth(self, datum: Datum, node: ast.AST | None = None) -> Condition:
        found = datum if self.is_constant(datum) else self.apply(operator.truth, [datum], node)
        if self.is_constant(found):
            return bool(self.python_value(found))
        (holds,) = found.parts()
        if isinstance(datum, Either) and not isinstance(settled(holds), bool):
            self.flow.presence.note(holds, True, self.flow.presence.shown_by(datum.is_none.ir, False))
        if self.code.settles_branches and (known := integer_of(Num(self.code, holds))) is not None:
            return bool(known)
        return holds

    # Builtins and calls

    def apply(
        self,
        key: Hashable,
        arguments: Sequence[Datum],
        node: ast.AST | None = None,
        subject: ast.expr | None = None,
    ) -> Datum:
        """`subject` is the expression for the first argument, if the builtin may touch its memory."""
        if node:
            self.go_to(node)
        if self._marks and subject and _holds_memory(arguments[0]):
            self._marks.mark(subject)
        try:
            return self.language.apply(self, key, arguments)
        except Undefined as error:
            self.reword(error, subject)
            raise

    def reword(self, error: Undefined, subject: ast.expr | None = None) -> None:
        from cuda_codegen.frontend import wording

        wording.reword(error, None if self.body.is_library else subject)

    def call(self, callee: object, /, *arguments: Datum, **keywords: Datum) -> Datum:
        """Of a datum, or of a function of our own in the kernel language."""
        return self.language.call(
            self, callee if isinstance(callee, Datum) else Static(callee), arguments, keywords
        )

    def mark_call(self, node: ast.Call, arguments: Iterable[tuple[ast.expr, Datum]]) -> None:
        self.go_to(node)
        if self._marks:
            self._marks.mark(next((given for given, datum in arguments if _holds_memory(datum)), None))

    def mark_iteration(self, items: Datum) -> None:
        if self._marks and not isinstance(items, Range):
            self._marks.mark(None)

    def name_new_arrays(self, target: ast.expr) -> None:
        if self._marks:
            self._marks.target = target
