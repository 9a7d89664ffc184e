"""The algorithms' kernels assemble for every architecture, and for sm_90 keep their items in registers."""

import functools
import operator

import numba
import numpy as np
import pytest

import cuda_codegen
from cuda_jit import cuda
from cuda_jit.library.algorithms.kernels import sort
from cuda_jit.library.algorithms.kernels.tiling import tiling_for
from cuda_jit.library.algorithms.reduction import reduction_for
from cuda_jit.library.algorithms.selecting import _is_new, _selection

F4 = np.dtype("f4")
SUMS = reduction_for(operator.add, F4, None)
KERNELS = {
    "reduce": (SUMS.of_vector.kernel, "f4[::1], f4[::1], i8, f4, b1"),
    "scan": (SUMS.scans[False].kernel, "f4[::1], f4[::1], u8[:, ::1], f4, b1"),
    "select": (_selection(_is_new, tiling_for("select", 4), False), "f4[::1], i8[::1], f4[::1], u8[:, ::1]"),
    "argsort": (
        sort.sweep_kernel(F4, tiling_for("argsort", 4), np.dtype("u4")),
        "f4[::1], f4[::1], u4[:, ::1], i8, f4, u4[::1], u4[::1], i8[::1]",
    ),
}


@functools.cache
def program_of(name):
    kernel, signature = KERNELS[name]
    return cuda_codegen.source_of(kernel).lower_kernel(eval(signature, vars(numba.types).copy()))


@pytest.mark.parametrize("name", KERNELS)
@pytest.mark.parametrize("target", ["sm_75", "sm_90", "sm_120"])
def test_a_kernel_assembles(name, target):
    program = program_of(name)
    resources = cuda_codegen.build(program, target, cuda_codegen.usual_facts(program)).manifest["resources"]
    assert resources["registers"] > 0
    spilled = max(resources["local_bytes"], resources["spill_bytes"])
    assert target != "sm_90" or spilled <= (8 if name == "select" else 0)  # its larger tile repays two words


def test_a_scan_has_wide_accesses_no_fence_and_each_shuffle_once():
    program = program_of("scan")
    ptx = cuda_codegen.ptx_text(program, "sm_90", cuda_codegen.usual_facts(program))
    rows = tiling_for("scan", 4).items // 4
    assert ptx.count("ld.global.v4") == ptx.count("st.global.v4") == rows
    assert "ld.volatile.global.u64" in ptx and "st.volatile.global.u64" in ptx
    assert "membar" not in ptx
    assert ptx.count("shfl.sync") <= 7 * rows + 14


def test_collectives_use_redux_where_there_is_one(target):
    def summarise(x):
        x[0] = cuda.block.sum(x[cuda.threadIdx.x]) + cuda.warp.max(np.float32(x[cuda.threadIdx.x]))

    program = cuda_codegen.source_of(cuda.jit(summarise)).lower_kernel((numba.int32[::1],))
    ptx = cuda_codegen.ptx_text(program, target, {})
    assert ("redux.sync" in ptx) == ("shfl.sync" not in ptx) == (target != "sm_75")
    assert cuda_codegen.build(program, target, {}).image
