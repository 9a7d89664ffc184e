"""Programs as NumPy's users write them, against the same function run by Python."""

import math

import numpy as np
import pytest

N = 8
GRAVITY = np.array([0.0, 0.0, -9.81])
SOBEL = np.array([[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]], np.float32)


def random(*shape, dtype=float):
    return np.random.default_rng(sum(shape)).uniform(0.5, 2, shape).astype(dtype)


def normalized(v):
    return v / np.linalg.norm(v)


def lorenz(state):
    x, y, z = state
    return np.array([10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z])


def runge_kutta(i, out, starts, dt, steps):
    state = starts[i]
    for _ in range(steps):
        k1 = lorenz(state)
        k2 = lorenz(state + dt / 2 * k1)
        k3 = lorenz(state + dt / 2 * k2)
        k4 = lorenz(state + dt * k3)
        state = state + dt / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
    out[i] = state


def bouncing_verlet(i, path, positions, velocities):
    now = positions[i].copy()
    before = now - 0.1 * velocities[i]
    for step in range(path.shape[1]):
        now, before = 2 * now - before + GRAVITY * 0.1**2, now
        if now[2] < 0:
            now[2], before[2] = -now[2], -before[2]
        path[i, step] = now


def periodic_forces(i, force, position, box):
    force[i] = 0
    for j in range(len(position)):
        d = position[i] - position[j]
        d -= box * np.round(d / box)
        r2 = np.sum(d**2)
        if 0 < r2 < 4:
            force[i] += 24 * (2 / (r2 + 1) ** 7 - 1 / (r2 + 1) ** 4) * d


def corotated_stress(i, stress, rest, points, cells):
    corners = points[cells[i]]
    f = (corners[1:] - corners[0]).T @ np.linalg.inv(rest[i] + 3 * np.eye(3))
    u, _, vt = np.linalg.svd(f)
    volume = np.linalg.det(f)
    stress[i] = 2 * (f - u @ vt) @ f.T + volume * (volume - 1) * np.identity(3)


def rotate_by_quaternion(i, out, quaternions, points):
    q = normalized(quaternions[i])
    w, axis = q[0], q[1:]
    turned = points[i] + 2 * np.cross(axis, np.cross(axis, points[i]) + w * points[i])
    view = np.eye(4)
    view[:3, 3] = [0, 0, -8]
    view[3] = 0, 0, -1, 0
    clip = view @ np.append(turned, 1)
    out[i] = clip[:2] / clip[3]


def shade_nearest_triangle(i, colors, directions, triangles):
    ray, nearest, color = normalized(directions[i]), math.inf, np.zeros(3)
    for a, b, c in triangles:
        t, u, v = np.linalg.solve(np.column_stack([-ray, b - a, c - a]), -a)
        if u >= -1 and v >= -1 and u + v <= 2 and 0 < t < nearest:
            nearest = t
            normal = normalized(np.cross(b - a, c - a))
            if normal @ ray > 0:
                normal = -normal
            color = np.clip(0.1 + np.array([u, v, 1 - u - v]) * max(-normal.dot(ray), 0), 0, 1) ** (1 / 2.2)
    colors[i] = color


def kalman_filter(i, out, readings, dt):
    f = np.eye(4) + dt * np.eye(4, k=2)
    h = np.eye(2, 4)
    x, p = np.zeros(4), np.diag([1.0, 1.0, 10.0, 10.0])
    for z in readings[i]:
        x = f @ x
        p = f @ p @ f.T + 0.01 * np.eye(4)
        gain = p @ h.T @ np.linalg.inv(h @ p @ h.T + 0.5 * np.eye(2))
        x += gain @ (z - h @ x)
        p = (np.eye(4) - gain @ h) @ p
    out[i] = np.concatenate([x, np.sqrt(np.diag(p))])


def edges_and_bilateral(i, out, image, radius):
    y, x = i + radius, radius + 1
    patch = image[y - 1 : y + 2, x - 1 : x + 2]
    window = image[y - radius : y + radius + 1, x - radius : x + radius + 1]
    offsets = np.arange(-radius, radius + 1)
    weights = np.exp(-(offsets[:, None] ** 2 + offsets**2) / 8 - (window - image[y, x]) ** 2)
    edge = math.hypot((patch * SOBEL).sum(), (patch * SOBEL.T).sum())
    out[i] = edge, np.average(window, weights=weights), np.median(patch)


def fit_parabola(i, out, xs, ys):
    design = np.stack([np.ones_like(xs[i]), xs[i], xs[i] ** 2], axis=1)
    coefficients = np.linalg.solve(design.T @ design, design.T @ ys[i])
    residuals = ys[i] - design @ coefficients
    out[i, :3] = coefficients
    out[i, 3] = 1 - residuals.var() / ys[i].var()


def normal_of_neighbours(i, out, cloud, count):
    distances = np.linalg.norm(cloud - cloud[i], axis=1)
    near = cloud[np.argsort(distances)[:count]]
    centred = near - near.mean(axis=0)
    values, vectors = np.linalg.eigh(centred.T @ centred / count)
    normal = vectors[:, 0]
    out[i, :3] = normal * np.sign(normal[np.argmax(np.abs(normal))])
    out[i, 3] = values[0] / values.sum()


def mixture_responsibilities(i, out, points, means, shapes):
    scores = np.empty(len(means))
    for k, mean in enumerate(means):
        factor = np.linalg.cholesky(shapes[k] @ shapes[k].T + np.eye(len(mean)))
        whitened = np.linalg.solve(factor, points[i] - mean)
        scores[k] = -0.5 * whitened @ whitened - np.log(factor.diagonal()).sum()
    weights = np.exp(scores - scores.max())
    weights[weights < 0.3] = 0
    out[i] = np.cumsum(weights / weights.sum())


def spin_precession(i, out, fields):
    bx, by, bz = fields[i]
    hamiltonian = np.array([[bz, bx - 1j * by], [bx + 1j * by, -bz]])
    energies, states = np.linalg.eigh(hamiltonian)
    psi = states @ np.diag(np.exp(-1j * energies)) @ states.conj().T @ np.array([1, 0])
    out[i] = np.abs(psi) ** 2


def eliminate_by_hand(i, out, matrices):
    a = matrices[i] + 3 * np.eye(3)
    for k in range(len(a) - 1):
        a[k + 1 :] -= np.outer(a[k + 1 :, k] / a[k, k], a[k])
    out[i] = np.triu(a)


CELLS = (np.arange(N)[:, None] + [0, 1, 3, 6]) % N
PROGRAMS = {
    runge_kutta: ((3,), random(N, 3), 0.01, 20),
    bouncing_verlet: ((12, 3), random(N, 3), random(N + 1, 3)[:N]),
    periodic_forces: ((2,), random(N, 2), np.array([1.0, 1.25])),
    corotated_stress: ((3, 3), random(N, 3, 3), random(N, 3), CELLS),
    rotate_by_quaternion: ((2,), random(N, 4), random(N, 3)),
    shade_nearest_triangle: ((3,), random(N, 3), random(5, 3, 3)),
    kalman_filter: ((8,), random(N, 6, 2), 0.1),
    edges_and_bilateral: ((3,), random(N + 4, 7), 2),
    fit_parabola: ((4,), random(N, 7), random(N + 1, 7)),
    normal_of_neighbours: ((4,), random(12, 3), 5),
    mixture_responsibilities: ((4,), random(N, 2), random(4, 2), random(4, 2, 2)),
    eliminate_by_hand: ((3, 3), random(N, 3, 3)),
    spin_precession: ((2,), random(N, 3)),
}


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda program: program.__name__)
def test_program_gives_what_python_gives(agree, program):
    shape, *args = PROGRAMS[program]
    agree(program, np.zeros((N, *shape)), *args, tolerance=1e-8, promotion="numpy")


@pytest.mark.parametrize("options", [{}, {"debug": True}], ids=["default", "debug"])
def test_other_options(agree, options):
    shape, *args = PROGRAMS[bouncing_verlet]
    agree(bouncing_verlet, np.zeros((N, *shape)), *args, **options)


def test_float32_stays_float32_and_in_registers(agree):
    starts = random(N, 3, dtype=np.float32)
    kernel = agree(runge_kutta, np.zeros_like(starts), starts, 0.01, 5, tolerance=1e-5, promotion="numpy")
    (ptx,) = kernel.inspect_asm().values()
    assert ".local" not in ptx
    assert "fma.rn.f32" in ptx
    assert "fma.rn.f64" not in ptx
