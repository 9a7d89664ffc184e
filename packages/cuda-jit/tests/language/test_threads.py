import numpy as np
import pytest
from numba import float32
from numba.core.errors import TypingError
from numpy.testing import assert_array_equal

from cuda_jit import cuda

TILE = 4


def test_indices_in_three_dimensions(run):
    def kernel(out):
        x, y, z = cuda.grid(3)
        out[x, y, z] = cuda.threadIdx.y, cuda.blockIdx.z, cuda.gridsize(3)[0], cuda.laneid

    got = run(kernel, np.zeros((8, 3, 8, 4), np.int32), launch=((2, 1, 2), (4, 3, 4)))
    x, y, z = np.indices((8, 3, 8))
    assert_array_equal(got, np.stack([y, z // 4, x * 0 + 8, (x % 4 + 4 * y + 12 * (z % 4)) % 32], -1))


def test_shared_and_local_arrays_of_constant_expressions(run):
    def kernel(out):
        width = TILE * 2
        tile = cuda.shared.array((width, TILE + 1), float32)
        own = cuda.local.array(shape=max(TILE // 2, 1), dtype=out.dtype)
        pool = cuda.shared.array(0, np.int32)
        upper = pool[width:].view(np.float32)
        t = cuda.threadIdx.x
        tile[t] = own[:] = pool[t] = t
        upper[t] = t / 2
        cuda.syncthreads()
        out[t] = tile[7 - t, -1] + own[1], pool[7 - t] + upper[t], pool.size

    got = run(kernel, np.zeros((8, 3)), launch=(1, 8, 0, 64))
    assert got.tolist() == [[7, 7 - t / 2, 16] for t in range(8)]


@pytest.mark.parametrize("dtype", ["i4", "u4", "i8", "u8", "f4", "f8"])
def test_atomics_on_numbers(run, dtype):
    def kernel(out):
        i = cuda.grid(1)
        cuda.atomic.add(out, 0, i)
        cuda.atomic.sub(out, 1, 2)
        cuda.atomic.max(out, 2, i * 9)
        cuda.atomic.min(out, 3, i + 5)
        cuda.atomic.add(out, 5, cuda.atomic.exch(out, 4, 1))
        cuda.atomic.add(out, -1, cuda.atomic.cas(out, 6, 500, 7) == 500)

    got = run(kernel, np.full(8, 500, dtype), launch=(2, 64))
    assert got.tolist() == [500 + 127 * 64, 244, 127 * 9, 5, 1, 1127, 7, 501]


@pytest.mark.parametrize("dtype", ["u4", "u8"])
def test_atomics_on_bits_and_counters(run, dtype):
    def kernel(out):
        bit = 1 << cuda.laneid
        cuda.atomic.or_(out, 0, bit)
        cuda.atomic.and_(out, 1, ~(bit & 5))
        cuda.atomic.xor(out, 2, bit)
        cuda.atomic.inc(out, 3, 9)
        cuda.atomic.dec(out, 4, 9)

    assert run(kernel, np.full(5, 7, dtype), launch=(1, 32)).tolist() == [2**32 - 1, 2, 2**32 - 8, 9, 5]


def test_atomics_truncate_a_float_index(run):
    def kernel(x, out):
        value = x[cuda.grid(1)]
        cuda.atomic.add(out, (0, value // 2), 1)
        cuda.atomic.add(out[1], value, 1)

    got = run(kernel, np.array([0.5, 2.5, 2.75]), np.zeros((2, 3)), launch=(1, 3))
    assert got.tolist() == [[1, 2, 0], [1, 0, 2]]


def test_atomics_take_what_a_function_may_not_return(run):
    place = cuda.jit(device=True)(lambda i: i if i < 2 else None)

    def kernel(out):
        found = place(cuda.grid(1))
        if found is not None:
            cuda.atomic.add(out, found, found)

    assert run(kernel, np.ones(3), launch=(1, 3)).tolist() == [1, 2, 1]


def test_warp_operations_and_counting_barriers(run):
    def kernel(out):
        t, lane = cuda.threadIdx.x, cuda.laneid
        out[0, t] = cuda.shfl_sync(0xFFFFFFFF, t * 2**33, 3)
        out[1, t] = cuda.shfl_up_sync(-1, t + 0.5, 2)
        out[2, t] = cuda.shfl_down_sync(-1, np.int8(-t), 1)
        out[3, t] = cuda.popc(cuda.ballot_sync(-1, lane % 3 == 0) & cuda.lanemask_lt())
        out[4, t] = cuda.all_sync(-1, t < 40) + 2 * cuda.any_sync(-1, t > 40) + 4 * cuda.eq_sync(-1, t < 32)
        out[5, t] = cuda.popc(cuda.match_any_sync(-1, lane // 5))
        out[6, t] = (
            cuda.syncthreads_count(t % 2) + 100 * cuda.syncthreads_or(t == 9) + cuda.syncthreads_and(t)
        )

    got, t = run(kernel, np.zeros((7, 64)), launch=(1, 64)), np.arange(64)
    lane = t % 32
    shuffled = [(t - lane + 3) * 2**33, np.where(lane < 2, t, t - 2) + 0.5, -np.where(lane < 31, t + 1, t)]
    voted = [(lane + 2) // 3, np.where(t < 32, 5, 6), np.where(lane < 30, 5, 2), t * 0 + 132]
    assert_array_equal(got, shuffled + voted)


def test_grid_barrier(run):
    def kernel(rows):
        i, group = cuda.grid(1), cuda.cg.this_grid()
        for row in range(1, len(rows)):
            rows[row, i] = rows[row - 1, -1 - i] + i
            group.sync()

    got = run(kernel, np.zeros((6, 128), np.int32), launch=(4, 32))
    assert_array_equal(got[-1], 2 * 127 + np.arange(128))


def test_atomic_on_a_misaligned_field_is_refused():
    def kernel(items):
        cuda.atomic.add(items.mass, 0, 1)

    with pytest.raises(TypingError, match="aligned"):
        cuda.jit(kernel)[1, 1](np.zeros(2, [("flag", "u1"), ("mass", "f8")]))
