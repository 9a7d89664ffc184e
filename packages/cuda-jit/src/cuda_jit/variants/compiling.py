"""The compiler's results for one signature of a kernel: from memory, from the disk cache, or made now."""

import contextlib
import sys
from collections.abc import Iterator
from typing import Any

import cuda_codegen
from cuda_codegen import HOST, Artifact, Facts, Program, Source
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
from cuda_jit.cache.store import Store


def _log(message: str, seconds: dict[str, float]) -> None:
    if settings.switch("CUDA_JIT_LOG", False):
        stages = ", ".join(f"{stage} {1000 * time:.1f}" for stage, time in seconds.items())
        print(f"cuda-jit: {message}; {1000 * sum(seconds.values()):.1f} ms ({stages})", file=sys.stderr)


class Compilation:
    """Gets the front end's Program at once, and a variant when it is asked for."""

    def __init__(self, source: Source, signature: Signature, cache: bool) -> None:
        self._artifacts: dict[tuple[str, frozenset[Any]], Artifact] = {}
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
            stored = self._entries.load_program() if self._entries else None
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
            program = source.lower_kernel(signature)
        if self._entries:
            with self._caching():
                self._entries.store_program(program)
                self.cache_note = "miss, compiled and stored"
        return program

    def artifact(self, target: str, facts: Facts, *, hot: bool = False) -> Artifact:
        key = target, frozenset(facts.items())
        if key not in self._artifacts:
            with stage_times("cache") as seconds:
                self._artifacts[key], outcome = self._load_or_build(target, facts)
            kind = "hot" if hot else "first" if facts else "general"
            _log(f"{self._title}: {kind} variant for {target}: {outcome}", seconds)
        if hot and (entries := self._entries):
            with self._caching():
                entries.mark_hot(target, facts)
        return self._artifacts[key]

    def _load_or_build(self, target: str, facts: Facts) -> tuple[Artifact, str]:
        entries = self._entries
        if entries and (stored := entries.load_artifact(target, facts)):
            return stored, "hit"
        with timed_stage("optimiser and LLVM" if target == HOST else "optimiser"):
            artifact = cuda_codegen.build(self.program, target, facts)
        self._dump(target, facts)
        if entries:
            with self._caching():
                entries.store_artifact(target, facts, artifact)
                return artifact, "miss, compiled and stored"
        return artifact, self.cache_note

    def _dump(self, target: str, facts: Facts) -> None:
        if "LLVM" in self._dumps:
            print(f"--LLVM DUMP {self._title}--\n{cuda_codegen.llvm_text(self.program, facts)}")
        if "ASSEMBLY" in self._dumps:
            ptx = cuda_codegen.ptx_text(
                self.program, DEFAULT_ARCHITECTURE if target == HOST else target, facts
            )
            print(f"--ASSEMBLY {self._title}--\n{ptx}")

    def stored_hot_artifacts(self, target: str) -> list[Artifact]:
        """The hot variants that earlier processes compiled, the latest first."""
        if not (entries := self._entries):
            return []
        with stage_times("cache") as seconds:
            stored = [(facts, entries.load_artifact(target, facts)) for facts in entries.hot_facts(target)]
        found = {(target, frozenset(facts.items())): artifact for facts, artifact in stored if artifact}
        self._artifacts |= found
        if found:
            _log(f"{self._title}: hot variants for {target}: hit, {len(found)} loaded", seconds)
        return list(found.values())
