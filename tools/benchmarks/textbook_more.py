"""More kernels like those of textbook.py. The schedules' model was tuned on these too."""

import math

from harness import Data, Job, blocks, cuda
from numpy import float16, float32, int32, int64, uint8


@cuda.jit
def blend(out, front, back, weight):
    i = cuda.grid(1)
    if i < out.size:
        out[i] = weight * front[i] + (float32(1) - weight) * back[i]


@cuda.jit
def wave_step(following, now, before):
    i, j = cuda.grid(2)
    rows, columns = now.shape
    if i < rows and j < columns:
        around = now[(i + 1) % rows, j] + now[i - 1, j] + now[i, (j + 1) % columns] + now[i, j - 1]
        following[i, j] = now[i, j] - before[i, j] + float32(0.25) * around


@cuda.jit
def dilate(out, image):
    y, x = cuda.grid(2)
    if y < out.shape[0] and x < out.shape[1]:
        top = image[y, x]
        for row in range(max(y - 2, 0), min(y + 3, image.shape[0])):
            for column in range(max(x - 2, 0), min(x + 3, image.shape[1])):
                top = max(top, image[row, column])
        out[y, x] = top


@cuda.jit
def split_heads(out, x):
    token, head, item = cuda.grid(3)
    if token < x.shape[0] and head < x.shape[1] and item < x.shape[2]:
        out[head, item, token] = x[token, head, item]


@cuda.jit
def count_outliers(count, x, limit):
    i, j = cuda.grid(2)
    if i < x.shape[0] and j < x.shape[1] and abs(x[i, j]) > limit:
        cuda.atomic.add(count, 0, 1)


@cuda.jit
def confusion_matrix(counts, truth, guess):
    i = cuda.grid(1)
    if i < truth.size:
        cuda.atomic.add(counts, (truth[i], guess[i]), 1)


@cuda.jit
def cross_entropy(losses, logits, labels):
    i = cuda.grid(1)
    if i < labels.size:
        total = float32(0)
        top = logits[i].max()
        for j in range(logits.shape[1]):
            total += math.exp(logits[i, j] - top)
        losses[i] = math.log(total) + top - logits[i, labels[i]]


@cuda.jit
def gram_matrix(out, x):
    i, j = cuda.grid(2)
    if i < out.shape[0] and j < out.shape[1]:
        total = float32(0)
        for sample in range(x.shape[0]):
            total += x[sample, i] * x[sample, j]
        out[i, j] = total / float32(x.shape[0])


@cuda.jit
def kernel_density(density, places, samples, width):
    i = cuda.grid(1)
    if i < places.size:
        total = float32(0)
        for sample in samples:
            z = (places[i] - sample) / width
            total += math.exp(float32(-0.5) * z * z)
        density[i] = total


@cuda.jit
def keep_near(kept, count, points, radius):
    i = cuda.grid(1)
    if i < points.shape[0] and points[i, 0] + points[i, 1] < radius:
        place = cuda.atomic.add(count, 0, 1)
        kept[place, 0] = points[i, 0]
        kept[place, 1] = points[i, 1]


def jobs(n, torch):
    """`torch` is only used once a contender runs."""
    square, nothing = Data((n, n)), Data((n, n), high=0)
    line, plane = (blocks(n * n, 512), 512), (blocks((n, n), (32, 32)), (32, 32))

    def wave(_, now, before):
        around = now.roll(-1, 0) + now.roll(1, 0) + now.roll(-1, 1) + now.roll(1, 1)
        return now - before + 0.25 * around

    def density(_, places, samples, width):
        return (-0.5 * ((places[:, None] - samples) / width) ** 2).exp().sum(1)

    def losses(_, logits, labels):
        return torch.nn.functional.cross_entropy(logits, labels, reduction="none")

    def near(_, __, points, radius):
        return points[points.sum(1) < radius]

    args = [Data(n * n, float16, 0), Data(n * n, float16), Data(n * n, float16), float32(0.3)]
    yield Job(blend, *line, args, lambda _, front, back, weight: back.lerp(front, weight))
    yield Job(wave_step, *plane, [nothing, square, square], wave, fuses=True)
    yield Job(dilate, *plane, [nothing, square], lambda _, image: torch.max_pool2d(image[None], 5, 1, 2))
    shape = (n * n // 2048, 16, 64)
    args = [Data((16, 64, shape[0]), high=0), Data(shape)]
    grid = blocks(shape, (8, 8, 8))
    yield Job(split_heads, grid, (8, 8, 8), args, lambda out, x: out.copy_(x.permute(1, 2, 0)))
    args = [Data(1, int64, 0), square, float32(0.7)]
    yield Job(count_outliers, *plane, args, lambda _, x, limit: (x.abs() > limit).sum(), 0, fuses=True)
    args = [Data((20, 20), int32, 0), Data(n * n, uint8, 20), Data(n * n, uint8, 20)]
    yield Job(confusion_matrix, *line, args, lambda _, a, b: (a.short() * 20 + b).bincount(), cleared=0)
    rows, classes = 4 * n, n // 4 - 7
    args = [Data(rows, high=0), Data((rows, classes), high=5), Data(rows, int64, classes)]
    yield Job(cross_entropy, blocks(rows, 64), 64, args, losses, fuses=True)
    side = 3 * n // 16
    args = [Data((side, side), high=0), Data((n // 2 + 5, side))]
    yield Job(gram_matrix, blocks((side, side), (32, 32)), (32, 32), args, lambda _, x: x.T @ x / len(x))
    args = [Data(8 * n, high=0), Data(8 * n), Data(n + 100), float32(0.1)]
    yield Job(kernel_density, blocks(8 * n, 1024), 1024, args, density, fuses=True)
    count = n * n // 2
    args = [Data((count, 2), high=0), Data(1, int32, 0), Data((count, 2)), float32(0.8)]
    yield Job(keep_near, blocks(count, 128), 128, args, near, cleared=1, is_unordered=True)
