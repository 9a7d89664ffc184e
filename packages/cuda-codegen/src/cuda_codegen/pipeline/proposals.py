"""Which schedules to try for a Program and the facts of a hot launch."""

from cuda_codegen.analysis.intervals import Facts
from cuda_codegen.support.forking import forks_held
from cuda_codegen.variants.program import Program
from cuda_codegen.variants.schedule import Machine, Proposal


@forks_held()
def propose(program: Program, facts: Facts, machine: Machine, forced: bool = False) -> Proposal:
    """With `forced`, it gives every legal kind of schedule, however small the launch."""
    from cuda_codegen.analysis.launch import Launch
    from cuda_codegen.passes import merge_blocks
    from cuda_codegen.pipeline.building import flattened

    launch = Launch(program.parameters, facts)
    if program.modules or not program.relevant:
        return Proposal([], [])
    merges = merge_blocks.may_merge(flattened(program), launch, set(program.foreign))
    return Proposal([merge_blocks.NAME] if merges and (forced or merge_blocks.is_large(launch)) else [], [])
