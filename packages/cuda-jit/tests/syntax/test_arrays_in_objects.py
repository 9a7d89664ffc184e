"""Arrays that lists, structs and closures hold keep NumPy's sharing, from one turn of a loop to the next."""

from dataclasses import dataclass, field

import numpy as np
import pytest

X = np.arange(12.0).reshape(4, 3) - 4


@dataclass
class Walker:
    place: np.ndarray
    trail: list = field(default_factory=lambda: [np.zeros(3), np.zeros(3)])

    def step(self, by):
        self.trail = [self.trail[1], self.place]
        self.place = self.place + by


def a_trail_of_earlier_turns(i, out, x):
    walker = Walker(x[i].copy())
    for k in range(i + 1):
        walker.step(x[k] * 2)
        walker.trail[0] += 1
    out[i] = walker.place + 10 * walker.trail[0] + 100 * walker.trail[1]


def two_walkers_that_may_be_one(i, out, x):
    a, b = Walker(np.ones(3)), Walker(x[i] * 3)
    for k in range(4):
        chosen = a if x[k, 0] < i else b
        chosen.step(x[k])
        chosen.place *= 0.5
    out[i] = a.place - b.place + a.trail[1] * b.trail[0]


def closures_keep_their_own_arrays(i, out, x):
    def shifted(by):
        offset = by * 2
        return lambda v: v + offset

    last = shifted(x[0])
    for k in range(i + 1):
        present = shifted(x[k] + 1)
        out[i] += last(present(x[i]))
        last = present


def rows_in_a_list_are_views(i, out, x):
    own = x.copy()
    rows = [own[k] for k in range(3)]
    rows[i % 3] *= 2
    best = max(rows, key=np.linalg.norm)
    best += 1
    out[i] = sum(rows) + np.array([row @ row for row in own[:3]])


@pytest.mark.parametrize(
    "item",
    [
        a_trail_of_earlier_turns,
        two_walkers_that_may_be_one,
        closures_keep_their_own_arrays,
        rows_in_a_list_are_views,
    ],
)
def test_as_in_python(agree, item):
    agree(item, np.zeros((4, 3)), X)
