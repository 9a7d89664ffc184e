"""What the passes must leave in the PTX, through either front end."""

import re

import numpy as np
import pytest

import cuda_codegen
from cuda_codegen import language as cuda
from cuda_codegen.backends.gpu.workarounds.negations import without_negated_bounds

FLOATS = ("array", np.dtype(np.float32), 1, "C", False, True)
INTEGERS = ("array", np.dtype(np.int32), 1, "C", False, True)


@pytest.fixture(params=["own", "numba"], autouse=True)
def front_end(request, monkeypatch):
    monkeypatch.setenv("CUDA_JIT_FRONTEND", request.param)


def ptx_of(function, *args, facts=None, **options):
    program = cuda_codegen.Source(function, cuda_codegen.Options(**options)).lower_kernel(args)
    return cuda_codegen.ptx_text(program, "sm_90", cuda_codegen.usual_facts(program) | (facts or {}))


def saxpy(out, x):
    i = cuda.grid(1)
    if i < out.size:
        out[i] = x[i] * x[i] + out[i]


def test_a_product_is_fused_with_its_sum():
    ptx = ptx_of(saxpy, FLOATS, FLOATS)
    assert "fma.rn.f32" in ptx
    assert "mul.rn.f32" not in ptx


def test_a_known_block_bounds_the_threads():
    block = {"blockDim.x": (32, 32), "blockDim.y": (4, 4), "blockDim.z": (1, 1)}
    assert ".maxntid 128" in ptx_of(saxpy, FLOATS, FLOATS, facts=block)
    assert ".maxntid" not in ptx_of(saxpy, FLOATS, FLOATS)


def test_usual_facts_give_32_bit_indices_and_a_read_only_load():
    ptx = ptx_of(saxpy, FLOATS, FLOATS)
    assert "ld.global.nc.f32" in ptx
    assert not re.search(r"setp\.\w+\.s64", ptx)


def test_both_halves_of_a_test_bound_an_index():
    def kernel(out, at):
        i = at[cuda.grid(1)]
        if i >= 0 and i < out.size:
            out[i] = 1

    assert "min.u32" not in ptx_of(kernel, FLOATS, INTEGERS)  # which would wrap a negative index


def test_a_product_of_constants_is_rounded_before_it_is_added():
    def kernel(x):
        x[0] = np.float32(0.1) * np.float32(0.3) + x[1]

    product = (np.float32(0.1) * np.float32(0.3)).view(np.uint32)
    assert re.search(rf"add\.rn\.f32.*0f{product:08X}", ptx_of(kernel, FLOATS))


def test_line_tables_name_the_lines_of_a_kernel_and_its_callee():
    def double(x):
        return x + x

    callee = cuda_codegen.Source(double, cuda_codegen.Options(lineinfo=True))

    def kernel(x):
        x[0] = callee(x[1])

    lines = set(map(int, re.findall(r"\.loc\s+\d+ (\d+)", ptx_of(kernel, FLOATS, lineinfo=True))))
    assert {double.__code__.co_firstlineno + 1, kernel.__code__.co_firstlineno + 1} <= lines


def countdown(out, limit):
    for i in range(out.size):
        k = 0
        while k > -min(limit[0], 16):
            k -= 1
            if limit[i]:
                continue
            out[0] += k


def compared_negations(ptx):
    negated = re.findall(r"neg\.s\d+\s+(%\w+),", ptx)
    return [
        name for name in negated if re.search(rf"setp\.[gl][te]\..*(%\w+, %\w+, {name}|{name}, %\w+);", ptx)
    ]


def test_no_loop_counts_down_to_a_negation():
    assert not compared_negations(ptx_of(countdown, INTEGERS, INTEGERS))
    standalone, _ = cuda_codegen.compile_ptx(countdown, "void(i4[::1], i4[::1])", cc=(9, 0))
    assert not compared_negations(standalone)


def test_only_a_negation_that_is_compared_is_rewritten():
    ptx = b"\tneg.s32 \t%r3, %r2;\n\tneg.s64 \t%rd3, %rd2;\n"
    ptx += b"\tmov.u32 \t%r4, %r3;\n\tsetp.gt.s32 \t%p1, %r5, %r4;\n"
    rewritten = b"\tadd.s32 \t%r3, %r2, -1;\n\tnot.b32 \t%r3, %r3;"
    assert without_negated_bounds(ptx) == ptx.replace(b"\tneg.s32 \t%r3, %r2;", rewritten)


def test_guard_between_two_variables_rules_out_wraparound():
    def guarded(out, x, weights):
        i, reach = cuda.grid(1), weights.size - 1
        if reach <= i:
            for k in range(reach + 1):
                out[i] += weights[k] * x[i - k]

    def unguarded(out, x, weights):
        i = cuda.grid(1)
        for k in range(weights.size):
            out[i] += weights[k] * x[i - k]

    assert "min.u32" not in ptx_of(guarded, FLOATS, FLOATS, FLOATS)
    assert "min.u32" in ptx_of(unguarded, FLOATS, FLOATS, FLOATS)


def test_periodic_neighbour_needs_no_division():
    def kernel(out, x):
        i = cuda.grid(1)
        if i < x.size:
            out[i] = x[(i - 1) % x.size] + x[(i + 1) % x.size]

    assert not re.search(r"\b(div|rem)\.", ptx_of(kernel, FLOATS, FLOATS))


def test_loop_from_a_wide_start_counts_in_32_bits():
    def kernel(out, x, starts):
        i = cuda.grid(1)
        for k in range(i * starts.size, x.size):
            out[i] += x[k]

    _, *loops = re.split(r"\$L__BB\w+:", ptx_of(kernel, FLOATS, FLOATS, INTEGERS))
    assert loops
    assert not re.search(r"setp\.\w+\.[su]64", "".join(loops))


def test_wide_product_of_two_sizes_has_no_signed_factor():
    def kernel(out, x):
        for k in range(x.size):
            out[k] = (cuda.grid(1) + k * k % 7) * out.size

    ptx = ptx_of(kernel, FLOATS, FLOATS)
    assert re.search(r"mul\.(wide\.u32|lo\.s64)", ptx)
    assert "cvt.s64.s32" not in ptx


def test_least_of_int32_sums_compares_in_32_bits():
    def kernel(out, x):
        i = cuda.grid(1)
        out[i] = min(x[i] + (x[0] & 1), x[i + 1] + 1, x[i + 2] + 1)

    assert not re.search(r"(setp\.\w+|min)\.[su]64", ptx_of(kernel, INTEGERS, INTEGERS))


def test_integer_that_is_sure_to_index_converts_from_32_bits():
    def kernel(out, x):
        cell = int(x[0])
        out[cell] = x[0] - np.float32(cell)

    assert "cvt.rn.f32.s32" in ptx_of(kernel, FLOATS, FLOATS)


def test_only_a_load_that_is_sure_to_follow_a_loop_starts_ahead_of_it():
    def sure(out, x, bias):
        for k in range(x.size):
            out[k] = x[k]
        out[0] = bias[0]

    def unsure(out, x, bias):
        for k in range(x.size):
            if x[k] < 0:
                return
            out[k] = x[k]
        out[0] = bias[0]

    for kernel, is_early in ((sure, True), (unsure, False)):
        ptx = ptx_of(kernel, INTEGERS, FLOATS, INTEGERS)
        assert (re.search(r"ld\.global\.nc\.[ub]32", ptx).start() < ptx.index("ld.global.nc.f32")) == is_early
