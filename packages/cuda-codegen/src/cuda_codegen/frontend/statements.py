"""Writes statements as regions. A `return`, `break`, `continue` or `raise` ends the current block."""

import ast
import functools
import operator
from collections.abc import Callable, Sequence

from cuda_codegen.frontend.errors import Declined
from cuda_codegen.frontend.expressions import BINARY, Expressions
from cuda_codegen.frontend.flow import Condition, Ended, Exits, on_heap
from cuda_codegen.frontend.frame import Frame
from cuda_codegen.frontend.iteration import iterated
from cuda_codegen.frontend.joins import RESULT, Way
from cuda_codegen.frontend.loops import Loop
from cuda_codegen.frontend.reading.liveness import arms, statements_of
from cuda_codegen.ir.ops import Construct, Op
from cuda_codegen.ir.types import VOID
from cuda_codegen.semantics.data import NONE, Datum, Kind, NeedsUnrolling, Static, convert
from cuda_codegen.semantics.registry import Undefined
from cuda_codegen.semantics.sequences import Items


class Statements:
    def __init__(self, frame: Frame, declared: Kind | None = None) -> None:
        self._frame, self._flow, self._code = frame, frame.flow, frame.code
        self._expressions, self._liveness = Expressions(frame), frame.body.liveness
        self._declared = declared  # the result's kind

    def function_body(self) -> Datum:
        """Gives the result. Raises Ended if the function never returns."""
        flow, statements = self._flow, statements_of(self._frame.body.definition)
        scope = flow.begin(Construct("scope", 1), self._frame.mark)
        flow.ways_through(scope.regions[0], lambda: self._run(statements) and self._return(NONE))
        if not flow.meet(scope, flow.returns, [RESULT]):
            raise Ended
        return flow.variables[RESULT]

    def _return(self, result: Datum) -> bool:
        if self._declared:  # before the results are joined, which could round one
            result = convert(self._code, result, self._declared)
        objects = on_heap(self._flow.variables) if self._flow.heap.count else {}
        self._flow.returns.append(Way(self._code.block, objects | {RESULT: result}))
        return False

    def _run(self, statements: Sequence[ast.stmt]) -> bool:
        """Returns whether control reaches their end."""
        try:
            return all(map(self._statement, statements))
        except Undefined as error:
            if not (self._flow.rolled_depth and error.is_about_none):
                raise
            self._doubt(error)
            return False

    def _running(self, statements: Sequence[ast.stmt]) -> Callable[[], bool]:
        return functools.partial(self._run, statements)

    def _doubt(self, error: Undefined) -> None:
        """A variable that is None in a loop's first turn may get a value before this statement runs."""
        frame, place = self._frame, self._frame.place

        def raise_there() -> None:
            frame.place = place
            raise error

        self._flow.doubt = self._flow.doubt or raise_there
        self._code.append(Op("unreachable", VOID))

    def _statement(self, node: ast.stmt) -> bool:
        value, assign, flow = self._expressions.value, self._expressions.assign, self._flow
        self._frame.go_to(node)
        match node:
            case ast.Assign(targets, assigned):
                self._frame.name_new_arrays(targets[0])
                datum = value(assigned)
                for target in targets:
                    assign(target, datum)
            case ast.AugAssign():
                self._update(node)
            case ast.AnnAssign(target, _, assigned):
                if assigned:
                    assign(target, value(assigned))
            case ast.If():
                return self._if(node)
            case ast.For():
                return self._for(node)
            case ast.While(test):
                return self._loop(node, lambda: self._expressions.test(test), self._running(node.body))
            case ast.Expr(ast.Constant()) | ast.Pass() | ast.Global() | ast.Nonlocal():
                pass
            case ast.Expr(expression):
                value(expression)
            case ast.Return(result):
                return self._return(value(result) if result else NONE)
            case ast.Break():
                flow.loops[-1].breaks.append(flow.here())
                return False
            case ast.Continue():
                flow.loops[-1].continues.append(flow.here())
                return False
            case ast.Assert(test, message):
                return not __debug__ or self._assert(test, [message] if message else [])
            case ast.Raise(ast.Call(exception, arguments, []), None):
                return self._raise(value(exception), arguments)
            case ast.Raise(ast.expr() as exception, None):
                return self._raise(value(exception), [])
            case ast.FunctionDef():
                self._define(node)
            case ast.Match():
                return self._match(node)
            case ast.Delete(targets) if all(isinstance(each, ast.Name) for each in targets):
                for name in map(ast.unparse, targets):
                    flow.variables.pop(name, None)
            case ast.Delete([ast.Subscript(container, index)]):
                self._frame.apply(operator.delitem, [value(container), value(index)], node, container)
            case _:
                raise Declined(f"it has the statement {type(node).__name__}")
        return not self._code.has_ended

    # Assignments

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

    def _define(self, node: ast.FunctionDef) -> None:
        decorators = [self._expressions.value(decorator) for decorator in node.decorator_list]
        function = self._expressions.closure(node)
        for decorator in reversed(decorators):
            function = self._frame.call(decorator, function)
        self._frame.write(node.name, function)

    # Exceptions

    def _raise(self, exception: Datum, arguments: Sequence[ast.expr]) -> bool:
        kind = exception.value if isinstance(exception, Static) else None
        if not (isinstance(kind, type) and issubclass(kind, BaseException)):
            raise Declined("it raises what is no exception's class")
        self._code.raise_(kind, [self._for_host(self._expressions.value(argument)) for argument in arguments])
        return False

    def _for_host(self, datum: Datum) -> object:
        """Only constants reach the host: a run-time value is shown by its type."""
        if self._frame.is_constant(datum):
            return self._frame.python_value(datum)
        return getattr(datum, "outline", None) or f"<{datum.kind}>"

    def _assert(self, test: ast.expr, message: Sequence[ast.expr]) -> bool:
        fails = self._expressions.negation(self._expressions.test(test))
        return self._flow.branch(
            fails, lambda: self._raise(Static(AssertionError), message), lambda: True, ()
        )

    # Branches

    def _if(self, node: ast.If) -> bool:
        (chain, otherwise), after = arms(node), self._liveness.after[node]
        if len(chain) == 1:
            holds = self._expressions.test(node.test)
            return self._flow.branch(holds, self._running(node.body), self._running(otherwise), after)

        def test(arm: ast.If) -> Condition:
            self._frame.go_to(arm)
            return self._expressions.test(arm.test)

        tested = [(functools.partial(test, arm), self._running(arm.body)) for arm in chain]
        return self._flow.chain(tested, self._running(otherwise), after)

    def _match(self, node: ast.Match) -> bool:
        from cuda_codegen.frontend.objects.patterns import Case

        subject = self._expressions.value(node.subject)
        cases = [
            Case(self._frame, self._expressions, subject, each, self._running(each.body))
            for each in node.cases
        ]
        return self._flow.chain(
            [(each.test, each.run) for each in cases], lambda: True, self._liveness.after[node]
        )

    # Loops

    def _loop(
        self, node: ast.For | ast.While, over: Items | Callable[[], Condition], body: Callable[..., bool]
    ) -> bool:
        names = self._liveness.carried[node], self._liveness.after[node]
        at_head = functools.partial(self._frame.go_to, node)
        return Loop(
            self._flow,
            node,
            over,
            body,
            self._running(node.orelse),
            *names,
            at_head,
            self._frame.mark_iteration,
        ).write()

    def _for(self, node: ast.For) -> bool:
        frame, flow = self._frame, self._flow
        over = iterated(frame, self._expressions.value(node.iter))

        def body(item: Datum) -> bool:
            self._expressions.assign(node.target, item)
            return self._run(node.body)

        failure = None
        if isinstance(over, Items) and over.is_rolled:
            take_back = flow.checkpoint()
            try:
                return self._loop(node, over, body)
            except NeedsUnrolling as error:
                failure = error.at(frame.place)
                take_back()
        from cuda_codegen.frontend.objects.turns import Turns

        scope, breaks = flow.begin(Construct("scope", 1)), list[Way]()
        turns = Turns(frame, node, self._liveness.carried[node], breaks, body)

        def write() -> bool:
            flow.loops.append(Exits(breaks, []))
            try:
                runs_out = turns.through(over, failure)
            finally:
                flow.loops.pop()
            return runs_out and self._run(node.orelse)

        last = flow.ways_through(scope.regions[0], write)
        return flow.meet(scope, breaks + last, self._liveness.after[node])
