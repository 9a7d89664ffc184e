"""Functions, and the module that holds all of a kernel's."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Literal, NotRequired, TypedDict

from cuda_codegen.ir.ops import Block, Call, Callee, Construct, Exit, Jump, Location, Op, Phi
from cuda_codegen.ir.types import VOID, Struct, Type, aligned
from cuda_codegen.ir.values import Parameter, Value

# Of a pointer: it is a multiple of 16; nothing writes its array while the kernel runs.
Promise = Literal["aligned", "unchanging"]
TENSOR_MAP_BYTES = 128


class TensorMap(TypedDict):
    """What a launch encodes for Hopper's copy engine, with the address of one of its arrays."""

    array: str
    extents: list[int]  # the contiguous axis first
    strides: list[int]  # in bytes
    width: int  # the bytes of a row of the box that one copy takes, and of its swizzle
    rows: int  # of the box


class Memory(TypedDict):
    """A shared or constant array."""

    space: Literal["shared", "dynamic", "constant"]
    bytes: int
    alignment: int
    data: NotRequired[str]  # of a constant array, in base 64
    reserved: NotRequired[int]  # of dynamic memory: the compiler's bytes, which each launch adds to its own
    blocks: NotRequired[int]  # and how many blocks should have registers on one multiprocessor
    tensor_maps: NotRequired[list[TensorMap]]  # and the kernel's last parameter, for copies to it


def shared_layout(memory: Mapping[str, Memory]) -> tuple[dict[str, int], int]:
    """The offset of each static shared array, and the bytes of all."""
    offsets, end = {}, 0
    for name, array in sorted(memory.items(), key=lambda item: -item[1]["alignment"]):
        if array["space"] == "shared":
            offsets[name] = aligned(end, array["alignment"])
            end = offsets[name] + array["bytes"]
    return offsets, end


def reserved_bytes(memory: Mapping[str, Memory]) -> int:
    return sum(array.get("reserved", 0) for array in memory.values())


def tensor_maps_of(memory: Mapping[str, Memory]) -> list[TensorMap]:
    return [each for array in memory.values() for each in array.get("tensor_maps", ())]


def result_type(results: Sequence[Type]) -> Type:
    """The type of a call of a function that returns these."""
    if len(results) > 1:
        return Struct(results)
    return results[0] if results else VOID


def walk(block: Block) -> Iterator[Op]:
    """Every operation of a block and of its regions, each construct ahead of what it holds."""
    pending = [iter(block.ops)]
    while pending:
        for op in pending[-1]:
            yield op
            if op.regions:
                pending.append(itertools.chain.from_iterable([region.ops for region in op.regions]))
                break
        else:
            pending.pop()


def inside(op: Op) -> Iterator[Op]:
    """The operation, and all that it holds."""
    return walk(Block([op]))


def users_among(ops: Iterable[Op]) -> dict[Value, list[Op]]:
    """It gives an empty list for a value that none of them uses."""
    found: dict[Value, list[Op]] = defaultdict(list)
    for op in ops:
        for operand in op.operands:
            found[operand].append(op)
    return found


class Function:
    """A structured function has one block, and there a `return` takes each member of a struct apart."""

    never_inlined = False

    def __init__(
        self,
        name: str,
        result: Type,
        parameters: Sequence[Parameter],
        blocks: Sequence[Block],
        structured: bool = False,
        location: Location | None = None,
    ) -> None:
        self.name, self.result, self.parameters = name, result, list(parameters)
        self.blocks = list(blocks)  # the entry first
        self.structured, self.location = structured, location
        self.promises: dict[Parameter, list[Promise]] = {}

    @property
    def as_callee(self) -> Callee:
        return Callee(self.name, self.result, tuple(parameter.type for parameter in self.parameters))

    def ops(self) -> Iterator[Op]:
        if self.structured:
            return walk(self.blocks[0])
        return itertools.chain.from_iterable([block.ops for block in self.blocks])

    def all_blocks(self) -> list[Block]:
        """Regions too."""
        if not self.structured:
            return self.blocks
        return [*self.blocks, *(region for op in self.ops() for region in op.regions)]

    def calls(self) -> list[Call]:
        return [op for op in self.ops() if isinstance(op, Call)]

    def used_values(self) -> set[Value]:
        return {operand for op in self.ops() for operand in op.operands}

    def substitute(self, replacements: Mapping[Value, Value]) -> None:
        """Makes every use of a key use its replacement, or that value's own."""
        if not replacements:
            return
        for op in self.ops():
            for position, operand in enumerate(op.operands):
                while operand in replacements:
                    op.operands[position] = operand = replacements[operand]

    def replace(self, replacements: Mapping[Value, Value]) -> None:
        """Substitutes, and removes the operations that are keys."""
        if not replacements:
            return
        for block in self.all_blocks():
            block.ops = [op for op in block.ops if op not in replacements]
        self.substitute(replacements)

    def copy(self) -> "Function":
        """With the same parameters, and no promises."""
        blocks = copy_blocks(self.blocks, {})
        return Function(self.name, self.result, self.parameters, blocks, self.structured, self.location)


def copy_blocks(blocks: Iterable[Block], values: dict[Value, Value]) -> list[Block]:
    """What is a key of `values` is replaced, and not copied. Each copy is added to `values`."""
    new_blocks: dict[Block, Block] = {}
    new_ops: list[Op] = []

    def copy(block: Block) -> Block:
        new_block = new_blocks[block] = Block()
        for op in block.ops:
            if op not in values:
                new = values[op] = op.copy(op.operands)
                new_block.ops.append(new)
                new_ops.append(new)
                if isinstance(new, Construct):
                    new.regions = [copy(region) for region in op.regions]
        return new_block

    copies = [copy(block) for block in blocks]
    for op in new_ops:
        op.operands = [values.get(operand, operand) for operand in op.operands]
        if isinstance(op, Phi):
            op.sources = [new_blocks[source] for source in op.sources]
        elif isinstance(op, Jump):
            op.targets = [new_blocks[target] for target in op.targets]
        elif isinstance(op, Exit):
            op.construct = values[op.construct]  # type: ignore[assignment]
    return copies


class Module:
    """`memory` is by the name of the callee that gives an array's address."""

    def __init__(
        self,
        entry: str,
        functions: Iterable[Function],
        memory: Mapping[str, Memory] | None = None,
        definitions: Sequence[str] = (),
    ) -> None:
        self.entry_name = entry
        self.functions = {function.name: function for function in functions}
        self.memory = dict(memory or {})
        self.definitions = list(definitions)  # an intrinsic's own global variables, as LLVM text
        self.compiled_by_numba: set[str] = set()  # the flat functions that structured ones call

    @property
    def entry(self) -> Function:
        return self.functions[self.entry_name]

    def ops(self) -> Iterator[Op]:
        return itertools.chain.from_iterable([function.ops() for function in self.functions.values()])

    def callees(self) -> dict[str, Callee]:
        """All that is called and is not a function of the module."""
        calls = (op for op in self.ops() if isinstance(op, Call))
        return {call.callee.name: call.callee for call in calls if call.callee.name not in self.functions}

    def copy(self) -> "Module":
        functions = [function.copy() for function in self.functions.values()]
        return Module(self.entry_name, functions, self.memory, self.definitions)
