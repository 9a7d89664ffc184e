import collections
import enum
import gc
import sys
import threading
import weakref

import numpy as np
import pytest

from cuda_jit import cuda

Pair = collections.namedtuple("Pair", "array scale")


class Level(enum.IntEnum):
    LOW, HIGH = 1, 7


@cuda.jit
def store(out, value):
    out[0] = value


@cuda.jit
def double(out, given):
    out[cuda.grid(1)] = 2 * given[cuda.grid(1)]


@pytest.mark.parametrize(
    "value",
    [True, -(2**63), 2**64 - 1, 0.1, 1 - 2j, np.int8(-3), np.uint16(65535), np.float16(0.1), np.float32(0.1),
     np.complex64(1 + 2j), np.datetime64("2020-02-29"), np.timedelta64(-5, "ms"), Level.HIGH],
    ids=repr,
)  # fmt: skip
def test_scalars_arrive_whole(value):
    out = cuda.to_device(np.zeros(1, np.asarray(value).dtype))
    for _ in range(2):  # the second launch takes the native path
        out[:] = np.zeros(1, out.dtype)
        store[1, 1](out, value)
        assert out[0] == value


def test_binding():
    @cuda.jit
    def kernel(out, first, second=20, *rest):
        out[0] = first + second + len(rest)

    out = cuda.to_device(np.zeros(1))
    for args, kwargs, expected in [
        ((1,), {}, 21),
        ((), {"second": 2, "first": 3}, 5),
        ((1, 2, 0, 0.5), {}, 5),
    ] * 2:
        kernel[1, 1](out, *args, **kwargs)
        assert out[0] == expected
    for args, kwargs, message in [
        ((), {}, "missing.*first"),
        ((1,), {"first": 1}, "multiple"),
        ((1,), {"x": 1}, "'x'"),
    ]:
        with pytest.raises(TypeError, match=message):
            kernel[1, 1](out, *args, **kwargs)
    with pytest.raises(TypeError, match="takes 2 positional arguments but 3"):
        store[1, 1](out, 1, 2)


def test_tuples_records_none_and_functions():
    @cuda.jit
    def kernel(pairs, record, nothing, function):
        for pair in pairs:
            pair.array[0] = function(pair.scale) + record.count
        if nothing is None:
            record.count = -1

    record = np.array([(5,)], [("count", "i4")])[0]
    pairs = Pair(np.zeros(1), 2), Pair(np.zeros(1), 3)
    kernel[1, 1](pairs, record, None, cuda.jit(lambda x: x * x, device=True))
    assert (pairs[0].array[0], pairs[1].array[0], record["count"]) == (9, 14, -1)


def test_host_arrays_come_back_only_if_written():
    base, given = np.zeros((4, 3)), np.arange(4.0)
    given.flags.writeable = False
    double[1, 4](base[::-1, 1], given)
    assert base.tolist() == [[0, 6, 0], [0, 4, 0], [0, 2, 0], [0, 0, 0]]
    both = np.arange(4.0)
    double[1, 4](both, both)
    assert both.tolist() == [0, 2, 4, 6]
    double[1, 4](cuda.In(both), given + 1)
    assert both.tolist() == [0, 2, 4, 6]
    double[1, 4](cuda.Out(both), cuda.InOut(given + 1))
    assert both.tolist() == [2, 4, 6, 8]


def test_host_arrays_on_a_stream():
    stream, out = cuda.stream(), np.zeros(4)
    double[1, 4, stream](out, np.ones(4))
    stream.synchronize()
    assert out.tolist() == [2] * 4


def test_read_only_array_for_a_fixed_signature():
    kernel, frozen, out = cuda.jit("void(f8[:], f8[:])")(double.py_func), np.ones(1), np.zeros(1)
    frozen.flags.writeable = False
    kernel[1, 1](out, frozen)
    assert out[0] == 2
    with pytest.raises(TypeError, match="'out' is read-only"):
        kernel[1, 1](frozen, out)


def test_extensions_change_what_is_passed():
    class Negate:
        def prepare_args(self, ty, val, stream, retr):
            retr.append(lambda: done.append(str(ty)))
            return ty, -val if isinstance(val, float) else val

    done, out = [], np.zeros(1)
    cuda.jit(store.py_func, extensions=[Negate()])[1, 1](out, 2.0)
    assert (out[0], done) == (-2, ["array(float64, 1d, C)", "float64"])


@pytest.mark.parametrize(
    ("value", "error", "message"),
    [
        ([1], TypeError, "list"),
        ("1", TypeError, "str"),
        ((1, {}), TypeError, "dict"),
        (2**64, OverflowError, "64 bits"),
        (np.array([None]), TypeError, "object"),
        (np.zeros(1, ">f4"), TypeError, ">f4"),
        (np.ma.masked_array([1]), TypeError, "masked"),
    ],
)
def test_unsupported_argument_is_named(value, error, message):
    with pytest.raises(error, match=f"argument 'value'.*{message}"):
        store[1, 1](np.zeros(1), value)


@pytest.mark.parametrize(
    ("configuration", "message"),
    [
        ((1, (32, 33)), "threads per block.*1056.*1024"),
        (((1, 65536), 1), "gridDim.y.*65535"),
        ((2**64, 1), "gridDim.x"),
        ((0, 1), "gridDim.x"),
        ((1, 1, 0, 2**20), "dynamic shared memory"),
        ((1, 1, 0, -1), "dynamic shared memory"),
        (((1, 1, 1, 1), 1), "1, 2 or 3"),
        ((3, 1, 0, 0, 2), "does not divide"),
        ((16, 1, 0, 0, 16), "blocks per cluster"),
    ],
)
def test_bad_configuration_names_the_limit(configuration, message):
    out = cuda.to_device(np.zeros(1))
    store[1, 1](out, 1)
    with pytest.raises(ValueError, match=message):
        store[configuration](out, 2)
    assert out[0] == 1


@pytest.mark.gpu
def test_registers_limit_the_block():
    @cuda.jit
    def heavy(values):
        held = cuda.local.array(96, np.float64)
        for i in range(96):
            held[i] = values[i]
        for _ in range(values.size):
            for i in range(96):
                held[i] *= held[95 - i]
        for i in range(96):
            values[i] = held[i]

    values = cuda.to_device(np.ones(96))
    with pytest.raises(cuda.LaunchError, match="registers"):
        heavy[1, 1024](values)
    heavy[1, 1](values)
    assert (values.copy_to_host() == 1).all()


def test_launches_leak_no_references():
    out, value, stream = cuda.device_array(1), float("2.5"), cuda.stream()
    store[1, 1, stream](out, value)
    gc.collect()
    before = list(map(sys.getrefcount, (out, value, stream, store)))
    for _ in range(100):
        store[1, 1, stream](out, value=value)
        with pytest.raises(TypeError):
            store[1, 1, stream](out, value, value)
    gc.collect()
    assert list(map(sys.getrefcount, (out, value, stream, store))) == before


def test_dropped_kernel_is_collected():
    kernel = cuda.jit(lambda out, value: store(out, value))
    kernel.cycle = kernel[1, 1]
    kernel.cycle(cuda.device_array(1), 1)
    watches = [weakref.ref(kernel), weakref.ref(*kernel.overloads.values())]
    del kernel
    gc.collect()
    assert [watch() for watch in watches] == [None, None]


def test_threads_share_a_kernel():
    kernel, results = cuda.jit(double.py_func), {}

    def work(index):
        values = cuda.to_device(np.full(4, index, ("i8", "f8")[index % 2]))
        for _ in range(10):
            kernel[1, 4](values, values)
        results[index] = values[3]

    threads = [threading.Thread(target=work, args=(index,)) for index in range(8)]
    for action in ("start", "join"):
        for thread in threads:
            getattr(thread, action)()
    assert results == {index: index * 1024 for index in range(8)}
    assert len(kernel.signatures) == 2


class Corner(enum.Enum):
    NEAR, FAR = (0, 0), (3, 4)


def test_an_enum_member_that_holds_a_tuple_goes_with_a_host_array():
    @cuda.jit
    def is_far(out, corner):
        out[0] = corner == Corner.FAR

    is_far[1, 1](out := np.zeros(1), Corner.FAR)
    assert out[0] == 1
