"""Traces spheres with shadows and reflections, in NumPy and dataclasses. Matplotlib writes spheres.png."""

import math
from dataclasses import dataclass

import numpy as np
from matplotlib.image import imsave
from numpy import float32

from cuda_jit import cuda

EYE, SUN = float32([0, 1.2, -4]), float32([-2, 6, -3]) / 7
HORIZON, ZENITH = float32([0.9, 0.9, 0.95]), float32([0.2, 0.4, 0.9])
BOUNCES, SAMPLES = 4, 2  # samples on each axis of a pixel


@dataclass
class Ray:
    origin: np.ndarray
    direction: np.ndarray

    def at(self, distance):
        return self.origin + distance * self.direction


@dataclass(frozen=True)
class Scene:
    centres: np.ndarray
    radii: np.ndarray
    colours: np.ndarray
    mirroring: np.ndarray

    def first_hit(self, ray):
        """The sphere's number, which is -1 for none, and the distance to it."""
        hit, nearest = -1, float32(np.inf)
        for sphere, centre in enumerate(self.centres):
            offset = centre - ray.origin
            along = offset @ ray.direction
            aside = offset - along * ray.direction
            inside = self.radii[sphere] ** 2 - aside @ aside
            if inside > 0 and 0 < (distance := along - math.sqrt(inside)) < nearest:
                hit, nearest = sphere, distance
        return hit, nearest


def unit(vector):
    return vector / np.linalg.norm(vector)


def trace(scene, ray):
    colour, share = np.zeros(3, float32), float32(1)
    for _ in range(BOUNCES):
        hit, distance = scene.first_hit(ray)
        if hit < 0:
            return colour + share * (HORIZON + (ZENITH - HORIZON) * math.sqrt(abs(ray.direction[1])))
        normal = unit(ray.at(distance) - scene.centres[hit])
        point = ray.at(distance) + 0.001 * normal
        is_lit = scene.first_hit(Ray(point, SUN))[0] < 0
        light = 0.15 + (max(normal @ SUN, 0) if is_lit else 0)
        colour += share * (1 - scene.mirroring[hit]) * light * scene.colours[hit]
        share *= scene.mirroring[hit]
        ray = Ray(point, ray.direction - 2 * (ray.direction @ normal) * normal)
    return colour


def pixel(scene, x, y, width, height):
    colour = np.zeros(3, float32)
    for down, across in np.ndindex(SAMPLES, SAMPLES):
        towards = float32(
            [x + across / SAMPLES - width / 2, 0.35 * height - y - down / SAMPLES, 1.3 * height]
        )
        colour += trace(scene, Ray(EYE, unit(towards)))
    return np.clip(colour / SAMPLES**2, 0, 1) ** (1 / 2.2)


@cuda.jit(promotion="numpy")
def render(image, scene):
    x, y = cuda.grid(2)
    height, width, _ = image.shape
    if x < width and y < height:
        image[y, x] = pixel(scene, x, y, width, height)


spheres = [  # the centre, the radius, the colour, and the share of light that is mirrored
    ((0, -100, 0), 100, (0.45, 0.42, 0.35), 0.1),
    ((0, 0.8, 0.8), 0.8, (0.8, 0.8, 0.8), 0.8),
    ((-1.45, 0.5, 0), 0.5, (0.8, 0.05, 0.03), 0.15),
    ((1.45, 0.55, 0.1), 0.55, (0.03, 0.2, 0.7), 0.15),
    ((0.45, 0.25, -0.8), 0.25, (0.9, 0.6, 0.03), 0.3),
]
columns = [float32(column) for column in zip(*spheres, strict=True)]
device = cuda.get_current_device()
width, height = (640, 360) if device.is_cpu else (1920, 1080)
image = cuda.device_array((height, width, 3), float32)
render[(width // 32, height // 8), (32, 8)](image, Scene(*map(cuda.to_device, columns)))
picture = image.copy_to_host()

# The same functions run in Python. A ray that grazes an edge may go either way.
places = np.random.default_rng(0).integers((width, height), size=(200, 2)).tolist()
errors = [abs(picture[y, x] - pixel(Scene(*columns), x, y, width, height)).max() for x, y in places]
assert np.quantile(errors, 0.98) < 1e-3
imsave("spheres.png", picture)
print(f"spheres.png: {width} x {height} pixels, of which 200 were checked in Python, on: {device.name}")
