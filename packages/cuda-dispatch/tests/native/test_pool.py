"""A dropped block serves again only once no work can touch it."""

import ctypes
import gc

import numpy as np
import pytest

from cuda_dispatch import Array, Pool

BYTE = np.dtype(np.uint8)
LARGE = 16 << 20  # one such block is worth an event


def test_size_classes_hold_their_bytes_and_waste_little():
    for size in [*range(1, 5000, 7), *(2**power + step for power in range(12, 40) for step in (-1, 0, 1))]:
        block = Pool.size_class(size)
        assert size <= block < size + np.clip(size // 8, 512, 2**21)
        assert block % 512 == 0 and Pool.size_class(block) == block


@pytest.mark.parametrize("order", "CF")
def test_an_array_is_laid_out_as_numpy_would(pool, order):
    model = np.empty((3, 5, 7), np.complex64, order)
    pool.add(4096, pool.size_class(model.nbytes))
    array = pool.take(model.shape, model.dtype, order == "F")
    assert (array.pointer, array.shape, array.strides) == (4096, model.shape, model.strides)


def test_a_block_has_one_array_at_a_time_and_of_its_own_size(pool):
    pool.add(4096, 1024)
    assert pool.take(512, BYTE) is None and pool.take(1025, BYTE) is None
    array = pool.take(1000, BYTE)
    assert (pool.take(1000, BYTE), pool.idle_bytes) == (None, 0)
    del array
    assert pool.take(600, BYTE).pointer == 4096


@pytest.mark.parametrize("shape", [0, -1, (2, 0), 2**70, (2**62 + 1, 4), [4], 4.0, (1,) * 100])
def test_an_odd_shape_is_left_to_the_owner(pool, shape):
    pool.add(4096, 512)
    assert (pool.take(shape, BYTE), pool.idle_bytes) == (None, 512)


def test_the_largest_idle_block_is_given_up_first(pool):
    for address, size in [(1 << 20, 1024), (2 << 20, 8192), (3 << 20, 512)]:
        pool.add(address, size)
    assert [pool.remove_largest() for _ in range(4)] == [2 << 20, 1 << 20, 3 << 20, 0]
    assert pool.idle_bytes == 0


def test_an_array_can_outlive_its_pool():
    pool = Pool(0)
    pool.make_arrays_of(Array)
    pool.add(4096, 512)
    array = pool.take(8, BYTE)
    del pool
    gc.collect()
    assert array.pointer == 4096


def test_a_block_from_the_legacy_stream_waits_until_that_is_done(gpu, kernel, pool, pooled):
    (first, _), (second, _) = pooled(512), pooled(512)
    kernel[1, 1](first, second)
    del first
    waited_for = pool.serial
    del second
    assert (pool.take(512, BYTE), pool.dropped) == (None, ((0, 0), (2, 1024), (0, 0)))
    pool.recycle(waited_for, False)
    assert (pool.idle_bytes, pool.dropped) == (512, ((0, 0), (1, 512), (0, 0)))


def test_a_block_that_others_have_seen_waits_for_every_stream(gpu, kernel, pool, pooled, escape):
    array, _ = pooled(512)
    escape(array)
    kernel[1, 1](array, array)  # which must not undo that
    del array
    pool.recycle(pool.serial, False)
    assert pool.take(512, BYTE) is None
    pool.recycle(pool.serial, True)
    assert pool.take(512, BYTE) is not None


@pytest.fixture
def drop_used(gpu, kernel, pool, pooled):
    """Drops blocks after a launch each on the legacy stream, and gives the last launch."""
    pool.make_current()

    def drop(count, size=512):
        for array in [pooled(size)[0] for _ in range(count)]:
            kernel[1, 1](array, array)
        return gpu.last()

    return drop


@pytest.mark.parametrize(("count", "size"), [(32, 512), (1, LARGE)])
def test_blocks_are_reclaimed_once_the_legacy_stream_has_passed_them(gpu, pool, drop_used, count, size):
    launch = drop_used(count, size)
    pool.reclaim(False)
    drop_used(32, 1024)
    pool.reclaim(False)
    assert (pool.idle_bytes, gpu.is_done(launch)) == (0, False)
    gpu.library.cuStreamSynchronize(None)
    pool.reclaim(False)
    assert (pool.idle_bytes, pool.dropped[1]) == (count * size, (32, 32 * 1024))


def test_a_wait_for_blocks_leaves_later_launches_running(gpu, pool, drop_used):
    earlier = drop_used(1, LARGE)
    pool.reclaim(True)
    later = drop_used(1)
    pool.reclaim(True)
    assert (pool.idle_bytes, gpu.is_done(earlier), gpu.is_done(later)) == (LARGE, True, False)


def test_a_few_new_blocks_are_not_worth_an_event(gpu, pool, drop_used):
    launch = drop_used(32)
    pool.reclaim(True)
    drop_used(31)
    pool.reclaim(True)
    assert (pool.idle_bytes, gpu.is_done(launch)) == (0, False)


def test_a_block_that_others_have_seen_is_not_reclaimed(pool, pooled, drop_used, escape):
    escape(pooled(1024)[0])
    drop_used(1, LARGE)
    pool.reclaim(True), pool.reclaim(True)
    assert (pool.idle_bytes, pool.dropped[2]) == (LARGE, (1, 1024))


def test_the_pool_of_another_context_reclaims_nothing(pool, drop_used):
    drop_used(1, LARGE)
    Pool(1).make_current()
    pool.reclaim(True), pool.reclaim(True)
    assert pool.idle_bytes == 0


def test_reclaiming_stays_off_the_legacy_stream_while_that_would_end_a_capture(gpu, pool, drop_used):
    drop_used(1, LARGE)
    blocking = ctypes.c_void_p(gpu.make("cuStreamCreate", 0))
    gpu.library.cuStreamBeginCapture(blocking)
    pool.reclaim(True), pool.reclaim(True)
    during = pool.idle_bytes
    gpu.library.cuStreamEndCapture(blocking, ctypes.byref(ctypes.c_void_p()))
    pool.reclaim(True), pool.reclaim(True)
    assert (during, pool.idle_bytes) == (0, LARGE)
