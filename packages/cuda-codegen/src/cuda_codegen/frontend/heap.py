"""Lists, dicts, structs that change, and the variables that inner functions share, all as SSA values.

Each object that the program makes has a name such as "@7", and a `Reference` is only that name. The object's
items are a tuple, which is kept under that name beside the variables, and is joined as they are.

The same objects also exist *by value*, as a `Tuple` whose `named` is their class: arguments, captured values
and all that a builtin is given. Nothing can change those.
"""

from collections import defaultdict

from cuda_codegen.ir.ops import Location
from cuda_codegen.semantics.data import Datum, OwnKind, Static


class Cell:
    """The class of a variable that an inner function shares. Its one item is the value."""


class Function:
    """The class of a tuple that can be called, or looped over once. Its first item tells it from others."""


class Closure(Function):
    """An inner function: its body, its defaults and its cells."""


class Bound(Function):
    """A method, and its first argument."""


class Generator(Function):
    """A generator expression: its state, its first iterable, and what it takes from around it."""


class Reference(OwnKind):
    """Each object has one, so they compare by identity."""

    def __init__(self, name: str, cls: type) -> None:
        self.name, self.cls = name, cls

    def __str__(self) -> str:
        return self.cls.__name__


# In place of the items of an object that has been changed, through another name, in a way that they cannot
# follow. That is a mistake only if it is used again.
SPOILT = Static("spoilt")


def is_on_heap(name: str) -> bool:
    return name[0] == "@"


def birth(name: str) -> int:
    """How many objects had been made before this one."""
    return int(name[1:])


class Heap:
    """Names the objects of one function of the IR.

    Where ways meet, two names may come to mean one object. A variable such as "@7=@9" then says whether they
    do, and an assignment through either name reaches the other if so.
    """

    def __init__(self) -> None:
        self.count = 0
        self.aliases: dict[str, set[str]] = defaultdict(set)
        self.youngest: dict[Datum, int] = {}  # of the objects that a tuple of items refers to
        self.last_resize: Location | None = None  # for the error about a list that grows

    def new(self, cls: type) -> Reference:
        self.count += 1
        return Reference(f"@{self.count - 1}", cls)

    @staticmethod
    def sameness(first: str, second: str) -> str:
        """The name of the variable that says whether two objects are one."""
        return "=".join(sorted((first, second)))

    def may_be_same(self, first: str, second: str) -> str:
        self.aliases[first].add(second)
        self.aliases[second].add(first)
        return self.sameness(first, second)
