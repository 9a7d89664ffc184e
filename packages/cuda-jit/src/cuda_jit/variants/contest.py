"""Finds the fastest of a few schedules from the times of a program's own launches.

Those times are not those of a benchmark: they follow the data, drift, and suffer from other work. So the
contenders run in *rounds*, and only the times of one round are compared. A round has a shuffled order, which
no period of the program can match, and then its mirror image, which cancels drift and alternating launches:

    B A C C A B    C B A A B C    ...
"""

import math
import random
import statistics
from collections.abc import Sequence
from typing import NamedTuple

from cuda_jit.cache.findings import PLAIN, Result

MARGIN = 1.02  # a schedule that is not faster by this much ties with the plain variant, and loses
SIGNIFICANCE = 2.2  # in standard deviations of a fair coin's count of wins: five wins of five reach it
CLEAR_RATIO = 0.75  # of two totals: noise seldom makes up so much
MOST_ROUNDS = 24
MOST_SECONDS, FEWEST_ROUNDS = 0.3, 3  # two contenders that have run this long are judged on what is known
TRIAL_SECONDS, ROUNDS_IN_A_TRIAL = 0.03, 5
RECENT_LAUNCHES = 48
MOST_MISSES = 8  # launches that a contender's own facts did not admit

# A contender is dropped at once if its best time is far over another's worst.
FAR = 2.0
VERY_FAR, LONGER_THAN_ANY_WARM_UP = 8.0, 0.02  # with both, one launch is proof enough
NEAR, STEADY, LONG_SECONDS = 1.05, 1.02, 0.01  # between long launches that hardly vary, little is far
WITNESS_LAUNCHES, WITNESS_SECONDS = 6, 0.05  # either shows how much the other's times vary

_TICK = 1e-7  # stands for a time that the clock cannot tell from nothing


class _Entrant:
    def __init__(self, schedule: str) -> None:
        self.handicap = 1.0 if schedule == PLAIN else MARGIN
        self.times: list[float] = []
        self.by_round: dict[int, list[float]] = {}
        self.trials: list[int] = []  # in which it was timed
        self.misses = 0

    @property
    def typical(self) -> float:
        return statistics.median_low(self.times[-RECENT_LAUNCHES:]) if self.times else 0.0

    @property
    def worst(self) -> float:
        """Of its recent times, leaving out its first launch and the odd disturbed one."""
        recent = sorted(self.times[1:][-RECENT_LAUNCHES:] or self.times)
        return recent[-1 - len(recent) // 16]

    @property
    def is_witness(self) -> bool:
        return len(self.times) >= WITNESS_LAUNCHES or (
            len(self.times) >= 2 and sum(self.times) >= WITNESS_SECONDS
        )

    @property
    def is_long_and_steady(self) -> bool:
        best = min(self.times)
        return len(self.times) >= 2 and best > LONG_SECONDS and max(self.times) < STEADY * best

    def paired_with(self, other: "_Entrant") -> list[tuple[float, float]]:
        """The mean times of the two, in each round that both ran."""
        rounds = [each for each in self.by_round if each in other.by_round]
        return [
            (statistics.fmean(self.by_round[each]), statistics.fmean(other.by_round[each])) for each in rounds
        ]

    def ratio_to(self, other: "_Entrant") -> float:
        """Its time over the other's. Both must have been timed."""
        pairs = self.paired_with(other) or [(self.typical, other.typical)]
        return math.exp(statistics.median(math.log(own / others) for own, others in pairs))

    def seems_far_behind(self, other: "_Entrant") -> bool:
        """Only if the two were timed in the same phase of the program."""
        if not (self.times and other.times) or self.trials[-1] < other.trials[0]:
            return False
        best = min(self.times)
        if len(self.times) == 1:
            return best > VERY_FAR * other.worst and best - other.worst > LONGER_THAN_ANY_WARM_UP
        return best > (NEAR if self.is_long_and_steady and other.is_long_and_steady else FAR) * other.worst


def _total(times: Sequence[float]) -> float:
    """Without the longest, which may be a first launch or a disturbed one."""
    return sum(times) - max(times) if len(times) > 1 else times[0]


class _Score(NamedTuple):
    """Of one contender against another, with their handicaps."""

    rounds: int
    wins: int
    ratio: float  # of their total times: winning most rounds is no use, if the others are the long ones

    @property
    def is_certain(self) -> bool:
        return self.ratio < 1 and self.wins - self.rounds / 2 >= SIGNIFICANCE * math.sqrt(self.rounds) / 2

    @property
    def is_likely(self) -> bool:
        return self.ratio < CLEAR_RATIO or (self.ratio < 1 and 3 * self.wins >= 2 * self.rounds)


def _score(first: _Entrant, second: _Entrant) -> _Score:
    pairs = [(own * first.handicap, others * second.handicap) for own, others in first.paired_with(second)]
    ratio = _total([own for own, _ in pairs]) / _total([others for _, others in pairs])
    return _Score(len(pairs), sum(own < others for own, others in pairs), ratio)


class Contest:
    def __init__(self, seed: int = 0) -> None:
        self.alive: list[str] = []
        self.leader = PLAIN  # the one to run meanwhile; at first, the first to enter
        self._entrants: dict[str, _Entrant] = {}
        self._rounds: list[int | None] = []  # of each launch in the plan
        self._round_count = self._trial_count = 0
        self._shuffler = random.Random(seed)

    def enter(self, schedule: str) -> None:
        if not self.alive:
            self.leader = schedule
        self.alive.append(schedule)
        self._entrants[schedule] = _Entrant(schedule)

    def seconds_of(self, schedule: str) -> float:
        """0 until it has been timed."""
        return self._entrants[schedule].typical

    def plan(self) -> list[str]:
        """Who runs each of the next launches. `record` takes their times."""
        leader = self._entrants[self.leader]
        # One that seems hopeless rests, until a faster one has run often enough to prove that.
        running = [each for each in self.alive if each == self.leader or not self._far_ahead_of(each)]
        # A newcomer gets one launch at a time, until it is known not to be hopeless.
        is_mirrored = len(running) > 1 and all(len(self._entrants[each].times) >= 2 for each in running)
        repeats = 1
        if is_mirrored:
            round_seconds = 2 * sum(map(self.seconds_of, running))
            repeats = max(1, min(ROUNDS_IN_A_TRIAL, int(TRIAL_SECONDS / round_seconds)))
        order: list[str] = []
        self._rounds = []
        for _ in range(repeats):
            shuffled = self._shuffler.sample(running, len(running))
            turns = shuffled + shuffled[::-1] if is_mirrored else shuffled
            self._round_count += 1
            order += turns
            self._rounds += [self._round_count] * len(turns)
        if leader.times and not leader.is_witness:
            affordable = int(WITNESS_SECONDS / leader.typical)
            extra = max(0, min(affordable, WITNESS_LAUNCHES - len(leader.times) - order.count(self.leader)))
            order += [self.leader] * extra
            self._rounds += [None] * extra
        return order

    def record(self, order: Sequence[str], seconds: Sequence[float]) -> None:
        """NaN stands for a launch that the contender did not admit, and infinity for one that it failed."""
        self._trial_count += 1
        for schedule, round_number, time in zip(order, self._rounds, seconds, strict=True):
            entrant = self._entrants[schedule]
            if math.isfinite(time):
                entrant.times.append(max(time, _TICK))
                entrant.trials.append(self._trial_count)
                if round_number is not None:
                    entrant.by_round.setdefault(round_number, []).append(entrant.times[-1])
            else:
                entrant.misses += 1 if math.isnan(time) else MOST_MISSES
        for schedule in [each for each in self.alive if self._is_unfit(each)]:
            self._drop(schedule)
        self._choose_leader()
        for schedule in list(self.alive):
            if schedule != self.leader and any(other.is_witness for other in self._far_ahead_of(schedule)):
                self._drop(schedule)
        for schedule in list(self.alive):
            is_challenger = schedule in self.alive and schedule != self.leader
            if is_challenger and (loser := self._loser(schedule, self.leader)) is not None:
                self._drop(loser)

    def results(self) -> dict[str, Result]:
        """Of all that were timed."""
        plain = self._entrants.get(PLAIN)
        return {
            schedule: Result(entrant.typical, plain.ratio_to(entrant) if plain and plain.times else 0.0)
            for schedule, entrant in self._entrants.items()
            if entrant.times
        }

    def _far_ahead_of(self, schedule: str) -> list[_Entrant]:
        others = (self._entrants[each] for each in self.alive)
        return list(filter(self._entrants[schedule].seems_far_behind, others))

    def _is_unfit(self, schedule: str) -> bool:
        entrant = self._entrants[schedule]
        is_last_resort = schedule == PLAIN and len(self.alive) == 1
        return entrant.misses >= MOST_MISSES and not is_last_resort

    def _drop(self, schedule: str) -> None:
        self.alive.remove(schedule)
        if not self.alive and PLAIN in self._entrants:  # it had lost to one that has now failed
            self.alive.append(PLAIN)
        if schedule == self.leader and self.alive:
            self.leader = self.alive[0]
            self._choose_leader()

    def _choose_leader(self) -> None:
        for schedule in self.alive:
            entrant, leader = self._entrants[schedule], self._entrants[self.leader]
            if entrant.times and (
                not leader.times or entrant.ratio_to(leader) * entrant.handicap < leader.handicap
            ):
                self.leader = schedule

    def _loser(self, challenger: str, leader: str) -> str | None:
        """One of the two, if that much is known."""
        behind, ahead = self._entrants[challenger], self._entrants[leader]
        if not (pairs := ahead.paired_with(behind)):
            return None
        score = _score(ahead, behind)
        if score.is_certain:
            return challenger
        has_run_long = score.rounds >= FEWEST_ROUNDS and sum(map(sum, pairs)) >= MOST_SECONDS
        if score.rounds < MOST_ROUNDS and not has_run_long:
            return None
        if leader == PLAIN:
            return leader if _score(behind, ahead).is_likely else challenger
        has_won = score.is_likely if challenger == PLAIN else score.ratio <= 1
        return challenger if has_won else leader
