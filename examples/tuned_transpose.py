"""A tiled transpose whose tile and block are chosen by timing them."""

import numpy as np

from cuda_jit import cuda


@cuda.jit
def transpose_tiles(out, matrix, side):
    tile = cuda.shared.array((side, side + 1), np.float32)  # each side is a compile of its own
    top, left, x = cuda.blockIdx.y * side, cuda.blockIdx.x * side, cuda.threadIdx.x
    for y in range(cuda.threadIdx.y, side, cuda.blockDim.y):
        if top + y < matrix.shape[0] and left + x < matrix.shape[1]:
            tile[y, x] = matrix[top + y, left + x]
    cuda.syncthreads()
    for y in range(cuda.threadIdx.y, side, cuda.blockDim.y):
        if left + y < out.shape[0] and top + x < out.shape[1]:
            out[left + y, top + x] = tile[x, y]


# A side of 128 needs more shared memory than a block can have, and is passed over.
@cuda.autotune(side=[16, 32, 128], rows=[4, 8])
def transpose(out, matrix, side, rows):
    grid = -(-matrix.shape[1] // side), -(-matrix.shape[0] // side)
    transpose_tiles[grid, (side, rows)](out, matrix, side)


host = np.random.default_rng(0).random((400, 500), np.float32)
matrix, out = cuda.to_device(host), cuda.device_array((500, 400), np.float32)
transpose(out, matrix)
assert np.array_equal(out.copy_to_host(), host.T)

print(transpose.explain())
print(cuda.timeit(transpose, out, matrix))
print(f"The transpose is right on: {cuda.get_current_device().name}")
