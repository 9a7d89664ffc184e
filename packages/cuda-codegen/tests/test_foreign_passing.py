"""Both front ends pass data to foreign code in the same way."""

import numpy as np
import pytest

from cuda_codegen import CUSource, Options, Source, build, declare_device, inline_ptx, usual_facts

DOUBLES = ("array", np.dtype("f8"), 1, "C", False, True)
SOURCE = CUSource("""
    extern "C" __device__ int mix(float2* r, float a, float b, bool on, int i, long long j, void* p) {
        *r = make_float2(on ? a : i, b + j + *(double*)p);
        return 0;
    }
    extern "C" __device__ int clear(void*, double* p) { *p = 0; return 0; }
    extern "C" __device__ int odd(bool* r, short n) { *r = n & 1; return 0; }
    extern "C" __device__ double* next(double* p) { return p + 1; }
    extern "C" __device__ short thrice(short bits) { return 3 * bits; }
""")
mix = declare_device("mix", "complex64(complex64, boolean, Tuple((int32, int64)), voidptr)", link=SOURCE)
clear = declare_device("clear", "void(CPointer(float64))", link=SOURCE)
odd = declare_device("odd", "boolean(int16)", link=SOURCE)
following = declare_device("next", "CPointer(float64)(CPointer(float64))", link=SOURCE, abi="c")
thrice = declare_device("thrice", "float16(float16)", link=SOURCE, abi="c")
product = inline_ptx("mul.lo.u32 %0, %2, %3; mul.hi.u32 %1, %2, %3;", "UniTuple(u4, 2)(u4, u4)")


def kernel(out, x):
    out[0] = mix(x[0], x[1] > 0, (x[2], x[3]), x).imag + odd(x[4])
    out[1] = following(x)[2] + thrice(x[5]) + product(x[6], 7)[1]
    clear(out[2:])


@pytest.mark.parametrize("lto", [True, False])
def test_adapters_and_instructions_are_the_same(needs, opcodes, monkeypatch, lto):
    needs("NVRTC", "nvJitLink")
    found = []
    for front_end in ("own", "numba"):
        monkeypatch.setenv("CUDA_JIT_FRONTEND", front_end)
        program = Source(kernel, Options(lto=lto)).lower_kernel((DOUBLES, DOUBLES))
        found.append((program.foreign, sorted(opcodes(build(program, "sm_80", usual_facts(program)).image))))
    assert found[0] == found[1] and len(found[0][0]) == 6
    assert any(opcode.startswith("CALL") for opcode in found[0][1]) != lto
