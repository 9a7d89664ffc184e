"""Operations on integers where an operand or the result is small or tracked."""

import functools
import operator
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cuda_codegen.ir.types import I64
from cuda_codegen.language.bits import selp
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.data import Datum, Tuple
from cuda_codegen.semantics.integers import exact, integer_types
from cuda_codegen.semantics.integers.exact import Exact
from cuda_codegen.semantics.integers.integer_types import COMPARISONS, INT64, IntegerType
from cuda_codegen.semantics.integers.refined import (
    AnyInteger,
    Refined,
    described,
    exact_of,
    from_exact,
    is_any_integer,
)
from cuda_codegen.semantics.numbers import Num, where
from cuda_codegen.semantics.operators import divide_integers, spellings
from cuda_codegen.semantics.registry import Attribute, apply, builtin

_BINARY = ("add", "sub", "mul", "floordiv", "mod", "pow", "lshift", "rshift", "and", "or", "xor")
OPERATORS: dict[Hashable, str] = {
    **{function: name for name in _BINARY for function in spellings(name)},
    **{getattr(operator, name): name for name in ("neg", "pos", "invert", *COMPARISONS)},
}
_FUNCTIONS: dict[Hashable, str] = {
    **OPERATORS,
    **{abs: "abs", divmod: "divmod", int: "int", max: "max", min: "min", pow: "pow", selp: "select"},
}
# These keep NumPy's types, unless an operand may be negative.
_ON_DIFFERENCES: dict[Hashable, str] = {
    np.add: "add", np.subtract: "sub", np.multiply: "mul", np.floor_divide: "floordiv", np.remainder: "mod",
    np.power: "pow", np.right_shift: "rshift", np.left_shift: "lshift", np.divmod: "divmod",
    np.less: "lt", np.less_equal: "le", np.greater: "gt", np.greater_equal: "ge", np.equal: "eq",
    np.not_equal: "ne", np.negative: "neg", np.absolute: "abs", np.minimum: "min", np.maximum: "max",
    np.fmin: "min", np.fmax: "max", np.where: "select", np.clip: "clip", np.sign: "sign", round: "int",
}  # fmt: skip
# Their low 64 bits do not depend on signs.
_WRAPPING: dict[str, Callable[..., Num]] = {
    "add": operator.add, "sub": operator.sub, "mul": operator.mul, "neg": operator.neg,
    "and": operator.and_, "or": operator.or_, "xor": operator.xor, "invert": operator.invert,
}  # fmt: skip
_OPERAND_COUNTS = {"neg": 1, "pos": 1, "invert": 1, "abs": 1, "int": 1, "sign": 1, "select": 3, "clip": 3}
_MOST_SQUARED = 2**16  # a larger constant exponent gets a loop


class _Operand(NamedTuple):
    kind: IntegerType
    value: Exact

    def read_by(self, name: str, *others: "_Operand") -> "_Operand":
        if integer_types.reads_sign(name, self.kind, *(other.kind for other in others)):
            return self
        kind = integer_types.UINT64 if self.kind.negative else self.kind
        return _Operand(kind, self.value.without_sign())

    def held_by(self, target: IntegerType) -> Exact:
        return self.value if integer_types.keeps_sign(self.kind, target) else self.value.without_sign()

    @property
    def fits_int64(self) -> bool:
        return not self.kind.is_full and (self.kind.constant or 0) < 2**63


def _compare(name: str, first: _Operand, second: _Operand) -> Num:
    first, second = first.read_by(name, second), second.read_by(name, first)
    if not (first.fits_int64 and second.fits_int64):
        return exact.compare(name, first.value, second.value)
    holds: Num = getattr(operator, name)(first.value.signed, second.value.signed)
    return holds


def _extreme(name: str, first: _Operand, second: _Operand) -> _Operand:
    kind = integer_types.result(name, first.kind, second.kind)
    is_first = _compare("le" if name == "min" else "ge", first, second)
    return _Operand(kind, exact.choose(is_first, first.held_by(kind), second.held_by(kind)))


def _divide(name: str, top: _Operand, bottom: _Operand) -> Exact:
    part = "quotient" if name == "floordiv" else "remainder"
    if not (top.kind.may_be_negative or bottom.kind.may_be_negative):
        return exact.natural(divide_integers(part, top.value.low, bottom.value.low))
    if not (top.kind.is_full or bottom.kind.is_full):
        return exact.from_signed(divide_integers(part, top.value.signed, bottom.value.signed))

    def unsigned(a: Num, b: Num) -> tuple[Num, Num]:
        # The wanted part comes first, as its name is in the message for a zero divisor.
        found = {each: divide_integers(each, a, b) for each in dict.fromkeys((part, "quotient", "remainder"))}
        return found["quotient"], found["remainder"]

    quotient, remainder = exact.floored_divmod(top.value, bottom.value, unsigned)
    return quotient if name == "floordiv" else remainder


def _power(base: _Operand, exponent: _Operand) -> Exact:
    known = exponent.kind.constant
    if known is not None and 0 <= known <= _MOST_SQUARED:
        return exact.constant_power(base.value, known)
    count = exponent.value.low.to(I64, signed=exponent.kind.shows_sign)
    low = apply(count.code, operator.pow, base.value.signed, count)
    assert isinstance(low, Num)
    return exact.power(base.value, count, low)


def _arithmetic(name: str, result: IntegerType, given: Sequence[_Operand]) -> Exact:
    operands = [each.read_by(name, *given[:i], *given[i + 1 :]) for i, each in enumerate(given)]
    values = [operand.value for operand in operands]
    first = given[0].kind
    if integer_types.wraps_at_own_width(name, first):
        return exact.natural(_WRAPPING[name](values[0].low) & (2**first.bits - 1))
    if name in _WRAPPING and not result.tracked:
        return exact.natural(_WRAPPING[name](*(value.low for value in values)))
    if name == "rshift" and operands[0].kind.negative and not first.tracked:
        return exact.from_signed(values[0].signed >> where(values[1].low < 64, values[1].low, 63))
    if name in ("floordiv", "mod"):
        return _divide(name, *operands)
    if name == "pow":
        return _power(*given)
    return exact.FORMULAS[name](*values)


def _result(name: str, operands: Sequence[IntegerType]) -> IntegerType:
    match name:
        case "sign":
            return INT64
        case "select":
            return integer_types.join(*operands[1:])
        case "clip":
            return integer_types.result("min", integer_types.result("max", *operands[:2]), operands[2])
        case "divmod":
            quotient, remainder = (integer_types.result(part, *operands) for part in ("floordiv", "mod"))
            return integer_types.join(quotient, remainder)
    return integer_types.result(name, *operands)


def _compute(name: str, result: IntegerType, operands: Sequence[_Operand]) -> Exact:
    first = operands[0].value
    match name:
        case "sign":
            return exact.from_signed(where(first.negative, -1, (first.low != 0).to(I64)))
        case "select":
            return exact.choose(first.low != 0, *(each.held_by(result) for each in operands[1:]))
        case "clip":
            return _extreme("min", _extreme("max", *operands[:2]), operands[2]).value
        case "min" | "max":
            return functools.reduce(functools.partial(_extreme, name), operands).value
    return _arithmetic(name, result, operands)


def _operands(kinds: Sequence[IntegerType], data: Sequence[AnyInteger]) -> list[_Operand]:
    values = map(exact_of, data)
    return [
        _Operand(kind, value if kind.may_be_negative else value.without_sign())
        for kind, value in zip(kinds, values, strict=True)
    ]


def operate(name: str, kinds: Sequence[IntegerType], code: Code, *data: AnyInteger) -> Datum | None:
    """`kinds` are those of the data, with their constants. None where plain integers give a plain result."""
    if len(data) != _OPERAND_COUNTS.get(name, 2) and not (name in ("min", "max") and len(data) > 2):
        return None
    if name in COMPARISONS:
        return _compare(name, *_operands(kinds, data)) if any(kind.negative for kind in kinds) else None
    if name == "divmod":  # beside a constant it is signed, as it is beside any other int64
        kinds = [replace(kind, constant=None) for kind in kinds]
    result = _result(name, kinds)
    if result.is_plain and all(kind.is_plain for kind in kinds):
        return None
    operands = _operands(kinds, data)
    if name == "divmod":
        return Tuple([from_exact(result, _compute(part, result, operands)) for part in ("floordiv", "mod")])
    return from_exact(result, _compute(name, result, operands))


def takes(function: Hashable) -> bool:
    return function in _FUNCTIONS or function in _ON_DIFFERENCES


def call(function: Hashable, code: Code, *arguments: Datum) -> Datum | None:
    """For a function that this file takes. None leaves the call to the builtins for plain numbers."""
    match arguments:
        case [Tuple() as whole] if function in (min, max):
            arguments = whole.items
    data = [datum for datum in arguments if is_any_integer(datum)]
    if len(data) < len(arguments) or all(isinstance(datum, Num) and datum.signed for datum in data):
        return None
    kinds = [described(datum) for datum in data]
    if function in OPERATORS:  # its constants may be computed, as in `h & ((1 << BITS) - 1)`
        known = [
            replace(kind, constant=datum.known) if type(datum.known) is int else kind
            for kind, datum in zip(kinds, data, strict=True)
        ]
        if known != kinds and (found := operate(OPERATORS[function], known, code, *data)) is not None:
            return found
    if function in _FUNCTIONS:
        return operate(_FUNCTIONS[function], kinds, code, *data)
    has_difference = any(kind.negative and kind.shows_sign for kind in kinds)
    if has_difference or (function is round and kinds[0].tracked):
        return operate(_ON_DIFFERENCES[function], kinds, code, *data)
    return None


@builtin(Attribute(Refined, "real"), numba_has_it=True)
def _real_part(code: Code, value: Refined) -> Refined:
    return value
