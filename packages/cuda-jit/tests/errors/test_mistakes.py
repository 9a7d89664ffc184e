"""Mistakes that newcomers make. `# !` marks the line that the message must show, if not the last."""

import runpy
import textwrap
import traceback

import numba
import numpy as np
import pytest
from numba.core.errors import TypingError, UnsupportedBytecodeError, UnsupportedError

from cuda_codegen.errors import ResourceError
from cuda_jit import cuda

MODULE = """\
import cmath, math, random
import numpy as np
from cuda_jit import cuda

SIZES, TABLE = [1, 2], np.arange(3.0)

@cuda.jit(device=True)
def add(x, y):
    return x + y

@cuda.jit(device=True)
def forgetful(x):
    x + 1

@cuda.jit
def kernel(a, m, n, x):
"""

# The kernel's body: what the message says first, and then what its fix says.
TYPING = {
    "a[0, 1] = 1": ("`a` has 1 dimension, but is given 2 indices", "use 1 index"),
    "x = m[0, 1, n]": ("`m` has 2 dimensions, but is given 3 indices", "use 2 indices"),
    "a[0][1] = 2": ("`a[0]` is a float64, which cannot be indexed", "fewer indices"),
    "a[0] = m[0] + 1": ("holds a float64, not a 1-dimensional array", "one item"),
    "if m[0] > 0:  # !\n    a[0] = 1": (
        "the truth of an array of several items is ambiguous",
        "test one item",
    ),
    "a[n / 2] = 1": ("an index of `a` must be an integer, but `n / 2` is a float64", "//"),
    "a[0] = m[0, x]": ("an index of `m` must be an integer, but `x` is a float64", "int(...)"),
    "a[cuda.threadIdx] = 1": ("must be an integer", "`cuda.threadIdx.x`"),
    "n[0] = 1": ("`n` is an int64, which cannot be indexed", "pass an array for `n`"),
    "n = a.shape[1]": ("`a` is a 1-dimensional array of float64, so `a.shape[1]` does not exist", None),
    "a[0] = a[a > 0]": ("what a mask selects depends on data", "np.where"),
    "a[0] = 1j": ("holds a float64, but `1j` is a complex128", ".real"),
    "TABLE[0] = 1": ("`TABLE` is read-only", "as an argument"),
    "t = (1, 2)\nt[0] = 1": ("`t` is a tuple, which cannot be changed", "cuda.local.array"),
    "t = (1, 2.5)\na[0] = t[n]": ("(int64, float64), so its index must be a constant", "one type"),
    "a[0] = np.isnat(x)": ("`np.isnat`", None),
    "a[0] = cuda.libdevice.rcp64h(x)": ("`cuda.libdevice` has no attribute 'rcp64h'", None),
    "return a[0]": ("must have void return type, but this returns a float64", "array argument"),
    "if n:\n    return 1  # !\na[0] = 1": ("this returns an int64", "device=True"),
    "t = 0\nif n:\n    t = a  # !\na[0] = t": (
        "`t` is a 1-dimensional array of float64 here, but an int64 on line 17",
        "another name",
    ),
    "t = cuda.shared.array(int(a[0]), np.float32)": (
        "must be a constant, but it depends on data",
        "arguments",
    ),
    "t = cuda.local.array((2, int(x)), np.float32)": ("`x`, which is no integer", "cuda.Static"),
    "t = cuda.shared.array(2.5, np.float32)": ("constant integer or a tuple of them, not a float64", None),
    "t = cuda.shared.array([2, 3], np.float32)": ("or a tuple of them, not a list", None),
    "t = cuda.shared.array(4)": ("missing a required argument: 'dtype'", None),
    "t = cuda.shared.array(4, 'int33')": ("Invalid NumPy dtype specified: 'int33'", None),
    "t = cuda.local.array(10**6, np.float32)": ("4000000 bytes of local memory; the limit is 524288", None),
    "a[0] = sqrt(x)": ("name 'sqrt' is not defined", "`math.sqrt`"),
    "a[threadIdx.x] = 1": ("name 'threadIdx' is not defined", "`cuda.threadIdx`"),
    "total = 1\na[0] = totl": ("name 'totl' is not defined", "`total`"),
    "a[cuda.threadidx.x] = 1": ("`cuda` has no attribute 'threadidx'", "`cuda.threadIdx`"),
    "cuda.atomicAdd(a, 0, 1)": ("`cuda` has no attribute 'atomicAdd'", "`cuda.atomic.add`"),
    "a[cuda.threadIdx.w] = 1": ("`cuda.threadIdx` has no attribute 'w'", ".x, .y or .z"),
    "a[0] = math.sqr(x)": ("`math` has no attribute 'sqr'", "`math.sqrt`"),
    "a[0] = cuda.grid(2)[2]": ("is a tuple of 2 items, so `cuda.grid(2)[2]` does not exist", None),
    "a[0] = a.length": ("has no attribute 'length'", "`len(a)`"),
    "a[0] = n.shape": ("`n` is an int64, which has no attribute 'shape'", None),
    "a.size = 3": ("cannot assign to `a.size`", None),
    "i = cuda.threadIdx.x()": ("is an int32, which cannot be called", "without brackets"),
    "a[0] = a(1)": ("which cannot be called", "square brackets"),
    "i = cuda.grid[1]": ("`cuda.grid` is a function, which cannot be indexed", "round brackets"),
    "i = cuda.grid()": ("does not fit `cuda.grid(ndim)`", None),
    "i = cuda.grid(n)": ("must be the constant 1, 2 or 3", None),
    "i, j = cuda.grid(1)": ("is an int64, which cannot be unpacked into 2 variables", "`cuda.grid(2)`"),
    "i, j = cuda.grid(3)": ("is a tuple of 3 items, which cannot be unpacked", "`cuda.grid(2)`"),
    "i = cuda.grid(2)\na[0] = i < n": ("`i` is a tuple of 2 items, and `n` is an int64", "`i[0]`"),
    "a[0] = x ^ 2": ("^ does not work here: `x` is a float64", "**"),
    "for i in n:  # !\n    pass": ("`n` is an int64, which a loop cannot go over", "`range(n)`"),
    "for i in range(a):  # !\n    pass": ("`range` needs integers", "`range(len(a))`"),
    "a[0] = len(n)": ("`n` is an int64, which has no length", None),
    "a[0] = math.sqrt(a)": ("`math.sqrt` cannot be called with (float64[:])", "`a[i]`"),
    "a[0] = math.sqrt(1j)": ("cannot be called with (complex128)", "cmath"),
    "a[0] = add(1)": ("does not fit `add(x, y)`: missing a required argument: 'y'", None),
    "a[0] = forgetful(x)": ("`forgetful(x)` is None", "return statement"),
    "add[1, 1](n, n)": ("a kernel cannot launch another kernel", "from the host"),
    "cuda.atomic.add(m, 0, 1)": ("needs 2 integer indices for float32[:, :]", None),
    "a[0] = random.random()": ("`random.random` runs only on the host", "xoroshiro128p"),
    "a[0] = np.random.rand()": ("`np.random.rand` runs only on the host", "xoroshiro128p"),
    "a[0] = np.random.random()": ("`np.random.random` runs only on the host", "xoroshiro128p"),
    "cuda.synchronize()": ("`cuda.synchronize` runs only on the host", "on the host"),
    "print('%d' % n)": ("cannot build a string", "f-string"),
    "print(a)": ("kernels can print numbers", None),
}
OTHER = {
    "import cmath": (UnsupportedBytecodeError, "a kernel cannot import", "top of the file"),
    "global SIZES\nSIZES = 1": (UnsupportedBytecodeError, "cannot assign to a global", "array argument"),
    "n = 1\nwith open('f') as f:  # !\n    pass": (UnsupportedBytecodeError, "`with` statement", None),
    "yield 1": (UnsupportedError, "cannot yield", "loop"),
    "s = cuda.shared.array(4, np.int8)\nt = cuda.shared.array((128, 128), np.float32)  # !\nt[n, n] = s[n]": (
        ResourceError,
        "65540 bytes of static shared memory; the limit is 49152",
        ...,
    ),
}
MISTAKES = {body: (TypingError, *said) for body, said in TYPING.items()} | OTHER


def test_numbas_cpu_library_does_not_change_the_message():
    numba.njit(lambda: np.random.random())()
    with pytest.raises(TypingError, match="runs only on the host"):
        cuda.jit(lambda out: out.fill(np.random.random()))[1, 1](np.zeros(1))


@pytest.mark.parametrize("body", MISTAKES)
def test_the_message(tmp_path, body):
    kind, what, fix = MISTAKES[body]
    path = tmp_path / "program.py"
    path.write_text(MODULE + textwrap.indent(body, "    ") + "\n")
    source = path.read_text().splitlines()
    number = next((number for number, line in enumerate(source, 1) if "# !" in line), len(source))
    kernel = runpy.run_path(str(path))["kernel"]

    with pytest.raises(kind) as caught:
        kernel[1, 1](np.zeros(4), np.zeros((2, 2), np.float32), 3, 1.5)

    first, place, text, *rest = str(caught.value).splitlines()
    assert what in first
    assert place == f'  File "{path}", line {number}, in kernel'
    assert text == "    " + source[number - 1].strip()
    if fix is not ...:
        assert [line.startswith("Fix: ") and fix in line for line in rest] == ([True] if fix else [])
    assert "\x1b" not in str(caught.value)
    assert [frame.filename for frame in traceback.extract_tb(caught.tb)] == [__file__]
    assert len("".join(traceback.format_exception(caught.value)).splitlines()) <= 9
