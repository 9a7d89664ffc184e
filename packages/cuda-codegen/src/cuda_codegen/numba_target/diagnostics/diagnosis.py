"""What is said about a mistake."""

from typing import NamedTuple


class Diagnosis(NamedTuple):
    what: str
    fix: str = ""
    only_numba_lacks: bool = False  # our own front end may well compile the line
