"""Kernels and launches as a newcomer writes them, each beside the PyTorch call that an expert would use.

The schedules' model was tuned on these. `n` is the side of a large square array.
"""

import math

import numpy as np
from harness import Data, Job, blocks, cuda
from numpy import float32, int32, int64, uint8


@cuda.jit
def to_grey(grey, image):
    i, j = cuda.grid(2)
    if i < grey.shape[0] and j < grey.shape[1]:
        grey[i, j] = (77 * image[i, j, 0] + 150 * image[i, j, 1] + 29 * image[i, j, 2]) >> 8


@cuda.jit
def leaky_relu(out, x):
    for i in range(cuda.grid(1), x.size, cuda.gridsize(1)):
        if x[i] > 0:
            out[i] = x[i]
        else:
            out[i] = float32(0.01) * x[i]


@cuda.jit
def scale_rows(out, x, gain, bias):
    i = cuda.grid(1)
    if i >= x.shape[0]:
        return
    for j in range(x.shape[1]):
        out[i, j] = x[i, j] * gain[i] + bias[j]


@cuda.jit
def heat3d(out, u):
    i, j, k = cuda.grid(3)
    if 0 < i < u.shape[0] - 1 and 0 < j < u.shape[1] - 1 and 0 < k < u.shape[2] - 1:
        around = u[i - 1, j, k] + u[i + 1, j, k] + u[i, j - 1, k] + u[i, j + 1, k]
        out[i, j, k] = (around + u[i, j, k - 1] + u[i, j, k + 1]) / 6


@cuda.jit(device=True)
def pixel(image, i, j):
    return image[min(max(i, 0), image.shape[0] - 1), min(max(j, 0), image.shape[1] - 1)]


@cuda.jit
def edges(out, image):
    j, i = cuda.grid(2)
    if i < out.shape[0] and j < out.shape[1]:
        across = pixel(image, i, j + 1) - pixel(image, i, j - 1)
        down = pixel(image, i + 1, j) - pixel(image, i - 1, j)
        out[i, j] = math.sqrt(across * across + down * down)


@cuda.jit
def swap_axes(out, x):
    i = cuda.grid(1)
    if i < x.size:
        batch, rest = divmod(i, x.shape[1] * x.shape[2])
        channel, place = divmod(rest, x.shape[2])
        out[batch, place, channel] = x[batch, channel, place]


@cuda.jit
def filter_signal(out, signal, taps):
    i = cuda.grid(1)
    if i < out.size:
        total = float32(0)
        for k in range(taps.size):
            total += taps[k] * signal[i + k]
        out[i] = total


@cuda.jit
def dot(total, x, y):
    i = cuda.grid(1)
    while i < x.size:
        cuda.atomic.add(total, 0, x[i] * y[i])
        i += cuda.gridsize(1)


@cuda.jit
def extremes(limits, x):
    i, j = cuda.grid(2)
    if i < x.shape[0] and j < x.shape[1]:
        cuda.atomic.min(limits, 0, x[i, j])
        cuda.atomic.max(limits, 1, x[i, j])


@cuda.jit
def bin_values(counts, x, low, high):
    for i in range(cuda.grid(1), x.size, cuda.gridsize(1)):
        place = int((x[i] - low) / (high - low) * float32(counts.size))
        if 0 <= place < counts.size:
            cuda.atomic.add(counts, place, 1)


@cuda.jit
def sum_clusters(sums, points, labels):
    i = cuda.grid(1)
    if i < labels.size:
        for k in range(points.shape[1]):
            cuda.atomic.add(sums, (labels[i], k), points[i, k])


@cuda.jit
def sum_rows_atomically(sums, x):
    j, i = cuda.grid(2)
    if i < x.shape[0] and j < x.shape[1]:
        cuda.atomic.add(sums, i, x[i, j])


@cuda.jit
def column_means(means, x):
    j = cuda.grid(1)
    if j < x.shape[1]:
        total = 0.0
        for i in range(x.shape[0]):
            total += x[i, j]
        means[j] = total / x.shape[0]


@cuda.jit
def matvec(y, a, x):
    i = cuda.grid(1)
    if i < a.shape[0]:
        y[i] = 0
        for j in range(a.shape[1]):
            y[i] += a[i, j] * x[j]


@cuda.jit
def layer_norm(out, x, gain):
    i = cuda.grid(1)
    if i < x.shape[0]:
        row = x[i]
        mean = float32(0)
        for value in row:
            mean += value
        mean /= float32(row.size)
        spread = float32(0)
        for value in row:
            spread += (value - mean) ** 2
        scale = float32(1) / math.sqrt(spread / float32(row.size) + float32(1e-5))
        for j in range(row.size):
            out[i, j] = (row[j] - mean) * scale * gain[j]


@cuda.jit
def best_class(labels, scores):
    i = cuda.grid(1)
    if i < scores.shape[0]:
        best = 0
        for j in range(1, scores.shape[1]):
            if scores[i, j] > scores[i, best]:
                best = j
        labels[i] = best


@cuda.jit
def running_sums(out, x):
    i = cuda.grid(1)
    if i < x.shape[0]:
        out[i, 0] = x[i, 0]
        for j in range(1, x.shape[1]):
            out[i, j] = out[i, j - 1] + x[i, j]


@cuda.jit
def distances(out, a, b):
    i, j = cuda.grid(2)
    if i < a.shape[0] and j < b.shape[0]:
        squared = float32(0)
        for k in range(a.shape[1]):
            squared += (a[i, k] - b[j, k]) ** 2
        out[i, j] = math.sqrt(squared)


@cuda.jit
def dense_layer(out, x, weights, bias):
    i, j = cuda.grid(2)
    if i < out.shape[0] and j < out.shape[1]:
        total = 0.0
        for k in range(x.shape[1]):
            total += x[i, k] * weights[j, k]
        out[i, j] = max(total + bias[j], 0)


@cuda.jit
def batched_products(c, a, b):
    n, i, j = cuda.grid(3)
    if n < c.shape[0] and i < c.shape[1] and j < c.shape[2]:
        c[n, i, j] = 0
        for k in range(a.shape[2]):
            c[n, i, j] += a[n, i, k] * b[n, k, j]


@cuda.jit
def tiled_product(c, a, b):
    left = cuda.shared.array((16, 16), float32)
    right = cuda.shared.array((16, 16), float32)
    j, i = cuda.grid(2)
    tx, ty = cuda.threadIdx.x, cuda.threadIdx.y
    total = float32(0)
    for start in range(0, a.shape[1], 16):
        left[ty, tx] = right[ty, tx] = 0
        if i < a.shape[0] and start + tx < a.shape[1]:
            left[ty, tx] = a[i, start + tx]
        if j < b.shape[1] and start + ty < b.shape[0]:
            right[ty, tx] = b[start + ty, j]
        cuda.syncthreads()
        for k in range(16):
            total += left[ty, k] * right[k, tx]
        cuda.syncthreads()
    if i < c.shape[0] and j < c.shape[1]:
        c[i, j] = total


@cuda.jit
def conv_layer(out, x, weights):
    column, row, feature = cuda.grid(3)
    if feature < out.shape[0] and row < out.shape[1] and column < out.shape[2]:
        total = float32(0)
        for channel in range(x.shape[0]):
            for dy in range(3):
                for dx in range(3):
                    total += weights[feature, channel, dy, dx] * x[channel, row + dy, column + dx]
        out[feature, row, column] = total


@cuda.jit
def potential(out, places, atoms):
    i = cuda.grid(1)
    if i < out.size:
        for x, y, z, charge in atoms:
            dx, dy, dz = places[i, 0] - x, places[i, 1] - y, places[i, 2] - z
            out[i] += charge / math.sqrt(dx * dx + dy * dy + dz * dz + float32(1e-4))


@cuda.jit
def find_nonzero(places, count, flags):
    i = cuda.grid(1)
    if i < flags.size and flags[i]:
        places[cuda.atomic.add(count, 0, 1)] = i


def jobs(n, torch):
    """`torch` is only used once a contender runs."""
    square, nothing = Data((n, n)), Data((n, n), high=0)
    line, plane = (blocks(n * n, 256), 256), (blocks((n, n), (16, 16)), (16, 16))
    rows, width = n * 8, n // 8 - 24 * (n > 512)
    table, by_row = Data((rows, width)), (blocks(rows, 128), 128)

    def grey(_, image):
        return (image.int() * torch.tensor([77, 150, 29], device=image.device)).sum(2) >> 8

    def heat(out, u):
        around = u[:-2, 1:-1, 1:-1] + u[2:, 1:-1, 1:-1] + u[1:-1, :-2, 1:-1] + u[1:-1, 2:, 1:-1]
        out[1:-1, 1:-1, 1:-1] = (around + u[1:-1, 1:-1, :-2] + u[1:-1, 1:-1, 2:]) / 6

    def gradient_size(_, image):
        wide = torch.nn.functional.pad(image[None], (1, 1, 1, 1), mode="replicate")[0]
        return torch.hypot(wide[1:-1, 2:] - wide[1:-1, :-2], wide[2:, 1:-1] - wide[:-2, 1:-1])

    def coulomb(_, places, atoms):
        squared = ((places[:, None] - atoms[:, :3]) ** 2).sum(2)
        return (atoms[:, 3] * (squared + 1e-4).rsqrt()).sum(1)

    yield Job(to_grey, *plane, [Data((n, n), uint8, 0), Data((n, n, 3), uint8, 256)], grey, fuses=True)
    yield Job(
        leaky_relu,
        64,
        256,
        [Data(n * n, high=0), Data(n * n)],
        lambda _, x: torch.nn.functional.leaky_relu(x),
    )
    args = [Data((rows, width), high=0), table, Data(rows), Data(width)]
    yield Job(scale_rows, *by_row, args, lambda _, x, gain, bias: torch.addcmul(bias, x, gain[:, None]))
    cube = (n // 16 + 4, n // 16, n // 32)
    args = [Data(cube, float, 0), Data(cube, float)]
    yield Job(heat3d, blocks(cube, (8, 8, 8)), (8, 8, 8), args, heat, fuses=True)
    yield Job(edges, *plane, [nothing, square], gradient_size, fuses=True)
    args = [Data((8, n * n // 512, 64), high=0), Data((8, 64, n * n // 512))]
    yield Job(swap_axes, *line, args, lambda out, x: out.copy_(x.transpose(1, 2)))
    args = [Data(n * n // 4, high=0), Data(n * n // 4 + 63), Data(64)]
    yield Job(
        filter_signal,
        blocks(n * n // 4, 256),
        256,
        args,
        lambda _, signal, taps: torch.conv1d(signal[None, None], taps[None, None]),
    )

    args = [Data(1, float, 0), Data(n * n // 2, float), Data(n * n // 2, float)]
    yield Job(dot, n // 8, 256, args, lambda _, x, y: x @ y, cleared=0)
    yield Job(extremes, *plane, [Data(2, high=0), square], lambda _, x: torch.stack([x.min() * 0, x.max()]))
    args = [Data(100, int64, 0), Data(n * n), float32(0), float32(1)]
    yield Job(bin_values, n // 8, 256, args, lambda _, x, low, high: x.histc(100, low, high), cleared=0)
    count = n * n // 16
    args = [Data((32, 8), high=0), Data((count, 8)), Data(count, int32, 32)]
    yield Job(
        sum_clusters,
        blocks(count, 256),
        256,
        args,
        lambda sums, p, labels: sums.index_add_(0, labels, p),
        cleared=0,
    )
    yield Job(sum_rows_atomically, *plane, [Data(n, high=0), square], lambda _, x: x.sum(1), cleared=0)

    yield Job(column_means, blocks(n, 256), 256, [Data(n, high=0), square], lambda _, x: x.mean(0))
    yield Job(matvec, blocks(n, 256), 256, [Data(n, high=0), square, Data(n)], lambda _, a, x: a @ x)
    args = [Data((rows, width), high=0), table, Data(width)]
    yield Job(layer_norm, *by_row, args, lambda _, x, gain: torch.layer_norm(x, (width,), gain))
    yield Job(best_class, *by_row, [Data(rows, int32, 0), table], lambda _, x: x.argmax(1))
    yield Job(running_sums, *by_row, [Data((rows, width), high=0), table], lambda _, x: x.cumsum(1))

    yield Job(distances, *plane, [nothing, Data((n, 64)), Data((n, 64))], lambda _, a, b: torch.cdist(a, b))
    side = n // 4 - 48 * (n > 512)
    tiles = blocks((side, side), (16, 16)), (16, 16)
    args = [
        Data((side, side), float, 0),
        Data((side, side), float),
        Data((side, side), float),
        Data(side, float),
    ]
    yield Job(dense_layer, *tiles, args, lambda _, x, weights, bias: torch.addmm(bias, x, weights.T).relu_())
    batch = (n // 64, n // 32, n // 32)
    args = [Data(batch, high=0), Data(batch), Data(batch)]
    yield Job(batched_products, blocks(batch, (4, 8, 8)), (4, 8, 8), args, lambda _, a, b: a @ b)
    side += 4
    args = [Data((side, side), high=0), Data((side, side)), Data((side, side))]
    yield Job(tiled_product, blocks((side, side), (16, 16)), (16, 16), args, lambda _, a, b: a @ b)
    side = n // 16
    args = [Data((64, side, side), high=0), Data((32, side + 2, side + 2)), Data((64, 32, 3, 3))]
    grid = blocks((side, side, 64), (16, 16, 1))
    yield Job(conv_layer, grid, (16, 16, 1), args, lambda _, x, weights: torch.conv2d(x[None], weights))
    args = [Data(n * 16, high=0), Data((n * 16, 3)), Data((n // 2, 4))]
    yield Job(potential, blocks(n * 16, 256), 256, args, coulomb, cleared=0, fuses=True)
    args = [Data(n * n, int32, 0), Data(1, int32, 0), Data(n * n, np.bool_, 2)]
    yield Job(find_nonzero, *line, args, lambda _, __, flags: flags.nonzero(), cleared=1, is_unordered=True)
