"""A layer of a neural network on the tensor cores: a float16 product, a bias and an activation."""

import numpy as np

from cuda_jit import cuda


@cuda.jit(promotion="numpy")
def layer(out, x, weights, bias, rows, columns, depth):
    i, j = cuda.blockIdx.y * rows, cuda.blockIdx.x * columns
    total = cuda.tile.zeros((rows, columns), np.float32)
    for k in range(0, x.shape[1], depth):
        total += cuda.tile.load(x, (i, k), (rows, depth)) @ cuda.tile.load(weights, (k, j), (depth, columns))
    cuda.tile.store(out, (i, j), np.maximum(total + cuda.tile.load(bias, j, columns), 0))


rng = np.random.default_rng(0)
x, weights, bias = (rng.normal(size=shape).astype(np.float16) for shape in [(100, 72), (72, 80), 80])
out, rows, columns = np.zeros((100, 80), np.float32), 64, 32
grid = -(-out.shape[1] // columns), -(-out.shape[0] // rows)
layer[grid, 128](out, x, weights, bias, rows, columns, 32)
assert np.allclose(out, np.maximum(x.astype(float) @ weights + bias, 0), atol=1e-3)
print(f"The layer is right on: {cuda.get_current_device().name}")
