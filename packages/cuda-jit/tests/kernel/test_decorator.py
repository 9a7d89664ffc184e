import cProfile
import io
import pickle
import pstats
import sys
import warnings

import numba
import numpy as np
import pytest
from numba import float32, float64, int32, int64, void
from numba.core.errors import NumbaInvalidConfigWarning, NumbaPerformanceWarning, TypingError

from cuda_jit import cuda


def add(out, value):
    """Adds a value."""
    i = cuda.grid(1)
    if i < out.size:
        out[i] += value


importable = cuda.jit(lambda out: None)
importable.__qualname__ = "importable"


def test_importing_and_decorating_load_no_compiler(run_script):
    script = """
        import sys
        cuda.jit(lambda out: None)[1, 1]
        print(sorted({"numba", "llvmlite", "cuda.bindings"} & set(sys.modules)))
    """
    assert run_script(script) == "[]"


def test_lazy_kernel_compiles_once_for_each_signature():
    kernel = cuda.jit(add)
    assert (kernel.py_func, kernel.__name__, kernel.__doc__, kernel.signatures) == (
        add,
        "add",
        add.__doc__,
        [],
    )
    for dtype in ("f4", "i8", "f4"):
        out = np.ones(5, dtype)
        kernel[1, 8](out, 2)
        assert out.tolist() == [3] * 5
    assert kernel.signatures == list(kernel.overloads) == [(float32[::1], int64), (int64[::1], int64)]


@pytest.mark.parametrize(
    "signature",
    ["void(f4[:], f4)", " void ( float32[ : ] ,\n float32 ) ", "(float32[:], float32)", (float32[:], float32),
     void(float32[:], float32), ["void(f4[:], f4)"]],
)  # fmt: skip
def test_eager_kernel_converts_arguments_and_compiles_no_more(signature):
    kernel = cuda.jit(signature)(add)
    assert kernel.signatures == [(float32[:], float32)]
    out = cuda.to_device(np.zeros(6, "f4"))
    kernel[1, 8](out, 2)
    kernel[1, 8](out[::2], 0.5)
    assert out.copy_to_host().tolist() == [2.5, 2] * 3
    with pytest.raises(TypeError, match=r"(?s)No matching.*float64, 1, 'C'.*float32, 1, 'A'"):
        kernel[1, 8](np.zeros(2), 1)
    with pytest.raises(RuntimeError, match="Compilation disabled"):
        kernel.compile("void(f8[:], f8)")


def test_fixed_signatures_are_ranked():
    def bits(out, value):
        out[0] = value

    kernel = cuda.jit(["void(f8[::1], i4)", "void(f8[::1], f4)"])(bits)
    out = np.zeros(1)
    kernel[1, 1](out, np.int16(3))
    assert out[0] == 3
    kernel[1, 1](out, np.float16(2.5))
    assert out[0] == 2.5
    with pytest.raises(TypeError, match=r"(?s)Ambiguous.*int32.*float32"):
        kernel[1, 1](out, 2.5)


def test_compile_and_disable_compile():
    kernel = cuda.jit(add)
    with pytest.raises(RuntimeError, match="no compiled signature"):
        kernel.disable_compile()
    kernel.compile((int32[::1], int32))
    kernel.disable_compile()
    out = np.zeros(2, "i4")
    kernel[1, 2](out, 2.9)
    kernel.disable_compile(False)
    kernel[1, 2](out, 1)
    assert out.tolist() == [3, 3]
    assert kernel.signatures == [(int32[::1], int32), (int32[::1], int64)]


def test_specialize():
    kernel, out = cuda.jit(add), np.zeros(2)
    special = kernel.specialize(out, 1.0)
    assert (special.specialized, kernel.specialized) == (True, False)
    assert kernel.specialize(out, 2.0) is special
    special[1, 2](out, 3)
    assert out.tolist() == [3, 3]
    assert 0 < special.get_regs_per_thread() <= 255
    with pytest.raises(RuntimeError, match="already specialized"):
        special.specialize(out, 1.0)


@pytest.mark.parametrize("tpb", [0, 7])
def test_forall(tpb):
    kernel, out = cuda.jit(add), np.zeros(3000)
    kernel.forall(out.size, tpb)(out, value=1)
    kernel.forall(0, tpb)(out, 1)
    assert (out == 1).all()
    with pytest.raises(ValueError, match="negative"):
        kernel.forall(-1)


def test_inspection():
    @cuda.jit(max_registers=24)
    def reverse(out):
        tile = cuda.shared.array(64, float64)
        tile[cuda.threadIdx.x] = out[cuda.threadIdx.x]
        cuda.syncthreads()
        out[cuda.threadIdx.x] = tile[63 - cuda.threadIdx.x]

    out, signature = np.arange(64.0), (float64[::1],)
    reverse[1, 64](out)
    assert out.tolist() == list(range(63, -1, -1))
    assert ".entry _ZN6cudapy" in reverse.inspect_asm(signature)
    assert reverse.inspect_asm() == {signature: reverse.inspect_asm("void(f8[::1])")}
    assert "nvvm.annotations" in reverse.inspect_llvm(signature)
    assert "BAR.SYNC" in reverse.inspect_sass(signature)
    assert reverse.get_shared_mem_per_block(signature) == 512
    assert reverse.get_regs_per_thread()[signature] <= 24
    assert reverse.get_local_mem_per_thread(signature) == 0
    assert reverse.get_max_threads_per_block(signature) == 1024
    reverse.inspect_types(listing := io.StringIO())
    assert "array(float64, 1d, C)" in listing.getvalue()
    with pytest.raises(KeyError, match="not compiled for"):
        reverse.inspect_asm((int32[::1],))


def test_device_function():
    half = cuda.jit(lambda x: x / 2, device=True)
    assert half.compile_device((float32,)).signature.return_type == float64
    assert half.signatures == [(float32,)]
    assert ".func" in half.inspect_asm((float32,))
    with pytest.raises(RuntimeError, match="device function"):
        half[1, 1](1.0)


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: cuda.jit(cuda.jit(add)), TypeError, "already jitted"),
        (lambda: cuda.jit()(numba.njit(add)), TypeError, "already jitted"),
        (lambda: cuda.jit(print), TypeError, "not a function"),
        (lambda: cuda.jit(dict), TypeError, "not a function"),
        (lambda: cuda.jit(add, fast_math=True), TypeError, "no option 'fast_math'"),
        (lambda: cuda.jit(add, max_registers=300), ValueError, "max_registers"),
        (lambda: cuda.jit(add, inline="sometimes"), ValueError, "inline"),
        (lambda: cuda.jit("void(float33[:], f4)")(add), TypeError, "float33"),
        (lambda: cuda.jit("f4(f4[:], f4)")(add), TypeError, "void return type"),
        (lambda: cuda.jit("void(f4[:])")(add), TypeError, "2 parameters"),
        (lambda: cuda.jit(lambda x: x)[1, 1](1), TypingError, "void return type"),
        (lambda: cuda.jit(add)(np.zeros(1), 1), ValueError, "launch configuration was not specified"),
    ],
)
def test_misuse(make, error, message):
    with pytest.raises(error, match=message):
        make()


def test_debug_with_opt_warns():
    with pytest.warns(NumbaInvalidConfigWarning, match="opt=True"):
        cuda.jit(debug=True)


def test_performance_warnings_come_once_and_name_the_launch():
    kernel = cuda.jit(add)
    kernel[128, 1](cuda.device_array(1), 1)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for _ in range(3):
            kernel[1, 1](cuda.device_array(1), 1)
        assert len(caught) == 1
        for _ in range(3):
            kernel[1, 1](np.zeros(1), 1)
    assert [(w.category, w.filename) for w in caught] == [(NumbaPerformanceWarning, __file__)] * 2


class Overflowing(Exception):
    pass


def test_debug_kernel_raises_the_first_exception_with_its_place():
    @cuda.jit(device=True, debug=True, opt=False)
    def check(value):
        if value > 1:
            raise Overflowing("too much")

    @cuda.jit(debug=True, opt=False)
    def kernel(values, divisor):
        check(values[cuda.grid(1)])
        values[cuda.grid(1)] = 6 // divisor

    values = np.zeros(8, np.int64)
    values[6] = 2
    with pytest.raises(Overflowing, match=r'"check", file .*tid=\[2, 0, 0\] ctaid=\[1, 0, 0\]: too much'):
        kernel[2, 4](values, 1)
    values[:] = 0
    with pytest.raises(ZeroDivisionError):
        kernel[2, 4](values, 0)
    kernel[2, 4](values, 2)
    assert (values == 3).all()


def test_pickled_kernel_runs_in_another_process(run_script, tmp_path):
    scale = 3

    @cuda.jit("i8(i8)", device=True)
    def power(n):
        return scale * power(n - 1) if n else 1

    @cuda.jit("void(i8[::1])")
    def kernel(out):
        out[0] = power(4)

    (tmp_path / "kernel").write_bytes(pickle.dumps(kernel))
    script = f"""
        import pickle
        data = open({str(tmp_path / "kernel")!r}, "rb").read()
        kernel, out = pickle.loads(data), np.zeros(1, np.int64)
        kernel[1, 1](out)
        print(out[0], pickle.loads(data) is kernel, len(kernel.signatures))
    """
    assert run_script(script) == "81 True 1"
    assert pickle.loads(pickle.dumps(kernel)) is kernel
    assert pickle.loads(pickle.dumps(importable)) is importable


@pytest.mark.skipif(sys.version_info < (3, 15), reason="needs lazy imports")
def test_pickled_kernel_takes_its_lazy_imports(run_script, tmp_path):
    path = str(tmp_path / "kernel")
    run_script(f"""
        import pathlib, pickle
        lazy from math import floor, tau

        @cuda.jit
        def kernel(out):
            out[0] = floor(tau)

        pathlib.Path({path!r}).write_bytes(pickle.dumps(kernel))
    """)
    out = np.zeros(1)
    pickle.loads((tmp_path / "kernel").read_bytes())[1, 1](out)
    assert out[0] == 6


def test_profiler_sees_the_kernels_name():
    kernel, out = cuda.jit(add), cuda.to_device(np.zeros(1))
    kernel[1, 1](out, 1)
    with cProfile.Profile() as profile:
        for _ in range(5):
            kernel[1, 1](out, value=1)
    calls = {name: row[0] for (_, _, name), row in pstats.Stats(profile).stats.items()}
    assert (calls["add"], out[0]) == (5, 6)
