"""A small upload returns before its bytes have landed, and a large one goes through two pinned buffers."""

import ctypes
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

PIECE, LARGE = 2 << 20, 16 << 20


def random_bytes(size, seed=0):
    return np.frombuffer(np.random.default_rng(seed).bytes(size), np.uint8)


def test_the_legacy_stream_needs_no_wait_for_a_small_upload(gpu, kernel, pool, pooled):
    (array, memory), source = pooled(1000), random_bytes(1000)
    assert pool.copy(array, source, True)
    upload = gpu.last()
    kernel[1, 1](array, array)
    assert not gpu.is_done(upload) and (memory == source).all()


def test_an_upload_lands_before_others_see_its_array(gpu, pool, pooled, escape):
    for _ in range(2):  # the pool reuses its event
        array, _ = pooled(1000)
        pool.copy(array, random_bytes(1000), True)
        upload = gpu.last()
        assert not gpu.is_done(upload)
        escape(array)
        assert gpu.is_done(upload)
        assert gpu.last() == upload or gpu.was_done_before(upload, gpu.last())


def test_an_upload_lands_before_others_see_the_next_array_of_its_block(gpu, pool, pooled, escape):
    (array, _), source = pooled(1000), random_bytes(1000)
    pool.copy(array, source, True)
    upload = gpu.last()
    del array
    escape(pool.take(1000, source.dtype))
    assert gpu.is_done(upload)


def test_an_upload_to_an_array_that_others_have_seen_is_waited_for(gpu, pool, pooled, escape):
    array, _ = pooled(1000)
    escape(array)
    assert pool.copy(array, random_bytes(1000), True)
    assert gpu.is_done(gpu.last())


def test_an_upload_from_pinned_memory_is_waited_for(gpu, pool, pooled):
    """The driver does not copy such a source aside, and the caller may change it."""
    address = gpu.make("cuMemHostAlloc", ctypes.c_size_t(1000))
    pinned = np.frombuffer((ctypes.c_uint8 * 1000).from_address(address), np.uint8)
    assert pool.copy(pooled(1000)[0], pinned, True)
    assert gpu.is_done(gpu.last())


def test_a_download_is_waited_for(gpu, pool, pooled):
    (array, memory), host = pooled(1000), np.zeros(1000, np.uint8)
    memory[:] = random_bytes(1000)
    assert pool.copy(array, host, False)
    assert gpu.is_done(gpu.last()) and (host == memory).all()


@pytest.mark.parametrize("size", [LARGE, LARGE + PIECE + 1])
def test_a_large_upload_refills_a_buffer_only_once_it_is_empty(gpu, kernel, pool, pooled, size):
    (array, memory), source = pooled(size), random_bytes(size)
    kernel[1, 1](array, array)  # earlier work, such as a download that fills the source
    earlier = gpu.last()
    assert pool.copy(array, source, True)
    pieces = range(earlier + 1, gpu.last() + 1)
    assert (memory == source).all() and len(pieces) == -(-size // PIECE)
    assert gpu.was_done_before(earlier, pieces[0]) and gpu.is_done(pieces[-1])
    assert all(gpu.was_done_before(piece - 2, piece) for piece in pieces[2:])
    assert not any(gpu.was_done_before(piece - 1, piece) for piece in pieces[1:])


def test_large_uploads_on_several_threads_keep_their_bytes(gpu, pool, pooled):
    def upload(array, memory, source):
        return all(pool.copy(array, source, True) and np.array_equal(memory, source) for _ in range(4))

    jobs = [(*pooled(LARGE), random_bytes(LARGE, seed)) for seed in range(4)]
    with ThreadPoolExecutor(len(jobs), initializer=gpu.enter) as threads:
        assert all(threads.map(upload, *zip(*jobs, strict=True)))


@pytest.mark.parametrize(
    "host", [np.ones(999, "u1"), np.ones(1000, "i1"), np.ones(2000, "u1")[::2], [1] * 1000]
)
def test_a_host_array_of_another_form_is_left_to_the_owner(gpu, pool, pooled, host):
    array, memory = pooled(1000)
    assert not pool.copy(array, host, True) and not memory.any()
