"""Evaluates expressions to data."""

import ast
import operator
import types
from collections.abc import Callable, Hashable, Sequence

from cuda_codegen.frontend.alternatives import Either
from cuda_codegen.frontend.binding import defaults_in
from cuda_codegen.frontend.errors import Declined
from cuda_codegen.frontend.flow import Condition, as_value, settled
from cuda_codegen.frontend.frame import Frame
from cuda_codegen.frontend.heap import Closure
from cuda_codegen.frontend.iteration import known_items, unpacked
from cuda_codegen.frontend.reading.origins import forget_origin
from cuda_codegen.frontend.richness import is_rich
from cuda_codegen.ir.values import TRUE, Value
from cuda_codegen.semantics.compile_time.python_values import KEEP_CONSTANTS, in_python, with_known_value
from cuda_codegen.semantics.data import NONE, Datum, KindError, Static, Tuple
from cuda_codegen.semantics.numbers import BOOL, FLOAT64, Num, as_python, number
from cuda_codegen.semantics.registry import BUILTINS, Attribute, Method, Undefined
from cuda_codegen.source.text import Definition

Operator = Callable[..., object]
BINARY: dict[type[ast.operator], str] = {
    ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv", ast.FloorDiv: "floordiv",
    ast.Mod: "mod", ast.Pow: "pow", ast.LShift: "lshift", ast.RShift: "rshift", ast.BitAnd: "and",
    ast.BitOr: "or", ast.BitXor: "xor", ast.MatMult: "matmul",
}  # fmt: skip
_UNARY: dict[type[ast.unaryop], Operator] = {
    ast.USub: operator.neg, ast.UAdd: operator.pos, ast.Invert: operator.invert, ast.Not: operator.not_,
}  # fmt: skip
_RELATIONS: dict[type[ast.cmpop], Operator] = {
    ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge,
    ast.Eq: operator.eq, ast.NotEq: operator.ne, ast.Is: operator.is_, ast.IsNot: operator.is_not,
}  # fmt: skip


class _Literal:
    """A number that Python has computed when it compiled the function, such as `-1` or `2**32 - 1`."""

    def __init__(self, value: complex) -> None:
        self.value = value


class Expressions:
    def __init__(self, frame: Frame) -> None:
        self._frame, self._flow, self._code = frame, frame.flow, frame.code

    def value(self, node: ast.expr) -> Datum:
        return self._as_datum(self._value_or_literal(node))

    def _as_datum(self, found: Datum | _Literal) -> Datum:
        if isinstance(found, _Literal):
            return self._frame.constant(found.value)
        return self._flow.presence.narrowed(found) if isinstance(found, Either) else found

    def _value_or_literal(self, node: ast.expr) -> Datum | _Literal:
        frame = self._frame
        match node:
            case ast.Name(name):
                return frame.read(name)
            case ast.Constant(value):
                return _Literal(value) if isinstance(value, int | float | complex) else frame.constant(value)
            case ast.BinOp():
                return self._arithmetic(node)
            case ast.Subscript(container, index):
                operands = [self.value(container), self.value(index)]
                item = forget_origin(frame.apply(operator.getitem, operands, node, container))
                return self._with_known_value(item, operator.getitem, operands)
            case ast.Attribute(owner, name):
                return self.attribute(self.value(owner), name, node)
            case ast.Call():
                return self._function_call(node)
            case ast.Tuple(items):
                return Tuple(self._values(items))
            case ast.Compare(left, relations, others):
                return self._comparison(self.value(left), relations, others)
            case ast.UnaryOp(sign, operand):
                return self._operator(_UNARY[type(sign)], [self._value_or_literal(operand)], node)
            case ast.BoolOp():
                return self._first_that_decides(node)
            case ast.IfExp(test, chosen, other):
                return self._flow.choice(
                    self.test(test), lambda: self.value(chosen), lambda: self.value(other)
                )
            case ast.Slice(lower, upper, step):
                bounds = [NONE if bound is None else self.value(bound) for bound in (lower, upper)]
                return frame.apply(slice, bounds if step is None else [*bounds, self.value(step)], node)
            case ast.NamedExpr(target, assigned):
                frame.write(target.id, datum := self.value(assigned))
                return datum
            case ast.Lambda():
                return self.closure(node)
            case ast.GeneratorExp():
                return self._generator(node)
        return self._display(node)

    def _display(self, node: ast.expr) -> Datum:
        """A list, a dict or an f-string."""
        from cuda_codegen.frontend.objects import dicts, formatting, lists

        frame = self._frame
        match node:
            case ast.List(items):
                return lists.new_list(frame, self._values(items))
            case ast.ListComp():
                return lists.new_list(frame, list(known_items(frame, self._generator(node), "a list")))
            case ast.Dict(keys, values):
                pairs: list[Datum] = []
                for key, value in zip(keys, values, strict=True):
                    if key:
                        pairs.append(Tuple([self.value(key), self.value(value)]))
                    else:
                        pairs += dicts.pairs_of(frame, self.value(value))
                return dicts.new_dict(frame, pairs)
            case ast.DictComp():
                return dicts.new_dict(frame, known_items(frame, self._generator(node), "a dict"))
            case ast.JoinedStr():
                return formatting.f_string(frame, self, node)
        raise Declined(f"it has the syntax {type(node).__name__}")

    def _values(self, nodes: Sequence[ast.expr]) -> list[Datum]:
        found: list[Datum] = []
        for node in nodes:
            if isinstance(node, ast.Starred):
                found += known_items(self._frame, self.value(node.value), "what `*` unpacks")
            else:
                found.append(self.value(node))
        return found

    def _with_known_value(self, result: Datum, function: Operator, operands: Sequence[Datum]) -> Datum:
        """A struct's operators are its own, so Python's of a tuple would say nothing of them."""
        if any(map(is_rich, operands)):
            return result
        return with_known_value(self._code, result, function, operands)

    def closure(self, node: Definition) -> Datum:
        body, cells = self._frame.body.inner(node), self._frame.cells
        defaults = [self.value(default) for default in defaults_in(node.args)]
        return Tuple([Static(body), Tuple(defaults), Tuple([cells[name] for name in body.taken])], Closure)

    def _generator(self, node: ast.GeneratorExp | ast.ListComp | ast.DictComp) -> Datum:
        from cuda_codegen.frontend.objects.generators import generator

        return generator(self._frame, node, self.value(node.generators[0].iter), Expressions)

    # Assignments

    def assign(self, target: ast.expr, datum: Datum) -> None:
        value, frame = self.value, self._frame
        match target:
            case ast.Name(name):
                frame.write(name, datum)
            case ast.Tuple(targets) | ast.List(targets):
                for inner, item in zip(targets, self._spread(datum, targets), strict=True):
                    self.assign(inner.value if isinstance(inner, ast.Starred) else inner, item)
            case ast.Subscript(container, index):
                frame.apply(operator.setitem, [value(container), value(index), datum], target, container)
            case ast.Attribute(owner, name):
                frame.apply(setattr, [value(owner), Static(name), datum], target, owner)

    def _spread(self, datum: Datum, targets: Sequence[ast.expr]) -> Sequence[Datum]:
        """An item for each target, and a list of the rest for one with a star."""
        star = next((at for at, target in enumerate(targets) if isinstance(target, ast.Starred)), None)
        if star is None:
            return unpacked(self._frame, datum, len(targets))
        items = list(known_items(self._frame, datum, "what is unpacked"))
        end = len(items) - (len(targets) - 1 - star)
        if end < star:
            raise KindError(f"not enough values to unpack: {len(items)}, for {len(targets) - 1} names")
        return [*items[:star], self._frame.new(list, items[star:end]), *items[end:]]

    # Operators

    def _arithmetic(self, node: ast.BinOp) -> Datum | _Literal:
        chain = [node]  # a long sum leans left, and must not recurse
        while isinstance(chain[-1].left, ast.BinOp):
            chain.append(chain[-1].left)
        result = self._value_or_literal(chain[-1].left)
        for step in reversed(chain):
            function = getattr(operator, f"__{BINARY[type(step.op)]}__")
            result = self._operator(function, [result, self._value_or_literal(step.right)], step)
        return result

    def _operator(
        self, function: Operator, operands: Sequence[Datum | _Literal], node: ast.expr
    ) -> Datum | _Literal:
        literals = [operand.value for operand in operands if isinstance(operand, _Literal)]
        folded = in_python(function, *literals) if len(literals) == len(operands) else None
        if isinstance(folded, int | float | complex):
            return _Literal(folded)
        return self.operate(function, function, [self._as_datum(operand) for operand in operands], node)

    def operate(
        self,
        key: Hashable,
        function: Operator,
        operands: Sequence[Datum],
        node: ast.AST,
        subject: ast.expr | None = None,
    ) -> Datum:
        """`key` is `function`, or its form in place."""
        result = self._frame.apply(key, operands, node, subject)
        if isinstance(result, Num) and result.bits == 64 and result.kind == FLOAT64:
            self._code.note_widening(str(operand.kind) for operand in operands)
        return self._with_known_value(result, function, operands)

    def _relation(self, relation: ast.cmpop, left: Datum, right: Datum, node: ast.expr) -> Datum:
        if not isinstance(relation, ast.In | ast.NotIn):
            return self._frame.apply(_RELATIONS[type(relation)], [left, right], node)
        found = self._frame.apply(operator.contains, [right, left], node, node)
        return found if isinstance(relation, ast.In) else self._frame.apply(operator.not_, [found], node)

    def _comparison(self, left: Datum, relations: Sequence[ast.cmpop], others: Sequence[ast.expr]) -> Datum:
        if isinstance(written := others[0], ast.Set) and isinstance(relations[0], ast.In | ast.NotIn):
            right: Datum = Tuple(self._values(written.elts), frozenset)
        else:
            right = self.value(written)
        holds = self._relation(relations[0], left, right, others[0])
        if len(others) == 1:
            return holds
        return self._flow.choice(
            self._frame.truth(holds, others[0]),
            lambda: self._comparison(right, relations[1:], others[1:]),
            lambda: as_python(self._code, number(self._code, BOOL, False)),
        )

    # Choices

    def _first_that_decides(self, node: ast.BoolOp) -> Datum:
        result = self.value(node.values[0])
        for following in node.values[1:]:
            result = self._value_unless(result, isinstance(node.op, ast.Or), following)
        return result

    def _value_unless(self, so_far: Datum, deciding: bool, node: ast.expr) -> Datum:
        holds = self._frame.truth(so_far, node)
        if so_far.kind == BOOL and not isinstance(holds, bool):
            so_far = Num(self._code, as_value(deciding), signed=False)  # as a constant, it becomes a jump
        elif isinstance(so_far, Either) and deciding:  # as in `found or default`
            return self._flow.choice(holds, so_far.not_none, lambda: self.value(node))
        arms = [lambda: self.value(node), lambda: so_far]
        return self._flow.choice(holds, *(arms[::-1] if deciding else arms))

    def test(self, node: ast.expr) -> Condition:
        """A Python bool where Numba would drop the other branch before it gives variables their types."""
        match node:
            case ast.UnaryOp(ast.Not(), operand):
                return self.negation(self.test(operand))
            case ast.BoolOp(connective, [leading, *others]):
                holds = self.test(leading)
                for other in others:
                    holds = self._test_unless(holds, isinstance(connective, ast.Or), other)
                return holds
            case ast.Compare(left, [relation], [right]) if type(relation) in _RELATIONS:
                first, second = self.value(left), self.value(right)
                known = self._frame.settled_relation(_RELATIONS[type(relation)], first, second)
                if known is not None:
                    return known
                return self._frame.truth(self._relation(relation, first, second, node), node)
        return self._frame.truth(self.value(node), node)

    def negation(self, holds: Condition) -> Condition:
        return not holds if isinstance(holds, bool) else self._code.arithmetic("xor", holds, TRUE)

    def _test_unless(self, so_far: Condition, deciding: bool, node: ast.expr) -> Condition:
        """Tests the next operand of `and` or `or`, unless those before it came to `deciding`."""
        if isinstance(so_far, bool):
            return so_far if so_far is deciding else self.test(node)
        if settled(so_far) is deciding:
            return so_far
        outcomes: list[Condition] = []

        def go_on() -> Datum:
            outcomes.append(holds := self.test(node))
            return Num(self._code, as_value(holds))

        arms = [go_on, lambda: Num(self._code, as_value(deciding))]
        (holds,) = self._flow.choice(settled(so_far), *(arms[::-1] if deciding else arms)).parts()
        if not isinstance(settled(holds), bool):  # with the other outcome, both tests have had it
            presence, tests = self._flow.presence, (so_far, *map(as_value, outcomes))
            tags = frozenset[Value]().union(*[presence.shown_by(test, not deciding) for test in tests])
            presence.note(holds, not deciding, tags)
        return deciding if outcomes == [deciding] else holds

    # Attributes and calls

    def attribute(self, owner: Datum, name: str, node: ast.Attribute) -> Datum:
        if isinstance(owner, Static) and isinstance(owner.value, types.ModuleType):
            if not hasattr(owner.value, name):
                raise KindError(f"`{ast.unparse(node.value)}` has no attribute '{name}'")
            return self._frame.captured(getattr(owner.value, name))
        if isinstance(owner, Either):
            return self._of_each_option(owner, name, lambda option: self.attribute(option, name, node))
        key: Hashable = Attribute(type(owner), name)
        if key in BUILTINS:
            found = self._frame.apply(key, [owner], node)
        else:
            found = forget_origin(self._frame.apply(getattr, [owner, Static(name)], node, node.value))
        if name == "ndim" and key in BUILTINS:
            found = self._frame.as_constant_of(owner, found)
        return self._with_known_value(found, getattr, [owner, Static(name)])

    def _of_each_option(self, owner: Either, name: str, use: Callable[[Datum], Datum]) -> Datum:
        from cuda_codegen.frontend.objects import attributes

        return attributes.of_each_option(self._frame, owner, name, use)

    def _function_call(self, node: ast.Call) -> Datum:
        if not isinstance(method := node.func, ast.Attribute):
            return self._call(node, self.value(node.func), [], *self._arguments(node))
        owner = self.value(method.value)
        if not isinstance(owner, Either):
            return self._call(node, *self._method(owner, method), *self._arguments(node))
        given = self._arguments(node)
        return self._of_each_option(
            owner, method.attr, lambda option: self._call(node, *self._method(option, method), *given)
        )

    def _method(self, owner: Datum, node: ast.Attribute) -> tuple[Datum, list[Datum]]:
        """What is called, and the argument that goes ahead of the others if that is a builtin's method."""
        key: Hashable = Method(type(owner), node.attr)
        if key in BUILTINS:
            return Static(key), [owner]
        return self.attribute(owner, node.attr, node), []

    def _arguments(self, node: ast.Call) -> tuple[list[Datum], dict[str, Datum]]:
        arguments, keywords = self._values(node.args), dict[str, Datum]()
        for keyword in node.keywords:
            datum = self.value(keyword.value)
            more = {keyword.arg: datum} if keyword.arg else self._keywords_in(datum)
            for name in more.keys() & keywords.keys():
                raise KindError(f"the argument '{name}' is given twice")
            keywords |= more
        return arguments, keywords

    def _keywords_in(self, given: Datum) -> dict[str, Datum]:
        from cuda_codegen.frontend.objects import dicts

        return dicts.as_keywords(self._frame, given)

    def _call(
        self,
        node: ast.Call,
        callee: Datum,
        receiver: list[Datum],
        given: list[Datum],
        keywords: dict[str, Datum],
    ) -> Datum:
        arguments = receiver + given
        nodes = (
            [node.func.value, *node.args] if isinstance(node.func, ast.Attribute) and receiver else node.args
        )
        self._frame.mark_call(node, zip(nodes, arguments, strict=False))
        try:
            result = self._frame.call(callee, *arguments, **keywords)
        except Undefined as error:
            self._frame.reword(error, node.func if error.key is operator.call else None)
            raise
        function = callee.value if isinstance(callee, Static) else None
        if function is len and isinstance(arguments[0], Tuple) and not is_rich(arguments[0]):
            result = self._frame.as_constant_of(arguments[0], result)
        if callable(function) and any(function is each for each in KEEP_CONSTANTS):
            return self._with_known_value(result, function, arguments)
        return result
