"""Counts the items between edges. Where the bins fit, each block counts in shared memory first."""

import numpy as np

from cuda_codegen import language as cuda
from cuda_codegen.embedding import kernel_language
from cuda_codegen.language.groups import Array, as_dtype
from cuda_jit.kernel import CUDADispatcher
from cuda_jit.library.algorithms.kernels.tiling import Tiling
from cuda_jit.library.launching import library_kernel

SHARED_BINS = 8192


@kernel_language
def _bin_of(value: float, edges: Array, scale: float) -> int:
    """For a value within the edges. Even bins are found by a guess, but the edges decide, as in NumPy."""
    last = len(edges) - 2
    guess = min(max(int((value - edges[0]) * scale), 0), last)
    if edges[guess] <= value < edges[guess + 1]:
        return guess
    low, high = 0, last
    while low < high:
        middle = (low + high + 1) // 2
        if edges[middle] <= value:
            low = middle
        else:
            high = middle - 1
    return low


def histogram_kernel(tiling: Tiling, in_shared: bool) -> CUDADispatcher:
    threads, rows, tile_size = tiling.threads, tiling.items, tiling.tile

    def histogram(counts: Array, items: Array, edges: Array, scale: float) -> None:
        if in_shared:
            own = cuda.shared.array(0, np.uint32)
            for index in range(cuda.threadIdx.x, len(counts), threads):
                own[index] = 0
            cuda.syncthreads()
        held = cuda.local.array(rows, items.dtype)
        for first in range(
            cuda.blockIdx.x * tile_size + cuda.threadIdx.x, len(items), cuda.gridDim.x * tile_size
        ):
            for row in range(rows):
                held[row] = items[min(first + row * threads, len(items) - 1)]
            for row in range(rows):
                value = as_dtype(held[row], edges.dtype)
                if first + row * threads < len(items) and edges[0] <= value <= edges[-1]:
                    cuda.atomic.add(own if in_shared else counts, _bin_of(value, edges, scale), 1)
        if in_shared:
            cuda.syncthreads()
            for index in range(cuda.threadIdx.x, len(counts), threads):
                if own[index]:
                    cuda.atomic.add(counts, index, own[index])

    return library_kernel(histogram, tiling.bounds)
