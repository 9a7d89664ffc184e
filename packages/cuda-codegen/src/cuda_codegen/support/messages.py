"""The form of a compile error, from either front end: what is wrong, where, and the fix."""

import linecache
import sys
import textwrap
from collections.abc import Iterable, Sequence
from typing import NamedTuple

MAX_LINES = 10
_MAX_CALLERS = 5
_MAX_CHARACTERS = 300


class Place(NamedTuple):
    file: str
    line: int
    function: str  # empty if it is not known

    def __str__(self) -> str:
        inside = f", in {self.function}" if self.function else ""
        return f'File "{self.file}", line {self.line}{inside}'

    @property
    def text(self) -> str:
        return linecache.getline(self.file, self.line).strip()[:_MAX_CHARACTERS]


def wants_numbas_words() -> bool:
    """A program that was written for Numba's messages may look for them."""
    return "numba.cuda" in sys.modules


def one_line(text: str) -> str:
    return textwrap.shorten(text, _MAX_CHARACTERS, placeholder=" ...")


def _call(place: Place) -> str:
    return f"  called from {place}: {place.text}" if place.text else f"  called from {place}"


def message_lines(what: str, places: Sequence[Place], fix: str) -> list[str]:
    """The first place is the mistake's own, and its callers follow."""
    lines = [one_line(what)]
    if places:
        lines.append(f"  {places[0]}")
    if places and places[0].text:
        lines.append(f"    {places[0].text}")
    callers = [_call(place) for place in places[1:]]
    if len(callers) > _MAX_CALLERS:
        callers[_MAX_CALLERS - 2 : -1] = [f"  ... through {len(callers) - _MAX_CALLERS + 1} more calls"]
    lines += callers
    if fix:
        lines.append(f"Fix: {one_line(fix)}")
    return lines


def message(what: str, locations: Iterable[tuple[str, int, str, object]], fix: str) -> str:
    """The same, for locations of the IR."""
    places = [Place(file, line, function) for file, line, function, _ in locations]
    return "\n".join(message_lines(what, places, fix))
