"""Causal attention that never stores its matrix of scores. A block takes some queries of one head."""

import numpy as np

from cuda_jit import cuda


@cuda.jit(promotion="numpy")
def attend(out, q, k, v, scale, rows, columns):
    head, first, width = cuda.blockIdx.y, cuda.blockIdx.x * rows, q.shape[2]
    queries = cuda.tile.load(q[head], (first, 0), (rows, width))
    times = first + cuda.tile.arange(rows)[:, None]
    # The softmax is built up as the keys go by: a new peak scales down what has been summed so far.
    peak = cuda.tile.full((rows, 1), -np.inf, np.float32)
    weight = cuda.tile.zeros((rows, 1), np.float32)
    total = cuda.tile.zeros((rows, width), np.float32)
    for j in range(0, first + rows, columns):
        keys = cuda.tile.load(k[head], (j, 0), (columns, width))
        values = cuda.tile.load(v[head], (j, 0), (columns, width))
        scores = np.where(j + cuda.tile.arange(columns) <= times, queries @ keys.T * scale, -np.inf)
        higher = np.maximum(peak, scores.max(axis=1, keepdims=True))
        terms, shrink = np.exp(scores - higher), np.exp(peak - higher)
        weight = weight * shrink + terms.sum(axis=1, keepdims=True)
        total = total * shrink + terms.astype(v.dtype) @ values
        peak = higher
    cuda.tile.store(out[head], (first, 0), total / weight)


heads, length, width, rows = 2, 70, 32, 32
q, k, v = np.random.default_rng(0).normal(size=(3, heads, length, width)).astype(np.float16)
out = np.zeros_like(q)
attend[(-(-length // rows), heads), 64](out, q, k, v, width**-0.5, rows, 16)

terms = np.tril(np.exp(q.astype(float) @ k.transpose(0, 2, 1) * width**-0.5))
assert np.allclose(out, terms / terms.sum(axis=2, keepdims=True) @ v, atol=5e-3)
print(f"The attention is right on: {cuda.get_current_device().name}")
