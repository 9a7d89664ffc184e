"""threadIdx and its kin, grid() and gridsize()."""

from cuda_codegen.ir.types import I32, I64
from cuda_codegen.language import indexing
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.constants import constant
from cuda_codegen.semantics.data import Datum, NeedsConstant, Static, Tuple
from cuda_codegen.semantics.numbers import INT32, Num, number
from cuda_codegen.semantics.registry import builtin


def read_register(code: Code, register: str) -> Num:
    if register == "warpsize":
        return number(code, INT32, 32)
    family = "cluster" if "cluster" in register else "register"
    return Num(code, code.primitive(f"{family}_{register}", I32))


@constant.register
def _register(value: indexing.Register, code: Code) -> Datum:
    return Static(value) if isinstance(value, indexing.Dim3) else read_register(code, value.register)


@builtin(getattr, numba_has_it=True)
def _axis(code: Code, owner: Static, axis: Static) -> Num | None:
    if isinstance(owner.value, indexing.Dim3) and axis.value in ("x", "y", "z"):
        return read_register(code, f"{owner.value.register}_{axis.value}")
    return None


def _along_axes(code: Code, ndim: Datum, blocks: str, with_thread: bool) -> Datum:
    if not (isinstance(ndim, Num) and ndim.is_written and not ndim.is_float and ndim.known in (1, 2, 3)):
        raise NeedsConstant(
            f"the argument of grid() and gridsize() must be the constant 1, 2 or 3, not {ndim.kind}"
        )
    found = []
    for axis in "xyz"[: int(ndim.known)]:
        block, width = (read_register(code, f"{name}_{axis}").to(I64) for name in (blocks, "ntid"))
        if with_thread:
            thread = read_register(code, f"tid_{axis}").to(I64)
            found.append(block * width + thread)
        else:
            found.append(block * width)
    return found[0] if len(found) == 1 else Tuple(found)


@builtin(indexing.grid)
def _grid(code: Code, ndim: Datum) -> Datum:
    return _along_axes(code, ndim, "ctaid", with_thread=True)


@builtin(indexing.gridsize)
def _gridsize(code: Code, ndim: Datum) -> Datum:
    return _along_axes(code, ndim, "nctaid", with_thread=False)
