"""What has been learnt of the launches with one set of hot facts. The next process starts from it."""

import os
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from cuda_codegen import Facts, Proposal, Remark

PLAIN = ""  # the schedule of the hot variant that keeps the program's own grid and block

# Nsight Compute and compute-sanitizer set these for the program that they run.
_TOOL_VARIABLES = ("NV_COMPUTE_PROFILER_PERFWORKS_DIR", "NV_SANITIZER_INJECTION_PORT_BASE")


def times_are_distorted() -> bool:
    """Whether a tool slows this process's kernels, so that its winners must not be kept for others."""
    return any(name in os.environ for name in _TOOL_VARIABLES)


class Result(NamedTuple):
    """How a schedule did in the launches that were timed."""

    seconds: float
    gain: float  # the plain variant's time over its own; 0 if that variant was never timed


@dataclass
class Findings:
    facts: Facts
    shared_bytes: int  # the most dynamic shared memory that the kernel, as written, was launched with
    schedule: str = PLAIN  # the best so far
    is_settled: bool = False
    proposal: Proposal | None = None
    results: dict[str, Result] = field(default_factory=dict)

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Findings":
        findings = cls(**data)
        findings.facts = {measure: (low, high) for measure, (low, high) in data["facts"].items()}
        findings.results = {schedule: Result(*result) for schedule, result in data["results"].items()}
        if data["proposal"]:
            schedules, remarks = data["proposal"]
            findings.proposal = Proposal(schedules, [Remark(*remark) for remark in remarks])
        return findings

    @property
    def bounds(self) -> Facts:
        """The launches that these findings are about."""
        return self.facts | {"shared.bytes": (0, self.shared_bytes)}


class History(NamedTuple):
    """Of one signature on one model of device."""

    findings: list[Findings]  # the latest first
    examined_size: float  # a launch of this size was too short to repay a compile before it
