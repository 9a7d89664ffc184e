"""`numba.cuda.cudadrv.nvvm`: what the installed compiler supports, and compiling LLVM IR with it."""

import re
from collections.abc import Sequence
from typing import Any

from cuda_codegen import Options
from cuda_codegen.embedding import DATA_LAYOUT, ask_ptxas, compile_llvm, ir_version
from cuda_jit.compat.cudadrv.error import NvvmError, NvvmSupportError

__all__ = [
    "ADDRSPACE_CONSTANT",
    "ADDRSPACE_GENERIC",
    "ADDRSPACE_GLOBAL",
    "ADDRSPACE_LOCAL",
    "ADDRSPACE_SHARED",
    "NVVM",
    "NvvmError",
    "NvvmSupportError",
    "add_ir_version",
    "compile_ir",
    "find_closest_arch",
    "get_arch_option",
    "get_supported_ccs",
    "is_available",
    "set_cuda_kernel",
]

ADDRSPACE_GENERIC, ADDRSPACE_GLOBAL, ADDRSPACE_SHARED, ADDRSPACE_CONSTANT, ADDRSPACE_LOCAL = 0, 1, 3, 4, 5


def is_available() -> bool:
    try:
        ir_version()
    except NvvmSupportError:
        return False
    return True


def get_supported_ccs() -> tuple[tuple[int, int], ...]:
    numbers = map(int, re.findall(r"'sm_(\d+)'", ask_ptxas("--help")))
    return tuple(sorted({divmod(number, 10) for number in numbers}))


def find_closest_arch(mycc: tuple[int, int]) -> tuple[int, int]:
    """The newest supported compute capability that is not newer than `mycc`."""
    older = [cc for cc in get_supported_ccs() if cc <= tuple(mycc)]
    if not older:
        raise NvvmSupportError(f"Compute capability {mycc} is older than any that the compiler supports")
    return older[-1]


def get_arch_option(major: int, minor: int) -> str:
    return "compute_{}{}".format(*find_closest_arch((major, minor)))


class NVVM:
    data_layout = DATA_LAYOUT

    def get_ir_version(self) -> tuple[int, ...]:
        return ir_version()


def add_ir_version(mod: Any) -> None:
    from llvmlite import ir

    mod.add_named_metadata("nvvmir.version", [ir.IntType(32)(number) for number in ir_version()])


def set_cuda_kernel(function: Any) -> None:
    from llvmlite import ir

    function.module.add_named_metadata("nvvm.annotations", [function, "kernel", ir.IntType(32)(1)])


def compile_ir(
    llvmir: str | Sequence[str], arch: str | None = None, opt: int = 3, fastmath: bool = False
) -> bytes:
    """The PTX of one or several modules of LLVM IR."""
    modules = [llvmir] if isinstance(llvmir, str) else llvmir
    return compile_llvm(modules, arch, Options(opt=bool(opt), fastmath=fastmath))
