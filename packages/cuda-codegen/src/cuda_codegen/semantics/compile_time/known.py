"""The constant behind a datum, for shapes such as `max(N // 4, 1)`, computed as the kernel would compute it.

The builder folds no primitive, library call or loop, as that would change which floats are fused. This
evaluates those too, and leaves the IR as it is.
"""

import operator
from collections.abc import Callable, Mapping

import numpy as np

from cuda_codegen.ir.folding import folded
from cuda_codegen.ir.ops import Block, Call, Construct, Exit, Op, Phi
from cuda_codegen.ir.types import F32, I32, Int
from cuda_codegen.ir.values import TRUE, FloatConstant, IntConstant, Parameter, Value, integer, real
from cuda_codegen.semantics.data import Datum
from cuda_codegen.semantics.narrow_floats.halves import BFLOAT16, FLOAT16
from cuda_codegen.semantics.numbers import Num

Number = IntConstant | FloatConstant

_AS_IN_NUMPY = ["ceil", "floor", "rint", "trunc", "sqrt", "log2", "fabs", "fmin", "fmax", "fmod", "copysign"]
_LIBRARY: dict[str, Callable[..., float]] = {
    **{name: getattr(np, name) for name in _AS_IN_NUMPY},
    **{"pow": np.power, "fdivide": np.divide},
}
_HALVES = {kind.form: kind for kind in (FLOAT16, BFLOAT16)}
# They stand for the registers, which are the same in every function.
BLOCK_AXES = {axis: Parameter(I32, f"blockDim.{axis}") for axis in "xyz"}
IN_A_LOOP = "changes in a loop"  # a reason to be Unsettled
_MOST_REPEATS = 64  # a power takes one for each bit of its exponent


class NotConstant(Exception):
    pass


class Unsettled(Exception):
    """The message completes a sentence whose subject is the value."""

    def __init__(self, reason: str, fix: str = "") -> None:
        super().__init__(reason)
        self.fix = fix


def as_integer(number: Number, signed: bool) -> int:
    if isinstance(number, IntConstant) and not signed:
        return number.type.unsigned(number.value)
    return int(number.value)


def _unsigned(number: Number) -> int:
    assert isinstance(number, IntConstant)
    return number.type.unsigned(number.value)


def _of_half(form: str, bits: Number) -> float:
    if form == "f16":
        return float(np.uint16(_unsigned(bits)).view(np.float16))
    return float(np.uint32(_unsigned(bits) << 16).view(np.float32))


def _primitive(name: tuple[str, ...], operands: list[Number]) -> float:
    values = [each.value for each in operands]
    match name:
        case "divide", part, sign, _:
            top, bottom = values if sign == "s" else map(_unsigned, operands)
            return top // bottom if part == "quotient" else top % bottom
        case "truncate", target, _:
            limits = np.iinfo(f"{'int' if target[0] == 's' else 'uint'}{target[1:]}")
            return min(max(int(values[0]), limits.min), limits.max)
        case "half", "widen", form, _:
            return _of_half(form, operands[0])
        case "half", "round", form, source:
            value = _unsigned(operands[0]) if source[0] == "u" else values[0]
            return _HALVES[form].bits_of(value)
        case "half", ("add" | "sub" | "mul") as operation, form:
            a, b = (_of_half(form, each) for each in operands)
            return _HALVES[form].bits_of(getattr(operator, operation)(a, b))
    raise NotConstant


def _result_of(call: Call, operands: list[Number]) -> float:
    if call.primitive:
        return _primitive(call.primitive, operands)
    name = call.callee.name.removeprefix("__nv_").removeprefix("fast_")
    if name == "umul64hi":
        return _unsigned(operands[0]) * _unsigned(operands[1]) >> 64
    if name == "llvm.ctlz.i64":
        return 64 - _unsigned(operands[0]).bit_length()
    if call.type is F32:
        name = name.removesuffix("f")
    if name not in _LIBRARY:
        raise NotConstant
    return _LIBRARY[name](*(each.value for each in operands))


def computed(op: Op, operands: list[Number]) -> Number:
    """What an operation with no effect gives for these operands. Raises NotConstant."""
    if isinstance(op, Call):
        result = _result_of(op, operands)
        return integer(op.type, int(result)) if isinstance(op.type, Int) else real(op.type, result)
    found = folded(op, operands)
    if not isinstance(found, Number):
        raise NotConstant
    return found


def _only_leaves(region: Block, construct: Construct) -> bool:
    first = region.ops[0]
    return isinstance(first, Exit) and first.code == "break" and first.construct is construct


class _Evaluation:
    def __init__(self, given: Mapping[Value, Number]) -> None:
        self._values = dict(given)

    def of(self, value: Value) -> Number:
        if isinstance(value, Number):
            return value
        if value not in self._values:
            self._values[value] = self._compute(value)
        return self._values[value]

    def _compute(self, op: Value) -> Number:
        if isinstance(op, Phi):
            return self._phi(op)
        if not isinstance(op, Op) or op.has_effect:
            raise NotConstant
        if op.code == "select":  # the other operand may be a shift too far
            condition, chosen, other = op.operands
            return self.of(chosen if self.of(condition) is TRUE else other)
        return computed(op, [self.of(operand) for operand in op.operands])

    def _phi(self, phi: Phi) -> Number:
        """Of the builder's `choose` or `repeat`. A loop that is still being written has no way back yet."""
        match phi.sources[-1].ops[-1:]:
            case [Exit("break", construct=Construct("if", [condition]) as choice)] if (
                phi.sources == choice.regions
            ):
                return self.of(phi.operands[0 if self.of(condition) is TRUE else 1])
            case [Exit("continue", construct=Construct("while") as loop)] if len(phi.sources) == 2:
                return self._last_state(loop)[phi]
        raise NotConstant

    def _last_state(self, loop: Construct) -> Mapping[Value, Number]:
        (body,) = loop.regions
        match [op for op in body.ops if op.regions]:
            case [Construct("if", [is_done], regions=[then, otherwise]) as test] if _only_leaves(
                then, loop
            ) and _only_leaves(otherwise, test):
                state: dict[Value, Number] = {phi: self.of(phi.operands[0]) for phi in body.phis}
                for _ in range(_MOST_REPEATS + 1):
                    now = _Evaluation(state)
                    if now.of(is_done) is TRUE:
                        return state
                    state = {phi: now.of(phi.operands[1]) for phi in body.phis}
        raise NotConstant


def integer_of(datum: Datum) -> int | None:
    """None if it is no integer or bool, or if constants alone do not settle it.

    A float counts where Python would have an integer, as it has for `math.ceil(N / 32)`.
    """
    number = datum if isinstance(datum, Num) else datum.as_index()
    if not isinstance(number, Num) or (number.is_float and not isinstance(number.known, int | np.integer)):
        return None
    try:
        with np.errstate(all="raise"):
            found = _Evaluation({}).of(number.ir)
        return int(found.value) if number.signed else _unsigned(found)
    except (NotConstant, ArithmeticError, ValueError, RecursionError):
        return None
