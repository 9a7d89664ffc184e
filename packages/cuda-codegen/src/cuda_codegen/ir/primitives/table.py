"""The table of primitives. A name is `__cj_<family>_<part>_...`, and fixes the primitive's type.

A definition is the text of a function body in LLVM 7's syntax, with every pointer argument an `i8*`.
The arguments are `%a`, `%b`, `%c` and so on, and what the body calls is declared for it. On the host
the body also has `%thread`, the words of host_abi.py.
"""

import importlib
import re
from collections.abc import Callable, Iterable
from enum import Enum, auto
from typing import NamedTuple

PREFIX = "__cj_"
MEMORY_PREFIX = "__memory_"  # these give the address of a shared or constant array


class Effect(Enum):
    PURE = auto()
    OUTPUT = auto()  # reads only constant data
    ATOMIC = auto()  # reads and writes through its first argument
    FENCE = auto()  # suggests that another thread writes what this one reads
    WAIT = auto()  # waits for other threads of the block


class Declaration(NamedTuple):
    name: str
    result: str
    arguments: tuple[str, ...]


Body = Callable[..., str]  # called with the declaration and the parts of the name


class Family(NamedTuple):
    effect: Effect
    gpu: Body
    host: Body
    host_arrival: Body | None = None  # for a WAIT: runs before the thread suspends, and `host` after


FAMILIES: dict[str, Family] = {}
# The files whose families few kernels have. Each is imported when one of them is first named.
_ON_DEMAND = {
    **dict.fromkeys(("mma", "ldmatrix"), "matrices"),
    **dict.fromkeys(("copy", "address", "permute", "pair", "extreme", "power", "pool"), "tiles"),
    **dict.fromkeys(("wgmma", "group", "baton", "pin", "described"), "warpgroups"),
    **dict.fromkeys(("tensor", "landed"), "tensor_maps"),
    "quarter": "float8",
}


def parts_of(name: str) -> list[str]:
    """The family and the further parts of a primitive's name; empty for any other function."""
    return name.removeprefix(PREFIX).split("_") if name.startswith(PREFIX) else []


def family_of(name: str) -> Family | None:
    parts = parts_of(name)
    if not parts:
        return None
    if parts[0] not in FAMILIES:
        importlib.import_module(f"{__package__}.{_ON_DEMAND[parts[0]]}")
    return FAMILIES[parts[0]]


def argument_name(index: int) -> str:
    return "%" + "abcd"[index] if index < 4 else f"%arg{index}"


def define(declaration: Declaration, body: str, *leading: str, linkage: str = "internal") -> str:
    arguments = (f"{kind} {argument_name(index)}" for index, kind in enumerate(declaration.arguments))
    head = f"{declaration.result} @{declaration.name}({', '.join([*leading, *arguments])})"
    return f"define {linkage} {head} alwaysinline {{\nentry:\n{body}\n}}"


_REFLECT = """declare i32 @__nvvm_reflect(i8*)
@architecture = private constant [12 x i8] c"__CUDA_ARCH\\00\""""
# What bodies call that needs more than a declaration, by name.
SUPPORT = {"__nvvm_reflect": _REFLECT}


def since(architecture: int, native: str, portable: str) -> str:
    """A GPU body that is `native` from this architecture on. libNVVM removes the other branch."""
    name = "getelementptr inbounds ([12 x i8], [12 x i8]* @architecture, i64 0, i64 0)"
    return f"""%architecture = call i32 @__nvvm_reflect(i8* {name})
        %recent = icmp uge i32 %architecture, {architecture * 10}
        br i1 %recent, label %native, label %portable
        native:
        {native}
        portable:
        {portable}"""


_CALL = re.compile(r"call ([^@\n]+?)(?: \((.*\.\.\.)\))? @([\w.]+)\((.*)\)")


def declarations(definitions: Iterable[str]) -> dict[str, str]:
    """A `declare` line, by name, for each function that these definitions call."""
    found = {}
    for result, variadic, name, arguments in _CALL.findall("\n".join(definitions)):
        kinds = variadic or ", ".join(item.rpartition(" ")[0] for item in arguments.split(", "))
        found[name] = SUPPORT.get(name, f"declare {result} @{name}({kinds})")
    return found
