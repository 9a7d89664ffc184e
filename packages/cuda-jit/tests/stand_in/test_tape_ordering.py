"""What a tape copies and launches is ordered with the program's own work, and the host does not wait."""

import math

from cuda_jit import cuda

MACHINES = ["one_gpu"]


@cuda.jit
def squash(values, scale):
    values[cuda.grid(1)] = math.tanh(values[cuda.grid(1)] * scale[0])


def test_a_saved_copy_and_an_adjoint_follow_a_side_stream(driver):
    side, values, scale, seed = driver.side_stream(), *(cuda.device_array(32) for _ in range(3))
    produced = driver.work_on(side)
    with cuda.Tape() as tape:
        squash[1, 32, side](values, scale)
    copied, launched = driver.last() - 1, driver.last()
    assert copied > produced and driver.precedes(produced, copied) and driver.precedes(copied, launched)
    tape.gradient(values, [values, scale], seed)
    last = driver.last()
    after = driver.work_on(side)
    assert last > launched and not driver.is_done(last)
    assert all(
        driver.precedes(launched, step) and driver.precedes(step, after)
        for step in range(launched + 1, last + 1)
    )


def test_a_copy_after_the_tape_precedes_the_adjoint(driver):
    values, scale, seed = (cuda.device_array(32) for _ in range(3))
    with cuda.Tape() as tape:
        squash[1, 32](values, scale)
    before = driver.last()
    driver.bump[1, 1, driver.side_stream()](scale)
    copied = driver.last() - 1
    assert copied > before and driver.precedes(copied, copied + 1)
    tape.gradient(values, scale, seed)
    assert driver.precedes(copied, driver.last())
