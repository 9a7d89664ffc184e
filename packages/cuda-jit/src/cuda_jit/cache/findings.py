"""What has been learnt of the launches with one set of hot facts. The next process starts from it."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from cuda_codegen import Facts, Proposal, Remark

PLAIN = ""  # the schedule of the hot variant that keeps the program's own grid and block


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
