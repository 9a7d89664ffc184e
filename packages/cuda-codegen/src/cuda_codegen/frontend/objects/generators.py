"""Generator expressions and comprehensions. Whoever goes through one writes its clauses, in its own frame."""

import ast
import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Protocol, cast

from cuda_codegen.frontend.flow import Condition
from cuda_codegen.frontend.frame import Frame
from cuda_codegen.frontend.heap import Generator
from cuda_codegen.frontend.reading.bodies import Body
from cuda_codegen.semantics.compile_time.sizes import possible_integer
from cuda_codegen.semantics.data import Datum, Refusal, Static, Tuple

Comprehension = ast.GeneratorExp | ast.ListComp | ast.DictComp


class Evaluator(Protocol):
    """expressions.py has it."""

    def value(self, node: ast.expr) -> Datum: ...

    def test(self, node: ast.expr) -> Condition: ...

    def assign(self, target: ast.expr, datum: Datum) -> None: ...


@dataclass(eq=False)
class _State:
    body: Body
    names: list[str]  # of what it takes from the function around it
    evaluator: Callable[[Frame], Evaluator]
    open_loops: int
    is_used: bool = False

    def __repr__(self) -> str:
        return "<generator>"


def generator(
    frame: Frame, node: Comprehension, first: Datum, evaluator: Callable[[Frame], Evaluator]
) -> Tuple:
    """`first` is the iterable of its first clause, which Python evaluates at once."""
    body, variables = frame.body.inner(node), frame.flow.variables
    taken = {
        name: frame.cells.get(name) or variables[name]
        for name in body.free
        if name in frame.cells or name in variables
    }
    state = _State(body, list(taken), evaluator, frame.code.open_loops)
    return Tuple([Static(state), first, Tuple(list(taken.values()))], Generator)


class Running:
    """A generator that `consumer` goes through."""

    def __init__(self, consumer: Frame, state: _State, first: Datum, taken: Tuple) -> None:
        self._consumer = consumer
        self._first = first
        self._node = cast(Comprehension, state.body.node)
        self._frame = Frame(consumer.unit, state.body, dict(zip(state.names, taken.items, strict=True)))
        self._evaluator = state.evaluator(self._frame)
        self.depth = len(self._node.generators)

    @contextlib.contextmanager
    def _inside(self) -> Iterator[None]:
        with self._consumer.visiting(self._frame):
            self._frame.go_to(self._node)
            yield

    def iterable(self, level: int) -> Datum:
        if level == 0:
            return self._first
        with self._inside():
            return self._evaluator.value(self._node.generators[level].iter)

    def accepts(self, level: int, item: Datum) -> Condition:
        """Assigns the item to the clause's target, and tests its conditions."""
        clause = self._node.generators[level]
        with self._inside():
            self._evaluator.assign(clause.target, item)
            return self._evaluator.test(ast.BoolOp(ast.And(), clause.ifs)) if clause.ifs else True

    def result(self) -> Datum:
        with self._inside():
            if isinstance(self._node, ast.DictComp):
                return Tuple([self._evaluator.value(self._node.key), self._evaluator.value(self._node.value)])
            return self._evaluator.value(self._node.elt)

    def results(
        self, items_of: Callable[[Frame, Datum, str], Iterator[Datum]], what: str, level: int = 0
    ) -> Iterator[Datum]:
        """All of them, with no loop. `what` names the whole, if their number is not known."""
        if level == self.depth:
            yield self.result()
            return
        for item in items_of(self._consumer, self.iterable(level), what):
            holds = self.accepts(level, item)
            known = holds if isinstance(holds, bool) else possible_integer(self._frame.code, holds)
            if known is None:
                raise Refusal(
                    f"the length of {what} depends on a condition that is known only when the kernel runs",
                    "give a generator to sum, min, max, any or all, or choose items with `if` and `else`",
                )
            if known:
                yield from self.results(items_of, what, level + 1)


def start(consumer: Frame, datum: Tuple) -> Running:
    """A second loop over one of Python's generators goes on where the first stopped. Ours would restart."""
    held, first, taken = cast(tuple[Static, Datum, Tuple], datum.items)
    state = cast(_State, held.value)
    if state.is_used or state.open_loops != consumer.code.open_loops:
        raise Refusal(
            "a generator runs out, so only one loop can go through it, once",
            "make it a list, with square brackets",
        )
    state.is_used = True
    return Running(consumer, state, first, taken)
