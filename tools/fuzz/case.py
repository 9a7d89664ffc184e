"""A generated kernel with its launches, as plain data."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Data = NDArray[np.generic]
Dtype = np.dtype[np.generic]
Extents = tuple[int, int, int]

SIGNED = ("int8", "int16", "int32", "int64")
UNSIGNED = ("uint8", "uint16", "uint32", "uint64")
HALVES = ("float16", "bfloat16")
FLOATS = (*HALVES, "float32", "float64")
COMPLEX = ("complex64", "complex128")
TYPES = (*SIGNED, *UNSIGNED, *FLOATS, *COMPLEX, "bool")
PART_OF = {"complex64": "float32", "complex128": "float64"}

# NumPy has no bfloat16, so arrays of it have this dtype, whose field holds the bits.
_BFLOAT16: Dtype = np.dtype([("bfloat16", "<u2")])


def dtype_of(name: str) -> Dtype:
    return _BFLOAT16 if name == "bfloat16" else np.dtype(name)


_NAMES = {dtype_of(name): name for name in TYPES}


def name_of(dtype: Dtype) -> str:
    """One of TYPES, or "record"."""
    return _NAMES.get(dtype, "record")


class View(NamedTuple):
    """An array argument. The offset and the strides count items of the buffer."""

    buffer: str
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


@dataclass(frozen=True)
class Launch:
    grid: Extents
    block: Extents
    buffers: dict[str, Data]
    arguments: dict[str, View | np.generic]


@dataclass(frozen=True)
class Case:
    source: str  # defines `kernel`
    tables: dict[str, Data]  # global arrays
    launches: list[Launch]  # with the same types; facts come from the first
    topics: frozenset[str] = frozenset()  # those whose statements run in some launch
    unordered: frozenset[str] = frozenset()  # the buffers whose items may come in any order

    @property
    def record_types(self) -> dict[str, Dtype]:
        """Further globals: `R0` is the dtype of the records in the buffer `r0`."""
        buffers = self.launches[0].buffers
        return {name.upper(): data.dtype for name, data in buffers.items() if name_of(data.dtype) == "record"}

    def __str__(self) -> str:
        lines = [f"{name} = {table!r}" for name, table in self.tables.items()]
        lines.append(self.source)
        for launch in self.launches:
            lines.append(f"# kernel[{launch.grid}, {launch.block}]")
            for name, value in launch.arguments.items():
                dtype = f" of {launch.buffers[value.buffer].dtype}" if isinstance(value, View) else ""
                lines.append(f"#   {name} = {value!r}{dtype}")
        return "\n".join(lines)


class Checks(NamedTuple):
    """What a case is put through."""

    front_end: str = "both"  # or "own", or "numba"
    assemble_for: str | None = None  # an architecture for which libNVVM and ptxas compile each variant too
    schedules: int = 2  # how many are tried, of which half are proposed and half random
    for_schedules: bool = False  # whether the kernels come from `schedules/`
    simd: bool = False  # whether SIMD variants take the place of all but the general one


class Failure(NamedTuple):
    kind: str  # what a shrunken case must also show
    detail: str
