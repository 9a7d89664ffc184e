"""Keeps Numba's own lowerings from assuming that an array such as a packed field is aligned."""

import re
from collections.abc import Mapping

from llvmlite import ir as llvm
from numba.core import errors, ir, types

# A type's name holds the names of all that is within it, be it a tuple, an iterator or a bound method.
# Records are left out: they are copied as bytes, and our builtins read their fields.
_UNALIGNED = re.compile(r"unaligned array\((?!Record)")


def _holds_unaligned(kind: types.Type) -> bool:
    return bool(_UNALIGNED.search(kind.name))


def assume_no_alignment(function: llvm.Function, typemap: Mapping[str, types.Type]) -> None:
    """Our rules state the alignment of each element that they touch. Many of Numba's lowerings do not."""
    if any(map(_holds_unaligned, typemap.values())):
        for block in function.blocks:
            for instruction in block.instructions:
                if isinstance(instruction, llvm.LoadInstr | llvm.StoreInstr) and instruction.align is None:
                    instruction.align = 1


def _claims_alignment(kind: types.Type) -> bool:
    if isinstance(kind, types.BaseTuple):
        return any(map(_claims_alignment, kind))
    return isinstance(kind, types.Array) and kind.aligned


def refuse_aligned_views(func_ir: ir.FunctionIR, typemap: Mapping[str, types.Type]) -> None:
    """A few of Numba's functions give a view of an unaligned array the type of an aligned one."""
    if not any(map(_holds_unaligned, typemap.values())):
        return
    for block in func_ir.blocks.values():
        for statement in block.find_insts(ir.Assign):
            call = statement.value
            if getattr(call, "op", None) != "call" or not _claims_alignment(typemap[statement.target.name]):
                continue
            key = getattr(typemap[call.func.name], "typing_key", object)
            is_numpys = str(getattr(key, "__module__", "")).startswith("numpy")
            if is_numpys and any(_holds_unaligned(typemap[each.name]) for each in call.list_vars()):
                raise errors.TypingError(
                    f"`{key.__name__}` cannot make a view of an unaligned array, such as a packed field: "
                    "index it, or give the dtype align=True",
                    loc=statement.loc,
                )
