"""What is said about a mistake."""

from typing import NamedTuple


class Diagnosis(NamedTuple):
    what: str
    fix: str = ""
    only_numba_lacks: bool = False  # our own front end may well compile the line


def only_in_ours(what: str) -> Diagnosis:
    """For what Numba's front end lacks. pipeline/reporting.py says why ours did not take the kernel."""
    return Diagnosis(
        f"Numba's front end cannot compile {what}", "leave the kernel to our own front end", True
    )
