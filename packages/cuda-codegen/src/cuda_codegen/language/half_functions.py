"""The functions of `fp16` and `bf16`, which follow those of CUDA's headers, as a table."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NoReturn

_ARITIES = {
    1: """abs neg rcp sqrt rsqrt sin cos tanh tanh_approx log log2 log10 exp exp2 exp10
        floor ceil trunc rint isinf isnan""",
    2: """add sub mul div add_rn sub_rn mul_rn add_sat sub_sat mul_sat max min max_nan min_nan
        eq ne ge gt le lt equ neu geu gtu leu ltu""",
    3: "fma fma_sat fma_relu",
}
ARITY = {operation: count for count, operations in _ARITIES.items() for operation in operations.split()}
_ROUNDINGS = ("rn", "rz", "rd", "ru")  # to nearest, towards zero, down and up
_INTEGERS = ("int16", "uint16", "int32", "uint32", "int64", "uint64")
_IN_C = {
    **dict(zip(_INTEGERS, ("short", "ushort", "int", "uint", "ll", "ull"), strict=True)),
    **{"int8": "char", "uint8": "uchar", "float32": "float", "float64": "double"},
    **{"float16": "half", "bfloat16": "bfloat16"},
}


@dataclass(frozen=True, repr=False)
class HalfFunction:
    """A function that only kernels can call. Its types are given by NumPy's names."""

    operation: str  # one of ARITY, "atomic_add", "to" for a conversion, or "as" for the same bits
    source: str
    target: str
    rounding: str = ""

    @property
    def __name__(self) -> str:
        if self.operation in ARITY:
            return f"h{self.operation}"
        if self.operation == "atomic_add":
            return "atomicAdd"
        return f"{self.source}_{self.operation}_{self.target}_{self.rounding}".rstrip("_")

    @property
    def name_in_c(self) -> str:
        """Without the underscores that most begin with."""
        if self.operation in ARITY:
            return self.__name__
        joint = {"to": "2", "as": "_as_"}[self.operation]
        return f"{_IN_C[self.source]}{joint}{_IN_C[self.target]}_{self.rounding}".rstrip("_")

    def __repr__(self) -> str:
        return f"<{self.__name__} of {self.source}>"

    def __call__(self, *args: object) -> NoReturn:
        raise NotImplementedError(f"{self.__name__}() cannot be called from host code, only inside a kernel")


def functions_of(half: str) -> Iterator[HalfFunction]:
    """All those of "float16" or of "bfloat16"."""
    for operation in ARITY:
        yield HalfFunction(operation, half, half)
    yield HalfFunction("to", half, "float32")
    for wide in ("float32", "float64"):
        yield HalfFunction("to", wide, half)
    for rounding in _ROUNDINGS:
        yield HalfFunction("to", "float32", half, rounding)
        for integer in _INTEGERS:
            yield HalfFunction("to", integer, half, rounding)
            yield HalfFunction("to", half, integer, rounding)
    for byte in ("int8", "uint8"):
        yield HalfFunction("to", half, byte, "rz")
    for bits in ("int16", "uint16"):
        yield HalfFunction("as", half, bits)
        yield HalfFunction("as", bits, half)
