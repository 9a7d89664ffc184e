"""What every writer of statements has: new names, and ways to make a value show in the results."""

from collections.abc import Callable, Sequence
from random import Random

from ..case import COMPLEX, FLOATS
from .expressions import Expressions
from .scope import Function, Lines, Scope, indented

Statement = Callable[["Writer"], Lines]


class Writer(Expressions):
    """In a kernel, `t` numbers the threads of the launch, and `u` those of the block.

    The variable `h` is a hash of what the thread has computed.
    """

    def __init__(self, random: Random, scope: Scope, function: Function, topics: Sequence[Statement]) -> None:
        super().__init__(random, scope)
        self.function = function
        self.topics = topics  # further statements that may appear in branches and loops

    def nested(self, loop: bool = False) -> "Writer":
        inner = Writer(self.random, self.scope.inner(), self.function, self.topics)
        inner.scope.in_loop |= loop
        return inner

    def in_helper(self, numbers: dict[str, str]) -> "Writer":
        """A writer for a device function, which sees only these."""
        return Writer(self.random, Scope(numbers), Function(self.function.names), ())

    def new_name(self) -> str:
        return next(self.function.names)

    def define(self, kind: str = "signed", assignable: bool = True) -> str:
        name = self.new_name()
        self.scope.numbers[name] = kind
        if assignable:
            self.scope.variables.append(name)
        return name

    def assign(self, value: str, kind: str) -> Lines:
        """Keeps the value in a new variable, and observes it."""
        name = self.define(kind)
        return [f"{name} = {value}", *self.observe(name, kind)]

    def helper(self, parameters: str, body: Lines) -> str:
        """The name of a new device function."""
        name = f"helper_{self.new_name()}"
        self.function.helpers += ["@cuda.jit", f"def {name}({parameters}):", *indented(body)]
        return name

    def observe(self, value: str, kind: str = "signed") -> Lines:
        """Gives the value a column of the results while there are some, and then hashes it."""
        if kind in COMPLEX:
            name = self.new_name()
            parts = [self.observe(f"{name}.{part}", "float64") for part in ("real", "imag")]
            return [f"{name} = {value}", *parts[0], *parts[1]]
        if kind in FLOATS:
            table, slot = "reals", next(self.function.real_slots, None)
        else:
            table, slot = "out", None if self.scope.in_loop else next(self.function.slots, None)
        if slot is None:
            return [f"h = h * 31 + int64({value})"]
        return [f"{table}[t, {slot}] = {value}"]
