"""Chooses whose words report a kernel that neither front end compiles.

Numba's say the most about an ordinary mistake. But it may have stopped at something that only it lacks, and
then the reason for which ours gave up is what the user needs to know.
"""

import contextlib
from collections.abc import Callable, Collection, Iterator
from typing import Self

from cuda_codegen.errors import ResourceError
from cuda_codegen.source.text import NoSource
from cuda_codegen.support import services
from cuda_codegen.support.boundary import wants_traceback
from cuda_codegen.support.messages import MAX_LINES, Place, message_lines, wants_numbas_words


class Reason(str):
    """Why our front end did not compile a function, in the words that `explain()` shows."""

    error: Exception
    compiled_lines: Collection[tuple[str, int]]  # the files and lines that it had reached

    def __new__(cls, error: Exception, compiled_lines: Collection[tuple[str, int]] = ()) -> Self:
        places = _places(error)
        reason = super().__new__(cls, f"{places[0].file}:{places[0].line}: {error}" if places else str(error))
        reason.error, reason.compiled_lines = error, compiled_lines
        return reason


def _places(error: Exception) -> list[Place]:
    return [Place(place.file, place.line, place.function) for place in getattr(error, "places", ())]


def _typing_error(what: str, places: list[Place], fix: str, cause: Exception) -> Exception:
    error = services.numba_target.typing_error("\n".join(message_lines(what, places, fix)))
    error.__cause__ = cause if wants_traceback() else None
    error.__suppress_context__ = True
    vars(error)["_is_shortened"] = True
    return error


def in_our_words(error: Exception) -> Exception:
    """The error that the user sees for a KindError."""
    places = _places(error)
    worded = _typing_error(str(error), places, getattr(error, "fix", ""), error)
    vars(worded)["_refused_at"] = places
    return worded


def _quotation(by_numba: Callable[[], object], place: Place) -> list[str]:
    """Numba's own words, if it finds a mistake on the same line."""
    try:
        by_numba()
    except Exception as error:
        is_same = any(stop[:2] == place[:2] for stop in getattr(error, "_places", ())[:1])
        if is_same and not getattr(error, "_only_numba_lacks", False):
            return list(getattr(error, "_quotation", ()))
    return []


@contextlib.contextmanager
def quoting(by_numba: Callable[[], object]) -> Iterator[None]:
    """Adds Numba's words to a refusal by our front end, in a program that wants them."""
    try:
        yield
    except Exception as refusal:
        if wants_numbas_words() and (places := getattr(refusal, "_refused_at", None)):
            lines = [*str(refusal).splitlines(), *_quotation(by_numba, places[0])]
            message = "\n".join(lines[:MAX_LINES])
            refusal.args = (message,)
            vars(refusal)["msg"] = message
        raise


def lacking(option: str, reason: str) -> Exception:
    """For code with an option that Numba's front end lacks, on which ours has given up for this reason."""
    from cuda_codegen.semantics.data import KindError

    cause = reason.error if isinstance(reason, Reason) else Exception(reason)
    if isinstance(cause, KindError):
        error = in_our_words(cause)
    else:
        what = f"{option} needs our own front end, but this has to go through Numba's: {cause}"
        error = _typing_error(what, _places(cause), getattr(cause, "fix", ""), cause)
    vars(error)["_places"] = _places(cause)
    return error


def _stopped_at_what_ours_has(reason: Reason, numbas: Exception) -> bool:
    from cuda_codegen.frontend.errors import Declined

    ours, theirs = _places(reason.error), getattr(numbas, "_places", None)
    if getattr(numbas, "_only_numba_lacks", False) or getattr(reason.error, "is_beyond_numba", False):
        return True
    if isinstance(reason.error, Declined | NoSource) and "needs to allocate memory" in str(numbas):
        return True
    if str(numbas).startswith("Cannot bind") and "does not fit" in reason:
        return True
    if not theirs:  # it could not even take the arguments
        return bool(ours) and isinstance(numbas, services.numba_target.error_class())
    stop = theirs[0][:2]
    return stop in reason.compiled_lines and all(place[:2] != stop for place in ours)


def is_report(error: Exception) -> bool:
    """Whether Numba's front end refused the program, as opposed to a fault or a user's own exception."""
    return hasattr(error, "_is_shortened") or isinstance(error, services.numba_target.error_class())


def needs_launch(error: Exception) -> bool:
    """Whether a compile for a signature failed for want of a size that a launch would give."""
    return hasattr(error, "_needs_launch")


def reported(reason: str, numbas: Exception) -> Exception:
    """`numbas` is what Numba's front end raised after ours had given up for this reason."""
    from cuda_codegen.semantics.data import NeedsLaunch

    error = _in_better_words(reason, numbas)
    if isinstance(reason, Reason) and isinstance(reason.error, NeedsLaunch):
        vars(error)["_needs_launch"] = True
    return error


def _in_better_words(reason: str, numbas: Exception) -> Exception:
    from cuda_codegen.semantics.data import KindError

    if not isinstance(reason, Reason) or not is_report(numbas):
        return numbas
    if isinstance(reason.error, ResourceError):
        return numbas if isinstance(numbas, ResourceError) else reason.error
    if not _stopped_at_what_ours_has(reason, numbas):
        return numbas
    if isinstance(reason.error, KindError):
        return in_our_words(reason.error)
    where = "".join(f" (line {place.line} of {place.function})" for place in _places(reason.error)[:1])
    why = f"our own front end compiles this, but the kernel has to go through Numba's: {reason.error}{where}"
    return _typing_error(
        str(numbas).partition("\n")[0],
        getattr(numbas, "_places", None) or _places(reason.error),
        f"{getattr(reason.error, 'fix', '') or 'do without one of the two'}; {why}",
        numbas,
    )
