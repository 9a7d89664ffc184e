"""Kernels with vectors, matrices and structs, each beside its twin in scalars.

Both must give the same values. For each, this shows the instructions, registers and local memory of a hot
variant for sm_90. libNVVM may unroll the two by different counts. On a GPU it also shows the ratio of
their times, for which the bar is 1.05.
"""

import math
import re
from dataclasses import dataclass

import numpy as np
from harness import cuda, random, zeros
from numpy import float32

import cuda_codegen
from cuda_dispatch import Overload

kernel = cuda.jit(promotion="numpy")
BLOCK = 128


@kernel
def pull(force, place):
    i, total = cuda.grid(1), np.zeros(3, float32)
    for other in place:
        d = other - place[i]
        total += 1 / (d @ d + 0.01) * d
    force[i] = total


@kernel
def pull_twin(force, place):
    i = cuda.grid(1)
    fx = fy = fz = float32(0)
    for j in range(len(place)):
        dx, dy, dz = place[j, 0] - place[i, 0], place[j, 1] - place[i, 1], place[j, 2] - place[i, 2]
        w = 1 / (dx * dx + dy * dy + dz * dz + 0.01)
        fx, fy, fz = fx + w * dx, fy + w * dy, fz + w * dz
    force[i, 0], force[i, 1], force[i, 2] = fx, fy, fz


def lorenz(v):
    return np.array([10 * (v[1] - v[0]), v[0] * (28 - v[2]) - v[1], v[0] * v[1] - 2.5 * v[2]])


@kernel
def midpoint(out, start, steps):
    v = start[cuda.grid(1)]
    for _ in range(steps):
        v = v + 0.001 * lorenz(v + 0.0005 * lorenz(v))
    out[cuda.grid(1)] = v


@kernel
def midpoint_twin(out, start, steps):
    i = cuda.grid(1)
    x, y, z = start[i, 0], start[i, 1], start[i, 2]
    for _ in range(steps):
        a, b, c = x + 0.0005 * (10 * (y - x)), y + 0.0005 * (x * (28 - z) - y), z + 0.0005 * (x * y - 2.5 * z)
        x, y, z = x + 0.001 * (10 * (b - a)), y + 0.001 * (a * (28 - c) - b), z + 0.001 * (a * b - 2.5 * c)
    out[i, 0], out[i, 1], out[i, 2] = x, y, z


@kernel
def orbit(place, speed, steps):
    i = cuda.grid(1)
    p, v = place[i], speed[i]
    for _ in range(steps):
        v = v - 0.001 * (1 + p @ p) * p
        p = p + 0.001 * v
    place[i] = p
    speed[i] = v


@kernel
def orbit_twin(place, speed, steps):
    i = cuda.grid(1)
    x, y, u, v = place[i, 0], place[i, 1], speed[i, 0], speed[i, 1]
    for _ in range(steps):
        k = 0.001 * (1 + (x * x + y * y))
        u, v = u - k * x, v - k * y
        x, y = x + 0.001 * u, y + 0.001 * v
    place[i, 0], place[i, 1], speed[i, 0], speed[i, 1] = x, y, u, v


@kernel
def skin(out, rest, bones, weights, which):
    i, blend = cuda.grid(1), np.zeros((3, 4), float32)
    for bone, weight in zip(which[i], weights[i]):  # noqa: B905
        blend += weight * bones[bone]
    out[i] = blend[:, :3] @ rest[i] + blend[:, 3]


@kernel
def skin_twin(out, rest, bones, weights, which):
    i = cuda.grid(1)
    a = b = c = d = e = f = g = h = p = q = r = s = float32(0)
    for k in range(which.shape[1]):
        m, w = bones[which[i, k]], weights[i, k]
        a, b, c, d = a + w * m[0, 0], b + w * m[0, 1], c + w * m[0, 2], d + w * m[0, 3]
        e, f, g, h = e + w * m[1, 0], f + w * m[1, 1], g + w * m[1, 2], h + w * m[1, 3]
        p, q, r, s = p + w * m[2, 0], q + w * m[2, 1], r + w * m[2, 2], s + w * m[2, 3]
    x, y, z = rest[i, 0], rest[i, 1], rest[i, 2]
    out[i, 0] = a * x + b * y + c * z + d
    out[i, 1] = e * x + f * y + g * z + h
    out[i, 2] = p * x + q * y + r * z + s


@kernel
def strain(out, gradients):
    f = gradients[cuda.grid(1)]
    e = 0.5 * (f.T @ f - np.eye(3, dtype=float32))
    out[cuda.grid(1)] = (e * e).sum() + np.trace(e) ** 2 * np.linalg.det(f)


@kernel
def strain_twin(out, gradients):
    m = gradients[cuda.grid(1)]
    a, b, c, d, e, f, g, h, k = (
        m[0, 0],
        m[0, 1],
        m[0, 2],
        m[1, 0],
        m[1, 1],
        m[1, 2],
        m[2, 0],
        m[2, 1],
        m[2, 2],
    )
    xx, yy = 0.5 * (a * a + d * d + g * g - 1), 0.5 * (b * b + e * e + h * h - 1)
    zz, xy = 0.5 * (c * c + f * f + k * k - 1), 0.5 * (a * b + d * e + g * h)
    xz, yz = 0.5 * (a * c + d * f + g * k), 0.5 * (b * c + e * f + h * k)
    volume = a * (e * k - f * h) - b * (d * k - f * g) + c * (d * h - e * g)
    squares = xx * xx + yy * yy + zz * zz + 2 * (xy * xy + xz * xz + yz * yz)
    out[cuda.grid(1)] = squares + (xx + yy + zz) ** 2 * volume


@dataclass
class Ray:
    origin: np.ndarray
    direction: np.ndarray

    def distance_to(self, sphere):
        offset = sphere[:3] - self.origin
        along = offset @ self.direction
        inside = along * along - offset @ offset + sphere[3] * sphere[3]
        return along - math.sqrt(inside) if inside > 0 else float32(np.inf)


@kernel
def nearest(out, origins, directions, spheres):
    i = cuda.grid(1)
    ray, best = Ray(origins[i], directions[i] / np.linalg.norm(directions[i])), float32(100)
    for sphere in spheres:
        best = min(best, ray.distance_to(sphere))
    out[i] = ray.origin + best * ray.direction


@kernel
def nearest_twin(out, origins, directions, spheres):
    i, best = cuda.grid(1), float32(100)
    x, y, z = directions[i, 0], directions[i, 1], directions[i, 2]
    length = math.sqrt(x * x + y * y + z * z)
    x, y, z = x / length, y / length, z / length
    for k in range(len(spheres)):
        a, b, c = spheres[k, 0] - origins[i, 0], spheres[k, 1] - origins[i, 1], spheres[k, 2] - origins[i, 2]
        along = a * x + b * y + c * z
        inside = along * along - (a * a + b * b + c * c) + spheres[k, 3] * spheres[k, 3]
        best = min(best, along - math.sqrt(inside) if inside > 0 else float32(np.inf))
    out[i, 0], out[i, 1], out[i, 2] = (
        origins[i, 0] + best * x,
        origins[i, 1] + best * y,
        origins[i, 2] + best * z,
    )


@kernel
def blur(out, signal, taps):
    i = cuda.grid(1)
    out[i] = (signal[i : i + len(taps)] * taps).sum()


@kernel
def blur_twin(out, signal, taps):
    i, total = cuda.grid(1), float32(0)
    for k in range(len(taps)):
        total += signal[i + k] * taps[k]
    out[i] = total


def pairs(n):
    """Two kernels and their arguments, of which the first is the output."""
    few = min(n, 32768)
    which = (random(n, 4) * 60).astype(np.int32)
    yield pull, pull_twin, [zeros(few, 3), random(few, 3)]
    yield midpoint, midpoint_twin, [zeros(n, 3), random(n, 3), 200]
    yield orbit, orbit_twin, [random(n, 2), random(n, 2), 200]
    yield skin, skin_twin, [zeros(n, 3), random(n, 3), random(60, 3, 4), random(n, 4), which]
    yield strain, strain_twin, [zeros(n), random(n, 3, 3)]
    yield nearest, nearest_twin, [zeros(n, 3), random(n, 3), random(n, 3) + 1, random(64, 4)]
    yield blur, blur_twin, [zeros(n), random(n + 8), random(9)]


def machine_code(launcher, args):
    """The instructions, registers and bytes of local memory."""
    (compiled,) = launcher.dispatcher.overloads.values()
    program = compiled.program
    measures = Overload(program.parameters, False, cuda.current_context().device).measure(
        launcher, tuple(args)
    )
    facts = cuda_codegen.hot_facts(program, {name: (value, value) for name, value in measures.items()})
    image, manifest = cuda_codegen.build(program, "sm_90", facts)
    lines = re.findall(r"/\*[0-9a-f]{4}\*/ +(?!NOP)[@A-Z].*;", cuda_codegen.disassemble(image))
    return len(lines), manifest["resources"]["registers"], manifest["resources"]["local_bytes"]


def main():
    on_gpu = not cuda.get_current_device().is_cpu
    print(f"{'':10}{'instructions':>16}{'registers':>12}{'local':>10}{'time':>8}")
    for *kernels, given in pairs(1 << 22 if on_gpu else 1024):
        results, sizes, seconds = [], [], []
        for each in kernels:
            args = [cuda.to_device(arg) if isinstance(arg, np.ndarray) else arg for arg in given]
            launcher = each[len(given[0]) // BLOCK, BLOCK]
            launcher(*args)
            results.append(args[0].copy_to_host())
            sizes.append(machine_code(launcher, args))
            if on_gpu:
                seconds.append(cuda.timeit(lambda launcher=launcher, args=args: launcher(*args)).seconds)
        assert np.linalg.norm(results[0] - results[1]) <= 1e-3 * np.linalg.norm(results[1])
        counts, registers, local = (f"{ours} / {twins}" for ours, twins in zip(*sizes, strict=True))
        ratio = f"{seconds[0] / seconds[1]:8.2f}" if on_gpu else ""
        print(f"{kernels[0].__name__:10}{counts:>16}{registers:>12}{local:>10}{ratio}")


if __name__ == "__main__":
    main()
