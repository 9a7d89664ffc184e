"""Programs from physics, graphics, filtering and statistics, as a user of Python and NumPy writes them."""

import math
import operator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

N = 12


def uniform(*shape, low=0.0, high=1.0):
    return np.random.default_rng(sum(shape)).uniform(low, high, shape)


@dataclass
class Vec:
    x: float
    y: float
    z: float = 0.0

    def __add__(self, other):
        return Vec(self.x + other.x, self.y + other.y, self.z + other.z)

    def __sub__(self, other):
        return self + -other

    def __neg__(self):
        return Vec(-self.x, -self.y, -self.z)

    def __mul__(self, factor):
        return Vec(self.x * factor, self.y * factor, self.z * factor)

    __rmul__ = __mul__

    def __matmul__(self, other):
        return self.x * other.x + self.y * other.y + self.z * other.z

    def __abs__(self):
        return math.sqrt(self @ self)

    @property
    def unit(self):
        return self * (1 / abs(self))


# Physics


@dataclass
class Planet:
    position: Vec
    velocity: Vec
    mass: float = 1.0

    def kick(self, force, dt):
        self.velocity += force * (dt / self.mass)

    def drift(self, dt):
        self.position += dt * self.velocity


def test_three_planets(agree):
    def gravity(a, b, softening=0.05):
        d = b.position - a.position
        return d * (a.mass * b.mass / (d @ d + softening) ** 1.5)

    def item(i, out, start):
        planets = [Planet(Vec(*start[i, k]), Vec(0.0, 0.1 * k), mass=1.0 + k) for k in range(3)]
        for _ in range(20):
            for j, a in enumerate(planets):
                for b in planets[j + 1 :]:
                    pull = gravity(a, b)
                    a.kick(pull, 0.01)
                    b.kick(-pull, 0.01)
            for planet in planets:
                planet.drift(0.01)
        heaviest = max(planets, key=lambda planet: planet.mass * abs(planet.velocity))
        out[i, 0] = sum(0.5 * p.mass * (p.velocity @ p.velocity) for p in planets)
        out[i, 1] = heaviest.position.x

    agree(item, np.zeros((N, 2)), uniform(N, 3, 3))


LORENZ = {"sigma": 10.0, "rho": 28.0, "beta": 8 / 3}


def runge_kutta(slope, state, dt):
    def ahead(rates, step):
        return [s + step * r for s, r in zip(state, rates, strict=True)]

    k1 = slope(*state)
    k2 = slope(*ahead(k1, dt / 2))
    k3 = slope(*ahead(k2, dt / 2))
    k4 = slope(*ahead(k3, dt))
    return ahead([a + 2 * b + 2 * c + d for a, b, c, d in zip(k1, k2, k3, k4, strict=True)], dt / 6)


def test_the_lorenz_system(agree):
    def lorenz(x, y, z, *, sigma, rho, beta):
        return sigma * (y - x), x * (rho - z) - y, x * y - beta * z

    def item(i, out, start, steps):
        state = [start[i], 1.0, 1.0]
        for _ in range(steps):
            state = runge_kutta(lambda *at: lorenz(*at, **LORENZ), state, 0.01)
        out[i] = state

    agree(item, np.zeros((N, 3)), uniform(N), 30)


class D2Q9:
    directions = ((0, 0), (1, 0), (0, 1), (-1, 0), (0, -1), (1, 1), (-1, 1), (-1, -1), (1, -1))
    weights = [4 / 9] + [1 / 9] * 4 + [1 / 36] * 4

    @classmethod
    def equilibrium(cls, k, density, ux, uy):
        cx, cy = cls.directions[k]
        along = 3 * (cx * ux + cy * uy)
        return cls.weights[k] * density * (1 + along + along**2 / 2 - 1.5 * (ux**2 + uy**2))


def test_a_lattice_boltzmann_collision(agree):
    def item(i, out, f, omega):
        density = sum(f[i])
        ux, uy = (sum(c[axis] * f[i, k] for k, c in enumerate(D2Q9.directions)) / density for axis in (0, 1))
        for k in range(len(D2Q9.weights)):
            out[i, k] = f[i, k] + omega * (D2Q9.equilibrium(k, density, ux, uy) - f[i, k])

    agree(item, np.zeros((N, 9)), uniform(N, 9), 1.7)


# Graphics


class Hit(NamedTuple):
    distance: float
    normal: Vec
    shade: float


@dataclass(frozen=True)
class Sphere:
    centre: Vec
    radius: float

    def hit(self, origin, direction):
        offset = origin - self.centre
        b = offset @ direction
        if (discriminant := b * b - offset @ offset + self.radius**2) < 0:
            return None
        t = -b - math.sqrt(discriminant)
        return Hit(t, (offset + t * direction).unit, 0.9) if t > 1e-6 else None


@dataclass(frozen=True)
class Floor:
    height: float

    def hit(self, origin, direction):
        if direction.y >= 0:
            return None
        return Hit((self.height - origin.y) / direction.y, Vec(0.0, 1.0), 0.5)


SCENE = [Sphere(Vec(0.0, 0.0, 3.0), 1.0), Floor(-1.0), Sphere(Vec(1.5, 0.5, 2.5), 0.5)]


def test_a_ray_tracer(agree):
    def nearest(origin, direction):
        best = None
        for shape in SCENE:
            hit = shape.hit(origin, direction)
            if hit is not None and (best is None or hit.distance < best.distance):
                best = hit
        return best

    def item(i, out, pixels):
        origin, direction = Vec(0.0, 0.0), Vec(*pixels[i], 1.0).unit
        light = 1.0
        for _ in range(4):
            if not (hit := nearest(origin, direction)):
                break
            origin += direction * hit.distance + hit.normal * 1e-4
            direction -= 2 * (direction @ hit.normal) * hit.normal
            light *= hit.shade
        out[i] = light * (1 + direction.y)

    agree(item, np.zeros(40), uniform(40, 2, low=-0.7, high=0.7))


def test_marching_through_a_distance_field(agree):
    def ball(radius):
        return lambda p: abs(p) - radius

    def moved(shape, by):
        return lambda p: shape(p - by)

    def union(*shapes):
        return lambda p: min(shape(p) for shape in shapes)

    def item(i, out, pixels, size):
        world = union(moved(ball(size), Vec(0.0, 0.0, 3.0)), moved(ball(0.5), Vec(1.0, 0.0, 2.0)))
        direction, t, steps = Vec(pixels[i, 0], pixels[i, 1], 1.0).unit, 0.0, 0
        while (gap := world(t * direction)) > 1e-3 and t < 10:
            t += gap
            steps += 1
        out[i] = t, steps

    agree(item, np.zeros((N, 2)), uniform(N, 2, low=-0.5, high=0.5), 1.2)


def test_colours_from_hues(agree):
    def item(i, out, hsv):
        hue, saturation, value = hsv[i]
        sector, rest = divmod(hue * 6, 1)
        p, q, t = [value * (1 - saturation * part) for part in (1.0, rest, 1 - rest)]
        match int(sector) % 6:
            case 0:
                rgb = value, t, p
            case 1:
                rgb = q, value, p
            case 2 | 3 as n:
                rgb = (p, value, t) if n == 2 else (p, q, value)
            case n if n < 5:
                rgb = t, p, value
            case _:
                rgb = value, p, q
        out[i] = tuple(round(255 * channel) for channel in rgb)

    agree(item, np.zeros((30, 3), np.uint8), uniform(30, 3))


# Filtering


@dataclass
class Biquad:
    b: tuple
    a: tuple
    memory: list = field(default_factory=lambda: [0.0, 0.0])

    def __call__(self, x):
        y = self.b[0] * x + self.memory[0]
        self.memory[0] = self.b[1] * x - self.a[0] * y + self.memory[1]
        self.memory[1] = self.b[2] * x - self.a[1] * y
        return y


SECTIONS = [((0.2, 0.4, 0.2), (-0.3, 0.1)), ((0.5, -1.0, 0.5), (-0.6, 0.25))]


def test_a_cascade_of_biquads(agree):
    def item(i, out, signals):
        cascade = [Biquad(*section) for section in SECTIONS]
        for n, sample in enumerate(signals[i]):
            for stage in cascade:
                sample = stage(sample)
            out[i, n] = sample

    agree(item, np.zeros((N, 16)), uniform(N, 16))


def test_a_median_filter(agree):
    def item(i, out, image):
        rows, columns = image.shape

        def pixel(row, column):
            return image[min(max(row, 0), rows - 1), min(max(column, 0), columns - 1)]

        for j in range(columns):
            window = []
            for di in range(-1, 2):
                for dj in range(-1, 2):
                    window.append(pixel(i + di, j + dj))
            lowest, *middle, highest = sorted(window)
            out[i, j] = pixel(i, j) if lowest < pixel(i, j) < highest else middle[len(middle) // 2]

    agree(item, np.zeros((N, 7)), uniform(N, 7))


@dataclass(frozen=True)
class Belief:
    mean: np.ndarray
    covariance: np.ndarray

    def predicted(self, motion, noise):
        return Belief(motion @ self.mean, motion @ self.covariance @ motion.T + noise * np.eye(2))

    def corrected(self, position, noise):
        gain = self.covariance[:, 0] / (self.covariance[0, 0] + noise)
        after = replace(self, mean=self.mean + gain * (position - self.mean[0]))
        return replace(after, covariance=self.covariance - np.outer(gain, self.covariance[0]))


def test_a_kalman_filter(agree):
    def item(i, out, readings):
        belief = Belief(np.zeros(2), np.eye(2))
        motion = np.array([[1.0, 0.1], [0.0, 1.0]])
        for reading in readings[i]:
            belief = belief.predicted(motion, 0.01).corrected(reading, noise=0.2)
        out[i] = belief.mean

    agree(item, np.zeros((N, 2)), uniform(N, 10))


# Statistics


@dataclass
class Moments:
    count: int = 0
    mean: float = 0.0
    squares: float = 0.0

    def add(self, value):
        self.count += 1
        step = value - self.mean
        self.mean += step / self.count
        self.squares += step * (value - self.mean)

    @property
    def variance(self):
        return self.squares / (self.count - 1) if self.count > 1 else math.inf


def test_welchs_t_statistic(agree):
    def item(i, out, samples, treated):
        control, treatment = Moments(), Moments()
        for value, is_treated in zip(samples[i], treated, strict=True):
            group = treatment if is_treated else control
            group.add(value)
        error = math.sqrt(sum(each.variance / each.count for each in (control, treatment)))
        out[i] = (treatment.mean - control.mean) / error

    agree(item, np.zeros(N), uniform(N, 20), uniform(20) > 0.5)


def test_a_metropolis_chain(agree):
    densities = (lambda x: math.exp(-x * x / 2), lambda x: 1 / (1 + x * x), lambda x: math.exp(-abs(x)))

    def item(i, out, steps):
        seed = 12345 + i

        def draw():
            nonlocal seed
            seed = seed * 48271 % 2147483647
            return seed / 2147483647

        density = densities[i % len(densities)]
        x, bins = 0.0, [0] * 4
        for _ in range(steps):
            proposal = x + sum(draw() for _ in range(3)) - 1.5
            if draw() * density(x) < density(proposal):
                x = proposal
            bins[min(int(abs(x) * 2), 3)] += 1
        out[i] = [*reversed(bins), math.prod(map(operator.truth, bins))]

    agree(item, np.zeros((N, 5), np.int64), 50)
