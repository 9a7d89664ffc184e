"""Writes statements as regions. A `return`, `break`, `continue` or `raise` ends the current block."""

import ast
import operator
from collections.abc import Sequence
from dataclasses import dataclass, field

from cuda_codegen.frontend.errors import Declined
from cuda_codegen.frontend.expressions import BINARY, Expressions
from cuda_codegen.frontend.frame import Frame
from cuda_codegen.frontend.joins import RESULT, Way, assembled, kinds_of, meet, parts_along
from cuda_codegen.frontend.liveness import Liveness, arms
from cuda_codegen.ir.ops import Block, Construct, Exit, Op, Phi
from cuda_codegen.ir.types import I64, VOID
from cuda_codegen.ir.values import TRUE, integer
from cuda_codegen.semantics.data import NONE, Datum, Kind, Static, convert, join
from cuda_codegen.semantics.numbers import Num
from cuda_codegen.semantics.sequences import Items, Range, items_of, unpack

_MOST_ATTEMPTS = 20  # at a loop's kinds, which only ever widen


@dataclass
class _Loop:
    breaks: list[Way] = field(default_factory=list)
    continues: list[Way] = field(default_factory=list)


class Statements:
    def __init__(
        self, frame: Frame, expressions: Expressions, liveness: Liveness, declared: Kind | None = None
    ) -> None:
        self._frame, self._code, self._expressions, self._liveness = frame, frame.code, expressions, liveness
        self._declared = declared  # the result's kind
        self._loops: list[_Loop] = []
        self._returns: list[Way] = []
        self._loop_kinds: dict[ast.stmt, dict[str, Kind]] = {}  # so that a nest does not start anew each time

    def function_body(self, statements: Sequence[ast.stmt]) -> Datum | None:
        """The result; None if the function never returns."""
        scope = self._code.append(Construct("scope", 1))
        with self._code.inside(scope.regions[0]):
            if self._run(statements):
                self._return(NONE)
        return self._frame.variables[RESULT] if self._meet(scope, self._returns, [RESULT]) else None

    def _return(self, result: Datum) -> None:
        if self._declared:  # before the results are joined, which could round one
            result = convert(self._code, result, self._declared)
        self._returns.append(Way(self._code.block, {RESULT: result}))

    def _here(self) -> Way:
        return Way(self._code.block, self._frame.variables)

    def _run(self, statements: Sequence[ast.stmt]) -> bool:
        """Returns whether control reaches their end."""
        return all(map(self._statement, statements))

    def _run_in(self, region: Block, statements: Sequence[ast.stmt]) -> list[Way]:
        """The way out at their end, if there is one. The variables stay as they were."""
        before = self._frame.variables
        self._frame.variables = dict(before)
        with self._code.inside(region):
            ways = [self._here()] if self._run(statements) else []
        self._frame.variables = before
        return ways

    def _meet(self, construct: Construct, ways: Sequence[Way], names: Sequence[str]) -> bool:
        if ways:
            self._frame.variables = meet(self._code, construct, ways, names)
        else:
            self._code.append(Op("unreachable", VOID))
        return bool(ways)

    def _statement(self, node: ast.stmt) -> bool:
        value = self._expressions.value
        self._frame.go_to(node)
        match node:
            case ast.Assign(targets, assigned):
                self._frame.name_new_arrays(targets[0])
                datum = value(assigned)
                for target in targets:
                    self._assign(target, datum)
            case ast.AugAssign():
                self._update(node)
            case ast.AnnAssign(target, _, assigned):
                if assigned:
                    self._assign(target, value(assigned))
            case ast.If():
                return self._if(node)
            case ast.For() | ast.While():
                return self._loop(node)
            case ast.Expr(ast.Constant()) | ast.Pass() | ast.Global():
                pass
            case ast.Expr(expression):
                value(expression)
            case ast.Return(result):
                self._return(value(result) if result else NONE)
                return False
            case ast.Break():
                self._loops[-1].breaks.append(self._here())
                return False
            case ast.Continue():
                self._loops[-1].continues.append(self._here())
                return False
            case ast.Assert(test, message):
                return not __debug__ or self._assert(test, [message] if message else [])
            case ast.Raise(ast.Call(exception, arguments, []), None):
                return self._raise(value(exception), arguments)
            case ast.Raise(ast.expr() as exception, None):
                return self._raise(value(exception), [])
            case _:
                raise Declined(f"it has the statement {type(node).__name__}")
        return not self._code.has_ended

    # Assignments

    def _assign(self, target: ast.expr, datum: Datum) -> None:
        value, frame = self._expressions.value, self._frame
        match target:
            case ast.Name(name):
                frame.write(name, datum)
            case ast.Tuple(targets) | ast.List(targets):
                for inner, item in zip(targets, unpack(self._code, datum, len(targets)), strict=True):
                    self._assign(inner, item)
            case ast.Subscript(container, index):
                frame.apply(operator.setitem, [value(container), value(index), datum], target, container)
            case ast.Attribute(owner, name):
                frame.apply(setattr, [value(owner), Static(name), datum], target, owner)
            case _:
                raise Declined(f"it assigns to {type(target).__name__}")

    def _update(self, node: ast.AugAssign) -> None:
        expressions, frame, name = self._expressions, self._frame, BINARY[type(node.op)]

        def updated(before: Datum) -> Datum:
            functions = getattr(operator, f"__i{name}__"), getattr(operator, f"__{name}__")
            return expressions.operate(*functions, [before, expressions.value(node.value)], node, node.target)

        match node.target:
            case ast.Name(variable):
                frame.write(variable, updated(frame.read(variable)))
            case ast.Subscript(container, index):
                place = [expressions.value(container), expressions.value(index)]
                after = updated(frame.apply(operator.getitem, place, node, container))
                frame.apply(operator.setitem, [*place, after], node, container)
            case ast.Attribute(holder, attribute):
                owner = expressions.value(holder)
                after = updated(expressions.attribute(owner, attribute, node.target))
                frame.apply(setattr, [owner, Static(attribute), after], node, holder)

    # Exceptions

    def _raise(self, exception: Datum, arguments: Sequence[ast.expr]) -> bool:
        kind = exception.value if isinstance(exception, Static) else None
        if not (isinstance(kind, type) and issubclass(kind, BaseException)):
            raise Declined("it raises what is no exception's class")
        frame, data = self._frame, [self._expressions.value(argument) for argument in arguments]
        # Only constants reach the host: a run-time argument is shown by its type.
        self._code.raise_(
            kind, [frame.python_value(each) if frame.is_constant(each) else f"<{each.kind}>" for each in data]
        )
        return False

    def _assert(self, test: ast.expr, message: Sequence[ast.expr]) -> bool:
        holds = self._expressions.test(test)
        if isinstance(holds, bool):
            return holds or self._raise(Static(AssertionError), message)
        with self._code.when(self._code.arithmetic("xor", holds, TRUE)):
            self._raise(Static(AssertionError), message)
        return True

    # Branches and loops

    def _if(self, node: ast.If) -> bool:
        code, (chain, otherwise) = self._code, arms(node)
        if len(chain) == 1:
            holds = self._expressions.test(node.test)
            if isinstance(holds, bool):
                return self._run(node.body if holds else otherwise)
            choice = code.append(Construct("if", 2, [holds]))
            ways = self._run_in(choice.regions[0], node.body) + self._run_in(choice.regions[1], otherwise)
            return self._meet(choice, ways, self._liveness.after[node])
        # Each arm of a chain breaks out of one scope.
        scope, ways = code.append(Construct("scope", 1)), []
        with code.inside(scope.regions[0]):
            for arm in chain:
                self._frame.go_to(arm)
                holds = self._expressions.test(arm.test)
                if holds is True:
                    otherwise = arm.body
                    break
                if holds is not False:
                    choice = code.append(Construct("if", 2, [holds]))
                    ways += self._run_in(choice.regions[0], arm.body)
                    choice.regions[1].ops.append(Exit("break", choice))
            ways += self._run_in(code.block, otherwise)
        return self._meet(scope, ways, self._liveness.after[node])

    def _loop(self, node: ast.For | ast.While) -> bool:
        """Writes the loop for the kinds that its variables have, and again for as long as it widens them."""
        code, frame, names = self._code, self._frame, self._liveness.carried[node]
        items = items_of(code, self._expressions.value(node.iter)) if isinstance(node, ast.For) else None
        entry, counted = self._here(), items and self._range_of(items)
        kinds = kinds_of(names, [entry])
        for name, kind in self._loop_kinds.get(node, {}).items():
            kinds[name] = join(kinds.get(name, kind), kind)
        size, returned = len(code.block.ops), len(self._returns)
        for _ in range(_MOST_ATTEMPTS):
            first = parts_along(code, entry, kinds)
            loop = code.append(counted.copy(counted.operands) if counted else Construct("while", 1))
            loop.regions = [Block() for _ in loop.regions]
            phis = [Phi(value.type, [value], [entry.block]) for value in first]
            loop.regions[0].ops += phis
            exits = _Loop()
            self._loops.append(exits)
            ends = self._write_loop(node, loop, items, entry, kinds, phis)
            self._loops.pop()
            wider = kinds | kinds_of(names, exits.continues)
            wider = {name: join(kinds.get(name, kind), kind) for name, kind in wider.items()}
            if wider == kinds:
                break
            kinds = self._loop_kinds[node] = wider
            del code.block.ops[size:], self._returns[returned:]
        else:
            raise Declined("a variable's type keeps changing in a loop")
        frame.go_to(node)
        for way in exits.continues:
            for phi, value in zip(loop.regions[0].phis, parts_along(code, way, kinds), strict=True):
                phi.add(value, way.block)
            way.block.ops.append(Exit("continue", loop).at(code.location))
        for end in ends:
            frame.variables = end.variables
            exits.breaks += self._run_in(end.block, node.orelse)
        return self._meet(loop, exits.breaks, self._liveness.after[node])

    def _range_of(self, items: Items) -> Construct:
        """A `for` that counts through the items."""
        if not isinstance(items, Range):
            return Construct("for", 3, [integer(I64, 0), items.length(self._code).ir, integer(I64, 1)], I64)
        items.check_step(self._code)
        loop = Construct("for", 3, [items.start.ir, items.stop.ir, items.step.ir], items.start.ir.type)
        loop.signed = items.start.signed
        return loop

    def _write_loop(
        self,
        node: ast.For | ast.While,
        loop: Construct,
        items: Items | None,
        entry: Way,
        kinds: dict[str, Kind],
        phis: Sequence[Phi],
    ) -> list[Way]:
        """Returns the way on which the loop has come to its end, and its `else` is to run."""
        code, frame, ends = self._code, self._frame, []
        frame.go_to(node)
        if isinstance(node, ast.For):
            assert items is not None
            with code.inside(loop.regions[2]):
                ends.append(Way(code.block, entry.variables | assembled(code, kinds, phis)))
        with code.inside(loop.regions[1] if isinstance(node, ast.For) else loop.regions[0]):
            frame.variables = entry.variables | assembled(code, kinds, phis)
            if isinstance(node, ast.For) and items is not None:
                counter = Num(code, loop, loop.signed)
                frame.mark_iteration(items)
                self._assign(
                    node.target,
                    items.counted(code, counter) if isinstance(items, Range) else items.item(code, counter),
                )
            elif isinstance(node, ast.While) and (holds := self._expressions.test(node.test)) is not True:
                if holds is False:
                    return [self._here()]
                choice = code.append(Construct("if", 2, [holds]))
                choice.regions[0].ops.append(Exit("break", choice))
                ends.append(Way(choice.regions[1], dict(frame.variables)))
            if self._run(node.body):
                self._loops[-1].continues.append(self._here())
        return ends
