import numpy as np
import pytest
from numba import cloudpickle
from numpy.testing import assert_array_equal

from cuda_jit import cuda

pytestmark = pytest.mark.filterwarnings("ignore:Grid size")
rng = np.random.default_rng(0)


def whole(*shape, dtype=np.float64):
    return rng.integers(-99, 99, shape).astype(dtype)


@pytest.fixture(scope="module")
def subtract():
    return cuda.vectorize(["i4(i4, i4)", "f4(f4, f4)", "f8(f8, f8)"])(lambda a, b: a - b)


@pytest.fixture(scope="module")
def affine():
    @cuda.guvectorize("void(f8[:, ::1], f8[:], f8, f8[:], i8[:])", "(m, n), (n), () -> (m), ()")
    def affine(matrix, vector, shift, out, positives):
        positives[0] = 0
        for i in range(matrix.shape[0]):
            out[i] = shift
            for j in range(len(vector)):
                out[i] += matrix[i, j] * vector[j]
            positives[0] += out[i] > 0

    return affine


@pytest.mark.parametrize(
    ("first", "second"),
    [((7,), (7,)), ((3, 4, 5), (3, 4, 5)), ((3, 1, 5), (4, 1)), ((1,), (6,)), ((0, 3), (3,)), ((1, 1), (1,))],
)
def test_broadcasting_on_the_host_and_the_device(subtract, first, second):
    a, b = whole(*first), whole(*second)
    assert_array_equal(subtract(a, b), a - b, strict=True)
    assert_array_equal(subtract(a, cuda.to_device(b)).copy_to_host(), a - b, strict=True)


def test_views_and_outputs(subtract):
    a = whole(6, 8)
    device, host_out = cuda.to_device(a), np.zeros((8, 6), np.float32).T
    assert subtract(device, np.asfortranarray(a[::-1]), host_out) is host_out
    assert_array_equal(host_out, a - a[::-1])
    assert subtract(device[::-1], 1, out=device, stream=cuda.stream()) is device  # they overlap
    assert_array_equal(device.copy_to_host(), a[::-1] - 1)


@pytest.mark.parametrize(
    ("a", "b", "dtype"),
    [
        (whole(4, dtype="i4"), 3, "i4"),
        (whole(4, dtype="i4"), 0.5, "f8"),
        (whole(4, dtype="i4"), 2**40, "f8"),
        (whole(4, dtype="f4"), 0.5, "f4"),
        (whole(4, dtype="i2"), whole(4, dtype="u1"), "i4"),
        (whole(4, dtype=">f8"), [1.0, 2.0, 3.0, 4.5], "f8"),
        (1.25, 3.0, "f8"),
    ],
)
def test_signature_is_the_mildest_conversion(subtract, a, b, dtype):
    assert_array_equal(subtract(a, b), np.asarray(a, dtype) - np.asarray(b, dtype), strict=True)


def test_device_arrays_widen_as_they_are_loaded(subtract):
    a = whole(5, dtype="i2")
    assert_array_equal(
        subtract(cuda.to_device(a), 40_000).copy_to_host(), a.astype("i4") - 40_000, strict=True
    )


def test_integers_never_wrap_to_fit():
    double = cuda.vectorize("i8(i4)")(lambda a: 2 * a)
    assert double([1, 2]).tolist() == [2, 4]
    assert double(3.0) == 6
    for bad in [2**31], 2**31, 0.5, cuda.to_device(np.arange(2)):
        with pytest.raises(TypeError, match="no matching signature"):
            double(bad)


def test_without_signatures_and_from_a_kernel():
    @cuda.vectorize
    def is_less(a, b):
        return a < b

    @cuda.jit
    def kernel(out):
        out[0] = is_less(1, 2.5)

    a, out = whole(9, dtype="i1"), cuda.device_array(1)
    assert_array_equal(is_less(a, 0.5), a < 0.5, strict=True)
    kernel[1, 1](out)
    assert out[0] == 1


def test_each_ufunc_keeps_the_values_that_it_was_made_with():
    scalings = []
    for factor in 2, 3:
        scalings.append(cuda.vectorize("i8(i8)")(lambda a: a * factor))  # noqa: B023
    assert [scale(5) for scale in scalings] == [10, 15]


def test_a_used_ufunc_can_be_sent_to_a_worker(subtract):
    a = whole(4)
    subtract(a, a)
    assert_array_equal(cloudpickle.loads(cloudpickle.dumps(subtract))(a, 2 * a), -a)


def test_reduce():
    multiply = cuda.vectorize("i8(i8, i8)", identity=1)(lambda a, b: a * b)
    assert multiply.reduce(np.arange(1, 11)) == 3628800
    assert multiply.reduce(np.arange(0)) == 1


def test_bad_calls(subtract):
    with pytest.raises(TypeError, match="takes 2 arguments"):
        subtract(1)
    with pytest.raises(ValueError, match="broadcast"):
        subtract(np.ones(2), np.ones(3))
    with pytest.raises(ValueError, match="shape"):
        subtract(np.ones(2), np.ones(2), out=np.ones(1))
    with pytest.raises(TypeError, match="dtype"):
        subtract(np.ones(2), np.ones(2), out=np.ones(2, int))
    with pytest.raises(TypeError, match="not a list"):
        subtract(np.ones(2), np.ones(2), out=[0, 0])


@pytest.mark.parametrize("loops", [((), (), ()), ((5,), (), (5,)), ((2, 1), (3,), ()), ((0,), (), ())])
def test_gufunc_broadcasts_its_loop(affine, loops):
    matrix, vector, shift = whole(*loops[0], 4, 3), whole(*loops[1], 3), whole(*loops[2])
    expected = (matrix @ vector[..., None])[..., 0] + shift[..., None]
    out, positives = affine(matrix, vector, shift)
    assert_array_equal(out, expected, strict=True)
    assert_array_equal(positives, (expected > 0).sum(-1))


def test_gufunc_outputs_keep_what_is_not_written():
    @cuda.guvectorize(["(f4[:], f4[:])"], "(n)->(k)")
    def accumulate(items, out):
        for item in items:
            out[1] += item

    items, out = whole(3, 5), np.ones((3, 2), np.float32)
    accumulate(items, out)
    assert_array_equal(out, np.stack([np.ones(3), 1 + items.sum(1)], 1))
    with pytest.raises(ValueError, match="No input has dimension k"):
        accumulate(items)


def test_bad_gufuncs(affine):
    with pytest.raises(ValueError, match="Dimension n is 3, but 2"):
        affine(whole(4, 3), whole(2), 0)
    with pytest.raises(ValueError, match="too few axes"):
        affine(whole(3), whole(3), 0)
    with pytest.raises(ValueError, match="core dimensions"):
        cuda.guvectorize("(f8[:], f8[:])", "n -> n")(lambda a, b: None)
    with pytest.raises(TypeError, match=r"Parameter 2 .* 1-d array"):
        cuda.guvectorize("(f8[:], f8)", "(n)->()")(lambda a, b: None)


def test_small_arrays_take_their_shapes_from_the_core_dimensions():
    @cuda.guvectorize(["void(f8[:, :], f8[:], f4, f8[:])"], "(n, n), (n), () -> (n)")
    def damped_solve(matrix, wanted, damping, out):
        out[:] = np.linalg.solve(matrix + damping * np.eye(len(wanted)), wanted)

    for n in (2, 3):
        matrices, wanted = rng.random((5, n, n)), rng.random((5, n))
        damped = matrices + np.float32(4.1) * np.eye(n)
        expected = np.linalg.solve(damped, wanted[..., None])[..., 0]
        for each in (damped_solve, cloudpickle.loads(cloudpickle.dumps(damped_solve))):
            np.testing.assert_allclose(each(matrices, wanted, 4.1), expected, rtol=1e-12)


def test_a_scalar_converts_beside_a_local_array_of_a_core_dimension():
    @cuda.guvectorize(["void(i8[:], f8, f8[:])"], "(n), () -> (n)")
    def reversed_plus_square(row, extra, out):
        copy = cuda.local.array(len(row), np.int64)
        copy[:] = row[::-1]
        for k in range(len(row)):
            out[k] = copy[k] + extra * extra

    rows, extras = whole(2, 5, dtype=np.int64), np.array([2**40, 3])
    found = reversed_plus_square(rows, cuda.to_device(extras)).copy_to_host()
    assert_array_equal(found, rows[:, ::-1] + extras[:, None].astype(float) ** 2)
