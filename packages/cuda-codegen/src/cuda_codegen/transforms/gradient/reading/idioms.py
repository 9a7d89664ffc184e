"""Finds what the front end wrote as several operations, where their derivatives would not give its own."""

from collections.abc import Sequence

from cuda_codegen.ir.module import copy_blocks, inside
from cuda_codegen.ir.ops import Access, Block, Call, Compare, Construct, Op, Phi
from cuda_codegen.ir.types import I16, I64, VOID, Float, Int, size_of
from cuda_codegen.ir.values import FloatConstant, IntConstant, Parameter, Value, integer
from cuda_codegen.semantics.numbers import Num, libm, where
from cuda_codegen.transforms.gradient.derivatives import function_of
from cuda_codegen.transforms.gradient.tree import Shuffle
from cuda_codegen.transforms.gradient.writer import Writer

_ERROR_RECORD = "<error>.data"


def store(value: Value, address: Value, alignment: int) -> Access:
    return Access("store", VOID, [value, address], alignment)


def reports_exception(op: Construct) -> bool:
    """Whether it fills in a debug kernel's record. The launch that is differentiated has done that."""
    operands = (operand for each in op.regions[0].ops for operand in each.operands)
    return op.code == "if" and any(
        isinstance(operand, Parameter) and operand.name == _ERROR_RECORD for operand in operands
    )


def is_grid_barrier(op: Construct) -> bool:
    return op.code == "if" and any(each.primitive == ("counter",) for each in op.regions[0].ops)


def grid_barrier_of(op: Construct) -> Block:
    """The same, with the arithmetic on registers that it takes from outside."""
    copied, ahead = set(inside(op)), Block()

    def gather(user: Op) -> None:
        for operand in user.operands:
            if isinstance(operand, Op) and operand not in copied:
                copied.add(operand)
                gather(operand)
                ahead.ops.append(operand)

    for each in list(inside(op)):
        gather(each)
    return copy_blocks([Block([*ahead.ops, op])], {})[0]


def _whole_shuffle(writer: Writer, low: Value, high: Value) -> Value | None:
    """A 64-bit value travels as two halves."""
    match low, high:
        case Op("zext", [Shuffle() as first]), Op(
            "shl", [Op("zext", [Shuffle() as second]), IntConstant(32)]
        ):
            mask, half, lane = first.operands
            match half, second.operands[1]:
                case Op("trunc", [whole]), Op("trunc", [Op("lshr", [same, IntConstant(32)])]):
                    is_pair = first.mode == second.mode and second.operands[::2] == [mask, lane]
                    if is_pair and whole is same and whole.type is I64:
                        return writer.append(Shuffle(first.mode, [mask, whole, lane]))
    return None


def with_slope(writer: Writer, value: Value, argument: Value, slope: Value) -> Value:
    """The value, which now also changes with the argument at this rate."""
    return writer.primitive(f"slope_{value.type}_{argument.type}", value.type, value, argument, slope)


def rewritten(writer: Writer, op: Op, operands: Sequence[Value]) -> Value:
    """Writes the operation with these operands, in a form that the table of derivatives has."""
    match op, operands:
        case Call(primitive=("warp", "shuffle", mode)), _:
            return writer.append(Shuffle(mode, operands))
        case Op("or"), [low, high] if whole := _whole_shuffle(writer, low, high):
            return whole
        case Call(), [angle, sine, cosine] if function_of(op) in ("sincos", "sincospi"):
            for name, address in (("sin", sine), ("cos", cosine)):
                symbol = op.callee.name.replace("sincos", name)
                value = writer.call(symbol, angle.type, angle, pure=True)
                writer.append(store(value, address, size_of(angle.type)))
            return angle
        case Op("select"), [Compare(predicate="oeq") as tie, Op("and" | "or", [first, _]) as merged, other]:
            # The greater or lesser of two equal 16-bit floats, which differ at most in the sign of a zero.
            if op.type is I16 and all(isinstance(each, Call) for each in tie.operands):
                stopped = writer.primitive("stop_i16", I16, merged)
                one = Num(writer, tie.operands[0]).like(1).ir
                return writer.select(tie, with_slope(writer, stopped, first, one), other)
    return writer.again(op, operands)


def _squares(block: Block) -> list[tuple[Block, Value, Value, Phi]]:
    """`x ** y` is `x * x` where y is 2. For each: the block that gives the square, x, y and the result."""
    found = []
    for choice, result in zip(block.ops, block.ops[1:], strict=False):
        match choice, result:
            case Op("if", [Compare(operands=[exponent, FloatConstant(2.0)])]), Phi(
                operands=[Call() as power, _]
            ):
                if function_of(power) == "pow" and power.operands[1] is exponent:
                    found.append((choice.regions[1], power.operands[0], exponent, result))
    return found


def restore_powers(blocks: Sequence[Block]) -> None:
    """Gives each such square its slope along the exponent."""
    for arm, base, exponent, result in [each for block in blocks for each in _squares(block)]:
        writer, square = Writer(), result.operands[1]
        x = Num(writer, base)
        slope = where(x == 0, 0, x * x * libm("log", x))
        result.operands[1] = with_slope(writer, square, exponent, slope.ir)
        arm.ops[-1:-1] = [op.at(result.location) for op in writer.block.ops]


def copy_records_as_floats(blocks: Sequence[Block], kind: Float) -> None:
    """A record is copied as words of any width. A gradient can follow only a copy of each float by itself."""
    for loop in (op for block in blocks for op in block.ops if op.code == "for"):
        body = [op for op in loop.regions[1].ops if op.primitive != ("check", "at")]
        match loop.operands, body:
            case [IntConstant(0), IntConstant(count), IntConstant(1)], [
                Op("getelementptr") as source,
                Access("load", type=Int()) as load,
                Op("getelementptr") as target,
                Access("store") as copy,
                Op("continue"),
            ] if copy.operands == [load, target] and source.operands[1] is target.operands[1] is loop:
                floats, rest = divmod(count * size_of(load.type), size_of(kind))
                if not rest:
                    loop.operands[1] = integer(loop.type, floats)
                    vars(source)["element"] = vars(target)["element"] = load.type = kind
                    load.alignment = copy.alignment = min(load.alignment, size_of(kind))
