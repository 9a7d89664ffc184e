"""Atomics, warp operations, hints, pointers, vectors and `print`, with the rarer kinds of data."""

import enum

import numpy as np
import pytest
from numba.core.errors import TypingError

from cuda_jit import cuda

pytestmark = pytest.mark.usefixtures("either_front_end")


class Slot(enum.IntEnum):
    SECOND = 1
    THIRD = 2


def test_atomics_convert_their_indices_and_values():
    @cuda.jit
    def kernel(floats, halves, grid, one):
        cuda.atomic.add(floats, 0, one - 4)
        cuda.atomic.max(floats, one - 2, Slot.THIRD)
        cuda.atomic.sub(halves, True, 0.1)
        floats[1] = cuda.atomic.exch(ary=floats, idx=(2,), val=halves[1])
        cuda.atomic.cas(grid, (1.5, Slot.SECOND), 7, 1e30)

    floats, halves, grid = np.float32([0, 0, 5, 0]), np.zeros(2, np.float16), np.full((2, 2), 7, np.int32)
    kernel[1, 1](floats, halves, grid, np.uint64(1))
    assert floats.tolist() == [-3, 5, -float(np.float16(0.1)), 2]
    assert grid.tolist() == [[7, 7], [7, 2**31 - 1]]


@pytest.mark.parametrize("dtype", ["?", "i1", "f2", "f4", "u8", "f8"])
def test_lanes_exchange_every_bit(dtype):
    @cuda.jit
    def kernel(values, received, alike):
        lane = cuda.laneid
        received[lane] = cuda.shfl_xor_sync(-1, values[lane], 5)
        alike[lane] = cuda.match_any_sync(-1, values[lane])

    with np.errstate(over="ignore"):
        values = np.resize([-1, 0, -3, 2**40 + 1, 2**41 + 1], 32).astype(dtype)
    received, alike = np.zeros_like(values), np.zeros(32, np.uint32)
    kernel[1, 32](values, received, alike)
    assert received.tolist() == values[np.arange(32) ^ 5].tolist()
    assert alike.tolist() == [
        sum(1 << int(lane) for lane in np.flatnonzero(values == each)) for each in values
    ]


def test_each_call_of_activemask_is_a_place_of_its_own():
    @cuda.jit
    def kernel(out):
        if cuda.laneid % 2:
            out[0, cuda.laneid] = cuda.activemask()
        else:
            out[1, cuda.laneid] = cuda.activemask()

    kernel[1, 32](out := np.zeros((2, 32), np.uint32))
    assert out.tolist() == [[0, 0xAAAAAAAA] * 16, [0x55555555, 0] * 16]


def test_a_variable_can_hold_either_set_of_indices():
    @cuda.jit
    def area(shape):
        return shape.x * shape.y

    @cuda.jit
    def kernel(out):
        out[cuda.threadIdx.x] = area(cuda.gridDim if cuda.threadIdx.x else cuda.blockDim)

    kernel[(5, 7), (2, 3)](out := np.zeros(2))
    assert out.tolist() == [6, 35]


def test_hints_and_pointers():
    ffi = pytest.importorskip("cffi").FFI()

    @cuda.jit
    def kernel(out, small, halves, floats):
        cuda.stcg(small, 0, -3)
        cuda.stwt(halves, -1, 0.3)
        middle = ffi.from_buffer(floats[1:])
        cuda.stcs(middle, 1, 2.5)
        middle[-1] = 2 * middle[1]
        out[0], out[1], out[2] = cuda.ldcv(small, 0), cuda.ldca(halves, (1,)), cuda.ldcg(middle, -1)

    kernel[1, 1](out := np.zeros(3), np.zeros(2, "i1"), np.zeros(2, "f2"), floats := np.zeros(3, "f4"))
    assert (out.tolist(), floats.tolist()) == ([-3, float(np.float16(0.3)), 5], [5, 0, 2.5])


def test_vectors_convert_their_components_and_fill_arrays(launch):
    @cuda.jit
    def kernel(out, n):
        rows = cuda.local.array(2, cuda.float4)
        rows[n] = cuda.float32x4(cuda.int8x2(300, -1.5), np.float16(0.1), True)
        out[0], out[1], out[2], out[3] = rows[1].x, rows[1].y, rows[1].z, rows[1].w

    assert launch(kernel, 1, size=4)[0] == [44, -1, float(np.float16(0.1)), 1]


def test_print_shows_enums_indices_and_nested_tuples(run_script):
    printed = run_script("""
        import enum

        Ratio = enum.Enum("Ratio", {"HALF": 0.5})

        @cuda.jit
        def kernel(n):
            print("%d", None, Ratio.HALF, (n, (n > 1,), ()), cuda.gridDim)

        kernel[1, 1](np.int8(-4))
        cuda.synchronize()
    """)
    assert printed == "%d None 0.500000 (-4, (False,), ()) (1, 1, 1)"


def test_numbas_front_end_refuses_to_print_what_may_be_none(monkeypatch):
    monkeypatch.setenv("CUDA_JIT_FRONTEND", "numba")

    @cuda.jit
    def kernel(n):
        maybe = None if n else 1
        for _ in range(n):
            print(maybe)

    with pytest.raises(TypingError, match="kernels can print numbers"):
        kernel[1, 1](1)
