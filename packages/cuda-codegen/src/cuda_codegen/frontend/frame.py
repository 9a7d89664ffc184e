"""The names of one function while it is being compiled, and the place that has been reached."""

import ast
import builtins
import functools
import types
from collections.abc import Callable, Hashable, Iterable, Sequence

from cuda_codegen.frontend.errors import Declined
from cuda_codegen.frontend.joins import Variables
from cuda_codegen.frontend.marks import Marks
from cuda_codegen.frontend.origins import forget_origin, names_that_forget
from cuda_codegen.ir.ops import Location
from cuda_codegen.ir.types import PTR
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.constants import constant
from cuda_codegen.semantics.data import NONE, Datum, Static
from cuda_codegen.semantics.numbers import Num, Origin
from cuda_codegen.semantics.python_values import noted
from cuda_codegen.semantics.registry import apply
from cuda_codegen.semantics.sequences import Range


def _holds_memory(datum: Datum) -> bool:
    return any(part.type is PTR for part in datum.parts())


class Frame:
    """With `has_lines`, each operation gets its source line. Those of our library get their caller's."""

    def __init__(
        self,
        function: types.FunctionType,
        definition: ast.AST,
        code: Code,
        arguments: Variables,
        has_lines: bool,
        compiled_lines: set[tuple[str, int]],
        is_library: bool,
    ) -> None:
        self._compiled_lines, self.is_library = compiled_lines, is_library
        self.code = code
        self.variables: Variables = {}
        self._function, self._definition, self._has_lines = function, definition, has_lines
        own = function.__code__
        self._locals = {*own.co_varnames, *own.co_cellvars}
        self._cells = dict(zip(own.co_freevars, function.__closure__ or (), strict=True))
        self.place = Location(own.co_filename, own.co_firstlineno, own.co_name, code.location)
        self._marks = code.checks if isinstance(code.checks, Marks) else None
        # Numba drops a branch that these settle before it types variables. So must we, and no other.
        self._constants: dict[int, tuple[Datum, object]] = {}  # by identity, with their Python values
        self._arguments = list(arguments.values())
        for name, datum in arguments.items():
            self.write(name, datum)

    def go_to(self, node: ast.AST) -> None:
        line = getattr(node, "lineno", self.place.line)
        if (line != self.place.line or self.code.place is not self.place) and not self.is_library:
            self.place = self.code.place = self.place._replace(line=line)
            self._compiled_lines.add(self.place[:2])
            if self._has_lines:
                self.code.location = self.place

    # Names

    def read(self, name: str) -> Datum:
        if name in self.variables:
            return self.variables[name]
        if name in self._locals:
            raise Declined(f"`{name}` is read before it has a value")
        try:
            if name in self._cells:
                return self.constant(self._cells[name].cell_contents)
            scope = self._function.__globals__
            return self.constant(scope[name] if name in scope else getattr(builtins, name))
        except (AttributeError, ValueError):
            raise Declined(f"`{name}` is not defined") from None

    def write(self, name: str, datum: Datum) -> None:
        if name not in self._locals:
            raise Declined(f"it assigns to `{name}`, which is not its own")
        has_origin = isinstance(datum, Num) and datum.is_float and datum.origin != Origin()
        self.variables[name] = forget_origin(datum) if has_origin and name in self._forgetful else datum

    @functools.cached_property
    def _forgetful(self) -> set[str]:
        return names_that_forget(self._definition)

    # Constants that settle branches

    def constant(self, value: object) -> Datum:
        datum = noted(constant(value, self.code), value)
        if not _holds_memory(datum) and type(value).__module__ in ("builtins", "numpy"):
            self._constants[id(datum)] = datum, value
        return datum

    def as_constant_of(self, owner: Datum, count: Datum) -> Datum:
        """An argument's `ndim` or length is one too."""
        if self._is_argument(owner) and isinstance(count, Num):
            return self.constant(getattr(count.ir, "value"))  # noqa: B009
        return count

    def is_constant(self, datum: Datum) -> bool:
        return id(datum) in self._constants

    def python_value(self, datum: Datum) -> object:
        return self._constants[id(datum)][1]

    def _is_argument(self, datum: Datum) -> bool:
        return any(datum is argument for argument in self._arguments)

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

    # Builtins

    def apply(
        self, key: Hashable, arguments: Sequence[Datum], node: ast.AST, subject: ast.expr | None = None
    ) -> Datum:
        """`subject` is the expression for the first argument, if the builtin may touch its memory."""
        self.go_to(node)
        if self._marks and subject and _holds_memory(arguments[0]):
            self._marks.mark(subject)
        return apply(self.code, key, *arguments)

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
