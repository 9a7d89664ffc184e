"""NumPy's ufuncs in kernels."""

import itertools

import numpy as np
import pytest
from numba.core.errors import TypingError

from cuda_jit import cuda

MISSING = {"bitwise_count", "isnat"}
UFUNCS = {f.__name__: f for f in vars(np).values() if isinstance(f, np.ufunc) and not f.signature}
VALUES = {
    "b": [False, True],
    "i": [0, 1, -1, 2, 7, -13, 100, -128],
    "u": [0, 1, 2, 7, 13, 100, 255],
    "f": [0.0, 0.3, -0.75, 1.0, 2.5, -7.0, np.inf, -np.inf, np.nan],
    "c": [0.3 + 0.4j, 0.3 - 2j, -1.5 + 0.5j, 2 + 1j],
}
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@pytest.mark.parametrize("dtype", ["bool", "int8", "int64", "uint32", "float32", "float64", "complex128"])
def test_every_ufunc_on_numbers(evaluate, assert_close, dtype):
    dtype = np.dtype(dtype)
    x, y = np.array(list(itertools.product(VALUES[dtype.kind], repeat=2)), dtype).T
    expected = {}
    for name, ufunc in UFUNCS.items():
        if name in MISSING or not any(loop.startswith(f"{dtype.char * ufunc.nin}->") for loop in ufunc.types):
            continue
        call = f"np.{name}({', '.join('xy'[: ufunc.nin])})"
        if dtype.kind in "iu" and name in ("power", "reciprocal"):  # NumPy refuses negative powers and 1 / 0
            call = (
                "np.power(x, np.bitwise_and(y, y.__class__(7)))"
                if name == "power"
                else "np.reciprocal(x | 1)"
            )
        for text in [call] if ufunc.nout == 1 else [f"{call}[0]", f"{call}[1]"]:
            text = text.replace("y.__class__", f"np.{dtype}")
            expected[text] = eval(text)
    if dtype.kind == "f":
        expected["np.frexp(x)[1]"][~np.isfinite(x)] = 0  # NumPy's depends on the C library
    assert len(expected) > 20
    for text, got in evaluate(list(expected), dtype if dtype.kind in "fc" else np.int64, x, y).items():
        assert_close(got, expected[text], 16, text, signed_zeros=dtype.kind != "c")


def test_result_types_are_numpys(result_types):
    expected = {
        **dict.fromkeys(
            ["np.sin(x)", "np.maximum(x, 0)", "np.power(x, 2)", "np.sqrt(np.int8(y))"], "float32"
        ),
        **dict.fromkeys(["np.clip(x, 0, 1)", "np.round(x, 1)", "np.abs(np.complex64(x))"], "float32"),
        **dict.fromkeys(
            ["np.sqrt(y)", "np.maximum(x, y)", "np.maximum(x, 0.0)", "np.divide(y, y)"], "float64"
        ),
        **dict.fromkeys(["np.abs(y)", "np.add(y, y)", "np.sign(y)"], "int32"),
        **{"np.isnan(y)": "bool", "np.add(np.uint64(y), 1)": "uint64", "np.minimum(y, 2**40)": "int64"},
    }
    assert result_types(list(expected), "float32", "int32") == expected


def test_mixed_arguments(evaluate, assert_close):
    x, y = np.array([-1, 0, 2**62 + 1, 5]), np.array([2**64 - 1, 0, 2**62, 7], np.uint64)
    texts = ["np.less(x, y)", "np.greater_equal(y, x)", "np.equal(x, y)", "np.sqrt(y)", "np.ldexp(1.5, x)"]
    texts += ["np.clip(x, 0, 3)", "np.clip(x / 2, -0.25, 2)", "np.round(x / 7, 2)", "np.around(x / 2)"]
    texts += [
        "np.round(x * 5, -1)",
        "np.round(x, 1)",
        "np.round(x * 0.3j, 0).imag",
        "np.where(x > 0, x, 0.5)",
    ]
    for text, got in evaluate(texts, float, x, y).items():
        assert_close(got, eval(text), 0, text)


def test_functions_that_are_no_ufuncs_take_float16(evaluate, assert_close):
    x, y = np.float16([[-2.5, 0.26, 1.5, 700.5, np.nan], [1, 0, -3, 2, 5]])
    texts = ["np.round(x)", "np.clip(x, -1, y)", "np.where(y, x, 3)"]
    for text, got in evaluate(texts, np.float16, x, y).items():
        assert_close(got, eval(text), 0, text)


def test_array_outputs_broadcast():
    @cuda.jit
    def kernel(table, row, column, sums, fractions, wholes, total):
        np.add(row, column, sums)
        np.modf(table, fractions, wholes)
        np.multiply(np.sqrt(sums[0], table[1]), 2, table[0])
        np.hypot(3, 4.0, total)
        sums[2] -= row
        fractions *= 4

    table = np.asfortranarray(np.linspace(0, 8, 12).reshape(3, 4))
    row, column = np.arange(8, dtype="i4")[::2].copy(), np.array([[1], [4], [9]], "f4")
    host = [table, row, column, np.zeros((3, 4)), np.zeros((3, 4)), np.zeros((3, 4), "f4"), np.zeros(())]
    device = [cuda.to_device(array) for array in host]
    kernel[1, 1](*device)
    kernel.py_func(*host)
    for got, expected in zip(device, host, strict=True):
        np.testing.assert_array_equal(got.copy_to_host(), expected)


@pytest.mark.filterwarnings("ignore:.*debug=True")
def test_shapes_that_do_not_broadcast_write_nothing():
    @cuda.jit(debug=True, opt=True)
    def kernel(x, out):
        np.cos(x, out)

    out = cuda.to_device(np.zeros(3))
    with pytest.raises(ValueError, match="broadcast"):
        kernel[1, 1](cuda.to_device(np.zeros(2)), out)
    assert not out.copy_to_host().any()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("np.invert(x)", "does not take"),
        ("np.sin(x, x)", "writable array"),
    ],
)
def test_misuse_is_explained(evaluate, text, message):
    with pytest.raises(TypingError, match=message):
        evaluate([text], float, np.ones(1))
