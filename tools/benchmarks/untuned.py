"""Kernels that the optimiser was not tuned on, but for three first variants. untuned.cu has their twins."""

import math

import numpy as np
from harness import Case, cuda, random, zeros
from numpy import float32, int32


@cuda.jit
def median_filter(out, image):
    x, y = cuda.grid(2)
    h, w = image.shape
    if y < h and x < w:
        window = cuda.local.array(9, float32)
        count = 0
        for dy in range(-1, 2):
            for dx in range(-1, 2):
                window[count] = image[(y + dy) % h, (x + dx) % w]
                count += 1
        for a in range(5):
            for b in range(a + 1, 9):
                window[a], window[b] = min(window[a], window[b]), max(window[a], window[b])
        out[y, x] = window[4]


@cuda.jit
def pixel_shuffle(out, x, factor):
    _, channels, h, w = out.shape
    for n in range(cuda.grid(1), out.size, cuda.gridsize(1)):
        rest, col = divmod(n, w)
        rest, row = divmod(rest, h)
        b, c = divmod(rest, channels)
        plane = (c * factor + row % factor) * factor + col % factor
        out[b, c, row, col] = x[b, plane, row // factor, col // factor]


@cuda.jit
def image_to_columns(out, image, size, pad):
    n = cuda.grid(1)
    channels, h, w = image.shape
    if n < channels * h * w:
        col = n % w
        row = (n // w) % h
        c = n // (w * h)
        for a in range(size):
            for b in range(size):
                r, s = row + a - pad, col + b - pad
                inside = r >= 0 and r < h and s >= 0 and s < w
                out[(c * size + a) * size + b, row * w + col] = image[c, r, s] if inside else float32(0)


@cuda.jit(device=True)
def hit(sphere, dx, dy, dz):
    along = sphere[0] * dx + sphere[1] * dy + sphere[2] * dz
    gap = sphere[3] ** 2 - (sphere[0] ** 2 + sphere[1] ** 2 + sphere[2] ** 2 - along**2)
    return along - math.sqrt(gap) if gap > 0 else float32(100)


@cuda.jit
def ray_depth(out, spheres):
    x, y = cuda.grid(2)
    if y < out.shape[0] and x < out.shape[1]:
        dx, dy = float32(x) / float32(out.shape[1]), float32(y) / float32(out.shape[0])
        dz = float32(1) / math.sqrt(dx * dx + dy * dy + float32(1))
        nearest = float32(100)
        for sphere in spheres:
            nearest = min(nearest, hit(sphere, dx * dz, dy * dz, dz))
        out[y, x] = nearest


@cuda.jit
def element_gradients(out, corners, values, slopes):
    e = cuda.grid(1)
    if e < corners.shape[0]:
        for field in range(out.shape[1]):
            for axis in range(out.shape[2]):
                out[e, field, axis] = 0
                for corner in range(corners.shape[1]):
                    out[e, field, axis] += values[corners[e, corner], field] * slopes[corner, axis]


@cuda.jit
def spin_energy(out, spins):
    x, y, z = cuda.grid(3)
    nz, ny, nx = spins.shape
    if z < nz and y < ny and x < nx:
        around = spins[z, y, x - 1] + spins[z, y, (x + 1) % nx] + spins[z, y - 1, x]
        around += spins[z, (y + 1) % ny, x] + spins[z - 1, y, x] + spins[(z + 1) % nz, y, x]
        out[z, y, x] = -spins[z, y, x] * around


@cuda.jit
def chebyshev(out, x, pieces):
    i = cuda.grid(1)
    if i < x.size:
        scaled = x[i] * float32(pieces.shape[0])
        piece = min(int(scaled), pieces.shape[0] - 1)
        t = float32(2) * (scaled - float32(piece)) - float32(1)
        b1 = b2 = float32(0)
        for k in range(pieces.shape[1] - 1, 0, -1):
            b1, b2 = pieces[piece, k] + float32(2) * t * b1 - b2, b1
        out[i] = pieces[piece, 0] + t * b1 - b2


@cuda.jit
def tridiagonal(out, diagonal, right):
    system = cuda.grid(1)
    n, systems = right.shape
    if system < systems:
        upper = cuda.local.array(32, float32)
        upper[0] = float32(1) / diagonal[0, system]
        out[0, system] = right[0, system] * upper[0]
        for i in range(1, n):
            upper[i] = float32(1) / (diagonal[i, system] - upper[i - 1])
            out[i, system] = (right[i, system] - out[i - 1, system]) * upper[i]
        i = n - 2
        while i >= 0:
            out[i, system] -= upper[i] * out[i + 1, system]
            i -= 1


@cuda.jit
def back_project(out, sinogram, directions):
    x, y = cuda.grid(2)
    h, w = out.shape
    angles, cells = sinogram.shape
    if y < h and x < w:
        total = float32(0)
        for a in range(angles):
            place = float32(x - w // 2) * directions[a, 0] + float32(y - h // 2) * directions[a, 1]
            place += float32(cells // 2)
            cell = int(math.floor(place))  # noqa: RUF046 (in a kernel, floor gives a float)
            if 0 <= cell < cells - 1:
                part = place - float32(cell)
                total += (float32(1) - part) * sinogram[a, cell] + part * sinogram[a, cell + 1]
        out[y, x] = total


@cuda.jit
def rotary_embedding(out, x, cosines, sines):
    n = cuda.grid(1)
    batches, tokens, heads, width = x.shape
    half = width // 2
    if n < batches * tokens * heads * half:
        d, head = n % half, n // half % heads
        token, b = n // (half * heads) % tokens, n // (half * heads * tokens)
        first, second = x[b, token, head, d], x[b, token, head, d + half]
        out[b, token, head, d] = first * cosines[token, d] - second * sines[token, d]
        out[b, token, head, d + half] = first * sines[token, d] + second * cosines[token, d]


@cuda.jit
def seismic_wave(out, now, before, weights):
    x, y = cuda.grid(2)
    reach = len(weights) - 1
    if reach <= y < now.shape[0] - reach and reach <= x < now.shape[1] - reach:
        total = float32(2) * weights[0] * now[y, x]
        for k in range(1, reach + 1):
            total += weights[k] * (now[y, x - k] + now[y, x + k] + now[y - k, x] + now[y + k, x])
        out[y, x] = float32(2) * now[y, x] - before[y, x] + total


@cuda.jit
def gaussian_mixture(out, points, means, precisions):
    i = cuda.grid(1)
    if i < points.shape[0]:
        density = float32(0)
        for k in range(means.shape[0]):
            distance = float32(0)
            for a in range(means.shape[1]):
                for b in range(a + 1):
                    distance += (
                        (points[i, a] - means[k, a]) * precisions[k, a, b] * (points[i, b] - means[k, b])
                    )
            density += math.exp(-distance)
        out[i] = density


@cuda.jit(device=True)
def area(left, top, right, bottom):
    return max(right - left, float32(0)) * max(bottom - top, float32(0))


@cuda.jit
def box_overlap(out, first, second):
    n = cuda.grid(1)
    if n < out.size:
        i, j = n // out.shape[1], n % out.shape[1]
        a, b = first[i], second[j]
        shared = area(max(a[0], b[0]), max(a[1], b[1]), min(a[2], b[2]), min(a[3], b[3]))
        out[i, j] = shared / (area(a[0], a[1], a[2], a[3]) + area(b[0], b[1], b[2], b[3]) - shared)


@cuda.jit
def count_motifs(out, reads, motifs):
    r = cuda.grid(1)
    if r < reads.shape[0]:
        found = 0
        for m in range(motifs.shape[0]):
            for start in range(reads.shape[1] - motifs.shape[1] + 1):
                k = 0
                while k < motifs.shape[1] and reads[r, start + k] == motifs[m, k]:
                    k += 1
                found += k == motifs.shape[1]
        out[r] = found


def cases():
    rng = np.random.default_rng(0)
    side, million = 4096, 1 << 20
    plane = (side // 32, side // 8), (32, 8)
    yield Case(median_filter, *plane, [zeros(side, side), random(side, side)], [side, side])
    shuffled = [zeros(16, 3, 600, 600), random(16, 27, 200, 200), int32(3)]
    yield Case(pixel_shuffle, 2112, 256, shuffled, [16, 3, 600, 600])
    columns = [zeros(64 * 9, 224 * 224), random(64, 224, 224), int32(3), int32(1)]
    yield Case(image_to_columns, 64 * 224 * 224 // 256, 256, columns, [64, 224, 224])
    spheres = random(24, 4) * float32([4, 4, 2, 0.5]) + float32([0, 0, 4, 0.1])
    yield Case(ray_depth, *plane, [zeros(side, side), spheres], [side, side, 24])
    corners = (np.arange(million)[:, None] + rng.integers(0, 64, (million, 8))) % million
    mesh = [zeros(million, 2, 3), corners.astype(int32), random(million, 2), random(8, 3)]
    yield Case(element_gradients, million // 256, 256, mesh, [million, 2, 3, 8])
    box = (300, 320, 352)
    lattice = [np.zeros(box, int32), rng.integers(0, 2, box, int32) * 2 - 1]
    yield Case(spin_energy, (11, 80, 150), (32, 4, 2), lattice, list(box))
    n = 16 * million
    yield Case(chebyshev, n // 256, 256, [zeros(n), random(n), random(6, 9)], [n, 6, 9])
    bands = [zeros(20, million), random(20, million) + 3, random(20, million)]
    yield Case(tridiagonal, million // 256, 256, bands, [20, million])
    angles = np.linspace(0, np.pi, 90, dtype=float32)
    scan = [zeros(1024, 1024), random(90, 1300), np.stack([np.cos(angles), np.sin(angles)], axis=1)]
    yield Case(back_project, (32, 128), (32, 8), scan, [1024, 1024, 90, 1300])
    heads = (8, 1500, 12, 96)
    rotary = [zeros(*heads), random(*heads), random(1500, 48), random(1500, 48)]
    yield Case(rotary_embedding, math.prod(heads) // 512, 256, rotary, list(heads))
    waves = [zeros(side, side), random(side, side), random(side, side), random(5)]
    yield Case(seismic_wave, *plane, waves, [side, side, 5])
    n = 2 * million
    mixture = [zeros(n), random(n, 5), random(6, 5), random(6, 5, 5)]
    yield Case(gaussian_mixture, n // 256, 256, mixture, [n, 6, 5])
    boxes = [random(count, 4) + float32([0, 0, 1, 1]) for count in (4096, 3000)]
    yield Case(box_overlap, 4096 * 3000 // 256, 256, [zeros(4096, 3000), *boxes], [4096, 3000])
    text = [
        np.zeros(million, int32),
        *(rng.integers(0, 4, shape, np.uint8) for shape in ((million, 36), (4, 3))),
    ]
    yield Case(count_motifs, million // 256, 256, text, [million, 36, 4, 3])
