"""What differs between threads, and which arrays give each thread items of its own."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from cuda_codegen.ir.ops import Access, Op
from cuda_codegen.ir.primitives import Effect
from cuda_codegen.ir.types import I32, I64, View
from cuda_codegen.ir.values import IntConstant, Parameter, Value
from cuda_codegen.support.graphs import reached
from cuda_codegen.transforms.gradient.reading.memory import Area, Areas
from cuda_codegen.transforms.gradient.tree import Final, Loop, Tree, inputs

THREAD_INDICES = ("tid_x", "tid_y", "tid_z")
Terms = dict[tuple[str, ...], int]  # a sum of products of registers, with their coefficients


def varying(tree: Tree, areas: Areas, registers: Iterable[str]) -> set[Value]:
    """The values that may differ between a block's threads that differ in these registers, as "tid_x"."""
    users: dict[Value, list[Value]] = defaultdict(list)
    starts: list[Value] = []
    names = {"laneid", *registers}
    for op in tree.ops:
        if op.primitive[:1] == ("barrier",):
            continue
        if isinstance(op, Access):
            is_own = any("local" in area.spaces for area in areas.touched_by(op))
        else:
            is_own = op.has_effect and not op.regions and op.effect is not Effect.PURE
        if is_own or (op.primitive[:1] == ("register",) and "_".join(op.primitive[1:]) in names):
            starts.append(op)
        # The threads that are still in a loop agree on its counter, though some have left.
        sources = op.operands if isinstance(op, Loop) else inputs(op)
        if isinstance(op, Final):
            sources = [*sources, *inputs(op.carried.loop)]
        for source in sources:
            users[source].append(op)
    return reached(starts, users.__getitem__)


def _terms(value: Value) -> Terms | None:
    match value:
        case IntConstant(number):
            return {(): number} if number else {}
        case Op(primitive=("register", name, axis)):
            return {(f"{name}_{axis}",): 1}
        case Op("sext" | "zext", [Op(primitive=("register", *_)) as register]):
            return _terms(register)
        case Op("add" | "mul", operands) if value.type in (I32, I64):
            first, second = map(_terms, operands)
            if first is None or second is None:
                return None
            total = Counter(first) if value.code == "add" else Counter[tuple[str, ...]]()
            if value.code == "add":
                total.update(second)
            for names, factor in first.items() if value.code == "mul" else ():
                total.update({tuple(sorted(names + others)): factor * by for others, by in second.items()})
            return dict(total)
    return None


def _told_by(position: Value) -> tuple[frozenset[str], int] | None:
    """The registers that can be worked out from a position, and the constant that is added to them."""
    match position:
        case Op(primitive=("index", _), operands=[index, _]):
            return _told_by(index)
        case Loop(operands=[start, _, step]):
            # A loop over the grid or the block gives each thread its own turns.
            for axis in "xyz":
                thread, block, width, blocks = (
                    f"{name}_{axis}" for name in ("tid", "ctaid", "ntid", "nctaid")
                )
                strides: dict[frozenset[str], tuple[str, ...]] = {
                    frozenset([thread]): (width,),
                    frozenset([block]): (blocks,),
                    frozenset([thread, block]): (blocks, width),
                }
                if (told := _told_by(start)) and told[0] in strides and _terms(step) == {strides[told[0]]: 1}:
                    return told
            return None
    terms = _terms(position) or {}
    constant = terms.pop((), 0)
    if constant < 0:
        return None
    for axis in "xyz":
        thread, block = f"tid_{axis}", f"ctaid_{axis}"
        if terms in ({(thread,): 1}, {(block,): 1}):
            return frozenset(*terms), constant
        if terms == {(thread,): 1, (block, f"ntid_{axis}"): 1}:
            return frozenset([thread, block]), constant
    return None


def _may_repeat(view: Op) -> bool:
    """Whether the kernel has set strides itself, as in a broadcast, so that two positions can be one item."""
    assert isinstance(view.type, View)
    strides = view.operands[1 + view.type.ndim :]
    return len(set(strides)) < len(strides) or not all(isinstance(each, Parameter) for each in strides)


def _positions(area: Area) -> list[list[Value]] | None:
    """Those of each access, if all go straight to items of the area's one array, seen in one way."""
    found, views = [], set()
    for op in dict.fromkeys(area.reads + area.writes):
        address = op.address if isinstance(op, Access) else op.operands[0]
        match address:
            case Op("item_address", [Op("view", [data, *sizes]) as view, *positions]):
                if isinstance(data, Parameter):
                    array = data.name.removesuffix("data")
                    is_whole = all(isinstance(size, IntConstant | Parameter) for size in sizes)
                    names = [size.name for size in sizes if isinstance(size, Parameter)]
                    is_whole &= all(name.startswith(array) for name in names)
                else:
                    is_whole = isinstance(data, Op) and data.code == "call"
                if not is_whole or _may_repeat(view):
                    return None
                views.add((view.type, *sizes))
                found.append(positions)
            case _:
                return None
    return found if len(views) == 1 and len(area.roots) == 1 else None


def is_owned(area: Area, spread: frozenset[str]) -> bool:
    """Whether no two threads touch the same item."""
    if area.is_private:
        return True
    positions = _positions(area)
    if positions is None or any(array.repeats for array in area.arrays):
        return False
    told: set[str] = set()
    for along_axis in zip(*positions, strict=False):
        first, *others = map(_told_by, along_axis)
        if first and all(other == first for other in others):
            told |= first[0]
    return told >= {name for name in spread if area.spaces != {"shared"} or name.startswith("tid")}


def is_written_once(tree: Tree, area: Area) -> bool:
    """Of an area that is owned: whether all that a thread does with it is to store to each item once."""
    positions = _positions(area)
    if area.reads or positions is None or any(op.code != "store" for op in area.writes):
        return False
    indices = [
        [each.operands[0] if isinstance(each, Op) and each.primitive else each for each in row]
        for row in positions
    ]
    for store, row in zip(area.writes, indices, strict=True):
        for loop in tree.loops_around(tree.home[store]):
            counts_up = all(isinstance(each, IntConstant) and each.value >= 0 for each in loop.operands[::2])
            if loop not in row or not (counts_up or _told_by(loop)):
                return False
    constants = [
        {axis: each.value for axis, each in enumerate(row) if isinstance(each, IntConstant)}
        for row in indices
    ]
    return all(
        any(0 <= number != second.get(axis, number) >= 0 for axis, number in first.items())
        for place, first in enumerate(constants)
        for second in constants[:place]
    )


def splits_threads(construct: Op, varies: set[Value]) -> bool:
    """Whether threads may take different arms of it, or different numbers of turns."""
    return not varies.isdisjoint(inputs(construct))
