"""Kernels that libNVVM, ptxas or LLVM get wrong unless we work around them."""

import re

import numpy as np
import pytest

import cuda_codegen
from cuda_jit import cuda


def mirrored(out, values, step):
    x = cuda.threadIdx.x & 7
    before = values[24 - 3 * x]
    values[3 * x] = -1
    out[cuda.threadIdx.x] = before + 100 * values[24 - 3 * x]


def reversed_view(out, values, step):
    view, x = values[::-3], cuda.threadIdx.x & 7
    before = view[x]
    values[3 * x] = -1
    out[cuda.threadIdx.x] = before + 100 * view[x]


def negative_argument(out, values, step):
    x = cuda.threadIdx.x & 7
    before = values[24 + step * x]
    values[3 * x] = -1
    out[cuda.threadIdx.x] = before + 100 * values[24 + step * x]


@pytest.mark.parametrize("function", [mirrored, reversed_view, negative_argument])
def test_store_is_seen_through_a_descending_index(function, monkeypatch):
    monkeypatch.setenv("CUDA_JIT_RESPECIALIZE", "always")
    kernel, out = cuda.jit(function), np.zeros(5, np.int32)
    kernel[1, 5](out, np.arange(25, dtype=np.int32), -3)
    assert out[4] == 12 - 100  # this thread's two indices meet
    (overload,) = kernel.overloads.values()
    for facts in [{}, *(variant.facts for variant in overload._in_context(cuda.current_context()).all)]:
        assert cuda_codegen.ptx_text(overload.program, "sm_90", facts).count("ld.global") == 2


@pytest.mark.parametrize("kind", [np.int8, np.int32, np.int64])
def test_store_through_a_reversed_local_array_survives(kind):
    @cuda.jit
    def kernel(out, written, read):
        own = cuda.local.array(8, kind)
        own[:] = 0
        backwards = own[: cuda.threadIdx.x : -1]
        backwards[written % len(backwards)] = 0x4D
        out[0] = own[read & 7]

    kernel[1, 1](out := np.zeros(1, kind), 2, 5)
    assert out[0] == 0x4D
    assert re.search(r"0x4d|4\.5895", "".join(kernel.inspect_sass().values()))  # or its bits as a float16


def ptx_of(kernel):
    return "".join(kernel.inspect_asm().values())


@pytest.mark.parametrize(("kind", "bits"), [(np.int32, 29), (np.uint64, 62)])
def test_loop_with_a_huge_step_is_not_unrolled(kind, bits):
    stop, step = kind(2 ** (bits + 1) + 5), kind(2**bits + 1)

    @cuda.jit
    def kernel(out, by):
        for _ in range(kind(cuda.blockIdx.x), stop, step):
            out[0] += by

    kernel.compile("void(i8[::1], i8)")
    assert "nounroll" in ptx_of(kernel) or ptx_of(kernel).count("bra") < 2  # else it might never end
    kernel[1, 1](out := np.zeros(1, np.int64), 1)
    assert out[0] == 3


def test_minimum_of_two_arguments_keeps_its_high_bits():
    @cuda.jit
    def kernel(out, limit, divisor):
        out[0] = min(limit, len(out)) // (min(divisor, 3) - 4294967295)
        out[1] = min(limit, len(out)) * 2**33

    kernel[1, 1](out := np.zeros(5, np.int64), -70_000, 8)
    assert out[:2].tolist() == [0, -70_000 * 2**33]
    assert not re.search(r"selp.b64\s+(%rd\d+),.*\n\s*cvt.s64.s32\s+%rd\d+, \1;", ptx_of(kernel))


@pytest.mark.parametrize("start", [-(2**31), 0])
@pytest.mark.parametrize("limit", [16, 2**40])
def test_loop_that_counts_down_to_a_negation_runs_to_its_end(jit, start, limit):
    """ptxas takes `n` for the bound `-n` when it unrolls the inner loop, in 32 bits and in 64."""

    def count(out, n, skipped):
        total = 0
        for i in range(start, start + skipped.size):
            k = 0
            while k > -min(n, limit):
                k -= 1
                if skipped[i - start]:
                    continue
                total += k
        out[0] = total

    skipped, expected = np.arange(1025) % 7 == 0, np.zeros(1, np.int64)
    count(expected, 21, skipped)
    jit(count)[1, 1](out := np.zeros(1, np.int64), 21, skipped)
    assert out[0] == expected[0]


@pytest.mark.parametrize("squares", [False, True])
def test_low_bits_of_a_polynomial_bound_an_inner_loop(jit, squares):
    """libNVVM would compute the polynomial from a counter of three bits."""

    def count(out, n):
        total, step, value = 0, n, n
        for i in range(1025):
            value += step
            k = 0
            while k > -((i * i + n * i if squares else value) & 7):
                k -= 1
                total += k
            step += 1
        out[0] = total

    count(expected := np.zeros(1, np.int64), 1)
    jit(count)[1, 1](out := np.zeros(1, np.int64), 1)
    assert out[0] == expected[0]


LARGE = np.arange(200_000.0).reshape(2, -1)


@pytest.mark.parametrize("space", ["shared", "local"])
def test_reversed_views_of_a_table_of_over_a_megabyte(jit, space):
    allocate = getattr(cuda, space).array

    def gather(out, positions):
        staged = allocate(2, np.float64)
        i = cuda.threadIdx.x
        staged[i] = LARGE[::-1, ::-1][positions[i] % 2, positions[i]]
        out[i] = staged[i] + LARGE[1][::-1][positions[i]]

    positions = np.array([0, 99_999])
    jit(gather)[1, 2](out := np.zeros(2), positions)
    assert out.tolist() == (LARGE[::-1, ::-1][positions % 2, positions] + LARGE[1][::-1][positions]).tolist()


def test_a_common_index_that_only_some_threads_compute():
    @cuda.jit
    def pick(out, x, wanted):
        i = cuda.grid(1)
        out[i] = x[4 % len(x)] * 2 if wanted[i] > 0 else x[i] + 1
        wanted[i] = 0

    x, out, wanted = np.arange(64.0) + 100, np.zeros(64), np.arange(64.0) % 3
    expected = np.where(wanted > 0, x[4] * 2, x + 1)
    pick[1, 64](out, x, wanted)
    np.testing.assert_array_equal(out, expected)


@pytest.mark.parametrize("gap", [2, 6, 10, 14])
def test_float64_at_an_odd_place_in_shared_memory(jit, gap):
    """ptxas merges the loads of its 16-bit parts, and would pack two of them into the wrong register."""
    record = np.dtype([("gap", "u1", gap), ("wide", "f8"), ("narrow", "f4"), ("rest", "u1", 20 - gap)])

    def through_shared(out, items):
        staged = cuda.shared.array(2, record)
        staged[cuda.threadIdx.x] = items[cuda.threadIdx.x]
        cuda.syncthreads()
        out[0] = staged[1].narrow
        out[1] = staged[1].wide

    items = np.zeros(2, record)
    items["wide"], items["narrow"] = np.pi, 1.5
    kernel = jit(through_shared)
    kernel[1, 2](out := np.zeros(2), items)
    assert out.tolist() == [1.5, np.pi]
    ptx, _ = cuda.compile_ptx(through_shared, kernel.signatures[0], cc=(9, 0))
    assert "bfi.b32" in ptx
    assert not re.search(r"bfi\.b64.*, 16, 16;", ptx)


def stirred(x):
    x ^= x >> 7
    x ^= (x & 0xFFFF_FFFF) << 9
    x ^= x >> 13
    return x ^ (x & 0xFFFF_FFFF) << 5


def scrambled(x):
    return stirred(stirred(stirred(stirred(x))))


def last_match(keys):
    found = 0
    for j in range(64):
        hashed = scrambled(scrambled(scrambled(keys[j])))
        if hashed & 3 == 0:
            found = hashed
    return found


def test_loop_with_a_long_hash_compiles():
    """LLVM would follow each path through the hash, to see whether the loop is a CRC."""

    @cuda.jit
    def search(out, keys):
        i = cuda.grid(1)
        out[i] = last_match(keys[i])

    keys = np.arange(256).reshape(4, 64)
    search[1, 4](out := np.zeros(4, np.int64), keys)
    assert out.tolist() == [last_match(row) for row in keys.tolist()]
