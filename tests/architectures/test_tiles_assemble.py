"""Tile kernels assemble for every architecture, and products reach the tensor cores."""

import numpy as np
import pytest

import cuda_codegen
from cuda_codegen.backends.gpu.ptxas import disassemble
from cuda_codegen.variants.sizes import BLOCK, NO_AXIS
from cuda_jit import cuda

# The dtype of the operands, and the instruction from sm_80 on.
PRODUCTS = {
    "float16": (np.float16, "m16n8k16.row.col.f32.f16.f16.f32"),
    "bfloat16": (cuda.bfloat16.dtype, "m16n8k16.row.col.f32.bf16.bf16.f32"),
    "e4m3": (cuda.float8_e4m3fn.dtype, "m16n8k16.row.col.f32.f16.f16.f32"),
    "e5m2": (cuda.float8_e5m2.dtype, "m16n8k16.row.col.f32.f16.f16.f32"),
    "int8": (np.int8, "m16n8k32.row.col.s32.s8.s8.s32"),
    "tf32": (np.float32, "m16n8k8.row.col.f32.tf32.tf32.f32"),
}


def row_peaks(out, a, b, rows, depth):
    total = cuda.tile.zeros((rows, 16), out.dtype)
    for k in range(0, a.shape[1], depth):
        first, second = cuda.tile.load(a, (0, k), (rows, depth)), cuda.tile.load(b, (k, 0), (depth, 16))
        total += cuda.tile.matmul(first, second, "tf32")
    cuda.tile.store(out, 0, total.max(axis=1))


def program_for(dtype, rows=16, depth=32, **options):
    out = "array", np.dtype(np.int32 if dtype is np.int8 else np.float32), 1, "C", False, True
    operand, size = ("array", np.dtype(dtype), 2, "C", False, True), ("scalar", np.dtype(np.int64))
    launch = {(BLOCK, 0): 32, (BLOCK, 1): 1, (BLOCK, 2): 1, (3, NO_AXIS): rows, (4, NO_AXIS): depth}
    return cuda_codegen.source_of(cuda.jit(row_peaks, **options)).lower_kernel(
        [out, operand, operand, size, size], launch
    )


@pytest.mark.parametrize("name", PRODUCTS)
def test_a_product_assembles(name, targets):
    dtype, instruction = PRODUCTS[name]
    program = program_for(dtype)
    # These three have all the ways in which the other formats differ.
    for target in targets if name == "float16" else ("sm_75", "sm_80", "sm_120"):
        assert cuda_codegen.build(program, target, {}).image.startswith(b"\x7fELF")
    ptx = cuda_codegen.ptx_text(program, "sm_80", {})
    assert all(each in ptx for each in (f"mma.sync.aligned.{instruction}", "ldmatrix", "cp.async.cg"))


def test_a_product_assembles_for_a_debugger():
    """Nothing is optimised, and still the instructions of other architectures must go."""
    program = program_for(cuda.float8_e4m3fn.dtype, debug=True, opt=False)
    for target in ("sm_75", "sm_90"):
        assert cuda_codegen.build(program, target, {}).image.startswith(b"\x7fELF")


def test_a_device_with_less_shared_memory_gets_a_shorter_pipeline_or_an_error():
    program = program_for(np.float32, depth=192)
    taken = [cuda_codegen.build(program, each, {}).manifest["reserved_shared"] for each in ("sm_86", "sm_90")]
    assert taken == [2 * 24 * 1024, 4 * 24 * 1024]
    with pytest.raises(
        cuda_codegen.ResourceError, match=r"(?s)the tiles need.*test_tiles_assemble.py.*Fix: "
    ):
        cuda_codegen.build(program_for(np.float32, depth=640), "sm_75", {})


def by_rows(out, a, b):
    total = cuda.tile.zeros((128, 32), out.dtype)
    for k in range(0, a.shape[1], 64):
        first, second = cuda.tile.load(a, (0, k), (128, 64)), cuda.tile.load(b, (k, 0), (64, 32))
        total += cuda.tile.matmul(first, second, "tf32")
    cuda.tile.store(out, (0, 0), total)


def for_hopper(dtype, orders, **options):
    """The program, and the facts of a hot variant."""
    dtypes = np.int32 if dtype is np.int8 else np.float32, dtype, dtype
    signature = [
        ("array", np.dtype(each), 2, order, False, True)
        for each, order in zip(dtypes, f"C{orders}", strict=True)
    ]
    block = {(BLOCK, 0): 256, (BLOCK, 1): 1, (BLOCK, 2): 1}
    program = cuda_codegen.source_of(cuda.jit(by_rows, **options)).lower_kernel(signature, block)
    facts = {f"gridDim.{axis}": 1 for axis in "xyz"} | {"blockDim.x": 256, "blockDim.y": 1, "blockDim.z": 1}
    for name in ("a", "b"):
        facts |= {
            f"{name}.alignment": 16,
            f"{name}.overlaps": 0,
            f"{name}.shape.0": 528,
            f"{name}.shape.1": 528,
        }
    return program, {name: (value, value) for name, value in facts.items()}


@pytest.mark.parametrize(
    ("name", "orders"),
    [*((name, "CF") for name in PRODUCTS if name != "e5m2"), ("float16", "FC"), ("int8", "FF")],
)
def test_hoppers_products_overlap_with_each_other(name, orders):
    """ptxas puts a wait after each instruction, where it doubts that the registers are left alone."""
    program, hot = for_hopper(PRODUCTS[name][0], orders, fastmath=name == "e4m3")
    for facts in ({}, hot):
        code = disassemble(cuda_codegen.build(program, "sm_90", facts).image)
        assert 0 < 2 * code.count("gsb0 ;") <= code.count("GMMA.")
        assert ("UTMALDG" in code) == bool(facts)


def test_only_hoppers_own_code_says_that_it_is():
    program, hot = for_hopper(np.float16, "CC")
    assert ".target sm_90a" in cuda_codegen.ptx_text(program, "sm_90", hot)
    assert ".target sm_90\n" in cuda_codegen.ptx_text(program_for(np.float16), "sm_90", {})
    for target in ("sm_89", "sm_100"):
        assert "wgmma" not in cuda_codegen.ptx_text(program, target, hot)


def test_a_limit_on_registers_can_rule_warpgroups_out():
    program, _ = for_hopper(np.float16, "CC", max_registers=32)
    assert "HMMA" in disassemble(cuda_codegen.build(program, "sm_90", {}).image)
