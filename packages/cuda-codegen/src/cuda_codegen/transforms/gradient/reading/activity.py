"""What a gradient flows through: the values and areas that depend on a source, and that the target needs."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from cuda_codegen.ir.ops import Call, Op
from cuda_codegen.ir.primitives import Effect
from cuda_codegen.ir.types import I1, I16, Int, Pointer, Struct, Vector
from cuda_codegen.ir.values import Value
from cuda_codegen.support.graphs import reached
from cuda_codegen.transforms.gradient.derivatives import function_of, slopes_of
from cuda_codegen.transforms.gradient.reading.memory import Area, Areas, is_address, is_float_sum
from cuda_codegen.transforms.gradient.tree import Shuffle, Tree
from cuda_codegen.variants.gradients import UNSEEN

Node = Value | Area


def passed_on(op: Op) -> Sequence[Value] | None:
    """The operands of an operation that only picks or moves one of them."""
    if isinstance(op, Shuffle):
        return op.operands[1:2]
    if op.code == "select":
        return op.operands[1:]
    return op.operands if op.code == "phi" else None


def _is_word(value: Value) -> bool:
    return isinstance(value.type, Int) and value.type is not I1


def _may_take_bits(op: Op) -> bool:
    """Whether it is an unknown call or vector operation, whose integers may hold floats."""
    if slopes_of(op) or passed_on(op) or op.effect is Effect.ATOMIC:
        return False
    if isinstance(op, Call):
        is_ours = bool(op.primitive) or op.callee.name.startswith(("__nv_", "llvm."))
        return not (is_ours and isinstance(op.type, Int | Pointer))
    return isinstance(op.type, Vector | Struct)


def _bits_of_floats(tree: Tree) -> set[Value]:
    """The integers that are computed from a float's bits, or that become some."""
    sources: dict[Value, list[Value]] = defaultdict(list)
    users: dict[Value, list[Value]] = defaultdict(list)
    made: list[Value] = []
    spent: list[Value] = []
    for op in tree.ops:
        is_cast = op.code == "bitcast" or "_as_" in function_of(op) or "hiloint" in function_of(op)
        words = list(filter(_is_word, passed_on(op) or op.operands))
        if _is_word(op) and (is_cast or function_of(op) in ("double2hiint", "double2loint")):
            made.append(op)
        elif is_cast or _may_take_bits(op) or (op.primitive[:1] == ("half",) and op.primitive[1] != "round"):
            spent += words
        elif _is_word(op) and op.code != "load":
            sources[op] = words
            for word in words:
                users[word].append(op)
        if op.primitive[:1] == ("half",) and op.type is I16:
            made.append(op)
    return reached(made, users.__getitem__) | reached(spent, sources.__getitem__)


class Flows:
    """Where the value of each operation and each area goes next."""

    def __init__(self, tree: Tree, areas: Areas) -> None:
        self._areas, self._bits = areas, _bits_of_floats(tree)
        self._onward: dict[Node, list[Node]] = defaultdict(list)
        self._backward: dict[Node, list[Node]] = defaultdict(list)
        for op in tree.ops:
            for source, target in self._edges(op):
                self._onward[source].append(target)
                self._backward[target].append(source)

    def _edges(self, op: Op) -> Iterator[tuple[Node, Node]]:
        if touched := self._areas.touched_by(op):
            yield from self._edges_through_memory(op, touched)
        if is_address(op) or op.regions or op.code in ("load", "store"):
            return
        operands = passed_on(op)
        if operands is None and (slopes := slopes_of(op)):
            operands = [operand for operand, slope in zip(op.operands, slopes, strict=False) if slope]
        elif operands is None and op.primitive[:2] != ("warp", "match"):
            # Arithmetic on a whole number has no gradient. On a float's bits it has one that we cannot know.
            takes_bits = _may_take_bits(op)
            operands = [
                each
                for each in op.operands
                if takes_bits or each in self._bits or not isinstance(each.type, Int)
            ]
        yield from ((operand, op) for operand in operands or ())

    def _edges_through_memory(self, op: Op, touched: Sequence[Area]) -> Iterator[tuple[Node, Node]]:
        numbers = [operand for operand in op.operands if not is_address(operand)]
        if function_of(op) in ("frexp", "remquo", "modf"):  # what they write is constant between its steps
            return
        for area in touched:
            is_whole_field = _is_word(op) and op.type is not I16 and op not in self._bits
            if not (is_whole_field and any(array.is_record for array in area.arrays)):
                yield area, op
            yield from ((number, area) for number in numbers)
            if not (op.code in ("load", "store") or is_float_sum(op) or op.primitive[:1] == ("atomic",)):
                yield op, area

    def between_arrays(self) -> dict[str, frozenset[str]]:
        return {
            name: frozenset(
                other
                for node in reached(self._onward[area], self._onward.__getitem__)
                if isinstance(node, Area)
                for other in node.names
            )
            for area in self._areas.all
            for name in area.names
        }

    def active(self, varied: Iterable[str], useful: Iterable[str]) -> set[Node]:
        def spread(names: Iterable[str], edges: Mapping[Node, list[Node]]) -> set[Node]:
            chosen = {*names, UNSEEN}
            starts: list[Node] = [area for area in self._areas.all if area.names & chosen]
            return reached(starts, edges.__getitem__)

        return spread(varied, self._onward) & spread(useful, self._backward)
