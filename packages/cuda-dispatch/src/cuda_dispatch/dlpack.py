"""DLPack's element types as NumPy dtypes."""

from typing import Any

import numpy as np

# What an imported Array has in place of a device's id.
OUT_OF_REACH, EVERY_DEVICE = -1, -2

BFLOAT16 = np.dtype([("bfloat16", "<u2")])
"""NumPy has no bfloat16, so an array of them has this dtype on the host."""

_KINDS = {
    0: ("int", (8, 16, 32, 64)),
    1: ("uint", (8, 16, 32, 64)),
    2: ("float", (16, 32, 64)),
    5: ("complex", (64, 128)),
}
_DTYPES: dict[tuple[int, int], np.dtype[Any]] = {(4, 16): BFLOAT16, (6, 8): np.dtype(bool)}
_DTYPES |= {
    (code, bits): np.dtype(f"{name}{bits}") for code, (name, widths) in _KINDS.items() for bits in widths
}
_DTYPES |= {(10, 8): np.dtype([("float8_e4m3fn", "u1")]), (12, 8): np.dtype([("float8_e5m2", "u1")])}
# ml_dtypes has dtypes of its own for what NumPy lacks, under the names of our fields.
_BY_NAME = {dtype.names[0]: dtype for dtype in _DTYPES.values() if dtype.names}
_CODES = {dtype: key for key, dtype in _DTYPES.items()}


def dtype_of(code: int, bits: int, lanes: int) -> np.dtype[Any]:
    if lanes != 1 or (code, bits) not in _DTYPES:
        raise TypeError(f"kernels have no type for DLPack's type code {code}, of {lanes} x {bits} bits")
    return _DTYPES[code, bits]


def dlpack_type(dtype: np.dtype[Any]) -> tuple[int, int]:
    """The type code and the bits."""
    if (found := _CODES.get(_BY_NAME.get(dtype.name, dtype))) is None:
        raise BufferError(f"DLPack has no type for dtype {dtype}")
    return found
