"""The dtypes of small arrays, what needs a constant, and what is refused."""

import itertools

import numba
import numpy as np
import pytest
from numba.core.errors import TypingError
from numba.core.registry import cpu_target

from cuda_codegen.semantics.compile_time.constants import ELEMENTS
from cuda_codegen.semantics.containers.allocation import METHODS, small_arrays
from cuda_codegen.semantics.registry import BUILTINS, Method
from cuda_codegen.semantics.small import dtypes, sorting
from cuda_codegen.semantics.small.arguments import FUNCTIONS
from cuda_jit import cuda

NAMES = ["bool", "int8", "uint8", "int16", "int32", "uint32", "int64", "float32", "float64", "complex64"]


@pytest.mark.parametrize("ufunc", [np.add, np.multiply, np.divide, np.maximum, np.less])
def test_default_dtypes_are_those_of_numbas_arrays(ufunc):
    context = cpu_target.typing_context
    context.refresh()
    for names in itertools.product(NAMES, repeat=2):
        arrays = [numba.from_dtype(np.dtype(name))[::1] for name in names]
        expected = context.resolve_function_type(ufunc, arrays, {}).return_type.dtype
        (found,) = dtypes.loop_for(ufunc, [ELEMENTS[name] for name in names], numpy_rules=False).outputs
        assert str(found) == str(expected), names


@pytest.mark.parametrize(
    ("promotion", "sizes"), [("numba", [8, 4, 8, 4, 8, 8]), ("numpy", [4, 4, 1, 8, 4, 4])]
)
def test_each_promotion_has_its_dtypes(promotion, sizes):
    @cuda.jit(promotion=promotion)
    def kernel(out, w, u, n):
        out[:4] = (w * 0.5).itemsize, (w * len(w)).itemsize, (u + 1).itemsize, (w * n).itemsize
        out[4:] = np.where(w > 0, w, 0.0).itemsize, np.asarray((w * w).std()).itemsize

    kernel[1, 1](out := np.zeros(6, int), np.ones(2, np.float32), np.ones(2, np.uint8), np.ones(2, np.int32))
    assert out.tolist() == sizes


def test_only_the_extents_of_results_join_the_signature():
    @cuda.jit
    def kernel(out, x):
        out[:] = x.sum(axis=0) + np.dot(x[:, 0], x[:, 1]) + np.linalg.norm(x) + np.sort(x[:2, 0])[0]
        x[:, 0].sort()

    for shape, compiles in ((3, 2), 1), ((5000, 2), 1), ((4, 3), 2):
        x, out = np.random.default_rng(1).random(shape), np.zeros(shape[1])
        expected = x.sum(axis=0) + x[:, 0] @ x[:, 1] + np.linalg.norm(x) + x[:2, 0].min()
        column = np.sort(x[:, 0])
        kernel[1, 1](out, x)
        np.testing.assert_allclose(out, expected)
        np.testing.assert_array_equal(x[:, 0], column)
        assert len(kernel.overloads) == compiles


def test_an_array_may_have_1024_items(agree):
    def item(i, out, x):
        out[i] = (np.outer(x, x) + i).sum(axis=0)

    agree(item, np.zeros((2, 32)), np.arange(32.0))


@pytest.mark.parametrize("count", range(sorting.LONGEST_NETWORK + 1))
def test_the_network_sorts(count):
    """One that sorts every row of zeros and ones sorts all rows. Past 16 items, these are a sample."""
    patterns = np.arange(2**count) if count <= 16 else np.random.default_rng(0).integers(2**count, size=2**16)
    bits = list(patterns >> np.arange(count)[:, None] & 1)
    for low, high in sorting.network(count):
        bits[low], bits[high] = bits[low] & bits[high], bits[low] | bits[high]
    assert all((low <= high).all() for low, high in itertools.pairwise(bits))


def test_the_front_end_knows_every_method():
    small_arrays()
    defined = {key for key in FUNCTIONS if isinstance(key, Method)}
    assert {key.name for key in defined if not BUILTINS.get(key)} == set(METHODS)


# The cause, and words of the fix.
MISTAKES = {
    "out[0] = np.ones(n[0]).sum()": ("depends on data", "integer arguments"),
    "out[0] = (v[: cuda.threadIdx.x] * 2).sum()": ("depends on cuda.threadIdx", "array shapes"),
    "out[0] = np.zeros((33, 32)).sum()": ("shape (33, 32), and a small array has at most 1024", "loop"),
    "out[0] = (v + m).sum()": ("broadcast together with shapes (3,) (2, 2)", "last axes"),
    "m[0] = v * 2": ("shape (3,) into shape (2,)", "last axes"),
    "out[0] = ((m * 1) @ v).sum()": ("different lengths, 2 and 3", "transpose"),
    "n += v * 2": ("gives float64, which cannot be written to an array of int64", "dtype"),
    "out[0] = np.array((v, m[0])).sum()": ("both the shape (2, 3) and (2, 2)", "one length"),
    "out[0] = np.where(v > 0)[0][0]": ("depends on data", "loop"),
    "out[0] = m.sum(1, out=v)[0]": ("unexpected keyword argument 'out'", "keepdims"),
    "out[0] = np.zeros(3, 'no')[0]": ("Invalid NumPy dtype", "np.float32"),
    "out[0] = np.add(v, v * 2, subok=True)[0]": ("takes no keyword but out=", None),
    "out[0] = np.indices((999, 999, 999))[0, 0, 0, 0]": ("at most 1024 items", "loop"),
    "print(f'{v}')": ("kernels can print numbers", ".copy()"),
    "cuda.atomic.add(v, 0, v * 2)": ("needs a row or a slice", "leave out"),
    "out[0] = m.sum(axis=2)[0]": ("axis 2 is out of bounds", None),
    "out[0] = np.linalg.det(np.outer(v, m))": ("square matrix, not an array of shape (3, 4)", None),
    "for _ in range(n[0]): v = np.append(v, 1)": ("changes in a loop", "constants"),
    "for _ in range(n[0]): v = v.astype(np.float32)": (
        "both array(float32, 1d, C) and array(float64, 1d, C)",
        "one dtype",
    ),
}


@pytest.mark.parametrize("line", MISTAKES)
def test_a_mistake_shows_its_line_its_cause_and_a_fix(function_of, line):
    cause, fix = MISTAKES[line]
    with pytest.raises(TypingError) as caught:
        cuda.jit(function_of("out, v, m, n", [line]))[1, 1](
            np.zeros(1), np.ones(3), np.eye(2), np.ones(3, int)
        )
    first, place, text, *rest = str(caught.value).splitlines()
    assert cause in first
    assert place.endswith("line 4, in f")
    assert text.strip() == line
    assert fix is None or fix in rest[0]
