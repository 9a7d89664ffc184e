"""Whether a launch is long enough to repay a compile before it."""

import os
from collections.abc import Mapping

from cuda_codegen.support.forking import forks_held
from cuda_codegen.variants.program import Program
from cuda_codegen.variants.schedule import Machine


@forks_held()
def estimated_seconds(program: Program, measures: Mapping[str, int], machine: Machine) -> float:
    """The time of a launch with no schedule, to within a few times; 0 for tile code and flat code."""
    from cuda_codegen.analysis.work import seconds_of_launch, seconds_on_cpu

    if program.modules or program.tiles or not program.module.entry.structured:
        return 0.0
    if not machine.multiprocessors:
        return seconds_on_cpu(program.module.entry, measures, os.cpu_count() or 1)
    return seconds_of_launch(program.module.entry, measures, machine.multiprocessors)
