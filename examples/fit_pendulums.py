"""Finds a pendulum's length and friction from how it swung. Draws fit.png, which needs Matplotlib."""

import math

import numpy as np
from matplotlib.figure import Figure

from cuda_jit import cuda

RELEASES, STEPS, TICK = 256, 30, 0.05
TRUTH = np.array([1.3, 0.25])  # the length and the friction


@cuda.jit
def swing(angle, speed, model):
    i = cuda.grid(1)
    length, friction = model[0], model[1]
    speed[i] -= TICK * (9.81 / length * math.sin(angle[i]) + friction * speed[i])
    angle[i] += TICK * speed[i]


@cuda.jit
def add_error(loss, angle, seen):
    i = cuda.grid(1)
    cuda.atomic.add(loss, 0, (angle[i] - seen[i]) ** 2 / (RELEASES * STEPS))


def simulate(model):
    """Releases the pendulum from many angles, and yields all of them after each step."""
    angle, speed = cuda.to_device(np.linspace(0.1, 2.5, RELEASES)), cuda.zeros(RELEASES)
    for _ in range(STEPS):
        swing[RELEASES // 128, 128](angle, speed, model)
        yield angle


def loss_and_gradient(guess):
    model, loss = cuda.to_device(guess), cuda.zeros(1)
    with cuda.Tape() as tape:
        for angle, seen in zip(simulate(model), observed, strict=True):
            add_error[RELEASES // 128, 128](loss, angle, seen)
    return loss[0], tape.gradient(loss, model).copy_to_host()


observed = [angle.copy() for angle in simulate(cuda.to_device(TRUTH))]
guess, momentum, losses = np.array([1.0, 0.6]), np.zeros(2), []
for iteration in range(40):
    loss, gradient = loss_and_gradient(guess)
    momentum = 0.6 * momentum - 0.5 * gradient
    guess = guess + momentum
    losses.append(loss)
    if iteration % 10 == 0:
        print(f"iteration {iteration}: loss {loss:.2e}, length {guess[0]:.4f}, friction {guess[1]:.4f}")
np.testing.assert_allclose(guess, TRUTH, rtol=1e-3)

figure = Figure(figsize=(6, 4), layout="constrained")
axes = figure.subplots()
axes.semilogy(losses)
axes.set(xlabel="Iteration", ylabel="Mean squared error of the angle", title="Fitting a pendulum")
figure.savefig("fit.png")
print(
    f"found the length {guess[0]:.3f} and the friction {guess[1]:.3f}, on: {cuda.get_current_device().name}"
)
