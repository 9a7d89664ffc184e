"""Lays out a kernel's parameters as a launch packs them, for both front ends."""

from collections.abc import Mapping, Sequence

import numpy as np

from cuda_codegen.analysis.launch import Argument
from cuda_codegen.errors import ResourceError
from cuda_codegen.ir.types import I64, PTR, Type, aligned
from cuda_codegen.ir.values import Parameter

MAX_PARAMETER_BYTES = 32764
ERROR_RECORD = "<error>"  # a debug kernel's last array: the status code, then threadIdx and blockIdx
_NUMBAS_FIELDS = ("meminfo", "parent", "nitems", "itemsize")


class Parameters:
    """`inputs` are the entry point's, and have the names of the launch's measures."""

    def __init__(self) -> None:
        self.arguments: list[Argument] = []
        self.inputs: list[Parameter] = []
        self._bytes = 0

    @classmethod
    def after(cls, arguments: Sequence[Argument], inputs: Sequence[Parameter]) -> "Parameters":
        """For a kernel that takes another's parameters, and then more."""
        parameters = cls()
        parameters.arguments, parameters.inputs = list(arguments), list(inputs)
        for last in arguments[-1:]:
            is_array = last["kind"] == "array"
            size = 8 + 16 * last["ndim"] if is_array else np.dtype(last["kind"]).itemsize
            parameters._bytes = last["offset"] + size
        return parameters

    def _add(self, argument: Argument, width: int, inputs: Mapping[str, Type]) -> list[Parameter]:
        argument["offset"] = aligned(self._bytes, width)
        self._bytes = argument["offset"] + width * len(inputs)
        self.arguments.append(argument)
        added = [Parameter(kind, name) for name, kind in inputs.items()]
        self.inputs += added
        return added

    def add_number(self, name: str, dtype: str, part: Type) -> list[Parameter]:
        names = [f"{name}.real", f"{name}.imag"] if dtype.startswith("complex") else [name]
        argument = Argument(name=name, kind=dtype, offset=0)
        return self._add(argument, np.dtype(dtype).alignment, dict.fromkeys(names, part))

    def add_array(
        self, name: str, ndim: int, layout: str, itemsize: int, writable: bool, as_numba: bool = False
    ) -> list[Parameter]:
        """Gives the address, shape and strides. With `as_numba`, the fields that Numba documents lead."""
        unused = [f"{name}.{field}" for field in _NUMBAS_FIELDS] if as_numba else []
        sizes = [f"{name}.{part}.{axis}" for part in ("shape", "strides") for axis in range(ndim)]
        inputs = dict.fromkeys(unused, I64) | {f"{name}.data": PTR} | dict.fromkeys(sizes, I64)
        argument = Argument(
            name=name, kind="array", offset=0, ndim=ndim, layout=layout, itemsize=itemsize, written=writable
        )
        return self._add(argument, 8, inputs)[len(unused) :]

    def require_within_limit(self) -> None:
        if self._bytes > MAX_PARAMETER_BYTES:
            raise ResourceError(
                f"the parameters take {self._bytes} bytes; the limit is {MAX_PARAMETER_BYTES}"
            )
