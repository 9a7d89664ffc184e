"""Atomics on items of 8 and 16 bits, which share a word with their neighbours."""

import ctypes
import itertools

import numpy as np
import pytest
from llvmlite import binding

import cuda_codegen
from cuda_codegen.backends.cpu import machine
from cuda_codegen.ir.primitives.table import FAMILIES, Declaration, define
from cuda_jit import cuda

INTEGERS = [np.int8, np.uint8, np.int16, np.uint16]
REFERENCE = {
    "add": np.add, "sub": np.subtract, "and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor,
    "max": np.maximum, "min": np.minimum,
}  # fmt: skip


def assembles(kernel):
    (program,) = (overload.program for overload in kernel.overloads.values())
    return all(cuda_codegen.build(program, target, {}).image for target in ("sm_75", "sm_120"))


@pytest.mark.parametrize("dtype", INTEGERS)
def test_many_threads_update_neighbouring_items(dtype):
    @cuda.jit
    def kernel(cells, places, values):
        i = cuda.grid(1)
        at, value = places[i], values[i]
        cuda.atomic.add(cells, (0, at), value)
        cuda.atomic.sub(cells, (1, at), value)
        cuda.atomic.and_(cells, (2, at), value | 0x5A5A)
        cuda.atomic.or_(cells, (3, at), value & 0x1111)
        cuda.atomic.xor(cells, (4, at), value)
        cuda.atomic.max(cells, (5, at), value)
        cuda.atomic.min(cells, (6, at), value)

    random = np.random.default_rng(1)
    cells, values = (random.integers(2**16, size=shape).astype(dtype) for shape in ((7, 7), 512))
    places, expected = random.choice([0, 1, 2, 4, 6], 512), cells.copy()
    masked = {"and": values | np.int64(0x5A5A).astype(dtype), "or": values & np.int64(0x1111).astype(dtype)}
    for row, (name, ufunc) in zip(expected, REFERENCE.items(), strict=True):
        ufunc.at(row, places, masked.get(name, values))
    kernel[8, 64](cells, places, values)
    np.testing.assert_array_equal(cells, expected)
    assert assembles(kernel)


def test_each_thread_gets_the_value_before_its_own_update_in_shared_memory():
    @cuda.jit
    def kernel(tickets, winners):
        counters, t = cuda.shared.array(3, np.uint8), cuda.threadIdx.x
        if t < 3:
            counters[t] = 0
        cuda.syncthreads()
        tickets[0, t] = cuda.atomic.add(counters, 0, 1)
        tickets[1, t] = cuda.atomic.inc(counters, 1, 9)
        winners[t] = cuda.atomic.cas(counters, 2, 0, t + 1) == 0

    tickets, winners = np.zeros((2, 200), int), np.zeros(200, bool)
    kernel[1, 200](tickets, winners)
    assert sorted(tickets[0]) == list(range(200))
    assert np.bincount(tickets[1]).tolist() == [20] * 10
    assert winners.sum() == 1
    assert assembles(kernel)


def test_an_array_that_is_smaller_than_a_word_is_read_again():
    @cuda.jit
    def kernel(out):
        cell = cuda.shared.array(1, np.uint8)
        cell[0] = 1
        cuda.atomic.add(cell, 0, 2)
        out[0] = cell[0]

    out = np.zeros(1, np.uint8)
    kernel[1, 1](out)
    assert out[0] == 3
    (ptx,) = kernel.inspect_asm().values()
    assert ptx.index("st.shared.u8") < ptx.index("atom.") < ptx.index("ld.shared.u8")


def test_floats_of_16_bits():
    @cuda.jit
    def kernel(cells, values):
        value = values[cuda.grid(1)]
        cuda.atomic.max(cells, 0, value)
        cuda.atomic.min(cells, 1, value)
        cuda.atomic.nanmax(cells, 2, value)
        cuda.atomic.max(cells, 3, value)
        cuda.atomic.exch(cells, 4, 2.5)
        cuda.atomic.cas(cells, 5, 1.0, -3.0)

    cells = np.array([-9, 9, np.nan, np.nan, 0, 1, 7], np.float16)
    kernel[1, 4](cells, np.array([-2, np.nan, 0.5, -4], np.float16))
    np.testing.assert_array_equal(cells, [0.5, -4, 0.5, np.nan, 2.5, -3, 7])
    assert assembles(kernel)


def gpu_code_on_this_machine(operations, kind):
    """The GPU's definitions are portable LLVM, so they can be run where there is no GPU."""
    bits = f"i{kind[1:]}"
    bodies = []
    for name in operations:
        declaration = Declaration(name, bits, ("i8*", *[bits] * (1 + (name == "cas"))))
        bodies.append(
            define(declaration, FAMILIES["atomic"].gpu(declaration, name, kind), linkage="external")
        )
    machine.target_machine()  # which sets LLVM up. An engine needs a machine of its own.
    binding.initialize_native_asmparser()
    target = binding.Target.from_default_triple().create_target_machine()
    engine = binding.create_mcjit_compiler(binding.parse_assembly("\n".join(bodies)), target)
    engine.finalize_object()
    return engine


@pytest.mark.parametrize("dtype", INTEGERS)
def test_the_gpus_code_changes_only_its_own_item(dtype):
    updates = REFERENCE | {
        "xchg": lambda old, value: value,
        "cas": lambda old, value: dtype(77) if old == value else old,
    }
    engine = gpu_code_on_this_machine(
        updates, f"{np.dtype(dtype).kind.replace('i', 's')}{8 * dtype().nbytes}"
    )
    item = np.ctypeslib.as_ctypes_type(dtype)
    start = np.array([-3, 100, 0, -128, 5, 127, -1, 9]).astype(dtype)
    for (name, update), position, value in itertools.product(updates.items(), range(8), start):
        cells, expected = start.copy(), start.copy()
        call = ctypes.CFUNCTYPE(item, ctypes.c_void_p, item, item)(engine.get_function_address(name))
        assert call(cells[position:].ctypes.data, value, 77) == start[position]
        expected[position] = update(start[position], value)
        np.testing.assert_array_equal(cells, expected)
