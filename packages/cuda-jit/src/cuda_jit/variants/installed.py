"""Loads the variants of one signature into one context, and offers them to its launches."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple, cast

from cuda_codegen import HOST, Artifact, Facts, Machine, Program, Source, architecture
from cuda_codegen.embedding import CompileLock
from cuda_dispatch import LaunchError, Overload
from cuda_driver import Context, Function
from cuda_jit.variants.compiling import Compilation
from cuda_jit.variants.module_callbacks import ModuleCallbacks
from cuda_jit.variants.reports import with_reports

if TYPE_CHECKING:
    from cuda_jit.cpu.module import HostFunction


def gpu_target(program: Program, cc: tuple[int, int]) -> str:
    """Libraries build their code for one GPU alone, such as "sm_90a", which links into nothing else."""
    return architecture((*cc, "a") if program.links and tuple(cc) >= (9, 0) else cc)


def exactly(measures: Mapping[str, int]) -> Facts:
    """The bounds that one launch alone is within."""
    return {name: (value, value) for name, value in measures.items()}


def widened(seen: Facts, measures: Mapping[str, int]) -> Facts:
    """The least bounds that the launches in `seen`, if any, and one more are within."""
    if not seen:
        return exactly(measures)
    return {name: (min(low, measures[name]), max(high, measures[name])) for name, (low, high) in seen.items()}


def holds(facts: Facts, seen: Facts) -> bool:
    return all(low <= seen[name][0] and seen[name][1] <= high for name, (low, high) in facts.items())


class Variant(NamedTuple):
    function: Function
    facts: Facts
    resources: Mapping[str, int]
    hot: bool
    schedule: str
    launch: Mapping[str, Sequence[int]] | None  # the grid and the block that replace the program's

    def admits(self, measures: Mapping[str, int]) -> bool:
        return all(low <= measures[name] <= high for name, (low, high) in self.facts.items())


class InstalledVariants(Overload):
    def __init__(self, source: Source, compilation: Compilation, context: Context) -> None:
        self.program = program = compilation.program
        device = context.device
        super().__init__(program.parameters, program.cooperative, device, program.only_lent)
        self.source, self.compilation, self.context = source, compilation, context
        self.target = HOST if device.is_cpu else gpu_target(program, device.compute_capability)
        self.all: list[Variant] = []
        self.failures: list[str] = []  # why hot variants were dropped
        self.choosing = CompileLock()  # guards what is known of hot launches; never held for a compile
        self._with_callbacks = source.with_callbacks.get(program.signature, [])
        self._callbacks: list[ModuleCallbacks] = []

    @property
    def machine(self) -> Machine:
        device = self.context.device
        if device.is_cpu:
            return Machine(multiprocessors=0)
        return Machine(device.MULTIPROCESSOR_COUNT, device.MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)

    def load_function(self, image: bytes, entry: str, keeps_block: bool = True) -> Function:
        """Loads code of this kernel, as its options and its linked code ask."""
        if self.program.exceptions:
            image = with_reports(image, self.program.exceptions, self.context)
        if self._with_callbacks:
            callbacks = ModuleCallbacks(self.context, image, self._with_callbacks)
            callbacks.set_up()
            self._callbacks.append(callbacks)
            module = callbacks.module
        else:
            module = self.context.load_module(image)
        function: Function = module.get_function(entry)
        if self.context.device.is_cpu and keeps_block and (bounds := self.source.options.launch_bounds):
            cast("HostFunction", function).limit_threads(bounds[0])  # a GPU reads this from the code
        function.allow_dynamic_shared(self._most_dynamic_shared(function))
        if (carveout := self.source.options.shared_memory_carveout) is not None:
            function.set_shared_memory_carveout(carveout)
        return function

    def load(self, artifact: Artifact, hot: bool = False) -> Variant:
        manifest = artifact.manifest
        launch = manifest["launch"]
        function = self.load_function(artifact.image, manifest["entry"], keeps_block=not launch)
        self.reserve_shared(function, manifest.get("reserved_shared", 0))
        if maps := manifest.get("tensor_maps"):
            self.give_tensor_maps(function, maps)
        facts = {name: (low, high) for name, (low, high) in manifest["facts"].items()}
        return Variant(function, facts, manifest["resources"], hot, manifest["schedule"], launch)

    def install(self, variant: Variant, provisional: bool = False) -> Variant:
        """A hot variant goes ahead of the others, unless it is installed already."""
        self.add_variant(
            variant.function, variant.facts, hot=variant.hot, launch=variant.launch, provisional=provisional
        )
        if variant not in self.all:
            self.all.append(variant)
        return variant

    def withdraw(self, variant: Variant) -> None:
        self.withdraw_variant(variant.function)
        self.all.remove(variant)

    def can_run(self, variant: Variant, measures: Mapping[str, int]) -> bool:
        try:
            self.check(variant.function, measures, variant.launch)
        except LaunchError:
            return False
        return True

    def note_failure(self, error: Exception) -> None:
        self.failures.append(f"{type(error).__name__}: {error}")
