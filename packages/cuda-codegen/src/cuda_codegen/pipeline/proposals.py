"""Which schedules to try for a Program and the facts of a hot launch."""

from cuda_codegen.analysis.intervals import Facts
from cuda_codegen.support.collector import collector_paused
from cuda_codegen.support.forking import forks_held
from cuda_codegen.variants.program import Program
from cuda_codegen.variants.schedule import Machine, Proposal, Remark


@forks_held()
@collector_paused()
def propose(program: Program, facts: Facts, machine: Machine, forced: bool = False) -> Proposal:
    """The schedules worth timing for these facts; with `forced`, every legal kind, at any size."""
    from cuda_codegen.analysis.launch import Launch
    from cuda_codegen.passes import merge_blocks
    from cuda_codegen.pipeline.building import flattened
    from cuda_codegen.transforms.schedules.model.proposing import proposal_for

    launch = Launch(program.parameters, facts)
    if program.modules or program.tiles or not program.relevant or not all(launch.grid + launch.block):
        return Proposal([], [])
    if module := program.structured():
        proposal = proposal_for(module, launch, machine, program.options["fastmath"], forced)
    else:
        remark = Remark(
            "", 0, "threads cannot be rescheduled, because Numba's front end compiled some of the code"
        )
        proposal = Proposal([], [remark])
    is_worth_it = forced or (merge_blocks.is_large(launch) and "privatize" not in "".join(proposal.schedules))
    if is_worth_it and merge_blocks.may_merge(flattened(program), launch, set(program.foreign)):
        proposal.schedules.append(merge_blocks.NAME)
    if not (forced or machine.multiprocessors):
        proposal.schedules.insert(0, "simd")
    return proposal
