"""Runs our front end on a kernel once more, to tell its author something about it."""

import linecache
from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

from cuda_codegen.pipeline import compiler
from cuda_codegen.source.function import Source
from cuda_codegen.variants.program import Program
from cuda_codegen.variants.sizes import LaunchSizes

if TYPE_CHECKING:
    from cuda_codegen.frontend.entry_points.lowered import Lowered
    from cuda_codegen.frontend.rules import Inherited
    from cuda_codegen.pipeline.fallback import AskNumba

_WIDENED = " is widened to float64"


def _lowered(
    source: Source, args: Sequence[object], launch: LaunchSizes, trial: "Inherited"
) -> "Lowered | None":
    """None if our front end does not compile the kernel so."""
    from cuda_codegen.frontend import rules
    from cuda_codegen.frontend.entry_points import kernels
    from cuda_codegen.semantics.data import Refusal

    def attempt(fallback: "AskNumba") -> "Lowered | None":
        token = rules.inherited.set(trial)
        try:
            return kernels.lower_kernel(source, args, fallback, launch)
        except Refusal:
            return None
        finally:
            rules.inherited.reset(token)

    with source.compiling():
        found = compiler.try_ours(attempt, is_last_resort=True)
    return None if isinstance(found, str) else found


def spared_by_numpy_rules(
    source: Source, program: Program, args: Sequence[object], launch: LaunchSizes
) -> list[str]:
    """Where a narrow float becomes float64, and would not if every function had `promotion="numpy"`.

    `args` tell Python's own numbers from NumPy's.
    """
    if not (widenings := [note for note in program.notes if _WIDENED in note]):
        return []
    from cuda_codegen.frontend.rules import Inherited

    lowered = _lowered(source, args, launch, Inherited(numpy_rules=True))
    remaining = lowered.needs.notes if lowered else widenings
    return [note.partition(_WIDENED)[0].rpartition(": ")[0] for note in widenings if note not in remaining]


def assigned_types(source: Source, args: Sequence[object], launch: LaunchSizes) -> str:
    """Each line of the kernel and its callees that assigns variables, with their types."""
    from cuda_codegen.frontend.rules import Assignments, Inherited

    assignments = Assignments()
    _lowered(source, args, launch, Inherited(assignments=assignments))
    by_line: dict[tuple[str, int], dict[str, None]] = defaultdict(dict)
    for (place, name), kind in assignments.kinds.items():
        by_line[place.file, place.line][f"#   {name} :: {kind.general}"] = None
    lines = []
    for (file, line), variables in sorted(by_line.items()):
        lines += [f"# {file}:{line}", linecache.getline(file, line).rstrip(), *variables]
    return "\n".join(lines)
