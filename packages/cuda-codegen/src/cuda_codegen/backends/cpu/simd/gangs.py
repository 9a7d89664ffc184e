"""Which threads of a block make up a gang, and the memory that each has to itself.

%x = i32 call(register_tid_x)      ->      %start = i32 mul %gang, i32 32
                                           %x = i32 add %start, %lane
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from cuda_codegen.errors import ScheduleError
from cuda_codegen.ir.builder import Builder
from cuda_codegen.ir.module import Function, users_among
from cuda_codegen.ir.ops import Access, Block, Jump, Offset, Op, Slot
from cuda_codegen.ir.types import I8, I32, I64, VOID, Row, aligned, size_of
from cuda_codegen.ir.values import WARP, Parameter, Value, integer

ALL_AXES = "all"
GANG, LANE = Parameter(I32, "gang"), Parameter(I32, "lane")
_FEWEST_LANES = 4
_MOST_LOCAL_BYTES = 2**19  # of all the threads that are under way at once


class Gangs(NamedTuple):
    """Lanes are neighbours along one axis, or along all in the order that numbers a warp's lanes."""

    block: Sequence[int]
    axis: str
    width: int
    blocks: int = 1  # along x, that run as one: a row of each, and then the next row

    @property
    def extent(self) -> int:
        """Of a row of threads, which gangs divide among them."""
        return math.prod(self.block) if self.axis == ALL_AXES else self.block["xyz".index(self.axis)]

    @property
    def in_row(self) -> int:
        return -(-self.extent // self.width)

    @property
    def total(self) -> int:
        return self.blocks * self.in_row * math.prod(self.block) // self.extent

    @property
    def are_warps(self) -> bool:
        is_one_row = self.extent == math.prod(self.block)
        follows_on = is_one_row or (self.axis == "x" and self.extent % WARP == 0)
        return self.width == WARP and follows_on


def possible_gangs(block: Sequence[int], asked: Mapping[str, int], widest: int, warps: bool) -> list[Gangs]:
    """`asked` is from the schedule. With `warps`, the kernel needs each gang to be a warp."""
    if asked:
        found = [Gangs(block, axis, width) for axis, width in asked.items()]
    elif warps:
        found = [Gangs(block, axis, WARP) for axis in ("x", ALL_AXES)]
    else:
        extents = {**dict(zip("xyz", block, strict=True)), ALL_AXES: math.prod(block)}
        found = [
            Gangs(block, axis, min(widest, 1 << (extent - 1).bit_length()))
            for axis, extent in extents.items()
            if extent >= _FEWEST_LANES and (axis != ALL_AXES or extent > max(block))
        ]
    if any(gangs.width not in (2, 4, 8, 16, 32, 64) for gangs in found):
        raise ScheduleError("the number of SIMD lanes must be a power of two from 2 to 64")
    found = [gangs for gangs in found if gangs.are_warps or not warps]
    if not found:
        raise ScheduleError("the lanes must be those of a warp" if warps else "the block has too few threads")
    return found


def _indices(builder: Builder, gangs: Gangs) -> tuple[Value, dict[str, Value]]:
    """A thread's position in its row, and its registers."""

    def scaled(value: Value, factor: int, addend: Value) -> Value:
        product = builder.arithmetic("mul", value, integer(I32, factor), in_range=True)
        return builder.arithmetic("add", product, addend, in_range=True)

    def split(value: Value, extent: int) -> tuple[Value, Value]:
        if extent == 1:
            return value, integer(I32, 0)
        divisor = integer(I32, extent)
        return builder.arithmetic("udiv", value, divisor), builder.arithmetic("urem", value, divisor)

    row, part = split(GANG, gangs.in_row)
    row, block = split(row, gangs.blocks)
    position = scaled(part, gangs.width, LANE)
    rest = position if gangs.axis == ALL_AXES else row
    found: dict[str, Value] = {}
    if gangs.blocks > 1:
        found["ctaid_x"] = scaled(builder.primitive("register_ctaid_x", I32), gangs.blocks, block)
    for axis, extent in zip("xyz", gangs.block, strict=True):
        if axis == gangs.axis:
            found[f"tid_{axis}"] = position
        else:
            rest, found[f"tid_{axis}"] = split(rest, extent)
    number = scaled(scaled(found["tid_z"], gangs.block[1], found["tid_y"]), gangs.block[0], found["tid_x"])
    found["laneid"] = LANE if gangs.are_warps else builder.arithmetic("and", number, integer(I32, WARP - 1))
    return position, found


def _interleave(slot: Slot, users: Mapping[Value, list[Op]], width: int) -> int | None:
    """Puts the lanes' items side by side, if all accesses are to whole items. Gives the size of one."""
    offsets, accesses, pending = [], [], list[Value]([slot])
    while pending:
        pointer = pending.pop()
        for user in users[pointer]:
            if isinstance(user, Offset) and len(user.operands) == 2:
                offsets.append(user)
                pending.append(user)
            elif user.code == "load" or (user.code == "store" and user.operands[0] is not pointer):
                assert isinstance(user, Access)
                accesses.append(user)
            else:
                return None
    sizes = {size_of(each.type if each.code == "load" else each.operands[0].type) for each in accesses}
    if len(sizes) != 1 or min(slot.alignment, *(each.alignment for each in accesses)) < max(sizes):
        return None
    (size,) = sizes
    for offset in offsets:
        offset.element = Row(offset.element, width)
    for access in accesses:
        access.alignment = size
    return size


def _local_arrays(builder: Builder, function: Function, width: int, at_once: int) -> dict[Value, Value]:
    """Each thread's part of a slot that has room for `at_once` gangs."""
    users = users_among(function.ops())
    slots = [op for op in function.ops() if isinstance(op, Slot)]
    if sum(size_of(slot.element) for slot in slots) * width * at_once > _MOST_LOCAL_BYTES:
        raise ScheduleError("the threads' local arrays are too large")
    found: dict[Value, Value] = {}
    for slot in slots:
        own = aligned(size_of(slot.element), slot.alignment)
        memory: Value = builder.append(Slot(Row(I8, own * width * at_once), max(slot.alignment, 64)))
        if at_once > 1:
            memory = builder.offset(memory, builder.cast("sext", GANG, I64), Row(I8, own * width))
        step = _interleave(slot, users, width) or own
        found[slot] = builder.offset(memory, builder.cast("sext", LANE, I64), Row(I8, step))
    return found


def place_threads(function: Function, gangs: Gangs, grid_x: int, has_barriers: bool) -> None:
    """Gives the function a first block that finds all that belongs to one thread from GANG and LANE."""
    builder, body = Builder(), function.blocks[0]
    position, registers = _indices(builder, gangs)
    registers["nctaid_x"] = integer(I32, grid_x)
    placed = _local_arrays(builder, function, gangs.width, gangs.total if has_barriers else 1)
    for op in function.ops():
        if op.primitive[:1] == ("register",) and (name := "_".join(op.primitive[1:])) in registers:
            placed[op] = registers[name]
    function.replace(placed)
    added, absent = [builder.block], Block([Op("return", VOID)])
    for index, size, step in (
        (registers.get("ctaid_x"), grid_x, gangs.blocks),
        (position, gangs.extent, gangs.width),
    ):
        if index and size % step:
            added.append(present := Block())
            builder.append(
                Jump("branch", [present, absent], [builder.compare("slt", index, integer(I32, size))])
            )
            builder.block = present
    builder.append(Jump("jump", [body]))
    function.blocks = [*added, *function.blocks, absent]
