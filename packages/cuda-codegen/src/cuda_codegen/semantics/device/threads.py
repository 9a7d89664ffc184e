"""Where a thread is: threadIdx and its kin, grid() and gridsize()."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from cuda_codegen.ir.types import I32, I64, Type
from cuda_codegen.ir.values import Value
from cuda_codegen.language import indexing
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.compile_time.constants import constant
from cuda_codegen.semantics.data import Datum, Kind, NeedsConstant, Tuple
from cuda_codegen.semantics.numbers import INT32, Num, as_python, number
from cuda_codegen.semantics.registry import Attribute, builtin

AXES = "xyz"


@dataclass(frozen=True)
class Dim3Kind(Kind):
    def __str__(self) -> str:
        return "Dim3"

    def part_types(self) -> Sequence[Type]:
        return (I32,) * len(AXES)

    def assemble(self, code: Code, parts: Iterator[Value]) -> "Dim3":
        return Dim3([Num(code, next(parts)) for _ in AXES])


DIM3 = Dim3Kind()


@dataclass(frozen=True, eq=False)
class Dim3(Datum):
    axes: Sequence[Num]

    @property
    def kind(self) -> Dim3Kind:
        return DIM3

    def parts(self) -> Sequence[Value]:
        return [axis.ir for axis in self.axes]


def read_register(code: Code, register: str) -> Num:
    if register == "warpsize":
        return number(code, INT32, 32)
    family = "cluster" if "cluster" in register else "register"
    return Num(code, code.primitive(f"{family}_{register}", I32))


def read_axes(code: Code, register: str) -> list[Num]:
    return [read_register(code, f"{register}_{axis}") for axis in AXES]


@constant.register
def _register(value: indexing.Register, code: Code) -> Datum:
    if isinstance(value, indexing.Dim3):
        return Dim3(read_axes(code, value.register))
    return as_python(code, read_register(code, value.register))


def _define_axis(position: int) -> None:
    @builtin(Attribute(Dim3, AXES[position]))
    def axis(code: Code, whole: Dim3) -> Num:
        return whole.axes[position]


for _position in range(len(AXES)):
    _define_axis(_position)


def _along_axes(code: Code, ndim: Datum, blocks: str, with_thread: bool) -> Datum:
    if not (isinstance(ndim, Num) and ndim.is_written and not ndim.is_float and ndim.known in (1, 2, 3)):
        raise NeedsConstant(
            f"the argument of grid() and gridsize() must be the constant 1, 2 or 3, not {ndim.kind}"
        )
    found = []
    for axis in AXES[: int(ndim.known)]:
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
