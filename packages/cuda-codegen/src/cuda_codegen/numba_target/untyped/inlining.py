"""Inlines, before typing: inner functions, functions with `inline=`, and those that are given a closure.

    $f = make_function(affine, defaults=[$one, $zero])       value.in7 = x
    y = call $f(x, offset=four)                        ->    gain.in7 = $one
                                                             offset.in7 = four
                                                             y = value.in7 * gain.in7 + offset.in7

Numba's inliners drop keywords, misplace defaults, and remove stores that they take for dead code.
"""

import functools
import inspect
import itertools
import operator
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from types import CodeType
from typing import NamedTuple, TypeVar

from numba.core import analysis, errors, ir, ir_utils

from cuda_codegen.frontend import inlining as rules
from cuda_codegen.linking.linkable import LinkableCode
from cuda_codegen.numba_target.adapter.origins import AS_IF_CALLED
from cuda_codegen.numba_target.untyped import closures
from cuda_codegen.numba_target.untyped.constants import Constants
from cuda_codegen.numba_target.untyped.translation import (
    refuse_unassigned,
    remove_unread,
    stores_of_inner_functions,
    translate_function,
)
from cuda_codegen.source.function import Source, source_of

T = TypeVar("T")

_MOST_NESTED = 16  # a function that is inlined within itself more often than this is recursive
_INERT = ("build_tuple", "getattr", "make_function")


@dataclass
class Inlining:
    """What one attempt to compile a function does with `inline=True`, and what came of it.

    Such a callee must be inlined if it makes a local or shared array. For any other it is optional.
    """

    takes_optional: bool
    took_optional: bool = False
    optional_statements: int = 0
    links: list[LinkableCode] = field(default_factory=list)  # those of the inlined functions


class _Callee(NamedTuple):
    function: Callable[..., object]
    made: ir.Expr | None = None  # if it is an inner function
    is_optional: bool = False
    links: tuple[LinkableCode, ...] = ()
    mark: str = ""  # of its parameters' names


def _reduce(function: Callable[[T, T], T], values: Iterable[T]) -> T:
    rest = iter(values)
    total = next(rest)
    for value in rest:
        total = function(total, value)
    return total


def _reduce_from(function: Callable[[T, T], T], values: Iterable[T], initial: T) -> T:
    total = initial
    for value in values:
        total = function(total, value)
    return total


def _is_inert(assignment: ir.Assign) -> bool:
    if isinstance(assignment.value, ir.Expr):
        return assignment.value.op in _INERT
    return isinstance(assignment.value, ir.Const | ir.Global | ir.FreeVar | ir.Var)


def _statements(func_ir: ir.FunctionIR) -> Iterator[ir.Stmt]:
    return (statement for block in func_ir.blocks.values() for statement in block.body)


class Inliner:
    def __init__(self, func_ir: ir.FunctionIR, inlining: Inlining, fastmath: bool) -> None:
        self._ir, self._inlining, self._fastmath = func_ir, inlining, fastmath
        self._scope = next(iter(func_ir.blocks.values())).scope
        self._captured = list(func_ir.func_id.code.co_cellvars)
        self._labels = itertools.count(max(func_ir.blocks) + 1)

    def run(self) -> bool:
        """Returns whether the function has changed."""
        func_ir, count = self._ir, len(self._ir.blocks)
        self._doubt(stores_of_inner_functions(func_ir.func_id.code))
        # In the order of the program, so that a function which another returns is known where it is called.
        pending: list[tuple[ir.Block, tuple[CodeType, ...]]]
        pending = [(block, ()) for _, block in sorted(func_ir.blocks.items(), reverse=True)]
        while pending:
            block, callers = pending.pop()
            for position, statement in enumerate(block.body):
                callee = self._callee(statement, callers)
                arguments = callee and self._arguments(callee, statement.value)
                if callee and arguments is not None:
                    body, rest = self._splice(block, position, callee, arguments)
                    pending.append((rest, callers))
                    pending += [(each, (*callers, callee.function.__code__)) for each in reversed(body)]
                    break
        has_inner = any(
            closures.is_inner_function(getattr(each, "value", None)) for each in _statements(func_ir)
        )
        if len(func_ir.blocks) == count and not has_inner:
            return False
        for label in analysis.compute_cfg_from_blocks(func_ir.blocks).dead_nodes():
            del func_ir.blocks[label]
        ir_utils.merge_adjacent_blocks(func_ir.blocks)
        func_ir.blocks = ir_utils.rename_labels(func_ir.blocks)
        remove_unread(func_ir, _is_inert)
        refuse_unassigned(func_ir, self._captured)
        return True

    def _doubt(self, names: Iterable[str]) -> None:
        """An inner function that is not inlined yet assigns these, so their one definition is not all."""
        for name in names:
            self._ir._definitions[name].append(ir.UNDEFINED)

    def _inner_function(self, variable: ir.Var) -> ir.Expr | None:
        definition = ir_utils.guard(ir_utils.get_definition, self._ir, variable)
        return definition if closures.is_inner_function(definition) else None

    def _callee(self, statement: ir.Stmt, callers: tuple[CodeType, ...]) -> _Callee | None:
        """What the statement calls, if that is to be inlined."""
        call = statement.value if isinstance(statement, ir.Assign) else None
        if not isinstance(call, ir.Expr) or call.op != "call" or call.vararg or call.varkwarg:
            return None
        if made := self._inner_function(call.func):
            if callers.count(made.code) > _MOST_NESTED:
                raise closures.recursion_error(made)
            return _Callee(closures.function_of(made, lambda name, variable: variable), made)
        value = ir_utils.guard(Constants(self._ir, operator.call), call.func)
        if value is functools.reduce:
            return _Callee(_reduce if len(call.args) == 2 and not call.kws else _reduce_from)
        source = source_of(value)
        if source is None:
            return None
        is_required = self._is_required(source, call)
        if not (is_required or self._is_wanted(source)) or rules.is_recursive(source):
            return None
        if callers.count(source.py_func.__code__) > _MOST_NESTED:
            return None
        mark = AS_IF_CALLED if source.options.inline is True else ""
        return _Callee(source.py_func, None, not is_required, source.options.link, mark)

    def _is_required(self, source: Source, call: ir.Expr) -> bool:
        choice = source.options.inline
        if rules.is_required(source):
            return True
        if callable(choice) and choice(call, self._ir, translate_function(source.py_func)):
            return True
        if rules.declares_types(source):
            return False
        given = filter(None, map(self._inner_function, (*call.args, *dict(call.kws).values())))
        return not all(closures.stands_alone(self._ir, made) for made in given)

    def _is_wanted(self, source: Source) -> bool:
        return self._inlining.takes_optional and rules.is_optional(source, self._fastmath)

    def _arguments(self, callee: _Callee, call: ir.Expr) -> list[ir.AbstractRHS] | None:
        """The value of each parameter. None leaves it to typing to explain a call that does not fit."""
        signature = inspect.signature(callee.function, follow_wrapped=False)
        try:
            bound = signature.bind(*call.args, **dict(call.kws))
        except TypeError as error:
            if callee.made is None:
                return None
            raise errors.TypingError(
                f"this call does not fit `{callee.function.__name__}`: {error}", loc=call.loc
            ) from None
        bound.apply_defaults()
        values = []
        for name, given in bound.arguments.items():
            kind = signature.parameters[name].kind
            if kind is inspect.Parameter.VAR_KEYWORD:
                raise errors.TypingError(
                    f"`{callee.function.__name__}` has a ** parameter, which compiled functions cannot have",
                    loc=call.loc,
                )
            if kind is inspect.Parameter.VAR_POSITIONAL:
                values.append(ir.Expr.build_tuple(list(given), call.loc))
            elif isinstance(given, ir.Var):
                values.append(given)
            elif type(given) in (type(None), bool, int, float, str):
                values.append(ir.Const(given, call.loc))
            else:
                values.append(ir.Global(name, given, call.loc))
        return values

    def _body(self, callee: _Callee, call: ir.Expr) -> dict[int, ir.Block]:
        """The callee's blocks, with variables and labels of their own."""
        func_ir = translate_function(callee.function, is_inner=callee.made is not None)
        if func_ir.is_generator:
            raise errors.UnsupportedError("an inner or inlined function cannot yield", loc=call.loc)
        code = callee.function.__code__
        renamed = dict(zip(code.co_freevars, callee.made.closure, strict=True)) if callee.made else {}

        def rename(variable: ir.Var, _: None) -> ir.Var:
            if variable.name not in renamed:
                mark = callee.mark if variable.name in func_ir.arg_names else ""
                name = f"{variable.name}.in{func_ir.func_id.unique_id}{mark}"
                renamed[variable.name] = self._scope.define(name, variable.loc)
            return ir.Var(self._scope, renamed[variable.name].name, variable.loc)

        ir_utils.visit_vars(func_ir.blocks, rename, None)
        self._captured += [renamed[name].name for name in code.co_cellvars if name in renamed]
        self._doubt(renamed[name].name for name in stores_of_inner_functions(code) if name in renamed)
        labels = {label: next(self._labels) for label in sorted(func_ir.blocks)}
        for statement in _statements(func_ir):
            if isinstance(statement, ir.Jump):
                statement.target = labels[statement.target]
            elif isinstance(statement, ir.Branch):
                statement.truebr = labels[statement.truebr]
                statement.falsebr = labels[statement.falsebr]
            if callee.function.__module__ == __name__:  # a mistake in `reduce` is at the user's line
                statement.loc = call.loc
                if isinstance(statement, ir.Assign):
                    statement.value.loc = call.loc
        return {new: func_ir.blocks[old] for old, new in labels.items()}

    def _splice(
        self, block: ir.Block, position: int, callee: _Callee, arguments: list[ir.AbstractRHS]
    ) -> tuple[list[ir.Block], ir.Block]:
        """Replaces the call at `position`. Gives the callee's blocks, and what came after the call."""
        call, definitions = block.body[position], self._ir._definitions
        self._inlining.took_optional |= callee.is_optional
        body = self._body(callee, call.value)
        self._account_for(callee, body.values())
        rest, rest_label = ir.Block(self._scope, call.loc), next(self._labels)
        rest.body = block.body[position + 1 :]
        block.body[position:] = [ir.Jump(min(body), call.loc)]
        definitions[call.target.name] = [
            each for each in definitions[call.target.name] if each is not call.value
        ]
        for each in body.values():
            each.scope = self._scope
            if isinstance(each.terminator, ir.Return):
                cast, end = each.body[-2:]
                each.body[-2:] = (
                    ir.Assign(cast.value.value, call.target, end.loc),
                    ir.Jump(rest_label, end.loc),
                )
            for assignment in each.find_insts(ir.Assign):
                if isinstance(assignment.value, ir.Arg):
                    assignment.value = arguments[assignment.value.index]
                definitions[assignment.target.name].append(assignment.value)
        self._ir.blocks |= body | {rest_label: rest}
        return list(body.values()), rest

    def _account_for(self, callee: _Callee, body: Iterable[ir.Block]) -> None:
        self._inlining.links += [code for code in callee.links if code not in self._inlining.links]
        if callee.is_optional:
            self._inlining.optional_statements += sum(len(block.body) for block in body)
        if self._inlining.optional_statements > rules.MOST_OPTIONAL_STATEMENTS:
            # It is then compiled with calls.
            raise errors.UnsupportedError("inlining makes this function too large")
