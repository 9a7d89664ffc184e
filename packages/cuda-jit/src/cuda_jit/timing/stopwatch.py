"""`cuda.timeit`."""

import functools
import statistics
from collections.abc import Callable
from dataclasses import dataclass
from typing import ParamSpec

from cuda_driver import Context
from cuda_jit.timing.settling import context_for, settle
from cuda_jit.variants.explain import duration

_P = ParamSpec("_P")

ROUND_SECONDS = 0.02  # so that the wait at a round's end hardly counts
MOST_CALLS = 100_000  # in a round
MOST_ROUNDS, FEWEST_ROUNDS = 9, 3
MOST_SECONDS = 1.0  # past this, the fewest rounds will do


@dataclass(frozen=True, repr=False)
class Timing:
    """What `cuda.timeit` measured. All times are for one call."""

    rounds: tuple[float, ...]
    """The mean seconds in each round of calls."""
    calls: int
    """The calls in a round."""

    @property
    def seconds(self) -> float:
        """The median of the rounds."""
        return statistics.median(self.rounds)

    def __repr__(self) -> str:
        spread = f"{duration(min(self.rounds))} to {duration(max(self.rounds))}"
        calls = f"{self.calls} call{'' if self.calls == 1 else 's'}"
        return f"{duration(self.seconds)} a call ({spread} in {len(self.rounds)} rounds of {calls})"


def seconds_of_calls(function: Callable[[], object], calls: int, context: Context) -> float:
    """From an idle device until it is idle again, whichever streams the function uses."""
    start, end = context.create_event(), context.create_event()
    context.synchronize()
    start.record()
    for _ in range(calls):
        function()
    context.synchronize()
    end.record()
    end.synchronize()
    return start.elapsed_time(end) / 1000


def timeit(function: Callable[_P, object], /, *args: _P.args, **kwargs: _P.kwargs) -> Timing:
    """The time of `function(*args, **kwargs)` and of the work that it gives the current device.

    The function is called many times: to compile its kernels, to tune them, and then in timed rounds.
    """
    if not callable(function):
        raise TypeError(
            f"timeit takes a function, not {type(function).__name__}: write timeit(lambda: kernel[g, b](x))"
        )
    context, call = context_for("cuda.timeit"), functools.partial(function, *args, **kwargs)
    call()
    settle(call, context)
    calls = 1
    while (seconds := seconds_of_calls(call, calls, context)) < ROUND_SECONDS and calls < MOST_CALLS:
        enough = int(1.2 * calls * ROUND_SECONDS / seconds) + 1 if seconds > 0 else MOST_CALLS
        calls = min(enough, 10 * calls, MOST_CALLS)
    rounds = [seconds]
    while len(rounds) < FEWEST_ROUNDS or (len(rounds) < MOST_ROUNDS and sum(rounds) < MOST_SECONDS):
        rounds.append(seconds_of_calls(call, calls, context))
    return Timing(tuple(each / calls for each in rounds), calls)
