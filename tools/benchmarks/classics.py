"""Twelve textbook kernels with a newcomer's launch shapes, beside the best that an expert has for each.

That is the fastest of cuBLAS, PyTorch, Triton and a kernel of classics.cu, which is written for these sizes.
"""

import importlib
import math

import classics_experts as experts
from classics_experts import hand_tuned
from harness import MODULE, Data, Job, blocks, cuda
from numpy import float32, int32, int64, uint8

xoroshiro = importlib.import_module(f"{MODULE}.random")
uniform = xoroshiro.xoroshiro128p_uniform_float32
SIDE = 8192


@cuda.jit
def brighten(out, pixels, amount):
    i = cuda.grid(1)
    if i < out.size:
        out[i] = min(pixels[i] + amount, 255)


@cuda.jit
def jacobi(out, u):
    i, j = cuda.grid(2)
    if 0 < i < u.shape[0] - 1 and 0 < j < u.shape[1] - 1:
        out[i, j] = 0.25 * (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1])


@cuda.jit
def transpose(out, a):
    i, j = cuda.grid(2)
    if i < a.shape[0] and j < a.shape[1]:
        out[j, i] = a[i, j]


@cuda.jit
def float_sum(total, x):
    i = cuda.grid(1)
    if i < x.size:
        cuda.atomic.add(total, 0, x[i])


@cuda.jit
def histogram(counts, pixels):
    i = cuda.grid(1)
    if i < pixels.size:
        cuda.atomic.add(counts, pixels[i], 1)


@cuda.jit
def softmax(out, x):
    i = cuda.grid(1)
    if i < x.shape[0]:
        top = x[i, 0]
        for j in range(x.shape[1]):
            top = max(top, x[i, j])
        total = float32(0)
        for j in range(x.shape[1]):
            out[i, j] = math.exp(x[i, j] - top)
            total += out[i, j]
        for j in range(x.shape[1]):
            out[i, j] /= total


@cuda.jit
def matmul(c, a, b):
    i, j = cuda.grid(2)
    if i < c.shape[0] and j < c.shape[1]:
        acc = float32(0)
        for k in range(a.shape[1]):
            acc += a[i, k] * b[k, j]
        c[i, j] = acc


@cuda.jit
def assign_clusters(labels, points, centres):
    i = cuda.grid(1)
    if i < points.shape[0]:
        least, nearest = float32(math.inf), 0
        for c in range(centres.shape[0]):
            squared = float32(0)
            for k in range(points.shape[1]):
                d = points[i, k] - centres[c, k]
                squared += d * d
            if squared < least:
                least, nearest = squared, c
        labels[i] = nearest


@cuda.jit
def nbody(force, pos, mass):
    i = cuda.grid(1)
    if i < pos.shape[0]:
        fx = fy = fz = float32(0)
        for j in range(pos.shape[0]):
            dx = pos[j, 0] - pos[i, 0]
            dy = pos[j, 1] - pos[i, 1]
            dz = pos[j, 2] - pos[i, 2]
            r2 = float32(0.01) + dx * dx + dy * dy + dz * dz
            w = mass[j] / (r2 * math.sqrt(r2))
            fx += dx * w
            fy += dy * w
            fz += dz * w
        force[i, 0] = fx
        force[i, 1] = fy
        force[i, 2] = fz


@cuda.jit
def convolve(out, image, mask):
    x, y = cuda.grid(2)
    height, width = image.shape
    if y < height and x < width:
        acc = float32(0)
        for dy in range(mask.shape[0]):
            for dx in range(mask.shape[1]):
                row, column = y + dy - mask.shape[0] // 2, x + dx - mask.shape[1] // 2
                if 0 <= row < height and 0 <= column < width:
                    acc += mask[dy, dx] * image[row, column]
        out[y, x] = acc


@cuda.jit
def keep_above(out, count, x, threshold):
    i = cuda.grid(1)
    if i < x.size and x[i] > threshold:
        out[cuda.atomic.add(count, 0, 1)] = x[i]


@cuda.jit
def throw_darts(hits, states, throws):
    i = cuda.grid(1)
    inside = 0
    for _ in range(throws):
        x, y = uniform(states, i), uniform(states, i)
        if x * x + y * y <= 1:
            inside += 1
    hits[i] = inside


def jobs(_, torch):
    square, nothing = Data((SIDE, SIDE)), Data((SIDE, SIDE), high=0)

    n = 250_000_000
    args = [Data(n, uint8, 0), Data(n, uint8, 256), int32(40)]
    yield Job(brighten, blocks(n, 256), 256, args, experts.brighten)

    tuned = hand_tuned("jacobi", (SIDE // 512, SIDE // 4), (128,))
    yield Job(jacobi, (SIDE // 8, SIDE // 8), (8, 8), [nothing, square], tuned)

    shape = 8000, 8100
    args = [Data(shape[::-1], high=0), Data(shape)]
    others = [lambda out, a: out.copy_(a.T)]
    yield Job(transpose, blocks(shape, 32), (32, 32), args, experts.transpose, others=others)

    n = 33_000_001
    args = [Data(1, float, 0), Data(n, float)]
    yield Job(float_sum, blocks(n, 256), 256, args, lambda _, x: x.sum(), cleared=0)

    n = 1 << 27
    args = [Data(256, int32, 0), Data(n, uint8, 256)]
    tuned, others = hand_tuned("histogram", (256,), (1024,)), [lambda _, pixels: pixels.bincount()]
    yield Job(histogram, n // 256, 256, args, tuned, cleared=0, others=others)

    shape = 64000, 1000
    args = [Data(shape, high=0), Data(shape, high=8)]
    yield Job(softmax, shape[0] // 128, 128, args, experts.softmax, others=[lambda _, x: x.softmax(1)])

    shape = 2000, 2000
    args = [Data(shape, high=0), Data(shape), Data(shape)]
    yield Job(matmul, blocks(shape, 16), (16, 16), args, lambda c, a, b: torch.mm(a, b, out=c))

    n = 1 << 22
    args = [Data(n, int32, 0), Data((n, 16)), Data((64, 16))]
    tuned = hand_tuned("assign_clusters", (n // 512,), (128,))
    others = [lambda _, points, centres: torch.cdist(points, centres).argmin(1)]
    yield Job(assign_clusters, n // 256, 256, args, tuned, others=others)

    n = 32768
    args = [Data((n, 3), high=0), Data((n, 3)), Data(n)]
    yield Job(nbody, n // 32, 32, args, hand_tuned("nbody", (n // 32,), (256,)))

    tuned = hand_tuned("convolve", (SIDE // 128, SIDE // 32), (32, 4))
    yield Job(convolve, (SIDE // 16, SIDE // 16), (16, 16), [nothing, square, Data((7, 7))], tuned)

    n = SIDE * SIDE
    args = [Data(n, high=0), Data(1, int32, 0), Data(n), float32(0.5)]
    tuned, others = hand_tuned("keep_above", (n // 4096,), (256,)), [lambda _, __, x, limit: x[x > limit]]
    yield Job(keep_above, n // 256, 256, args, tuned, cleared=1, is_unordered=True, others=others)

    n = 1 << 18
    states = Data(2 * n, int64, 2**63, seen_as=xoroshiro.xoroshiro128p_dtype)
    tuned = hand_tuned("throw_darts", (n // 256,), (256,))
    yield Job(throw_darts, n // 64, 64, [Data(n, int32, 0), states, int32(1000)], tuned)
