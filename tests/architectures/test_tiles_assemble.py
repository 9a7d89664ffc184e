"""Tile kernels assemble for every architecture, and products reach the tensor cores."""

import numpy as np
import pytest

import cuda_codegen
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
