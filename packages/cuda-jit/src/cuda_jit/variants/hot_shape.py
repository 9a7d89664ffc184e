"""The hot variants for one set of facts, and which of them its launches run."""

import math

from cuda_codegen import Artifact, Facts
from cuda_dispatch import LaunchError
from cuda_jit.cache.findings import PLAIN, Findings
from cuda_jit.variants.installed import InstalledVariants, Variant, holds


class HotShape:
    """But for `build`, its methods need the `choosing` lock."""

    def __init__(self, installed: InstalledVariants, findings: Findings, model: str) -> None:
        """`model` is what the disk cache remembers the findings for."""
        self.installed, self.findings, self._model = installed, findings, model
        self.variants: dict[str, Variant] = {}  # those that are loaded, by schedule
        self.is_resident = False  # whether it is one of the few shapes whose variants are installed
        self._serving: list[Variant] = []

    def covers(self, seen: Facts) -> bool:
        return holds(self.findings.bounds, seen)

    def build(self, schedule: str) -> Variant:
        """Raises ScheduleError if the schedule does not apply, or LaunchError if the device cannot run it."""
        if schedule in self.variants:
            return self.variants[schedule]
        installed = self.installed
        artifact = installed.compilation.artifact(installed.target, self.findings.facts, schedule, hot=True)
        return self._load(artifact, schedule)

    def _load(self, artifact: Artifact, schedule: str) -> Variant:
        installed, findings = self.installed, self.findings
        with installed.context.deallocations.deferred():  # some other thread may be capturing a graph
            variant = installed.load(artifact, hot=True)
        measures = {name: high for name, (_, high) in findings.bounds.items()}
        measures["block.threads"] = math.prod(measures[f"blockDim.{axis}"] for axis in "xyz")
        installed.check(variant.function, measures, variant.launch)
        if schedule:
            # Its limits are not those of the kernel as written, so it runs only what that kernel has run.
            variant = variant._replace(facts=variant.facts | {"shared.bytes": (0, findings.shared_bytes)})
        return self.variants.setdefault(schedule, variant)

    def load_stored(self) -> bool:
        """Loads the best variant from the disk cache, and says whether that had it."""
        installed, findings = self.installed, self.findings
        for schedule in (findings.schedule, PLAIN):
            artifact = installed.compilation.stored_artifact(installed.target, findings.facts, schedule)
            try:
                if not artifact or not self._needs_plain_behind(self._load(artifact, schedule)):
                    break
            except LaunchError:
                break
        return findings.schedule in self.variants

    def _needs_plain_behind(self, variant: Variant) -> bool:
        """Whether a schedule has assumed more than was asked, and so leaves some of these launches."""
        return variant.facts != self.findings.bounds and variant.schedule != PLAIN

    def serve(self) -> None:
        """Installs the best variant so far, or none if the shape is not resident."""
        wanted = []
        if self.is_resident and (best := self.variants.get(self.findings.schedule)):
            has_plain = self._needs_plain_behind(best) and PLAIN in self.variants
            wanted = [self.variants[PLAIN], best] if has_plain else [best]
        if wanted != self._serving:
            for variant in self._serving:
                self.installed.withdraw(variant)
        for variant in wanted:
            self.installed.install(variant, provisional=not self.findings.is_settled)
        self._serving = wanted

    def is_serving(self, schedule: str) -> bool:
        return bool(self._serving) and self._serving[-1].schedule == schedule

    def last_used(self) -> float:
        """One that is still being compiled is about to be used."""
        if not self._serving and not self.findings.is_settled:
            return math.inf
        return max((self.installed.last_used(variant.function) for variant in self._serving), default=0)

    def save(self) -> None:
        if self.findings.schedule in self.variants:
            self.installed.compilation.store_findings(self.installed.target, self._model, self.findings)
