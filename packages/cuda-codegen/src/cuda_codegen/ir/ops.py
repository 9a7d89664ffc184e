"""Operations and blocks. An operation is also the value that it gives.

Where LLVM has the same operation, it has LLVM's name and meaning.
"""

import functools
from collections.abc import Sequence
from typing import Literal, NamedTuple, Self, get_args

from cuda_codegen.ir.primitives import MEMORY_PREFIX, PREFIX, Effect, family_of, parts_of
from cuda_codegen.ir.types import I1, PTR, VOID, Type
from cuda_codegen.ir.values import Value

IntegerCode = Literal[
    "add", "sub", "mul", "udiv", "sdiv", "urem", "srem", "shl", "lshr", "ashr", "and", "or", "xor"
]
FloatCode = Literal["fadd", "fsub", "fmul", "fdiv", "frem"]
CastCode = Literal[
    "trunc", "zext", "sext", "fptrunc", "fpext", "fptoui", "fptosi", "uitofp", "sitofp",
    "ptrtoint", "inttoptr", "bitcast", "addrspacecast",
]  # fmt: skip
Code = Literal[
    IntegerCode, FloatCode, CastCode,
    # Both levels
    "fneg", "freeze", "select", "icmp", "fcmp", "phi", "call", "return", "unreachable",
    "extractvalue", "insertvalue", "extractelement", "insertelement", "shufflevector",
    "alloca", "getelementptr", "load", "store", "atomicrmw", "cmpxchg", "fence",
    # The flat level
    "jump", "branch", "switch",
    # The structured level
    "if", "for", "while", "scope", "try", "break", "continue", "raise",
    "view", "item_address", "load_item", "store_item", "tile",
    # Only while a schedule is applied
    "linear",
]  # fmt: skip

INTEGER_ARITHMETIC = frozenset(get_args(IntegerCode))
ARITHMETIC = INTEGER_ARITHMETIC | frozenset(get_args(FloatCode))
CASTS = frozenset(get_args(CastCode))
TERMINATORS = frozenset({"return", "unreachable", "jump", "branch", "switch", "break", "continue", "raise"})
_CONSTRUCTS = frozenset({"if", "for", "while", "scope", "try"})
_ON_ARRAYS = frozenset({"view", "item_address", "load_item", "store_item", "tile"})
STRUCTURED = _CONSTRUCTS | _ON_ARRAYS | {"break", "continue", "raise"}
_EFFECTS = TERMINATORS | _CONSTRUCTS | {"store", "store_item", "atomicrmw", "cmpxchg", "fence"}


class Location(NamedTuple):
    file: str
    line: int
    function: str
    caller: "Location | None" = None  # where this function was inlined

    @property
    def chain(self) -> tuple["Location", ...]:
        """This place, and then the calls that led to it."""
        return (self, *self.caller.chain) if self.caller else (self,)


NOWHERE = Location("", 0, "")  # of code that the compiler makes up


class Block:
    """Operations in order, of which the last says where control goes. Phis stand where control joins."""

    def __init__(self, ops: Sequence["Op"] = ()) -> None:
        self.ops = list(ops)

    @property
    def successors(self) -> Sequence["Block"]:
        return self.ops[-1].targets

    @property
    def phis(self) -> list["Phi"]:
        """Those at its start."""
        found = []
        for op in self.ops:
            if not isinstance(op, Phi):
                break
            found.append(op)
        return found


class Op(Value):
    """Arithmetic, a cast, a select, a vector operation, `return`, `raise`, or an operation on a view.

    view          data, an extent for each axis, and for the layout "A" a stride in bytes for each
    item_address  a view, and a position, which is not negative, on each of its first axes
    load_item     a view, and a position on each axis
    store_item    the same, and then the value
    """

    __match_args__ = ("code", "operands")

    location: Location | None = None
    in_range = False  # signed arithmetic that cannot overflow, or an address that stays in its array
    # These belong to subclasses. They stand here so that a pass can ask any operation.
    primitive: tuple[str, ...] = ()
    effect: Effect | None = None
    targets: Sequence[Block] = ()
    regions: Sequence[Block] = ()

    def __init__(self, code: Code, kind: Type, operands: Sequence[Value] = ()) -> None:
        self.code: Code = code
        self.type = kind
        self.operands = list(operands)

    def __repr__(self) -> str:
        return f"<{self.code} {self.type}>"

    @property
    def has_effect(self) -> bool:
        """Whether it must stay though nothing uses its value."""
        return self.code in _EFFECTS

    @property
    def is_loop(self) -> bool:
        return self.code in ("for", "while")

    @property
    def body(self) -> Block:
        """Of a loop."""
        return self.regions[1 if self.code == "for" else 0]

    @property
    def detail(self) -> object:
        """With the code, the type and the operands, this says what is computed."""
        return self.in_range

    def copy(self, operands: Sequence[Value]) -> Self:
        new = object.__new__(type(self))
        new.__dict__ = self.__dict__.copy()
        new.operands = list(operands)
        return new

    def at(self, location: Location | None) -> Self:
        self.location = location
        return self


class Compare(Op):
    """`predicate` is LLVM's, such as "slt" for integers and "oeq" for floats."""

    def __init__(self, code: Code, predicate: str, operands: Sequence[Value], kind: Type = I1) -> None:
        super().__init__(code, kind, operands)
        self.predicate = predicate

    @property
    def detail(self) -> object:
        return self.predicate


class Member(Op):
    """extractvalue or insertvalue."""

    def __init__(self, code: Code, kind: Type, operands: Sequence[Value], path: Sequence[int]) -> None:
        super().__init__(code, kind, operands)
        self.path = tuple(path)

    @property
    def detail(self) -> object:
        return self.path


class Offset(Op):
    """getelementptr: a pointer, moved by a number of `element`s."""

    def __init__(self, element: Type, operands: Sequence[Value], in_range: bool = True) -> None:
        super().__init__("getelementptr", operands[0].type, operands)
        self.element, self.in_range = element, in_range

    @property
    def detail(self) -> object:
        return self.element, self.in_range


class Slot(Op):
    """alloca: memory of a thread's own, for one `element` or for as many as the operand says.

    A fresh one is a small array's. Each run gives new memory, which lasts while anything points into it.
    """

    is_fresh = False

    def __init__(self, element: Type, alignment: int, count: Sequence[Value] = ()) -> None:
        super().__init__("alloca", PTR, count)
        self.element, self.alignment = element, alignment


class TileOp(Op):
    """What all threads of a block do together with tiles. transforms/tiles/operations.py lists the names."""

    def __init__(
        self, name: str, kind: Type, operands: Sequence[Value] = (), numbers: Sequence[int] = ()
    ) -> None:
        super().__init__("tile", kind, operands)
        self.name, self.numbers = name, tuple(numbers)

    @property
    def has_effect(self) -> bool:
        return self.type is VOID

    @property
    def detail(self) -> object:
        return self.name, self.numbers


class Aliasing(NamedTuple):
    """Accesses whose `groups` have no member in common never overlap."""

    groups: frozenset[int]
    group_count: int


class Access(Op):
    """load, store, atomicrmw, cmpxchg or fence. A store takes the value and then the address."""

    volatile = False
    ordering = ""  # LLVM's words, for an atomic access
    operation = ""  # of an atomicrmw
    aliasing: Aliasing | None = None

    def __init__(self, code: Code, kind: Type, operands: Sequence[Value], alignment: int = 0) -> None:
        super().__init__(code, kind, operands)
        self.alignment = alignment

    @property
    def has_effect(self) -> bool:
        return self.code != "load" or self.volatile or bool(self.ordering)

    @property
    def address(self) -> Value:
        return self.operands[1] if self.code == "store" else self.operands[0]


class Callee(NamedTuple):
    """A function of the module, a primitive, libdevice's, an intrinsic, foreign code, or inline assembly."""

    name: str
    result: Type
    arguments: tuple[Type, ...]
    pure: bool = False  # it touches no memory and waits for nothing

    @property
    def is_memory(self) -> bool:
        """Whether it gives the address of a shared or constant array."""
        return self.name.startswith(MEMORY_PREFIX)

    @property
    def is_assembly(self) -> bool:
        return self.name.startswith("asm ")


@functools.cache
def primitive(name: str, result: Type = VOID, *arguments: Type) -> Callee:
    """The callee for a name such as "warp_shuffle_up". `primitives/` defines what it does on each device."""
    family = family_of(PREFIX + name)
    assert family
    return Callee(PREFIX + name, result, arguments, family.effect is Effect.PURE)


class Call(Op):
    def __init__(self, callee: Callee, operands: Sequence[Value] = ()) -> None:
        super().__init__("call", callee.result, operands)
        self.callee = callee
        if family := family_of(callee.name):
            self.primitive, self.effect = tuple(parts_of(callee.name)), family.effect

    @property
    def has_effect(self) -> bool:
        return not self.callee.pure

    @property
    def detail(self) -> object:
        return self.callee.name


def operands_of(value: Value) -> Sequence[Value]:
    """A constant or a parameter has none."""
    return value.operands if isinstance(value, Op) else ()


def callee_name(value: Value) -> str:
    """Empty for anything but a call."""
    return value.callee.name if isinstance(value, Call) else ""


class Phi(Op):
    """The operand whose source is the block that control came from."""

    def __init__(self, kind: Type, operands: Sequence[Value] = (), sources: Sequence[Block] = ()) -> None:
        super().__init__("phi", kind, operands)
        self.sources = list(sources)

    def add(self, value: Value, source: Block) -> None:
        self.operands.append(value)
        self.sources.append(source)

    def value_from(self, source: Block) -> Value:
        return self.operands[self.sources.index(source)]

    def remove(self, source: Block) -> Value:
        position = self.sources.index(source)
        del self.sources[position]
        return self.operands.pop(position)


class Jump(Op):
    """Ends a flat block.

    jump    to its one target
    branch  to the first target if the operand holds, and else to the second
    switch  to the target at the position of the operand that equals the first one, and else to the first
    """

    keep_rolled = False  # of a jump back to a loop's head: NVIDIA's compilers must not unroll the loop

    def __init__(self, code: Code, targets: Sequence[Block], operands: Sequence[Value] = ()) -> None:
        super().__init__(code, VOID, operands)
        self.targets: list[Block] = list(targets)

    def redirect(self, old: Block, new: Block) -> None:
        self.targets = [new if target is old else target for target in self.targets]


class Construct(Op):
    """Structured control flow. Control leaves only by an `Exit`, `return` or `raise`, from any depth.

    The phis that follow a construct are its results. Their sources are the blocks that break out of it.

    if     regions: then, else. The operand is the condition.
    scope  one region, which runs once: the body of an inlined function
    try    a scope that a `raise` also leaves. Its first result is the status, which is 0 after a break.
    while  one region, which repeats on `continue`. The phis at its start carry the loop's variables.
    for    regions: head, body, done. It is the counter of `range(*operands)`. The head holds only the
           phis that carry the loop's variables. `done` runs when the range is used up.

    A loop's phis take their first value from the block that holds the loop.
    """

    signed = True  # of a counter
    keep_rolled = False  # as for a Jump

    def __init__(self, code: Code, regions: int, operands: Sequence[Value] = (), kind: Type = VOID) -> None:
        super().__init__(code, kind, operands)
        self.regions: list[Block] = [Block() for _ in range(regions)]


class Exit(Op):
    """`break` goes on after `construct`, and `continue` starts its next repeat."""

    def __init__(self, code: Code, construct: Construct) -> None:
        super().__init__(code, VOID)
        self.construct = construct
