"""What a tape records, saves and gives."""

import gc
import math
import threading

import numpy as np
import pytest

from cuda_jit import cuda
from cuda_jit.gradients import mirrors, saving


@cuda.jit
def square(out, x):
    out[cuda.grid(1)] = x[cuda.grid(1)] ** 2


@cuda.jit
def swing(angle, speed, length):
    i = cuda.grid(1)
    speed[i] -= 0.05 * math.sin(angle[i]) / length[0]
    angle[i] += 0.05 * speed[i]


@cuda.jit
def drift(place, speed):
    place[cuda.grid(1)] += 0.5 * speed[cuda.grid(1)]


def host(arrays):
    return [array.copy_to_host().tolist() for array in arrays]


@pytest.fixture
def saved_bytes(monkeypatch):
    """The size of each copy that a tape makes."""
    sizes, allocate = [], mirrors.allocate

    def noting(shape, dtype, purpose, *order):
        sizes.extend([math.prod(shape) * dtype.itemsize // 8 * 8] if "tape saves" in purpose else [])
        return allocate(shape, dtype, purpose, *order)

    for module in (mirrors, saving):
        monkeypatch.setattr(module, "allocate", noting)
    gc.collect()
    return sizes


@pytest.fixture
def squared():
    x, out = cuda.to_device(np.arange(1.0, 4)), cuda.device_array(3)
    with cuda.Tape() as tape:
        square[1, 3](out, x)
    return tape, out, x


def test_a_simulation_that_overwrites_its_state(check, rng):
    def program(out, angle, speed, length):
        for _ in range(20):
            swing[1, 4](angle, speed, length)
        out.copy_to_device(angle)

    check(program, 4, rng.random(4), rng.random(4), np.array([1.3]))


def test_copies_and_assignments(check, rng):
    def program(out, x):
        x[1:] = x[:-1]
        x[0, ::2] = 7
        out[:] = x[2]
        square[1, 3](out[0], x.T[1].copy()[1:])
        out[1, ::-1] = out[1]

    check(program, (4, 3), rng.normal(size=(4, 3)))


def test_only_what_is_overwritten_and_needed_is_saved(saved_bytes):
    angle, speed, length = (cuda.to_device(np.ones(size)) for size in (4, 5, 1))
    with cuda.Tape():
        for _ in range(3):
            drift[1, 4](angle, speed)
        square[1, 4](cuda.device_array(4), angle)
        square[1, 4](cuda.device_array(4), angle)
        assert saved_bytes == []
        drift[1, 4](angle, speed)
        drift[1, 4](angle, speed)
        assert saved_bytes == [32]
        swing[1, 4](angle, speed, length)
        assert saved_bytes == [32, 32]


@pytest.mark.parametrize("time_first", [True, False])
def test_of_a_history_only_the_steps_that_a_launch_touches_are_saved(check, rng, saved_bytes, time_first):
    @cuda.jit
    def forwards(x, t):
        i = cuda.grid(1)
        x[t + 1][i] = math.sin(x[t, i] * x[t, i - 1])
        x[t + 1, i] *= x[t + 1, i]

    @cuda.jit
    def across(x, t):
        i = cuda.grid(1)
        x[i, t % 12 + 1] = math.sin(x[i, t] * x[i - 1, t])

    def program(out, x):
        for t in range(11):
            (forwards if time_first else across)[1, 12](x, t)
        out[:] = x

    check(program, (12, 12), rng.random((12, 12)))
    assert saved_bytes == [2 * 12 * 8] * 11


OVERWRITES = {
    "launch": lambda x: square[1, 3](x, x),
    "upload": lambda x: x.copy_to_device(np.zeros(3)),
    "item": lambda x: x.__setitem__(1, 9),
    "operator": lambda x: x.__imul__(2),
    "thread": lambda x: (
        thread := threading.Thread(target=square[1, 3], args=(x, x)),
        thread.start(),
        thread.join(),
    ),
}


@pytest.mark.parametrize("way", OVERWRITES)
def test_a_write_after_the_tape_has_ended(way, squared):
    tape, out, x = squared
    OVERWRITES[way](cuda.to_device(np.ones(3)))  # so that the next one takes the native way
    OVERWRITES[way](x)
    written = host([x])
    assert host(tape.gradient(out, [x])) == [[2, 4, 6]]
    assert host([x]) == written != [[1, 2, 3]]


def test_a_graph_after_the_tape_and_under_it(squared):
    tape, out, x = squared
    with cuda.graph() as graph:
        square[1, 3](x, x)
    graph.replay()
    assert host(tape.gradient(out, [x])) == [[2, 4, 6]]
    with cuda.Tape() as tape:
        graph.replay()
    with pytest.raises(cuda.GradientError, match="a graph or a saved kernel"):
        tape.gradient(x, [x])


def test_a_tape_that_is_gone_saves_nothing(saved_bytes):
    x = cuda.to_device(np.ones(3))
    with cuda.Tape() as tape:
        square[1, 3](cuda.device_array(3), x)
    del tape
    x[:] = 0
    assert saved_bytes == []


def test_seeds(squared):
    tape, out, x = squared
    seed = cuda.to_device(np.array([1.0, 0, -1]))
    for given in (seed, [1, 0, -1], seed.astype(np.float32), cuda.to_device(np.array([-1.0, 0, 1]))[::-1]):
        assert host(tape.gradient(out, [x, out], given)) == [[2, 0, -6], [0, 0, 0]]
    assert host([seed, tape.gradient(out, x, 0.5), tape.gradient(x, x, seed)]) == [
        [1, 0, -1],
        [1, 2, 3],
        [1, 0, -1],
    ]
    with pytest.raises(ValueError, match=r"shape \(2,\) does not fit"):
        tape.gradient(out, x, [1, 2])


def test_sources_that_are_views_repeated_or_unused(squared):
    tape, out, x = squared
    unused, empty = cuda.to_device(np.ones((1, 2), np.float32)), cuda.device_array(0)
    found = tape.gradient(out[1:], [x, x[::-2], x, unused, empty])
    assert host(found) == [[0, 4, 6], [6, 0], [0, 4, 6], [[0, 0]], []]
    assert found[0] is not found[2] and found[3].dtype == np.float32


def test_sources_that_are_made_under_the_tape():
    with cuda.Tape() as tape:
        x, place = cuda.to_device(np.array([3.0])), cuda.zeros(1)
        drift[1, 1](place, x)
        between = place * x
        out = (between * between).sum()
    assert host(tape.gradient(out, [x, place])) == [[27], [27]]
    for computed in (between, out):
        with pytest.raises(ValueError, match="Source 0 was computed under the tape"):
            tape.gradient(out, computed)


def test_tapes_within_tapes():
    x, y, z = (cuda.to_device(np.array([3.0])) for _ in range(3))
    with cuda.Tape() as outer:
        square[1, 1](y, x)
        with cuda.Tape() as inner:
            square[1, 1](z, y)
        with pytest.raises(RuntimeError, match="under another tape"):
            inner.gradient(z, y)
    assert host([inner.gradient(z, y), inner.gradient(z, x), outer.gradient(z, x)]) == [[18], [0], [108]]


def test_launches_on_other_streams(rng):
    first, second, values = cuda.stream(), cuda.stream(), rng.random(256)
    x, out = cuda.to_device(values), cuda.device_array(256)
    with cuda.Tape() as tape:
        square[1, 256, first](x, x)
        first.synchronize()
        square[1, 256, second](out, x)
    np.testing.assert_allclose(tape.gradient(out, x).copy_to_host(), 4 * values**3)


def test_a_launch_that_fails_is_not_recorded():
    x, out = cuda.to_device(np.ones(2)), cuda.to_device(np.zeros(2))
    with cuda.Tape() as tape, pytest.raises(cuda.LaunchError):
        square[1, 5000](out, x)
    assert host([tape.gradient(out, x)]) == [[0, 0]]


def test_mistakes(squared):
    tape, out, x = squared
    with pytest.raises(TypeError, match="Source 0 must be an array on the device, not a ndarray"):
        tape.gradient(out, [np.ones(3)])
    with pytest.raises(TypeError, match="Source 1 has the dtype int64"):
        tape.gradient(out, [x, cuda.device_array(1, np.int64)])
    with pytest.raises(TypeError, match="The target must be an array on the device, not a float64"):
        tape.gradient(out[0], x)
    with pytest.raises(RuntimeError, match="records once"), tape:
        pass
    with cuda.Tape() as tape, pytest.raises(RuntimeError, match="after its `with` block"):
        tape.gradient(out, x)


def test_adjoints_come_from_the_disk_cache(run_script, tmp_path):
    script = """
        import os, sys
        sys.stderr = sys.stdout
        @cuda.jit
        def cube(out, x):
            for _ in range(len(x)):
                out[0] *= x[0]
        out, x = cuda.to_device(np.ones(1)), cuda.to_device(np.full(3, 2.0))
        with cuda.Tape() as tape:
            cube[1, 1](out, x)
        print(tape.gradient(out, x).copy_to_host())
    """
    first, second = (run_script(script, CUDA_JIT_LOG="1", CUDA_JIT_CACHE_DIR=str(tmp_path)) for _ in range(2))
    assert (
        first.count("variant for")
        == first.count("variant for host: miss") + first.count("variant for sm")
        == 3
    )
    assert second.count("variant for") == 3 and "variant for" not in "".join(
        line for line in second.splitlines() if "miss" in line
    )
    assert second.endswith("[12.  0.  0.]")


def test_a_loss_can_be_printed():
    with cuda.Tape():
        loss = cuda.full(2, 0.75).sum()
    assert (f"{loss:.2f}", loss.item()) == ("1.50", 1.5)


@pytest.mark.parametrize(("offsets", "shadows"), [([0] * 8, 2), ([0, 0, 1, 1, 0, 0, 1, 1], 7)])
def test_a_finished_shadow_serves_an_array_of_its_size_and_alignment(offsets, shadows, monkeypatch):
    start, weights = np.linspace(0.99, 1.01, 4), np.arange(1.0, 5)
    x = state = cuda.to_device(start)
    seed = cuda.to_device(weights)
    with cuda.Tape() as tape:
        for offset in offsets:
            state, before = cuda.device_array(5)[offset : offset + 4], state
            square[1, 4](state, before)
    purposes, allocate = [], mirrors.allocate
    monkeypatch.setattr(mirrors, "allocate", lambda *given: purposes.append(given[2]) or allocate(*given))
    np.testing.assert_allclose(tape.gradient(state, x, seed).copy_to_host(), weights * 256 * start**255)
    assert purposes == ["a gradient"] * shadows
    assert seed.copy_to_host().tolist() == weights.tolist()
