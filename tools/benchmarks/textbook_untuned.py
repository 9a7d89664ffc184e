"""More kernels like those of textbook.py. The schedules' model was not tuned on these."""

import math

from harness import Data, Job, blocks, cuda
from numpy import float32, int16, int32, int64, uint8


@cuda.jit
def mix_audio(out, left, right, gain):
    for i in range(cuda.grid(1), out.size, cuda.gridsize(1)):
        out[i] = max(-32768, min(32767, int(gain * (float32(left[i]) + float32(right[i])))))


@cuda.jit
def react(out, u, v):
    y, x = cuda.grid(2)
    if 1 <= y < u.shape[0] - 1 and 1 <= x < u.shape[1] - 1:
        spread = u[y - 1, x] + u[y + 1, x] + u[y, x - 1] + u[y, x + 1] - 4 * u[y, x]
        out[y, x] = u[y, x] + 0.16 * spread - u[y, x] * v[y, x] ** 2 + 0.035 * (1 - u[y, x])


@cuda.jit
def channels_last(out, x):
    image, channel, place = cuda.grid(3)
    if image < x.shape[0] and channel < x.shape[1] and place < x.shape[2]:
        out[image, place, channel] = x[image, channel, place]


@cuda.jit
def squared_error(total, guess, truth):
    i, j = cuda.grid(2)
    if i < guess.shape[0] and j < guess.shape[1]:
        cuda.atomic.add(total, 0, (guess[i, j] - truth[i, j]) ** 2)


@cuda.jit
def sales_by_shop(totals, shops, amounts):
    i = cuda.grid(1)
    if i < shops.size:
        cuda.atomic.add(totals, shops[i], amounts[i])


@cuda.jit
def cosine_similarity(out, a, b):
    i = cuda.grid(1)
    if i < out.size:
        both = first = second = float32(0)
        for j in range(a.shape[1]):
            both += a[i, j] * b[i, j]
            first += a[i, j] * a[i, j]
            second += b[i, j] * b[i, j]
        out[i] = both / math.sqrt(first * second)


@cuda.jit
def attention_scores(out, queries, keys):
    i, j, head = cuda.grid(3)
    if head < out.shape[0] and i < out.shape[1] and j < out.shape[2]:
        total = float32(0)
        for k in range(queries.shape[2]):
            total += queries[head, i, k] * keys[head, j, k]
        out[head, i, j] = total * float32(0.125)


@cuda.jit
def count_neighbours(counts, points, radius):
    i = cuda.grid(1)
    if i < len(points):
        found = 0
        for j in range(len(points)):
            dx, dy = points[i, 0] - points[j, 0], points[i, 1] - points[j, 1]
            if dx * dx + dy * dy < radius * radius:
                found += 1
        counts[i] = found


@cuda.jit
def depthwise(out, x, weights):
    column, row, channel = cuda.grid(3)
    if channel < out.shape[0] and row < out.shape[1] and column < out.shape[2]:
        total = float32(0)
        for dy in range(weights.shape[1]):
            for dx in range(weights.shape[2]):
                total += weights[channel, dy, dx] * x[channel, row + dy, column + dx]
        out[channel, row, column] = total


@cuda.jit
def bright_pixels(places, count, image, limit):
    y, x = cuda.grid(2)
    if y < image.shape[0] and x < image.shape[1] and image[y, x] > limit:
        places[cuda.atomic.add(count, 0, 1)] = y * image.shape[1] + x


def jobs(n, torch):
    """`torch` is only used once a contender runs."""
    square, plane = Data((n, n)), (blocks((n, n), 16), (16, 16))

    def mixed(_, left, right, gain):
        return (gain * (left.float() + right.float())).clamp(-32768, 32767).short()

    def reacted(out, u, v):
        middle = u[1:-1, 1:-1]
        spread = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * middle
        out[1:-1, 1:-1] = middle + 0.16 * spread - middle * v[1:-1, 1:-1] ** 2 + 0.035 * (1 - middle)

    def similarity(_, a, b):
        return (a * b).sum(1) * ((a * a).sum(1) * (b * b).sum(1)).rsqrt()

    def scores(out, queries, keys):
        return torch.baddbmm(out, queries, keys.mT, beta=0, alpha=0.125, out=out)

    def neighbours(_, points, radius):
        x, y = points.T
        return ((x[:, None] - x) ** 2 + (y[:, None] - y) ** 2 < radius * radius).sum(1)

    def convolved(_, x, weights):
        return torch.conv2d(x[None], weights[:, None], groups=len(x))

    sound = Data(n * n, int16, 30_000)
    yield Job(mix_audio, 1024, 256, [Data(n * n, int16, 0), sound, sound, float32(0.7)], mixed, fuses=True)
    yield Job(react, *plane, [Data((n, n), high=0), square, square], reacted, fuses=True)
    shape = (n // 256, 96, 2 * n)
    args = [Data((shape[0], shape[2], shape[1]), high=0), Data(shape)]
    yield Job(channels_last, blocks(shape, (4, 8, 16)), (4, 8, 16), args, lambda out, x: out.copy_(x.mT))
    args = [Data(1, float, 0), square, square]
    yield Job(squared_error, *plane, args, lambda _, a, b: ((a - b) ** 2).sum(), cleared=0, fuses=True)
    count = n * n // 2
    args = [Data(3000, float, 0), Data(count, int64, 3000), Data(count, float)]
    yield Job(
        sales_by_shop, blocks(count, 128), 128, args, lambda _, shops, amounts: shops.bincount(amounts), 0
    )
    table = Data((8 * n, 768))
    yield Job(cosine_similarity, n // 32, 256, [Data(8 * n, high=0), table, table], similarity, fuses=True)
    side, heads = n // 8, 24
    args = [Data((heads, side, side), high=0), Data((heads, side, 64)), Data((heads, side, 64))]
    yield Job(attention_scores, (*blocks((side, side), 16), heads), (16, 16), args, scores)
    count = 5 * n
    args = [Data(count, int32, 0), Data((count, 2)), float32(0.1)]
    yield Job(count_neighbours, blocks(count, 64), 64, args, neighbours, fuses=True)
    side, channels = n // 16, 192
    args = [
        Data((channels, side, side), high=0),
        Data((channels, side + 4, side + 4)),
        Data((channels, 5, 5)),
    ]
    yield Job(depthwise, (*blocks((side, side), 16), channels), (16, 16), args, convolved)
    args = [Data(n * n // 8, int64, 0), Data(1, int32, 0), Data((n, n), uint8, 256), 240]
    found = Job(bright_pixels, *plane, args, lambda _, __, image, limit: (image.ravel() > limit).nonzero())
    yield found._replace(cleared=1, is_unordered=True)
