"""What the cache holds for one signature of a kernel: its Program, its variants, and which of them won."""

import builtins
import dataclasses
import sys
import warnings
from collections.abc import Iterable, Sequence
from typing import Any

from cuda_codegen import Artifact, Facts, LaunchSizes, Program, Source
from cuda_codegen.embedding import toolchain_unchanged
from cuda_dispatch import Signature
from cuda_jit.cache import environment
from cuda_jit.cache.describe import Uncertain, digest
from cuda_jit.cache.findings import Findings, History
from cuda_jit.cache.key import key_of
from cuda_jit.cache.lines import Lines, moved_code, moved_exception, moved_note, moved_remark
from cuda_jit.cache.store import Store

MAX_STORED_HOT = 16  # the shapes whose findings are kept


def _warn_again(warning: dict[str, Any]) -> None:
    category = getattr(sys.modules.get("numba.core.errors"), warning["category"], None)
    category = category or type(warning["category"], (getattr(builtins, warning["base"]),), {})
    warnings.warn_explicit(warning["message"], category, warning["file"], warning["line"])


class Entries:
    """Making one and storing raise Uncertain or OSError. A load that finds nothing sound gives None."""

    def __init__(self, store: Store, source: Source, signature: Signature) -> None:
        self._store, self._source, self._signature = store, source, signature
        self._key = key_of(source, signature)
        self._program_digest = ""
        self._lines = Lines(self._key.sources)

    def _name_for(self, places: Iterable[Sequence[int]], launch: LaunchSizes) -> str:
        """Of the Program that takes the sizes at these places from a launch."""
        sizes = [(parameter, axis, launch.get((parameter, axis))) for parameter, axis in places]
        return f"{digest((self._key.digest, sizes)) if sizes else self._key.digest}.program"

    def _known_places(self) -> list[list[list[int]]]:
        """Which sizes a Program takes can depend on the values of others, so there may be several lists."""
        found = self._store.read(f"{self._key.digest}.sizes")
        return found[0] if found else []

    def _read_program(self, launch: LaunchSizes) -> tuple[Any, bytes] | None:
        if found := self._store.read(self._name_for((), launch)):
            return found
        sized = (self._store.read(self._name_for(places, launch)) for places in self._known_places())
        return next(filter(None, sized), None)

    def _name_for_storing(self, program: Program) -> str:
        sizes = {(size.parameter, size.axis): size.value for size in program.sizes}
        if sizes and (places := list(map(list, sizes))) not in (known := self._known_places()):
            self._store.write(f"{self._key.digest}.sizes", [*known, places])
        return self._name_for(sizes, sizes)

    def load_program(self, launch: LaunchSizes) -> Program | None:
        if not (found := self._read_program(launch)):
            return None
        data = found[0]
        program = Program(**data["program"])
        lines = self._lines
        if program.warnings and digest(lines.places) != data["places"]:  # their text quotes the source
            return None
        if moves := lines.moves(data["lines"]):
            program.notes = [moved_note(note, moves) for note in program.notes]
            program.ssa = moved_code(program.ssa, moves)
            program.exceptions = {
                key: moved_exception(each, moves) for key, each in program.exceptions.items()
            }
        self._program_digest = data["digest"]
        self._source.exception_classes |= self._key.exception_classes
        self._source.settle()
        for warning in program.warnings:
            _warn_again(warning)
        return program

    def store_program(self, program: Program) -> None:
        # Compiling may have loaded extensions, and another thread may have changed a setting.
        if key_of(self._source, self._signature) != self._key:
            raise Uncertain("something that the kernel depends on changed while it was compiled")
        environment.require_own_code_unchanged()
        fields = {field.name: getattr(program, field.name) for field in dataclasses.fields(program)}
        self._program_digest = digest(fields)
        data = {"program": fields, "digest": self._program_digest}
        self._store.write(
            self._name_for_storing(program),
            data | {"places": digest(self._lines.places), "lines": self._lines.marks},
        )

    def _name_of(self, kind: str, target: str, *about: object) -> str:
        parts = self._key.digest, self._program_digest, environment.of_target(target), about
        return f"{digest(parts)}.{kind}"

    def _image_name(self, target: str, facts: Facts, schedule: str) -> str:
        bounds = sorted((measure, *bound) for measure, bound in facts.items())
        return self._name_of("image", target, bounds, schedule)

    def load_artifact(self, target: str, facts: Facts, schedule: str = "") -> Artifact | None:
        found = self._store.read(self._image_name(target, facts, schedule))
        if not found or not toolchain_unchanged(found[0]["tools"]):
            return None
        return Artifact(found[1], found[0]["manifest"])

    def store_artifact(self, target: str, facts: Facts, schedule: str, artifact: Artifact) -> None:
        environment.require_own_code_unchanged()
        data = {"manifest": artifact.manifest, "tools": environment.tools_used(target)}
        self._store.write(self._image_name(target, facts, schedule), data, artifact.image)

    def load_history(self, target: str, model: str) -> History:
        if not (found := self._store.read(self._name_of("hot", target, model))):
            return History([], 0.0)
        data = found[0]
        history = History(list(map(Findings.from_json, data["findings"])), data["examined_size"])
        if moves := self._lines.moves(data["lines"]):
            for proposal in (findings.proposal for findings in history.findings if findings.proposal):
                proposal.remarks[:] = [moved_remark(remark, moves) for remark in proposal.remarks]
        return history

    def store_findings(self, target: str, model: str, findings: Findings) -> None:
        """Of two processes that do this at once one may lose, and then finds it again when it is hot."""
        history = self.load_history(target, model)
        same = [other for other in history.findings if other.bounds == findings.bounds]
        if not findings.is_settled and same and same[0].is_settled:
            findings = same[0]
        others = [other for other in history.findings if other not in same]
        self._store_history(target, model, history._replace(findings=[findings, *others][:MAX_STORED_HOT]))

    def store_examined_size(self, target: str, model: str, size: float) -> None:
        self._store_history(target, model, self.load_history(target, model)._replace(examined_size=size))

    def _store_history(self, target: str, model: str, history: History) -> None:
        data = {"findings": list(map(vars, history.findings)), "examined_size": history.examined_size}
        self._store.write(self._name_of("hot", target, model), data | {"lines": self._lines.marks})
