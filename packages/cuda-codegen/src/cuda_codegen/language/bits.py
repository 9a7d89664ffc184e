"""Single instructions that Python has no operator for."""
# mypy: disable-error-code="empty-body"

from typing import Any, SupportsIndex

from cuda_codegen.language._stub import device_only


@device_only
def popc(x: SupportsIndex) -> int:
    """The number of set bits."""


@device_only
def brev(x: int) -> int:
    """The bits in reverse order, as a uint64 for a 64-bit integer and otherwise as a uint32."""


@device_only
def clz(x: int) -> int:
    """The number of zero bits above the highest set bit, over the width of the type."""


@device_only
def ffs(x: int) -> int:
    """The position of the lowest set bit, from 1; 0 if there is none."""


@device_only
def selp(predicate: Any, a: Any, b: Any) -> Any:
    """`a if predicate else b`, without a branch."""


@device_only
def fma(a: float, b: float, c: float) -> float:
    """`a * b + c`, rounded once."""


@device_only
def cbrt(x: float) -> float:
    """The cube root."""
