import warnings

import numpy as np
import pytest

from cuda_jit import cuda

add = cuda.reduce(lambda a, b: a + b)
rng = np.random.default_rng(0)


@pytest.mark.parametrize("size", [1, 2, 255, 256, 257, 1023, 1025, 4096, 4097, 70_001, 4096 * 1024 + 3])
def test_every_item_and_init_count_once(size):
    items = rng.integers(-(2**40), 2**40, size)
    with warnings.catch_warnings(action="error"):
        assert add(items, init=7) == items.sum() + 7


def test_result_has_the_arrays_dtype_and_the_input_is_kept():
    items = rng.integers(0, 256, 999).astype(np.uint8)
    on_device = cuda.to_device(items)
    total = add(on_device)
    assert (total, total.dtype) == (items.sum(dtype=np.uint8), np.uint8)
    np.testing.assert_array_equal(on_device.copy_to_host(), items)


def test_device_function_on_a_view_without_init():
    largest = cuda.Reduce(cuda.jit(device=True)(lambda a, b: a if a > b else b))
    items = -1 - rng.random(9000)
    assert largest(cuda.to_device(items)[::-3], init=None) == items[::-3].max()
    assert largest(cuda.to_device(items)[::-3]) == 0


def test_size_result_array_and_stream():
    stream, result = cuda.stream(), cuda.to_device(np.array([-1, -1]))
    assert add(np.arange(10_000), size=5000, res=result, stream=stream) is None
    stream.synchronize()
    assert result.copy_to_host().tolist() == [sum(range(5000)), -1]
    add(np.arange(0), res=result, init=4)
    assert result[0] == add(np.arange(9), size=0, init=4) == 4


def test_bad_arguments():
    with pytest.raises(TypeError, match="1-d array"):
        add(np.ones((2, 2)))
    with pytest.raises(TypeError, match="device array"):
        add(np.ones(2), res=np.zeros(1))
    with pytest.raises(ValueError, match="negative"):
        add(np.ones(2), size=-1)
    with pytest.raises(ValueError, match="empty"):
        add(np.ones(0), init=None)


def test_records_and_times():
    items = np.zeros(5000, [("score", "f4"), ("name", "i8")])
    items["score"], items["name"] = rng.permutation(5000), range(5000)
    best = cuda.reduce(lambda a, b: a if a.score > b.score else b)
    assert best(items, init=None) == best(items) == items[items["score"].argmax()]
    spans = np.arange(100).astype("m8[s]")
    assert add(spans) == spans.sum()
