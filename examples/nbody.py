"""A disc of stars under gravity, with shared-memory tiles. Draws nbody.png, which needs Matplotlib."""

import math

import numpy as np
from matplotlib.figure import Figure
from numpy import float32

from cuda_jit import cuda

TILE = 128
SOFTENING, STEP = 0.05**2, 0.01


@cuda.jit(promotion="numpy")
def kick(velocity, position, dt):
    """Every star has the mass 1 / n, and n is a multiple of TILE."""
    tile = cuda.shared.array((TILE, 2), float32)
    i, lane = cuda.grid(1), cuda.threadIdx.x
    here, pull = position[i].copy(), np.zeros(2, float32)
    for first in range(0, len(position), TILE):
        tile[lane] = position[first + lane]
        cuda.syncthreads()
        for other in tile:
            offset = other - here
            squared = offset @ offset + SOFTENING
            pull += 1 / (squared * math.sqrt(squared)) * offset
        cuda.syncthreads()
    velocity[i] += dt * pull / len(position)


@cuda.jit(promotion="numpy")
def drift(position, velocity, dt):
    position[cuda.grid(1)] += dt * velocity[cuda.grid(1)]


def energy(position, velocity):
    points = position.astype(float) @ [1, 1j]
    potential = sum((1 / np.sqrt(abs(points - point) ** 2 + SOFTENING)).sum() for point in points)
    return (velocity.astype(float) ** 2).sum() / (2 * len(points)) - potential / (2 * len(points) ** 2)


device = cuda.get_current_device()
stars, steps = 1024 if device.is_cpu else 16384, 300
rng = np.random.default_rng(0)
radius, turn = np.sqrt(rng.random(stars)), np.exp(2j * np.pi * rng.random(stars))
start, spin = (
    z.astype(np.complex64).view(float32).reshape(-1, 2) for z in (radius * turn, 1.1j * radius * turn)
)
position, velocity = cuda.to_device(start), cuda.to_device(spin)
for done in range(1, steps + 1):  # leapfrog
    drift[stars // TILE, TILE](position, velocity, STEP / 2)
    kick[stars // TILE, TILE](velocity, position, STEP)
    drift[stars // TILE, TILE](position, velocity, STEP / 2)
    if done % 60 == 0:
        cuda.synchronize()
        print(f"step {done} of {steps}")
end = position.copy_to_host()
np.testing.assert_allclose(energy(end, velocity.copy_to_host()), energy(start, spin), rtol=0.01)

figure = Figure(figsize=(9, 4.6), layout="constrained")
for axes, points, title in zip(
    figure.subplots(1, 2), (start, end), ("Start", f"After {steps} steps"), strict=True
):
    axes.scatter(*points.T, s=4000 / stars, linewidths=0, color="white")
    axes.set(title=title, xlim=(-2, 2), ylim=(-2, 2), aspect=1, facecolor="black")
figure.savefig("nbody.png")
print(f"nbody.png: {stars} stars kept their energy to within 1%, on: {device.name}")
