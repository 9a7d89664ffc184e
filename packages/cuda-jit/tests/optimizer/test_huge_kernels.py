"""A huge kernel is split into functions on the CPU device, and must give what Python gives."""

from unittest import mock

import numpy as np
import pytest

from cuda_codegen.embedding import function_from
from cuda_codegen.passes import split
from cuda_jit import cuda, runtime

STEPS = {
    "straight": "a = (a * 3 + b + {n}) & 0xFFFF; b ^= a + x[i]",
    "branches": "a += x[i] + {n}\n        if a & 4: b += a & 255\n        else: out[i] += 1",
    "shared": "a = (a + tile[(b + {n}) & 7]) & 0xFFF; b += a & 3",
    "local": "a = (a + own[(b + {n}) & 7]) & 0xFFF; own[a & 7] = b; b += 1",
}


@pytest.mark.parametrize("step", STEPS)
def test_huge_body_of_a_loop(step, monkeypatch):
    monkeypatch.setattr(split, "HUGE", 200)
    monkeypatch.setattr(split, "PIECE", 60)
    monkeypatch.setattr(split, "_move", move := mock.Mock(wraps=split._move))
    body = "".join(f"        {STEPS[step].format(n=n)}\n" for n in range(40))

    def function(index, shared, local):
        start = f"def kernel(out, x):\n    i, a, b = {index}, 1, 2\n    tile = {shared}\n    own = {local}\n"
        fill = "    for k in range(8):\n        tile[k] = own[k] = k * k\n"
        text = f"{start}{fill}    for _ in range(x[0]):\n{body}    out[i] += a + b\n"
        return function_from(text, "<huge>", {"cuda": cuda, "np": np, "__name__": __name__})

    x, expected, out = np.array([3]), np.zeros(1, np.int64), np.zeros(1, np.int64)
    function(0, "[0] * 8", "[0] * 8")(expected, x)
    kernel = cuda.jit(
        function("cuda.grid(1)", *(f"cuda.{each}.array(8, np.int64)" for each in ("shared", "local")))
    )
    kernel[1, 1](out, x)
    assert out == expected
    assert move.called == (runtime.devices()[0].is_cpu and step != "local")
