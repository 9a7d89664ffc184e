"""Rewrites a flat function by its ranges: 32-bit arithmetic, no needless wraparound, cheap division.

    %s = i64 add %i, %j                       %s.low = i32 add(in_range) %i.low, %j.low
    %p = i64 call(index_s) %s, %n      ->     %p = i64 sext %s.low

Each 64-bit value gets a twin that holds its low half, and what nothing uses is then removed.
"""

from cuda_codegen.analysis import intervals
from cuda_codegen.analysis.accesses import Accesses, Area, Root
from cuda_codegen.analysis.accumulators import Accumulators
from cuda_codegen.analysis.descending import descending_values
from cuda_codegen.analysis.indices import certain_indices
from cuda_codegen.analysis.inequalities import Inequalities
from cuda_codegen.analysis.intervals import INT32, Interval, meet, within
from cuda_codegen.analysis.launch import Launch
from cuda_codegen.analysis.ranges import Known, Ranges, limits
from cuda_codegen.ir.builder import Builder
from cuda_codegen.ir.flow import Flow
from cuda_codegen.ir.module import Function, Module
from cuda_codegen.ir.ops import Code, Offset, Op, Phi
from cuda_codegen.ir.types import I1, I32, I64, Float, Int, size_of
from cuda_codegen.ir.values import FALSE, TRUE, Constant, IntConstant, Value, integer, is_undefined, undefined
from cuda_codegen.passes.dead_code import remove_dead_code
from cuda_codegen.passes.narrowing.division import (
    floor_division,
    is_power_of_two,
    is_short_division,
    near_remainder,
)
from cuda_codegen.passes.narrowing.loop_starts import clamp_loop_starts
from cuda_codegen.passes.narrowing.near_ties import decide_near_ties

_MODULAR = frozenset({"add", "sub", "mul", "and", "or", "xor"})  # the low half depends on low halves alone
_SUMS_AND_PRODUCTS = ("add", "sub", "mul")
_NATURAL: Interval = (0, INT32[1])
_SHIFTS: Interval = (0, 31)
# For these operations, the ranges of the two operands in which 32 bits give the same result.
_SAME_IN_32_BITS = {
    "ashr": (INT32, _SHIFTS),
    "lshr": (_NATURAL, _SHIFTS),
    "sdiv": (INT32, _NATURAL),
    "srem": (INT32, _NATURAL),
    "udiv": (_NATURAL, _NATURAL),
    "urem": (_NATURAL, _NATURAL),
}
_SMALL = 2**30
_PRIVATE_BYTES = 2**20  # more than any shared or local array; ptxas drops accesses at a bias near 2**31
_DEEPEST_INDEX = 4


def narrow(module: Module, launch: Launch) -> None:
    for function in module.functions.values():
        flow = Flow(function)
        ranges = _prepare(function, flow, launch.seeds(module, function))
        spans: dict[Root, int] = {Area.PRIVATE: 0, Area.CONSTANT: 0}
        if function is module.entry:
            for address, name in launch.arrays(function).items():
                spans[address] = launch.bound(f"{name}.span")[1]
        _Narrower(function, ranges, Inequalities(flow, ranges), Accesses(module, function), spans).run(flow)


def _prepare(function: Function, flow: Flow, seeds: dict[Value, Interval]) -> Ranges:
    """Makes the rewrites that let more values fit 32 bits, and gives the ranges after them."""
    ranges = Ranges(function, flow, seeds)
    bounds = Accumulators(flow, ranges).bounds() | certain_indices(flow, ranges)
    clamped = clamp_loop_starts(flow, ranges)
    for counter in clamped:
        bounds.pop(counter, None)
    bounds = decide_near_ties(flow, ranges) | bounds
    if clamped or bounds:
        return Ranges(function, flow, seeds | bounds)
    return ranges


def fits(*ranges: Interval | None) -> bool:
    return all(each and within(each, INT32) for each in ranges)


def _cannot_overflow(code: str, kind: object, known: Known) -> bool:
    a, b = known
    if not a or not b or not isinstance(kind, Int) or kind is I1:
        return False
    result = intervals.exact(code, a, b, kind.limits)
    return result is not None and within(result, kind.limits)


def _is_natural(known: Interval | None) -> bool:
    return known is not None and known[0] >= 0


class _Narrower:
    """`spans` has the most bytes that each array covers.

    The old operations stay as the analyses saw them. `_wide` and `_low` give what stands for each.
    """

    def __init__(
        self,
        function: Function,
        ranges: Ranges,
        inequalities: Inequalities,
        accesses: Accesses,
        spans: dict[Root, int],
    ) -> None:
        self._function, self._ranges, self._accesses, self._spans = function, ranges, accesses, spans
        self._inequalities = inequalities
        self._descending = descending_values(function, ranges, inequalities.laps)
        self._builder = Builder()
        self._new: dict[Value, Value] = {}
        self._halves: dict[Value, Value] = {}
        self._twins: list[tuple[Phi, Phi]] = []

    def run(self, flow: Flow) -> None:
        function, builder = self._function, self._builder
        function.blocks, phis = flow.order, {}
        for block in flow.order:
            ops, block.ops, builder.block = block.ops, [], block
            if block is flow.order[0]:
                for parameter in function.parameters:
                    if parameter.type is I64:
                        self._halves[parameter] = builder.cast("trunc", parameter, I32)
            for op in ops:
                builder.location = op.location
                if isinstance(op, Phi):
                    phis[op] = self._rewrite_phi(op)
                else:
                    self._rewrite(op)
        for old, new_phis in phis.items():
            for phi in new_phis:
                phi.operands = [
                    self._wide(each) if phi.type is old.type else self._low(each) for each in old.operands
                ]
        remove_dead_code(function)
        self._merge_twin_phis()
        for block in function.blocks:
            block.ops.sort(key=lambda op: op.code != "phi")

    def _merge_twin_phis(self) -> None:
        """A loop that needs all 64 bits of a variable should not carry its low half too."""
        live = set(self._function.ops()) if self._twins else set()
        halves: dict[Value, Op] = {
            low: Op("trunc", I32, [wide]) for low, wide in self._twins if low in live and wide in live
        }
        if halves:
            for block in self._function.blocks:
                block.ops = [halves.get(op, op) for op in block.ops]
            self._function.substitute(halves)
            remove_dead_code(self._function)

    def _wide(self, old: Value) -> Value:
        return self._new.get(old, old)

    def _low(self, old: Value) -> Value:
        if isinstance(old, IntConstant):
            return integer(I32, old.value)
        if is_undefined(old):
            return undefined(I32)
        if isinstance(old, Constant):
            return self._builder.cast("trunc", old, I32)
        return self._halves[old]

    def _emit(self, code: Code, a: Value, b: Value, in_range: bool = False) -> Value:
        op = self._builder.append(Op(code, a.type, (a, b)))
        op.in_range = in_range
        return op

    def _rewrite_phi(self, old: Phi) -> list[Phi]:
        """The new phis, which still lack their operands."""
        new, builder = Phi(old.type, (), old.sources), self._builder
        if old.type is not I64:
            self._new[old] = builder.append(new)
            return [new]
        low = self._halves[old] = builder.append(Phi(I32, (), old.sources))
        if fits(self._ranges.of.get(old)):
            self._new[old] = builder.cast("sext", low, I64)
            return [low]
        self._new[old] = builder.append(new)
        self._twins.append((low, new))
        return [low, new]

    def _rewrite(self, old: Op) -> None:
        known = self._ranges.operands.get(old)
        if known is None:
            known = [limits(operand) for operand in old.operands]
        elif old in self._inequalities.naturals and known[0]:
            known = [(0, known[0][1]), *known[1:]]
        # Old values, or the constants that they are known to be here.
        operands = [
            integer(operand.type, bound[0]) if bound and bound[0] == bound[1] else operand
            for operand, bound in zip(old.operands, known, strict=True)
        ]
        op = old.copy(operands)
        match op.primitive:
            case ["advance", sign, _] if _cannot_overflow("add", op.type, known):
                if sign == "s" or (_is_natural(known[0]) and _is_natural(known[1])):
                    op = Op("add", op.type, operands)
            case ["divide", part, sign, "i64"] if self._divide(old, op, part, sign, known):
                return
        if op.code == "select" and operands[0] in (TRUE, FALSE) and isinstance(op.type, Int):
            chosen = operands[1] if operands[0] is TRUE else operands[2]
            self._new[old] = self._wide(chosen)
            if op.type is I64:
                self._halves[old] = self._low(chosen)
            return
        if op.code in _SUMS_AND_PRODUCTS and _cannot_overflow(op.code, op.type, known):
            op.in_range = True
        if op.type is I64:
            self._rewrite_wide(old, op, known)
        else:
            self._new[old] = self._with_narrow_operands(old, op, known)

    def _append(self, op: Op) -> Value:
        op.operands = [self._new.get(operand, operand) for operand in op.operands]
        return self._builder.append(op)

    def _rewrite_wide(self, old: Op, op: Op, known: Known) -> None:
        result = self._ranges.of.get(old)
        low = self._low_half(op, known, result)
        if low and fits(result) and op.code not in ("sext", "zext"):
            self._new[old] = self._builder.cast("sext", low, I64)
        elif op.primitive[:1] == ("index",) and _is_natural(known[0]):
            self._new[old] = self._wide(op.operands[0])
        elif op.code == "mul" and not old.in_range and fits(*known) and all(map(_is_natural, known)):
            # ptxas sees that the high halves are zero, and then multiplies once and not three times.
            a, b = (self._builder.cast("zext", self._low(each), I64) for each in op.operands)
            self._new[old] = self._emit("mul", a, b, in_range=True)
        else:
            self._new[old] = self._append(op)
        self._halves[old] = low or self._builder.cast("trunc", self._new[old], I32)

    def _low_half(self, op: Op, known: Known, result: Interval | None) -> Value | None:
        """Computes the low half of a 64-bit result from low halves, if that is possible."""
        code, builder = op.code, self._builder
        if code in ("sext", "zext"):
            return builder.cast(code, self._wide(op.operands[0]), I32)
        if code == "select":
            condition, chosen, other = op.operands
            return builder.append(
                Op("select", I32, (self._wide(condition), self._low(chosen), self._low(other)))
            )
        if len(known) != 2 or not known[0] or not known[1]:
            return None
        (a, b), first, second = op.operands, known[0], known[1]
        if code in _MODULAR or (code == "shl" and within(second, _SHIFTS)):
            counts = code in _SUMS_AND_PRODUCTS or code == "shl"
            in_range = counts and fits(first, second, result) and _cannot_overflow(code, I64, known)
            return self._emit(code, self._low(a), self._low(b), in_range)
        if code in _SAME_IN_32_BITS and all(map(within, (first, second), _SAME_IN_32_BITS[code])):
            return self._emit(code, self._low(a), self._low(b))
        if op.primitive[:1] == ("index",) and fits(second):
            return self._position(op, first, second[1])
        return None

    def _position(self, op: Op, index: Interval, most_extent: int) -> Value:
        given, extent = op.operands
        reach = max(most_extent, _SMALL)
        wraps = index[0] < 0 and op.primitive[1] == "s"
        if not wraps:
            return self._exactly(given, (0, reach)) if index[0] >= 0 else self._low(given)
        # Read as unsigned, a negative index is the greater of the two. Hopper has one instruction for this.
        value = self._exactly(given, (-reach, reach))
        wrapped = self._emit("add", value, self._low(extent))
        return self._builder.select(self._builder.compare("ult", value, wrapped), value, wrapped)

    def _exactly(self, value: Value, bound: Interval, depth: int = 0) -> Value:
        """The low half of a value that is known here to be in `bound`, by steps that cannot overflow.

        That lets later stages fold constant offsets into addresses, as they do for C's `int`.
        """
        if not isinstance(value, Op) or value.code not in _SUMS_AND_PRODUCTS or depth > _DEEPEST_INDEX:
            return self._low(value)
        a, b = known = self._ranges.operands.get(value, (None, None))
        if not a or not b or fits(self._ranges.of.get(value)) or not _cannot_overflow(value.code, I64, known):
            return self._low(value)
        if value.code == "add":
            a, b = meet(a, intervals.minus(bound, b)), meet(b, intervals.minus(bound, a))
        elif value.code == "sub":
            a, b = meet(a, intervals.plus(bound, b)), meet(b, intervals.minus(a, bound))
        else:  # a factor is no larger than the product, unless the other is zero
            limit = intervals.hull(bound, (0, 0))
            a, b = (meet(a, limit) if b[0] > 0 else a), (meet(b, limit) if a[0] > 0 else b)
        if not fits(a, b, bound):
            return self._low(value)
        first = self._exactly(value.operands[0], a, depth + 1)
        return self._emit(value.code, first, self._exactly(value.operands[1], b, depth + 1), in_range=True)

    def _with_narrow_operands(self, old: Op, op: Op, known: Known) -> Value:
        match op:
            case Offset(_, [pointer, offset]) if offset.type is I64 and not isinstance(offset, Constant):
                narrowed = self._element_offset(op, self._accesses.roots(old), known[1])
                return self._builder.append(op.copy([self._wide(pointer), narrowed]))
            case Op("trunc", [value]) if value.type is I64 and size_of(op.type) <= 4:
                return self._builder.cast("trunc", self._low(value), op.type)
            case Op("icmp" | "sitofp" | "uitofp", [value, *_]) if value.type is I64 and fits(*known):
                if op.code != "uitofp" or _is_natural(known[0]):
                    return self._builder.append(op.copy([self._low(operand) for operand in op.operands]))
        return self._append(op)

    def _element_offset(self, address: Offset, roots: set[Root], known: Interval | None) -> Value:
        builder, offset = self._builder, address.operands[1]
        misleads = offset in self._descending and not roots.isdisjoint(self._accesses.written)
        unit = size_of(address.element) if isinstance(address.element, Int | Float) else 1
        if not roots or any(self._spans.get(root, 2**63) > INT32[1] * unit for root in roots):
            wide = self._wide(offset)
            return builder.primitive("hide_i64", I64, wide) if misleads else wide
        short = self._partial_offset(offset) if address.in_range else self._low(offset)
        if not misleads:
            return builder.cast("sext", short, I64)
        if not _is_natural(known) and roots != {Area.PRIVATE}:
            return builder.primitive("hide_i64", I64, builder.cast("sext", short, I64))
        # Unlike hiding, a zero extension still lets a constant offset fold, as a local array needs.
        bias = 0 if _is_natural(known) else _PRIVATE_BYTES
        raised = builder.cast("zext", builder.arithmetic("add", short, integer(I32, bias)), I64)
        return builder.arithmetic("sub", raised, integer(I64, bias))

    def _partial_offset(self, value: Value) -> Value:
        """Every partial sum and product of an element's offset is an offset inside the array too."""
        if not isinstance(value, Op) or value.code not in ("add", "mul") or not value.in_range:
            return self._low(value)
        if fits(self._ranges.of.get(value)):
            return self._low(value)
        a, b = (
            integer(I32, bound[0]) if bound and bound[0] == bound[1] else self._partial_offset(operand)
            for operand, bound in zip(
                value.operands, self._ranges.operands.get(value, (None, None)), strict=True
            )
        )
        return self._emit(value.code, a, b, in_range=True)

    def _divide(self, old: Op, op: Op, part: str, sign: str, known: Known) -> bool:
        """Writes `//` or `%` by a divisor that is not negative. False leaves it to the primitive."""
        top, bottom = known
        assert top and bottom
        if bottom[0] < 0 or bottom == (0, 0) or (sign == "u" and top[0] < 0):
            return False
        is_narrow, builder, laps = fits(top, bottom), self._builder, self._inequalities.laps.get(old)
        # The primitive tests at run time whether 32 bits will do, which is the best that is left.
        is_long = not is_narrow and not is_short_division(top, bottom)
        if is_long and not laps and top[0] < 0 and bottom[0] != bottom[1]:
            return False
        a, b = map(self._low if is_narrow else self._wide, op.operands)
        if laps and not is_power_of_two(bottom):
            result = near_remainder(builder, a, b, laps)
        else:
            result = floor_division(builder, part == "quotient", a, b, top, bottom)
        low = self._halves[old] = builder.cast("trunc", result, I32)
        stays_narrow = is_narrow or fits(self._ranges.of.get(old))
        self._new[old] = builder.cast("sext", low, I64) if stays_narrow else result
        return True
