"""Finds out what an option would do for a kernel that lacks it, by trying it."""

from collections.abc import Sequence

from cuda_codegen.pipeline import compiler
from cuda_codegen.source.function import Source
from cuda_codegen.variants.program import Program
from cuda_codegen.variants.sizes import LaunchSizes

_WIDENED = ": float32 is widened to float64"


def spared_by_numpy_rules(
    source: Source, program: Program, args: Sequence[object], launch: LaunchSizes
) -> list[str]:
    """The places where float32 becomes float64, and would not if every function had `promotion="numpy"`.

    `args` tell Python's own numbers from NumPy's.
    """
    widenings = [note for note in program.notes if _WIDENED in note]
    remaining = compiler.notes_under_numpy_rules(source, args, launch) if widenings else None
    if remaining is None:
        return []
    return [note.partition(_WIDENED)[0] for note in widenings if note not in remaining]
