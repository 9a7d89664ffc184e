"""The compiler's results for one signature of a kernel: from memory, from the disk cache, or made now."""

import contextlib
import sys
from collections.abc import Iterator

import cuda_codegen
from cuda_codegen import HOST, Artifact, Facts, LaunchSizes, Program, Source
from cuda_codegen.embedding import (
    DEFAULT_ARCHITECTURE,
    dumped_stages,
    overriding_settings,
    stage_times,
    timed_stage,
)
from cuda_dispatch import Signature
from cuda_jit import settings
from cuda_jit.cache.describe import Uncertain
from cuda_jit.cache.entries import Entries
from cuda_jit.cache.findings import Findings, History, times_are_distorted
from cuda_jit.cache.store import Store


def _log(message: str, seconds: dict[str, float]) -> None:
    if settings.switch("CUDA_JIT_LOG", False):
        stages = ", ".join(f"{stage} {1000 * time:.1f}" for stage, time in seconds.items())
        print(f"cuda-jit: {message}; {1000 * sum(seconds.values()):.1f} ms ({stages})", file=sys.stderr)


class Compilation:
    """Gets the front end's Program at once, and a variant when it is asked for."""

    def __init__(
        self, source: Source, signature: Signature, cache: bool, launch: LaunchSizes | None = None
    ) -> None:
        self._launch = launch or {}
        self._artifacts: dict[tuple[str, frozenset[object], str], Artifact] = {}
        self._entries: Entries | None = None
        self.cache_note = "hit"
        self._dumps = dumped_stages()
        with stage_times("cache") as seconds:
            if not cache or not settings.switch("CUDA_JIT_CACHE", True):
                self.cache_note = f"not cached: turned off by {'CUDA_JIT_CACHE' if cache else 'cache=False'}"
            elif self._dumps:
                self.cache_note = "not cached: Numba's settings ask for a dump"
            elif overriding := overriding_settings():
                self.cache_note = f"not cached: {overriding[0]} is set"
            else:
                with self._caching():
                    self._entries = Entries(Store.configured(), source, signature)
            stored = self._entries.load_program(self._launch) if self._entries else None
            self.program = stored or self._compile(source, signature)
        self._title = f"{source.function.__name__}{self.program.signature}"
        _log(f"{self._title}: {self.cache_note}", seconds)

    @contextlib.contextmanager
    def _caching(self) -> Iterator[None]:
        """Whatever keeps the cache from working costs only a compile."""
        try:
            yield
        except Uncertain as reason:
            self._entries, self.cache_note = None, f"not cached: {reason}"
        except OSError as error:
            self.cache_note = f"not cached: {error}"

    def _compile(self, source: Source, signature: Signature) -> Program:
        with timed_stage("analysis"):
            program = source.lower_kernel(signature, self._launch)
        if self._entries:
            with self._caching():
                self._entries.store_program(program)
                self.cache_note = "miss, compiled and stored"
        return program

    def _describe(self, target: str, kind: str, schedule: str) -> str:
        return f"{self._title}: {kind} variant{f' with {schedule}' if schedule else ''} for {target}"

    def artifact(self, target: str, facts: Facts, schedule: str = "", *, hot: bool = False) -> Artifact:
        key = target, frozenset(facts.items()), schedule
        if key not in self._artifacts:
            with stage_times("cache") as seconds:
                self._artifacts[key], outcome = self._load_or_build(target, facts, schedule)
            kind = "first" if facts else "general"
            _log(f"{self._describe(target, 'hot' if hot else kind, schedule)}: {outcome}", seconds)
        return self._artifacts[key]

    def _load_or_build(self, target: str, facts: Facts, schedule: str) -> tuple[Artifact, str]:
        entries = self._entries
        if entries and (stored := entries.load_artifact(target, facts, schedule)):
            return stored, "hit"
        with timed_stage("optimiser and LLVM" if target == HOST else "optimiser"):
            artifact = cuda_codegen.build(self.program, target, facts, schedule)
        self._dump(target, facts, schedule)
        if entries:
            with self._caching():
                entries.store_artifact(target, facts, schedule, artifact)
                return artifact, "miss, compiled and stored"
        return artifact, self.cache_note

    def _dump(self, target: str, facts: Facts, schedule: str) -> None:
        if target == HOST:  # the dumps are of GPU code, which has no SIMD lanes
            target, schedule = DEFAULT_ARCHITECTURE, ""
        if "LLVM" in self._dumps:
            print(f"--LLVM DUMP {self._title}--\n{cuda_codegen.llvm_text(self.program, facts, schedule)}")
        if "ASSEMBLY" in self._dumps:
            ptx = cuda_codegen.ptx_text(self.program, target, facts, schedule)
            print(f"--ASSEMBLY {self._title}--\n{ptx}")

    @property
    def is_cached(self) -> bool:
        return self._entries is not None

    def stored_artifact(self, target: str, facts: Facts, schedule: str) -> Artifact | None:
        """A hot variant that an earlier process compiled."""
        entries = self._entries
        with stage_times("cache") as seconds:
            artifact = entries.load_artifact(target, facts, schedule) if entries else None
        if artifact:
            self._artifacts[target, frozenset(facts.items()), schedule] = artifact
            _log(f"{self._describe(target, 'hot', schedule)}: hit", seconds)
        return artifact

    def history(self, target: str, model: str) -> History:
        """What earlier processes found on this model of device."""
        return entries.load_history(target, model) if (entries := self._entries) else History([], 0.0)

    def store_findings(self, target: str, model: str, findings: Findings) -> None:
        if (entries := self._entries) and not times_are_distorted():
            with self._caching():
                entries.store_findings(target, model, findings)

    def store_examined_size(self, target: str, model: str, size: float) -> None:
        if entries := self._entries:
            with self._caching():
                entries.store_examined_size(target, model, size)
