"""Code for other programs has the same symbol, parameters and result from either front end."""

import re

import pytest
from numba import types

import cuda_codegen


def item(items, pair, flag):
    if pair[0] < 0:
        raise IndexError
    return items[pair[0]] > pair[1] or flag


def fill(items, value):
    items[0, 1] = value


CASES = [
    (item, "(float32[:], Tuple((int16, float64)), boolean)", True, types.boolean),
    (lambda a, b: a - b, "float32(uint8, uint8)", True, types.float32),
    (lambda a, b: a - b, "(uint8, uint8)", True, types.uint64),
    (fill, "(complex64[:, ::1], complex64)", True, types.none),
]
KERNEL = fill, "(int32[:, :], int8)", False, types.none


@pytest.mark.parametrize(
    ("function", "signature", "device", "result", "abi"),
    [*((*case, abi) for case in CASES for abi in ("c", "numba")), (*KERNEL, "numba")],
)
def test_the_interface(monkeypatch, function, signature, device, result, abi):
    headers = []
    for front_end in ("own", "numba"):
        monkeypatch.setenv("CUDA_JIT_FRONTEND", front_end)
        ptx, returned = cuda_codegen.compile(function, signature, device=device, abi=abi)
        assert returned == result
        headers.append(re.search(r"\.visible \.(func|entry)[^{]*", ptx)[0])
    assert headers[0] == headers[1]


def test_debug_keeps_the_variables():
    with pytest.warns(Warning, match="opt=True"):
        ptx, _ = cuda_codegen.compile_ptx(fill, "(int32[:, :], int8)", debug=True, opt=True)
    assert re.search(r"\.section\s+\.debug_info", ptx)
