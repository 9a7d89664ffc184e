"""Internals of numba.cuda's compiler that libraries call. Importing this imports the compiler."""

from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba.core import types
from numba.core.base import BaseContext
from numba.core.datamodel import models
from numba.extending import make_attribute_wrapper, register_model

from cuda_codegen import Options, Source
from cuda_codegen.embedding import llvm_modules
from cuda_codegen.extending import allocate
from cuda_jit.compat.cudadrv.nvvm import ADDRSPACE_LOCAL, ADDRSPACE_SHARED

_SPACES = {ADDRSPACE_LOCAL: "local", ADDRSPACE_SHARED: "shared"}


def _generic_array(
    context: BaseContext,
    builder: ir.IRBuilder,
    shape: Sequence[int],
    dtype: types.Type,
    symbol_name: str,
    addrspace: int,
    can_dynsized: bool = False,
    alignment: int | None = None,
) -> ir.Value:
    """A local or a shared array, for an extension's lowering."""
    if addrspace not in _SPACES:
        raise ValueError(f"an array can be made in local or shared memory, not in address space {addrspace}")
    is_dynamic = can_dynsized and tuple(shape) == (0,)
    if min(shape, default=1) <= 0 and not is_dynamic:
        raise ValueError(f"array length <= 0 in the shape {shape}")
    return allocate(context, builder, _SPACES[addrspace], tuple(shape), dtype, alignment or 1)


class _Modules:
    def __init__(self, texts: list[str]) -> None:
        self.llvm_strs = texts

    def get_llvm_str(self) -> str:
        """Readers find where each module starts by its first comment."""
        return "\n\n".join(f'; ModuleID = "{index}"\n{text}' for index, text in enumerate(self.llvm_strs))


def _compile_pyfunc_with_fixup(
    pyfunc: Callable[..., object],
    sig: object,
    device: bool = True,
    abi: str = "c",
    abi_info: dict[str, str] | None = None,
    **options: Any,
) -> tuple[_Modules, types.Type]:
    """What `cuda.compile` gives to libNVVM, and the return type. cuda.compute links it with LLVM."""
    source = Source(getattr(pyfunc, "py_func", pyfunc), Options.checked(**options))
    texts, return_type = llvm_modules(source, sig, device, abi, (abi_info or {}).get("abi_name"))
    return _Modules(texts), return_type


class RawBfloat16(types.Type):
    """C++'s `__nv_bfloat16_raw`, which Numbast's bindings name."""

    alignof_, bitwidth = 2, 16


raw_bfloat16 = RawBfloat16("bfloat16_raw")
register_model(RawBfloat16)(lambda manager, kind: models.StructModel(manager, kind, [("x", types.uint16)]))
make_attribute_wrapper(RawBfloat16, "x", "x")
