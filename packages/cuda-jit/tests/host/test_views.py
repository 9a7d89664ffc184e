import copy
import gc

import numba
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from cuda_jit.arrays import DeviceRecord
from cuda_jit.cuda import host as cuda

HOST = np.arange(60, dtype="i4").reshape(3, 4, 5)
PARTICLE = np.dtype([("id", "i2"), ("at", "f4", (2, 2)), ("inner", [("mass", "f8")])], align=True)


def assert_same(view, expected):
    assert_array_equal(view.copy_to_host(), expected, strict=True)
    assert (view.is_c_contiguous(), view.is_f_contiguous()) == (
        expected.flags.c_contiguous,
        expected.flags.f_contiguous,
    )


@pytest.mark.parametrize("order", "CF")
def test_indexing_matches_numpy(order):
    host = HOST.copy(order)
    on_device = cuda.to_device(host)
    parts = [0, -1, np.uint8(2), np.s_[:], np.s_[::-1], np.s_[1:100:2], np.s_[2:1], np.s_[-9::-1], None]
    keys = [(a, b) for a in parts for b in parts] + [(a, ..., b) for a in parts for b in parts]
    for key in [*keys, (), ..., (1, 2, 3, ...)]:
        assert_same(on_device[key], host[key])
    assert on_device[2, -1, 3] == host[2, -1, 3]
    assert isinstance(on_device[0, 0, 0], np.int32)
    assert [row.shape for row in on_device] == [(4, 5)] * 3


@pytest.mark.parametrize(
    "key", [3, -4, (0, 0, 0, 0), (..., ...), 1.0, [0.5, 1], True, np.array([99])], ids=repr
)
def test_bad_indices(key):
    with pytest.raises(IndexError):
        cuda.to_device(HOST)[key]


@pytest.mark.parametrize(
    "operation",
    [
        lambda a: a.reshape(6, -1),
        lambda a: a.reshape((60,)),
        lambda a: a[1:].ravel(),
        lambda a: a[:0].reshape(5, 0),
        lambda a: a[1:2, :, 2:3].squeeze(),
        lambda a: a[1:2, :, 2:3].squeeze(axis=-1),
        lambda a: a[:, ::2].view("u1"),
        lambda a: a[..., :4].view("i8"),
        lambda a: a[..., ::2].view("f4"),
    ],
)
def test_views_match_numpy_and_share_memory(operation):
    host, on_device = HOST.copy(), cuda.to_device(HOST)
    assert_same(operation(on_device), operation(host))
    operation(on_device)[...] = 1
    operation(host)[...] = 1
    assert_same(on_device, host)


def test_fortran_order():
    host = np.asfortranarray(HOST)
    on_device = cuda.to_device(host)
    assert_same(on_device.ravel("a"), host.ravel("A"))
    assert_same(on_device.reshape(12, 5, order="F"), host.reshape(12, 5, order="F"))
    assert cuda.device_array_like(on_device[::2]).strides == np.empty_like(host[::2]).strides
    assert cuda.device_array((2, 3), "f4", order="f").strides == (4, 8)


def test_views_that_would_need_a_copy_are_refused():
    gaps = cuda.to_device(HOST)[..., ::2]
    for operation in (gaps.ravel, lambda: gaps.reshape(-1)):
        with pytest.raises(NotImplementedError, match="copy"):
            operation()
    with pytest.raises(ValueError, match="last axis must be contiguous"):
        gaps.view("i2")
    assert_same(gaps.copy().ravel(), HOST[..., ::2].ravel())


def test_transpose_is_a_contiguous_copy():
    on_device = cuda.to_device(HOST)
    assert_same(on_device[1].T, HOST[1].T.copy())
    assert_same(on_device.transpose((1, -1, 0)), HOST.transpose(1, 2, 0).copy())
    with pytest.raises(ValueError, match="invalid axes"):
        on_device.transpose((0, 0, 1))


def test_split_and_bind():
    stream = cuda.stream()
    on_device = cuda.to_device(np.arange(5))
    assert [part.copy_to_host().tolist() for part in on_device.split(2)] == [[0, 1], [2, 3], [4]]
    assert on_device.bind(stream)[1:].stream is stream
    assert on_device.stream == on_device.bind(stream).bind().stream == 0


def test_a_view_outlives_its_array_and_a_deep_copy_is_separate():
    tail = cuda.to_device(np.arange(64))[60:]
    separate = copy.deepcopy(tail)
    separate[:] = 0
    gc.collect()
    for _ in range(70):
        cuda.to_device(np.full(64, -1))
    assert tail.copy_to_host().tolist() == [60, 61, 62, 63]


def test_records_are_views_with_fields():
    host = np.zeros(3, PARTICLE)
    on_device = cuda.to_device(host)
    for array in (host, on_device):
        array[1]["id"] = 5
        array[1]["at"][1] = [2, 3]
        array[2]["inner"]["mass"] = 0.5
        array["at"][:, 0, 0] = 9
        array[0] = array[1]
    assert_array_equal(on_device.copy_to_host(), host)
    assert on_device[1][0] == 5
    with pytest.raises(KeyError, match="speed"):
        on_device[0]["speed"]


def test_a_record_copies_both_ways():
    host = np.zeros(2, PARTICLE)
    host["id"] = 4, 0
    record = cuda.to_device(host[0])
    assert isinstance(record, DeviceRecord)
    copy.deepcopy(record).copy_to_host(host[1])
    assert host["id"].tolist() == [4, 4]


def test_numba_types_in_and_out():
    assert cuda.device_array(2, numba.float32).dtype == np.float32
    assert cuda.device_array(2, numba.from_dtype(PARTICLE)).dtype == PARTICLE
    on_device, record = cuda.to_device(HOST), np.zeros(1, PARTICLE)[0]
    assert numba.typeof(on_device) == numba.typeof(HOST)
    assert numba.typeof(on_device[:, 1]) == numba.typeof(HOST[:, 1])
    assert numba.typeof(cuda.to_device(record)) == numba.typeof(record)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"shape": -1}, ValueError, "Negative"),
        ({"shape": (2, 1.5)}, TypeError, "shape"),
        ({"shape": (1 << 40, 1 << 40)}, ValueError, "Cannot allocate"),
        ({"shape": 1 << 45}, cuda.CudaAPIError, "OUT_OF_MEMORY"),
        ({"shape": 2, "order": "Z"}, ValueError, "order"),
        ({"shape": 2, "strides": (8, 8)}, ValueError, "strides"),
        ({"shape": 2, "stream": "main"}, TypeError, "stream"),
    ],
)
def test_bad_constructor_arguments(arguments, error, message):
    with pytest.raises(error, match=message):
        cuda.device_array(**arguments)
