"""No path from a packed record assumes an alignment that it lacks: on a GPU, that ends the context.

The checker finds such an access on the CPU device.
"""

import numpy as np
import pytest
from numba import from_dtype, types
from numba.core.errors import TypingError

from cuda_codegen.source.text import function_from
from cuda_jit import cuda

INNER = np.dtype([("x", "f8"), ("n", "i4")], align=True)
PACKED = np.dtype(
    [
        ("tag", "u1"),
        ("x", "f8"),
        ("n", "i4"),
        ("z", "c16"),
        ("m", "f8", (2, 3)),
        ("inner", INNER),
        ("raw", "u1", 8),
    ]
)


@pytest.fixture(autouse=True, params=["auto", "numba"])
def checked(request, monkeypatch):
    monkeypatch.setenv("CUDA_JIT_FRONTEND", request.param)
    monkeypatch.setenv("CUDA_JIT_CHECK", "1")


def records():
    made = np.zeros(4, PACKED)
    made["x"], made["n"], made["z"] = [3, -1, 4, 1.5], [2, 7, 1, 8], [1j, 2, 3 + 1j, 4]
    made["m"], made["raw"] = np.arange(24).reshape(4, 2, 3), np.arange(32).reshape(4, 8)
    made["inner"]["x"] = [5, 6, 7, 8]
    return made


def first_of(array):
    return array[0]


def x_of(record):
    return record["x"]


def compare(statements):
    """Runs the statements in Python and in a kernel. `E(...)` is stored in the next element of `out`."""
    lines = [
        f"out[{i}] = {line[2:-1]}" if line.startswith("E(") else line for i, line in enumerate(statements)
    ]
    text = "def function(r, plain, out):\n    x, n, m = r['x'], r['n'], r[1]['m']\n    " + "\n    ".join(
        lines
    )
    python = {"np": np, "first_of": first_of, "x_of": x_of}
    device = {"np": np, "__name__": __name__}
    device["first_of"] = cuda.jit("float64(float64[:])", device=True)(first_of)
    device["x_of"] = cuda.jit(types.float64(from_dtype(INNER)), device=True)(x_of)
    exec(text, python)
    expected, got = ((records(), np.zeros(2, INNER), np.zeros(len(lines), complex)) for _ in range(2))
    python["function"](*expected)
    cuda.jit(function_from(text, "<statements>", device))[1, 1](*got)
    np.testing.assert_allclose(got[2], expected[2])
    np.testing.assert_array_equal(got[0], expected[0])
    np.testing.assert_array_equal(got[1], expected[1])


def test_reductions():
    methods = "sum", "prod", "min", "max", "argmin", "argmax", "mean", "var", "std", "any", "all"
    compare([f"E({array}.{method}())" for array in ("x", "m") for method in methods])


def test_functions():
    names = "sum", "max", "ptp", "nansum", "nanmin", "nanmean", "count_nonzero"
    compare([*(f"E(np.{name}(x))" for name in names), "E(n.max())", "E(r['z'].prod())", "E(4.0 in x)"])


def test_iteration():
    compare(
        [
            "for v in x.flat: out[0] += v",
            "for v in m.flat: out[1] += v",
            "for (i, j), v in np.ndenumerate(m): out[2] += i * v",
            "for a, (i, b) in zip(x, enumerate(n)): out[3] += a * b",
            "for row in m: out[4] += row.max()",
            "E(x[1:2].item())",
        ]
    )


def test_iteration_that_only_numba_has():
    compare(
        [
            "for v in np.nditer(x): out[0] += v.item() + v[()]",
            "for a, b in np.nditer((x, n)): out[1] += a[()] * b[()]",
            "E(max(x))",
            "E(sum(n))",
        ]
    )


def test_ufuncs_and_stores():
    compare(["np.add(x, n, x)", "np.sqrt(m, m)", "np.negative(r['z'], r['z'])", "x.flat[1] = 9", "n.fill(3)"])


def test_views():
    views = "m.T[1]", "m.reshape(6)", "m.ravel()", "r['z'].imag", "r['inner']['x']", "r['m'][:, 1, ::-1][2]"
    views += "x.view(np.int64)", "r[0]['raw'].view(np.uint32)"
    compare([f"E({view}[1])" for view in views])


def test_views_that_only_numba_has():
    compare([f"E({view}[1])" for view in ("np.asarray(x)", "np.flip(x)", "np.transpose(m)[0]")])


def test_signatures_variables_and_copies():
    compare(
        [
            "E(first_of(x))",
            "E(x_of(r[0]['inner']))",
            "E((r[0]['inner'] if n[0] else plain[0])['x'])",
            "E((plain[0] if not n[0] else r[0]['inner'])['x'])",
            "E((x if n[0] else plain['x'])[1])",
            "plain[0] = r[2]['inner']",
            "plain[1:] = r[1]['inner']",
            "r[3]['inner'] = plain[0]",
            "r[0] = r[3]",
        ]
    )


@pytest.mark.parametrize(
    "statement",
    [
        "cuda.atomic.add(r.x, 0, 1)",
        "cuda.atomic.add(r[0].m, (0, 0), 1)",
        "cuda.atomic.add(r.inner.n, 0, 1)",
        "cuda.stcg(r.x, 0, 1)",
        "r[0].x = np.frombuffer(r[0].m, np.float64)[1]",
    ],
)
def test_what_needs_alignment_is_refused(statement):
    scope = {"__name__": __name__, "cuda": cuda, "np": np}
    exec(f"def kernel(r): {statement}", scope)
    with pytest.raises(TypingError, match="aligned"):
        cuda.jit(scope["kernel"])[1, 1](records())


def test_records_that_the_host_put_out_of_place():
    pair = np.dtype([("x", "f8"), ("y", "f8", 2)])
    outer = np.zeros(3, [("tag", "u1"), ("packed", pair), ("aligned", INNER)])
    outer["packed"]["x"], outer["packed"]["y"], outer["aligned"]["x"] = [1, 2, 3], 10, [4, 5, 6]
    on_device, out = cuda.to_device(outer), np.zeros(3)

    @cuda.jit
    def kernel(packed, aligned, out):
        out[0], out[1], out[2] = packed.x.max(), packed[1].y[1], aligned[1].x + aligned.x[2]

    def field(name):
        dtype, offset = outer.dtype.fields[name]
        memory = on_device.gpu_data.view(offset)
        return cuda.devicearray.DeviceNDArray((3,), outer.strides, dtype, gpu_data=memory)

    kernel[1, 1](field("packed"), field("aligned"), out)
    assert out.tolist() == [3, 10, 11]
