"""Follows a value back to a function's parameters and the block's shape, and computes it from theirs.

It goes through branches, loops and calls, and computes only what the value needs. So a size that passes
beside data, but never depends on it, is found.
"""

import functools
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

import numpy as np

from cuda_codegen.ir.module import Function, inside
from cuda_codegen.ir.ops import Block, Call, Construct, Exit, Member, Op, Phi
from cuda_codegen.ir.types import Int
from cuda_codegen.ir.values import TRUE, Parameter, Value, integer
from cuda_codegen.semantics.compile_time import known
from cuda_codegen.semantics.compile_time.known import BLOCK_AXES, IN_A_LOOP, Unsettled, as_integer
from cuda_codegen.semantics.compile_time.tracing.polynomials import Polynomials
from cuda_codegen.semantics.compile_time.windows import UNCUT, WindowLength

MOST_REPEATS = 1024  # of a loop that computes a size
_DATA = "depends on data"
_REGISTERS = {"tid": "threadIdx", "ctaid": "blockIdx", "nctaid": "gridDim", "laneid": "laneid"}


# The parameters that were read, and the variables of unfinished loops that are taken to stay as they began.
Grounds = frozenset[Parameter | Phi]


class Found(NamedTuple):
    number: known.Number
    grounds: Grounds = frozenset()

    def given(self, grounds: Grounds) -> "Found":
        return Found(self.number, self.grounds | grounds)


class _Way(NamedTuple):
    """How control leaves a construct."""

    block: Block  # which ends with the exit
    grounds: Grounds

    @property
    def exit(self) -> Exit:
        last = self.block.ops[-1]
        assert isinstance(last, Exit)
        return last


def _last_exit(block: Block) -> Exit | None:
    return block.ops[-1] if block.ops and isinstance(block.ops[-1], Exit) else None


def _within(construct: Construct) -> set[Value]:
    return set(inside(construct))


def _may_leap_out(construct: Construct) -> bool:
    own = _within(construct)
    return any(isinstance(op, Exit) and op.construct not in own for op in own)


def _all_grounds(found: Iterable[Found]) -> Grounds:
    return frozenset().union(*(each.grounds for each in found))


class Surroundings(NamedTuple):
    """What a trace cannot find in the code."""

    parameter: Callable[[Parameter], Found]
    unfinished: Callable[[Phi], None]  # raises Unsettled if this variable is known to change
    functions: Callable[[], Mapping[str, Function]]  # the callees
    current: Block  # where code is being written
    place: Phi | None = None  # a value that lies in finished loops, if the trace is to start from there


class Trace:
    """With `outer`, it is one repeat of the loop that holds the values `own`."""

    def __init__(
        self, around: Surroundings, outer: "Trace | None" = None, own: set[Value] | None = None
    ) -> None:
        self._around, self._outer, self._own = around, outer, own or set()
        self._values: dict[Value, Found | Unsettled] = {}
        self._loops: dict[Construct, tuple[Trace, _Way]] = {}

    def of(self, value: Value) -> Found:
        found = self._attempt(value)
        if isinstance(found, Unsettled):
            raise found
        return found

    def _attempt(self, value: Value) -> Found | Unsettled:
        if isinstance(value, known.Number):
            return Found(value)
        if self._outer and value not in self._own:
            return self._outer._attempt(value)
        if value not in self._values:
            try:
                self._values[value] = self._compute(value)
            except Unsettled as reason:
                self._values[value] = reason
        return self._values[value]

    def _compute(self, value: Value) -> Found:
        match value:
            case Parameter():
                return self._around.parameter(value)
            case Phi():
                return self._phi(value)
            case Construct("for"):
                return self._at_end(value, value)
            case Call(primitive=("register", register, *axis)):
                if register == "ntid":
                    return self._around.parameter(BLOCK_AXES[axis[0]])
                raise Unsettled(f"depends on cuda.{_REGISTERS.get(register, register)}")
            case Call(callee=callee) if "#" in callee.name:
                return self._result(value, 0)
            case Member("extractvalue", [Call() as call], path=(index,)) if "#" in call.callee.name:
                return self._result(call, index)
            case WindowLength() if (uncut := self._uncut(value)) is not None:
                return uncut
            case Op("select", [condition, chosen, other]):
                return self._either([chosen, other], lambda: self._selected(condition, chosen, other))
            case Op("sub", type=Int() as kind):
                return self._difference(value, kind)
            case Op() if not (value.has_effect or value.code in ("load", "load_item", "alloca")):
                return self._operation(value)
        raise Unsettled(_DATA)

    def _uncut(self, window: WindowLength) -> Found | None:
        at_slice = Trace(self._around._replace(current=window.block), self, {window.distance})
        found = at_slice._attempt(window.distance)
        if isinstance(found, Unsettled) or found.number.value < window.least:
            return None
        return Found(
            integer(window.type, -(-int(found.number.value) // window.pace)), found.grounds | {UNCUT}
        )

    def _operation(self, op: Op) -> Found:
        operands = [self.of(operand) for operand in op.operands]
        try:
            with np.errstate(all="raise"):
                return Found(known.computed(op, [each.number for each in operands]), _all_grounds(operands))
        except (ArithmeticError, ValueError) as error:
            raise Unsettled(f"has no value: {error}") from None
        except known.NotConstant:
            raise Unsettled("comes from a function that only the device can compute") from None

    def _difference(self, op: Op, kind: Int) -> Found:
        """Terms that cancel need no value, as `i` in `(i + 3) - i`."""
        total, used = 0, []
        for coefficient, factors in Polynomials(self._around.current).terms_of(op):
            for factor in factors:
                used.append(self.of(factor))
                coefficient *= int(used[-1].number.value)
            total += coefficient
        return Found(integer(kind, total), _all_grounds(used))

    # Choices

    def _either(self, values: Iterable[Value], chosen: Callable[[], Found]) -> Found:
        """Where all are equal, what chooses among them does not matter."""
        attempts = [self._attempt(value) for value in values]
        found = [each for each in attempts if isinstance(each, Found)]
        if len(found) == len(attempts) and len({each.number for each in found}) == 1:
            return Found(found[0].number, _all_grounds(found))
        return chosen()

    def _selected(self, condition: Value, chosen: Value, other: Value) -> Found:
        holds = self.of(condition)
        return self.of(chosen if holds.number is TRUE else other).given(holds.grounds)

    def _phi(self, phi: Phi) -> Found:
        last = _last_exit(phi.sources[-1])
        if len(phi.sources) == 1 or last is None:
            self._around.unfinished(phi)
            return self.of(phi.operands[0]).given(frozenset([phi]))
        if last.code == "continue":
            try:
                return self.unchanging(phi)
            except Unsettled:
                return self._at_end(last.construct, phi)

        def along_the_way() -> Found:
            way = self._leave(last.construct)
            if way.block not in phi.sources:
                raise Unsettled(_DATA)
            return self.of(phi.value_from(way.block)).given(way.grounds)

        return self._either(phi.operands, along_the_way)

    def _leave(self, construct: Construct) -> _Way:
        if construct.is_loop:
            return self._run(construct)[1]
        if construct.code != "if":
            return self._way_out(construct.regions[0], frozenset())
        holds = self.of(construct.operands[0])
        return self._way_out(construct.regions[0 if holds.number is TRUE else 1], holds.grounds)

    def _way_out(self, block: Block, grounds: Grounds) -> _Way:
        for op in block.ops:
            if isinstance(op, Exit):
                return _Way(block, grounds)
            if isinstance(op, Construct) and _may_leap_out(op):
                way = self._leave(op)
                grounds |= way.grounds
                if way.exit.construct is not op:
                    return _Way(way.block, grounds)
        raise Unsettled(IN_A_LOOP)  # which is still being written

    # Loops

    def unchanging(self, phi: Phi) -> Found:
        """The value of a finished loop's variable, if every repeat gives it the same."""
        first, last = self.of(phi.operands[0]), _last_exit(phi.sources[-1])
        if len(phi.sources) == 1 or last is None:
            return first
        loop = last.construct
        repeat = Trace(self._around, self, _within(loop))
        repeat._values[loop] = Unsettled(IN_A_LOOP)
        # It may take its value from other variables, as in `a, b = b, a`. Then those must stay the same too.
        variables = loop.regions[0].phis
        for other in variables:
            start = self._attempt(other.operands[0]) if isinstance(other.type, Int) or other is phi else None
            repeat._values[other] = (
                start.given(frozenset([other])) if isinstance(start, Found) else Unsettled(IN_A_LOOP)
            )
        needed, grounds = [phi], first.grounds
        for variable in needed:
            following = [repeat.of(operand) for operand in variable.operands[1:]]
            if any(each.number is not repeat.of(variable).number for each in following):
                raise Unsettled(IN_A_LOOP)
            grounds |= _all_grounds(following)
            needed += [other for other in variables if other in grounds and other not in needed]
        return Found(first.number, grounds.difference(variables))

    def _at_end(self, loop: Construct, variable: Value) -> Found:
        if self._around.place and self._around.place in _within(loop):
            raise Unsettled(IN_A_LOOP)
        last, way = self._run(loop)
        return last.of(variable).given(way.grounds)

    def _run(self, loop: Construct) -> tuple["Trace", _Way]:
        """Its last repeat, and how that ends."""
        if loop not in self._loops:
            self._loops[loop] = self._repeat(loop)
        return self._loops[loop]

    def _repeat(self, loop: Construct) -> tuple["Trace", _Way]:
        own, phis = _within(loop), loop.regions[0].phis
        if not any(isinstance(op, Exit) and op.construct is loop for op in own):
            raise Unsettled(IN_A_LOOP)
        bounds = [self.of(operand) for operand in loop.operands]
        grounds, counters = _all_grounds(bounds), _counters(loop, bounds)
        state = {phi: self._attempt(phi.operands[0]) for phi in phis}
        for count in range(MOST_REPEATS + 1):
            repeat, region = Trace(self._around, self, own), loop.regions[0]
            repeat._values.update(state.items())
            if loop.code == "for":
                counter = counters[count : count + 1]
                region = loop.regions[1 if counter else 2]
                repeat._values[loop] = (
                    Found(integer(loop.type, counter[0])) if counter else Unsettled(IN_A_LOOP)
                )
            way = repeat._way_out(region, grounds)
            if way.exit.code == "break" or way.exit.construct is not loop:
                return repeat, way
            grounds = way.grounds
            state = {phi: repeat._attempt(phi.value_from(way.block)) for phi in phis}
        raise Unsettled(f"comes from a loop of more than {MOST_REPEATS} repeats")

    # Calls

    def _result(self, call: Call, index: int) -> Found:
        function = self._around.functions().get(call.callee.name)
        if not (function and function.structured and function.blocks[0].ops[-1].code == "return"):
            raise Unsettled("comes from a function that Numba compiles")
        arguments = dict(zip(function.parameters, call.operands, strict=True))

        def parameter(wanted: Parameter) -> Found:
            return self.of(arguments[wanted]) if wanted in arguments else self._around.parameter(wanted)

        inner = self._around._replace(parameter=parameter, unfinished=lambda phi: None)
        return Trace(inner).of(function.blocks[0].ops[-1].operands[index])


def _counters(loop: Construct, bounds: list[Found]) -> range:
    if not bounds:
        return range(0)
    start, stop, step = map(functools.partial(as_integer, signed=loop.signed), (b.number for b in bounds))
    return range(start, stop, step) if step else range(0)
