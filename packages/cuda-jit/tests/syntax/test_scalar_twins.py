"""Structs, lists and closures leave nothing behind: a kernel has the instructions of its twin in scalars."""

import math
import re
from dataclasses import dataclass

import numpy as np
import pytest

import cuda_codegen
from cuda_jit import cuda


@dataclass
class Vec:
    x: float
    y: float

    def __add__(self, other):
        return Vec(self.x + other.x, self.y + other.y)

    def __mul__(self, factor):
        return Vec(self.x * factor, self.y * factor)


@dataclass
class Body:
    place: Vec
    speed: Vec

    def advance(self, dt):
        self.speed += self.place * -dt
        self.place += self.speed * dt


def orbit(out, x, n):
    i = cuda.grid(1)
    body = Body(Vec(x[i, 0], x[i, 1]), Vec(x[i, 2], x[i, 3]))
    for _ in range(n):
        body.advance(0.125)
    out[i] = body.place.x + body.place.y


def orbit_in_scalars(out, x, n):
    i = cuda.grid(1)
    px, py, vx, vy = x[i, 0], x[i, 1], x[i, 2], x[i, 3]
    for _ in range(n):
        vx, vy = vx + px * -0.125, vy + py * -0.125
        px, py = px + vx * 0.125, py + vy * 0.125
    out[i] = px + py


TAPS = [0.25, 0.375, 0.125]


def delay_line(out, x, n):
    i, window, peak = cuda.grid(1), [0.0] * 3, 0.0
    for k in range(n):
        window = [x[i, k], *window[:-1]]
        peak = max(peak, sum((tap * value for tap, value in zip(TAPS, window, strict=True)), peak))
    out[i] = peak


def delay_line_in_scalars(out, x, n):
    i, a, b, peak = cuda.grid(1), 0.0, 0.0, 0.0
    for k in range(n):
        a, b, c = x[i, k], a, b
        peak = max(peak, peak + 0.25 * a + 0.375 * b + 0.125 * c)
    out[i] = peak


def nearest(out, x, n):
    def hit(k):
        return Vec(math.sqrt(x[i, k]), k * 0.5) if x[i, k] > 1 else None

    i, best = cuda.grid(1), None
    for k in range(n):
        if (found := hit(k)) is not None and (best is None or found.x < best.x):
            best = found
    if best is not None:
        out[i] = best.x + best.y


def nearest_in_scalars(out, x, n):
    i, has_best, distance, where = cuda.grid(1), False, 0.0, 0.0
    for k in range(n):
        if x[i, k] > 1:
            t = math.sqrt(x[i, k])
            if not has_best or t < distance:
                has_best, distance, where = True, t, k * 0.5
    if has_best:
        out[i] = distance + where


def compiled(function):
    kernel, out = cuda.jit(function), np.zeros(8)
    kernel[1, 8](out, np.random.default_rng(0).uniform(0, 2, (8, 4)), 4)
    (program,) = (overload.program for overload in kernel.overloads.values())
    return out, cuda_codegen.ptx_text(program, "sm_90", cuda_codegen.usual_facts(program))


@pytest.mark.parametrize("function", [orbit, delay_line, nearest])
def test_a_kernel_is_no_longer_than_its_twin(function):
    (found, ptx), (expected, twin) = (
        compiled(function),
        compiled(globals()[f"{function.__name__}_in_scalars"]),
    )
    assert found.tobytes() == expected.tobytes()
    counts = [len(re.findall(r"^\t(?!mov)[@a-z].*;$", text, re.MULTILINE)) for text in (ptx, twin)]
    assert ".local" not in ptx
    assert 0 < counts[0] <= 1.05 * counts[1]
