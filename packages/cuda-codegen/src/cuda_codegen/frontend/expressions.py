"""Evaluates expressions to data."""

import ast
import operator
import types
from collections.abc import Callable, Hashable, Sequence

from cuda_codegen.frontend.errors import Declined
from cuda_codegen.frontend.frame import Frame
from cuda_codegen.frontend.joins import RESULT, Way, meet
from cuda_codegen.frontend.origins import forget_origin
from cuda_codegen.ir.ops import Construct
from cuda_codegen.ir.values import FALSE, TRUE, Value
from cuda_codegen.semantics.constants import constant
from cuda_codegen.semantics.data import NONE, Datum, Static, Tuple
from cuda_codegen.semantics.known import integer_of
from cuda_codegen.semantics.numbers import BOOL, FLOAT32, FLOAT64, Num, number
from cuda_codegen.semantics.python_values import KEEP_CONSTANTS, in_python, noted, with_known_value
from cuda_codegen.semantics.registry import BUILTINS, WRITTEN, Attribute, Method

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
    def __init__(
        self, frame: Frame, call: Callable[[Datum, Sequence[Datum], dict[str, Datum]], Datum]
    ) -> None:
        self._frame, self._code, self._call = frame, frame.code, call

    def value(self, node: ast.expr) -> Datum:
        return self._as_datum(self._value_or_literal(node))

    def _as_datum(self, found: Datum | _Literal) -> Datum:
        return self._frame.constant(found.value) if isinstance(found, _Literal) else found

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
                return with_known_value(self._code, item, operator.getitem, operands)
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
                return self._choice(self.test(test), lambda: self.value(chosen), lambda: self.value(other))
            case ast.Slice(lower, upper, step):
                bounds = [NONE if bound is None else self.value(bound) for bound in (lower, upper)]
                return frame.apply(slice, bounds if step is None else [*bounds, self.value(step)], node)
        raise Declined(f"it has the syntax {type(node).__name__}")

    def _values(self, nodes: Sequence[ast.expr]) -> list[Datum]:
        found: list[Datum] = []
        for node in nodes:
            if not isinstance(node, ast.Starred):
                found.append(self.value(node))
            elif isinstance(items := self.value(node.value), Tuple):
                found += items.items
            else:
                raise Declined(f"`*` unpacks {items.kind}, which is no tuple")
        return found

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
        is_double = isinstance(result, Num) and result.bits == 64 and result.kind == FLOAT64
        if is_double and any(operand.kind == FLOAT32 for operand in operands):
            place = self._code.place
            note = "float32 is widened to float64 here; cast the other operand to float32"
            self._code.needs.notes.append(f"{place.file}:{place.line}: {note}")
        return with_known_value(self._code, result, function, operands)

    def _relation(self, relation: ast.cmpop, left: Datum, right: Datum, node: ast.expr) -> Datum:
        if not isinstance(relation, ast.In | ast.NotIn):
            return self._frame.apply(_RELATIONS[type(relation)], [left, right], node)
        found = self._frame.apply(operator.contains, [right, left], node, node)
        return found if isinstance(relation, ast.In) else self._frame.apply(operator.not_, [found], node)

    def _comparison(self, left: Datum, relations: Sequence[ast.cmpop], others: Sequence[ast.expr]) -> Datum:
        right = self.value(others[0])
        holds = self._relation(relations[0], left, right, others[0])
        if len(others) == 1:
            return holds
        return self._choice(
            self._truth(holds, others[0]),
            lambda: self._comparison(right, relations[1:], others[1:]),
            lambda: number(self._code, BOOL, False),
        )

    # Choices

    def _truth(self, datum: Datum, node: ast.expr) -> Value | bool:
        if self._frame.is_constant(datum):
            return bool(self._frame.python_value(datum))
        (holds,) = self._frame.apply(operator.truth, [datum], node).parts()
        if self._code.settles_branches and (settled := integer_of(Num(self._code, holds))) is not None:
            return bool(settled)
        return holds

    def _choice(
        self, condition: Value | bool, chosen: Callable[[], Datum], other: Callable[[], Datum]
    ) -> Datum:
        if isinstance(condition, bool):
            return chosen() if condition else other()
        choice, ways = self._code.append(Construct("if", 2, [condition])), []
        for region, evaluate in zip(choice.regions, (chosen, other), strict=True):
            with self._code.inside(region):
                ways.append(Way(region, {RESULT: evaluate()}))
        return meet(self._code, choice, ways, [RESULT])[RESULT]

    def _first_that_decides(self, node: ast.BoolOp) -> Datum:
        result = self.value(node.values[0])
        for following in node.values[1:]:
            result = self._value_unless(result, isinstance(node.op, ast.Or), following)
        return result

    def _value_unless(self, so_far: Datum, deciding: bool, node: ast.expr) -> Datum:
        holds = self._truth(so_far, node)
        if so_far.kind == BOOL and not isinstance(holds, bool):
            so_far = Num(self._code, _as_value(deciding), signed=False)  # as a constant, it becomes a jump
        arms = [lambda: self.value(node), lambda: so_far]
        return self._choice(holds, *(arms[::-1] if deciding else arms))

    def test(self, node: ast.expr) -> Value | bool:
        """A Python bool where Numba would drop the other branch before it gives variables their types."""
        match node:
            case ast.UnaryOp(ast.Not(), operand):
                holds = self.test(operand)
                return not holds if isinstance(holds, bool) else self._code.arithmetic("xor", holds, TRUE)
            case ast.BoolOp(connective, [leading, *others]):
                holds = self.test(leading)
                for other in others:
                    holds = self._test_unless(holds, isinstance(connective, ast.Or), other)
                return holds
            case ast.Compare(left, [relation], [right]) if type(relation) in _RELATIONS:
                first, second = self.value(left), self.value(right)
                settled = self._frame.settled_relation(_RELATIONS[type(relation)], first, second)
                return (
                    self._truth(self._relation(relation, first, second, node), node)
                    if settled is None
                    else settled
                )
        return self._truth(self.value(node), node)

    def _test_unless(self, so_far: Value | bool, deciding: bool, node: ast.expr) -> Value | bool:
        """Tests the next operand of `and` or `or`, unless those before it came to `deciding`."""
        if isinstance(so_far, bool):
            return so_far if so_far is deciding else self.test(node)
        outcomes: list[Value | bool] = []

        def go_on() -> list[Value]:
            outcomes.append(holds := self.test(node))
            return [_as_value(holds)]

        arms = [go_on, lambda: [_as_value(deciding)]]
        (holds,) = self._code.choose(so_far, *(arms[::-1] if deciding else arms))
        return deciding if outcomes == [deciding] else holds

    # Attributes and calls

    def attribute(self, owner: Datum, name: str, node: ast.Attribute) -> Datum:
        if isinstance(owner, Static) and isinstance(owner.value, types.ModuleType):
            if not hasattr(owner.value, name):
                raise Declined(f"{owner.value.__name__} has no attribute {name}")
            value = getattr(owner.value, name)
            return noted(constant(value, self._code), value)
        key: Hashable = Attribute(type(owner), name)
        if key in BUILTINS or key in WRITTEN:
            found = self._frame.apply(key, [owner], node)
        else:
            found = forget_origin(self._frame.apply(getattr, [owner, Static(name)], node, node.value))
        if name == "ndim" and key in BUILTINS:
            found = self._frame.as_constant_of(owner, found)
        return with_known_value(self._code, found, getattr, [owner, Static(name)])

    def _function_call(self, node: ast.Call) -> Datum:
        method, receiver = None, []
        if isinstance(node.func, ast.Attribute):
            owner = self.value(node.func.value)
            key: Hashable = Method(type(owner), node.func.attr)
            if key in BUILTINS or key in WRITTEN:
                method, receiver = key, [owner]
            callee = Static(method) if method else self.attribute(owner, node.func.attr, node.func)
        else:
            callee = self.value(node.func)
        arguments = receiver + self._values(node.args)
        keywords = {keyword.arg: self.value(keyword.value) for keyword in node.keywords if keyword.arg}
        if len(keywords) < len(node.keywords):
            raise Declined("a call has `**`")
        nodes = (
            [node.func.value, *node.args] if isinstance(node.func, ast.Attribute) and method else node.args
        )
        self._frame.mark_call(node, zip(nodes, arguments, strict=False))
        result = self._call(callee, arguments, keywords)
        function = callee.value if isinstance(callee, Static) else None
        if function is len and isinstance(arguments[0], Tuple):
            result = self._frame.as_constant_of(arguments[0], result)
        if callable(function) and any(function is each for each in KEEP_CONSTANTS):
            return with_known_value(self._code, result, function, arguments)
        return result


def _as_value(holds: Value | bool) -> Value:
    if isinstance(holds, bool):
        return TRUE if holds else FALSE
    return holds
