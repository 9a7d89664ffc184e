"""The choice among schedules, given scripted times. Each case runs with many seeds."""

import itertools
import math
import random
from collections import Counter

import pytest

from cuda_jit.variants.contest import Contest

SEEDS = range(40)


def play(costs, weather, seed):
    """Gives the winner, and the launches of each. `weather` multiplies the time of the n-th launch."""
    contest, chance = Contest(seed), random.Random(seed + 1000)
    clock, launches = itertools.count(seed), Counter()
    for schedule in chance.sample(list(costs), len(costs)):
        contest.enter(schedule)
    while len(contest.alive) > 1:
        order, seconds = contest.plan(), []
        for schedule in order:
            warm_up = 0 if launches[schedule] else 3e-3
            launches[schedule] += 1
            seconds.append(costs[schedule] * weather(next(clock), chance) + warm_up)
        contest.record(order, seconds)
        assert launches.total() < 400
    return contest.leader, launches


WEATHERS = {
    "steady": lambda n, chance: 1,
    "noisy": lambda n, chance: chance.uniform(0.85, 1.15),
    "disturbed": lambda n, chance: 6 if chance.random() < 0.05 else 1,
    "converging": lambda n, chance: 0.97**n,
    "growing": lambda n, chance: 1 + n / 10,
    "red and black": lambda n, chance: (1, 3)[n % 2],
    "period of the contenders": lambda n, chance: (1, 1, 1, 2)[n % 4],
}


@pytest.mark.parametrize("weather", WEATHERS)
@pytest.mark.parametrize("seconds", [1e-5, 1e-3])
def test_the_fastest_wins(weather, seconds):
    costs = {"": 2 * seconds, "slow": 5 * seconds, "good": 1.6 * seconds, "best": seconds}
    winners = Counter(play(costs, WEATHERS[weather], seed)[0] for seed in SEEDS)
    assert winners["best"] >= 0.9 * len(SEEDS)
    assert not winners["slow"]


@pytest.mark.parametrize("weather", WEATHERS)
def test_a_slower_schedule_does_not_beat_the_plain_variant(weather):
    costs = {"": 1e-4, "one": 1.15e-4, "other": 1.5e-4}
    assert {play(costs, WEATHERS[weather], seed)[0] for seed in SEEDS} == {""}


@pytest.mark.parametrize(("cost", "winner"), [(1, ""), (0.99, ""), (0.96, "close")])
def test_the_plain_variant_wins_ties(cost, winner):
    assert {play({"": 1e-3, "close": cost * 1e-3}, WEATHERS["steady"], seed)[0] for seed in SEEDS} == {winner}


@pytest.mark.parametrize(("slow", "most"), [(0.2, 1), (3e-3, 2)])
def test_one_that_is_far_slower_gets_one_or_two_launches(slow, most):
    for seed in SEEDS:
        winner, launches = play({"": 1e-3, "slow": slow}, WEATHERS["noisy"], seed)
        assert (winner, launches["slow"]) == ("", most)


@pytest.mark.parametrize(("weather", "most"), [("steady", 8), ("noisy", 12)])
def test_long_launches_are_judged_in_a_few_rounds(weather, most):
    winner, launches = play({"": 0.5, "one": 0.3, "other": 0.45}, WEATHERS[weather], 0)
    assert winner == "one"
    assert launches.total() <= most


def test_winning_the_light_launches_does_not_make_up_for_the_heavy_ones():
    contest, launches = Contest(), itertools.count()
    contest.enter("light")
    contest.enter("")
    while len(contest.alive) > 1:
        order = contest.plan()
        is_heavy = [next(launches) % 10 < 2 for _ in order]
        times = {"": (1e-4, 1e-3), "light": (0.8e-4, 3e-3)}
        contest.record(order, [times[each][heavy] for each, heavy in zip(order, is_heavy, strict=True)])
    assert contest.leader == ""


@pytest.mark.parametrize("time", [math.nan, math.inf])
def test_one_that_cannot_run_is_dropped(time):
    contest = Contest()
    contest.enter("unfit")
    contest.enter("")
    for _ in range(8):
        order = contest.plan()
        contest.record(order, [time if schedule else 1e-3 for schedule in order])
    assert (contest.alive, contest.leader) == ([""], "")
