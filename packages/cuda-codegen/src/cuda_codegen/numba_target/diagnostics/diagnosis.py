"""What is said about a mistake."""

from typing import NamedTuple


class Diagnosis(NamedTuple):
    what: str
    fix: str = ""
