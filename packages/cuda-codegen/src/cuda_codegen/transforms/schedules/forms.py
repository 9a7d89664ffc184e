"""What the schedules add to the structured level while they work. lower.py takes it away again."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from cuda_codegen.analysis.affine import ZERO, Affine
from cuda_codegen.analysis.intervals import Interval
from cuda_codegen.errors import ScheduleError
from cuda_codegen.ir.ops import Call, Code, Location, Offset, Op
from cuda_codegen.ir.primitives import Effect
from cuda_codegen.ir.types import I64, PTR, Type, size_of
from cuda_codegen.ir.values import TRUE, IntConstant, Parameter, Value

VECTOR_BYTES = 16
_MOST_STEPS_OF_AN_INDEX = 200  # a hash of a position can have any number


class Obstacle(ScheduleError):
    """What keeps a schedule from a kernel, in words for its author."""

    def __init__(self, text: str, op: Op | None = None) -> None:
        super().__init__(text)
        self.location: Location | None = op.location if op else None


class Coordinate(Value):
    """A thread's position on one axis of the launch."""

    type = I64

    def __init__(self, name: str) -> None:
        self.name = name


Box = dict[Coordinate, range]


@dataclass(eq=False)
class Root(Value):
    """The address of an array. No two that are written overlap."""

    name: str
    space: Literal["argument", "shared", "constant", "local"]
    written: bool
    alignment: int
    bytes: range | None  # the offsets that belong to it, where facts tell
    source: Value | None = None  # the parameter, or the allocation of a local array
    apart: bool = False  # each cell belongs to one real thread, so that a barrier does not change it
    type = PTR


class Linear(Op):
    """An integer that equals `form` once that has wrapped, or the address `form` bytes past `root`."""

    is_atom = False  # it has a range of its own, which its terms do not show

    def __init__(self, kind: Type, form: Affine, root: Root | None = None) -> None:
        super().__init__("linear", kind, form.atoms)
        self.form, self.root = form, root


class Touch(Op):
    """A load or a store, which happens only where its guard holds. A load that does not happen gives 0."""

    reach: Interval = (0, -1)  # of its offset

    def __init__(self, code: Code, kind: Type, operands: Sequence[Value], alignment: int) -> None:
        super().__init__(code, kind, operands)  # the address, the guard, and what is stored
        self.alignment = alignment

    @property
    def guard(self) -> Value:
        return self.operands[1]


def is_atomic(op: Op) -> bool:
    return op.primitive[:1] == ("atomic",)


def is_access(op: Op) -> bool:
    return isinstance(op, Touch) or is_atomic(op)


def waits(op: Op) -> bool:
    return op.effect is Effect.WAIT


def item_type(access: Op) -> Type:
    return access.operands[2].type if access.code == "store" else access.type


def item_bytes(access: Op) -> int:
    return size_of(item_type(access))


def place_of(address: Value) -> tuple[Root, Affine]:
    if isinstance(address, Root):
        return address, ZERO
    if isinstance(address, Linear) and address.root:
        return address.root, address.form
    raise Obstacle(
        "the array that it uses is chosen at run time", address if isinstance(address, Op) else None
    )


def root_of(access: Op) -> Root:
    address = access.operands[0]
    while isinstance(address, Offset):  # in code that no Writer has written yet
        address = address.operands[0]
    return place_of(address)[0]


def offset_of(access: Op) -> Affine:
    return place_of(access.operands[0])[1]


def form_of(value: Value) -> Affine:
    """Equal to an integer modulo its type's range."""
    if isinstance(value, IntConstant):
        return ZERO + value.value
    return value.form if isinstance(value, Linear) and not value.is_atom else Affine.atom(value)


def is_index(value: Value) -> bool:
    """Whether it follows in a few steps from positions and sizes, and not from data."""
    pending = [value]
    for _ in range(_MOST_STEPS_OF_AN_INDEX):
        if not pending:
            return True
        match part := pending.pop():
            case Coordinate() | Parameter() | IntConstant() | Linear(is_atom=True) | Op("for"):
                pass
            case Linear() | Op(primitive=("divide", *_)):
                pending += part.operands
            case Op(primitive=("register", *_)):
                pass
            case _:
                return False
    return False


def lies_inside(root: Root, offset: Affine, reach: Interval, size: int, alignment: int) -> bool:
    """Whether an access is sound whatever the branches around it. `reach` bounds its offset."""
    known = root.bytes or ()
    is_aligned = math.gcd(offset.common_factor, offset.constant) % (alignment or size) == 0
    return is_aligned and reach[0] in known and reach[1] + size - 1 in known


def consequences(condition: Value, holds: bool) -> list[tuple[Value, bool]]:
    """What else is then known to hold, or to fail, from left to right. The condition itself is first."""
    found: dict[tuple[Value, bool], None] = {}
    pending = [(condition, holds)]
    while pending:
        part, is_true = known = pending.pop()
        if known in found or isinstance(part, IntConstant):
            continue
        found[known] = None
        match part:
            case Op("and" | "or", [a, b]) if is_true == (part.code == "and"):
                pending += [(b, is_true), (a, is_true)]
            case Op("xor", [inner, flip]) if flip is TRUE:
                pending.append((inner, not is_true))
    return list(found)


def may_trap(op: Op) -> bool:
    """Whether it must not run for a thread that would have skipped it."""
    if op.code not in ("udiv", "sdiv", "urem", "srem"):
        return False
    divisor = op.operands[1]
    return not isinstance(divisor, IntConstant) or divisor.value <= 0


_CHEAP_CALLS = (
    "__nv_fmax",
    "__nv_fmin",
    "__nv_fabs",
    "__nv_sqrt",
    "__nv_floor",
    "__nv_ceil",
    "__nv_copysign",
)


def is_costly(op: Op) -> bool:
    """Whether it takes tens of instructions."""
    name = op.callee.name if isinstance(op, Call) else ""
    return name.startswith("__nv_") and not name.startswith(_CHEAP_CALLS)
