"""Times the choices of a tuned function on the arguments of one call, and leaves no trace in its arrays."""

import functools
import statistics
from collections.abc import Callable, Mapping, Sequence

from cuda_driver import Context
from cuda_jit.checking import CheckError
from cuda_jit.timing.backup import Backup, unrecorded
from cuda_jit.timing.settling import settle
from cuda_jit.timing.stopwatch import seconds_of_calls
from cuda_jit.variants.observing import observed_by

FINALISTS = 4  # only the best get hot variants and schedules, which take far longer to compile
MOST_CALLS, MOST_SECONDS = 15, 0.1  # to time one choice

Choice = Mapping[str, object]
Outcome = float | str  # the seconds of a call, or why the choice was passed over


def _seconds(call: Callable[[], object], context: Context, arguments: Backup, is_final: bool) -> float:
    backup = Backup(context, arguments)

    def repeat() -> None:
        backup.restore()
        call()

    try:
        with observed_by(backup.before_launch):
            call()
        if is_final:
            settle(repeat, context)
        times: list[float] = []
        while len(times) < 2 or (len(times) < MOST_CALLS and sum(times) < MOST_SECONDS):
            backup.restore()
            times.append(seconds_of_calls(call, 1, context))
    finally:
        backup.restore()
    return statistics.median_low(times)


def _outcomes(
    function: Callable[..., object], choices: Sequence[Choice], context: Context, arguments: Backup
) -> tuple[int, list[Outcome]]:
    calls = [functools.partial(function, **choice) for choice in choices]
    seconds: dict[int, float] = {}
    errors: dict[int, Exception] = {}
    for index, call in enumerate(calls):
        try:
            seconds[index] = _seconds(call, context, arguments, is_final=False)
        except CheckError:
            raise  # a fault in the kernel, which another choice would only hide
        except Exception as error:
            errors[index] = error
    if not seconds:
        errors[0].add_note(
            f"All {len(choices)} choices of autotune failed. This was with {dict(choices[0])}."
        )
        raise errors[0]
    finalists = sorted(seconds, key=seconds.__getitem__)[:FINALISTS]
    # The likely winner goes last, so that its variants are the last to make room for others.
    for index in reversed(finalists):
        seconds[index] = _seconds(calls[index], context, arguments, is_final=True)
    reasons = {index: f"{type(error).__name__}: {error}".splitlines()[0] for index, error in errors.items()}
    outcomes: dict[int, Outcome] = {**seconds, **reasons}
    return min(finalists, key=seconds.__getitem__), [outcomes[index] for index in range(len(choices))]


def time_choices(
    function: Callable[..., object], choices: Sequence[Choice], reached: Sequence[object], context: Context
) -> tuple[int, list[Outcome]]:
    """The position of the fastest, and how each did. `reached` holds the arrays that it can write."""
    arguments = Backup(context)
    arguments.save(reached)
    return unrecorded(functools.partial(_outcomes, function, choices, context, arguments))
