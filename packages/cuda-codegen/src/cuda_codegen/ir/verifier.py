"""Checks that a module is well formed. With CUDA_JIT_VERIFY=1, as in the tests, it runs after every pass."""

from collections import Counter
from collections.abc import Iterator

from cuda_codegen.ir.flow import Flow
from cuda_codegen.ir.module import Function, Module, result_type
from cuda_codegen.ir.ops import (
    ARITHMETIC,
    INTEGER_ARITHMETIC,
    STRUCTURED,
    TERMINATORS,
    Block,
    Call,
    Jump,
    Member,
    Op,
    Phi,
)
from cuda_codegen.ir.segments import Segment, segments
from cuda_codegen.ir.types import I1, I64, Float, Int, Pointer, Type, Vector, View, member_type
from cuda_codegen.ir.values import Constant, Value

# What a cast takes and gives, and whether the result has more bits (1), fewer (-1), or any number (0).
_CASTS: dict[str, tuple[type[Type], type[Type], int]] = {
    "trunc": (Int, Int, -1),
    "zext": (Int, Int, 1),
    "sext": (Int, Int, 1),
    "fptrunc": (Float, Float, -1),
    "fpext": (Float, Float, 1),
    "fptoui": (Float, Int, 0),
    "fptosi": (Float, Int, 0),
    "uitofp": (Int, Float, 0),
    "sitofp": (Int, Float, 0),
    "ptrtoint": (Pointer, Int, 0),
    "inttoptr": (Int, Pointer, 0),
}


class InvalidIR(AssertionError):
    """A fault of the compiler."""


def _lane(kind: Type) -> Type:
    return kind.element if isinstance(kind, Vector) else kind


def _cast_is_typed(op: Op) -> bool:
    source, target = _lane(op.operands[0].type), _lane(op.type)
    takes, gives, growth = _CASTS[op.code]
    if not (isinstance(source, takes) and isinstance(target, gives)):
        return False
    if growth and isinstance(source, Int | Float) and isinstance(target, Int | Float):
        return (target.bits - source.bits) * growth > 0
    return True


def _item_is_typed(op: Op, view: Type, rest: list[Type]) -> bool:
    if not isinstance(view, View):
        return False
    if op.code == "item_address":
        return len(rest) <= view.ndim and set(rest) <= {I64}
    if op.code == "load_item":
        return rest == [I64] * view.ndim and op.type is view.element
    return rest == [*[I64] * view.ndim, view.element]


def _is_typed(op: Op, function: Function, module: Module) -> bool:
    code, kind, kinds = op.code, op.type, [operand.type for operand in op.operands]
    if code in ARITHMETIC:
        return kinds == [kind, kind] and isinstance(_lane(kind), Int) == (code in INTEGER_ARITHMETIC)
    if code in _CASTS:
        return _cast_is_typed(op)
    if isinstance(op, Call):
        callee = (
            module.functions[op.callee.name].as_callee if op.callee.name in module.functions else op.callee
        )
        return tuple(kinds) == callee.arguments and kind is callee.result
    if isinstance(op, Member):
        member = member_type(kinds[0], op.path)
        return kind is member if code == "extractvalue" else kinds == [kind, member]
    match code:
        case "icmp" | "fcmp":
            return kinds[0] is kinds[1] and _lane(kind) is I1
        case "select":
            return _lane(kinds[0]) is I1 and kinds[1:] == [kind, kind]
        case "phi" | "fneg" | "for":
            return set(kinds) <= {kind}
        case "branch" | "if":
            return kinds == [I1]
        case "load" | "getelementptr":
            return isinstance(_lane(kinds[0]), Pointer)
        case "store":
            return isinstance(kinds[1], Pointer)
        case "return":
            return result_type(kinds) is function.result
        case "item_address" | "load_item" | "store_item":
            return _item_is_typed(op, kinds[0], kinds[1:])
    return True


def _shape_faults(function: Function) -> Iterator[str]:
    heads = {op.regions[0] for op in function.ops() if op.code == "for"}
    for block in function.all_blocks():
        ends = [op for op in block.ops if op.code in TERMINATORS]
        if block in heads:
            if block.ops != block.phis:
                yield "the head of a `for` holds more than phis"
        elif not ends or ends != block.ops[-1:]:
            yield "a block does not end with its only terminator"
    for op, count in Counter(function.ops()).items():
        if count > 1:
            yield f"{op} stands in {count} places"
        if isinstance(op, Jump) if function.structured else op.code in STRUCTURED:
            yield f"{op} belongs to the other level"
        if not set(op.targets) <= set(function.blocks if op.targets else ()):
            yield f"{op} leads out of the function"


def _flow_faults(function: Function) -> Iterator[str]:
    """Each value is defined on every path to its uses, and each phi has a value for every way in."""
    pieces = segments(function)
    stand_ins = {key: Block() for key in pieces}  # a flat function of the same shape, for its dominators
    for key, piece in pieces.items():
        stand_ins[key].ops.append(Jump("switch", [stand_ins[to] for to in piece.successors]))
    piece_of: dict[Block, Segment] = {stand_ins[key]: piece for key, piece in pieces.items()}
    flow = Flow(Function(function.name, function.result, (), list(stand_ins.values())))
    defined: set[Value] = set(function.parameters)

    def check(user: Op, value: Value) -> Iterator[str]:
        if value not in defined and not isinstance(value, Constant):
            yield f"{user} uses {value}, which is not defined on every path to it"

    for block, entering in flow.scopes():
        piece = piece_of[block]
        if not entering:
            defined.difference_update(piece.ops)
            continue
        for op in piece.ops:
            if not isinstance(op, Phi):
                for operand in op.operands:
                    yield from check(op, operand)
            elif op not in piece.phis or len(op.sources) != len(op.operands):
                yield f"{op} is out of place"
            defined.add(op)
        for phi in (phi for to in piece.successors for phi in pieces[to].phis):
            if piece.block in phi.sources:
                yield from check(phi, phi.value_from(piece.block))
            elif piece.ops[-1].code != "raise":
                yield f"{phi} has no value for one way in"
    ways_in = {(piece.block, to) for piece in pieces.values() for to in piece.successors}
    for key, piece in pieces.items():
        if any((source, key) not in ways_in for phi in piece.phis for source in phi.sources):
            yield "a phi has a value for a block that does not lead to it"


def verify(module: Module) -> None:
    for function in module.functions.values():
        faults = list(_shape_faults(function)) or list(_flow_faults(function))
        for op in function.ops():
            if not _is_typed(op, function, module):
                faults.append(f"{op} has operands of the types {[each.type for each in op.operands]}")
        if faults:
            raise InvalidIR(f"in {function.name}: {faults[0]}")
