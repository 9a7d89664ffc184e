"""The variants of one signature in one context, and when each is compiled."""

import functools
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from cuda_codegen import (
    HOST,
    Artifact,
    Facts,
    Program,
    Source,
    architecture,
    first_facts,
    hot_facts,
    shape_measures,
    usual_facts,
)
from cuda_codegen.embedding import CompileLock
from cuda_dispatch import Launcher, LaunchError, Overload
from cuda_driver import CaptureError, Context, Function, Stream, current_recording
from cuda_jit import settings
from cuda_jit.arguments.staging import leaves
from cuda_jit.arrays import DeviceNDArray
from cuda_jit.variants import background
from cuda_jit.variants.compiling import Compilation
from cuda_jit.variants.exceptions import ErrorRecord
from cuda_jit.variants.module_callbacks import ModuleCallbacks

if TYPE_CHECKING:
    from cuda_jit.cpu.module import HostFunction

MAX_FIRST_VARIANTS = 4  # the last assumes only that sizes are small; the general variant follows
MAX_HOT_VARIANTS = 8
HOT_SECONDS = 0.1  # of device time with one shape: about what a compile costs

_in_graphs: set["Variants"] = set()  # another library's graph may launch their code at any later time


def gpu_target(program: Program, cc: tuple[int, int]) -> str:
    """Libraries build their code for one GPU alone, such as "sm_90a", which links into nothing else."""
    return architecture((*cc, "a") if program.links and tuple(cc) >= (9, 0) else cc)


class Variant(NamedTuple):
    function: Any
    facts: Facts
    resources: Mapping[str, int]
    hot: bool
    grid_x: int

    def admits(self, measures: Mapping[str, int]) -> bool:
        return all(low <= measures[name] <= high for name, (low, high) in self.facts.items())


class Variants(Overload):
    def __init__(self, source: Source, compilation: Compilation, context: Context) -> None:
        self._program = program = compilation.program
        super().__init__(program.parameters, program.cooperative, context.device)
        self.context = context
        self.all: list[Variant] = []
        self.failures: list[str] = []  # why hot variants were dropped
        self._source, self._compilation = source, compilation
        self._target = (
            HOST if context.device.is_cpu else gpu_target(program, context.device.compute_capability)
        )
        self._lock = CompileLock()
        self._missed: Facts = {}  # the hull of the launches that no variant admitted
        self._first_count = 0
        self._hot_attempts: list[Facts] = []
        self._block_sizes: dict[int, int] = {}
        self._general: Variant | None = None
        mode = (
            settings.choice("CUDA_JIT_RESPECIALIZE", ("0", "1", "always"), "1") if program.relevant else "0"
        )
        self._always_hot = mode == "always"
        self._with_callbacks = source.with_callbacks.get(program.signature, [])
        self._callbacks: list[ModuleCallbacks] = []
        # A reset of the context tears a module down, and the next launch must set it up again.
        tears_down = any(link.teardown_callback for link in self._with_callbacks)
        self.needs_no_python = not (self._always_hot or program.options["debug"] or tears_down)
        if mode == "1":
            self.watch(shape_measures(program), HOT_SECONDS)
            for artifact in compilation.stored_hot_artifacts(self._target)[:MAX_HOT_VARIANTS]:
                self._install_variant(self._load(artifact, hot=True))

    def launch(self, launcher: Launcher, args: tuple[Any, ...]) -> None:
        """Compiles what the launch needs, and launches."""
        for callbacks in self._callbacks:
            callbacks.set_up()
        noted = current_recording()
        if noted or (stream := self.is_captured(launcher, args)):
            if self._program.options["debug"]:
                raise CaptureError(
                    "a debug=True kernel cannot be captured in a graph: it waits for its result"
                )
            if noted:
                self._prepare_for(launcher, args)
                noted.add(self.context, functools.partial(self._launch_on, launcher, args))
            else:
                self._launch_captured(launcher, args, stream)
        elif self._program.options["debug"]:
            record = ErrorRecord(self.context, launcher.stream)
            self._launch(launcher, (*args, record.array))
            record.raise_if_set(self._source, self._program)
        else:
            self._launch(launcher, args)

    def _launch_on(self, launcher: Launcher, args: tuple[Any, ...], stream: Stream) -> None:
        shape = launcher.griddim, launcher.blockdim, stream, launcher.sharedmem, launcher.cluster
        self._launch(launcher.dispatcher[shape], args)

    def _launch_captured(self, launcher: Launcher, args: tuple[Any, ...], stream: int) -> None:
        """Into another library's graph, which looks after that library's arrays but not ours."""
        with self.context.deallocations.deferred():  # freeing waits for the device, which ends a capture
            self._launch(launcher, args)
        _in_graphs.add(self)
        if ours := [value for value in leaves(args) if isinstance(value, DeviceNDArray)]:
            self.context.device.give_to_graph(stream, ours)

    def _launch(self, launcher: Launcher, args: tuple[Any, ...]) -> None:
        if self._always_hot or not self.try_launch(launcher, args):
            self._prepare_for(launcher, args)
            launched = self.try_launch(launcher, args)
            assert launched

    def _prepare_for(self, launcher: Launcher, args: tuple[Any, ...]) -> None:
        measures = self.measure(launcher, args)
        with self._lock:
            self._cover(measures)
            if self._always_hot and not any(v.hot and v.admits(measures) for v in self.all):
                seen = {name: (value, value) for name, value in measures.items()}
                if facts := self._claim_hot(seen):
                    self._add_hot(facts, seen)

    def prepare(self) -> Variant:
        """A variant that ordinary launches can use, compiled now if there is none."""
        with self._lock:
            first = next((variant for variant in self.all if not variant.hot), None)
            return first or self._add_first(usual_facts(self._program))

    def general(self) -> Variant:
        """The variant that assumes nothing. Launches use it only once nothing better may be compiled."""
        with self._lock:
            if self._general is None:
                self._general = self._load(self._compilation.artifact(self._target, {}))
            return self._general

    def block_size(self, dynamic_shared: int) -> int:
        if dynamic_shared not in self._block_sizes:
            self._block_sizes[dynamic_shared] = self.prepare().function.suggested_block_size(dynamic_shared)
        return self._block_sizes[dynamic_shared]

    def load_function(self, image: bytes, entry: str) -> Function:
        """Loads code of this kernel, as its options and its linked code ask."""
        if self._with_callbacks:
            callbacks = ModuleCallbacks(self.context, image, self._with_callbacks)
            callbacks.set_up()
            self._callbacks.append(callbacks)
            module = callbacks.module
        else:
            module = self.context.load_module(image)
        function: Function = module.get_function(entry)
        if self.context.device.is_cpu and (bounds := self._source.options.launch_bounds):
            cast("HostFunction", function).limit_threads(bounds[0])  # a GPU reads this from the code
        function.allow_dynamic_shared(self._most_dynamic_shared(function))
        if (carveout := self._source.options.shared_memory_carveout) is not None:
            function.set_shared_memory_carveout(carveout)
        return function

    def _load(self, artifact: Artifact, hot: bool = False) -> Variant:
        manifest = artifact.manifest
        function = self.load_function(artifact.image, manifest["entry"])
        facts = {name: (low, high) for name, (low, high) in manifest["facts"].items()}
        return Variant(function, facts, manifest["resources"], hot, manifest["grid_x"])

    def _install_variant(self, variant: Variant) -> Variant:
        if variant not in self.all:
            self.add_variant(variant.function, variant.facts, hot=variant.hot, grid_x=variant.grid_x)
            self.all.append(variant)
        return variant

    def _add_first(self, facts: Facts) -> Variant:
        self._first_count += 1
        variant = self._load(self._compilation.artifact(self._target, facts)) if facts else self.general()
        # `max_cooperative_grid_blocks` answers for the general variant, so no other may need more.
        if self._program.cooperative:
            registers = self.general().function.attributes.registers
            variant = self.general() if variant.function.attributes.registers > registers else variant
        return self._install_variant(variant)

    def _cover(self, measures: dict[str, int]) -> None:
        """Sees to it that some variant can run this launch, or raises LaunchError."""
        candidates = [variant for variant in self.all if variant.admits(measures)]
        if not candidates and self._first_count < MAX_FIRST_VARIANTS:
            for name, value in measures.items():
                low, high = self._missed.get(name, (value, value))
                self._missed[name] = min(low, value), max(high, value)
            sizes_only = self._first_count == MAX_FIRST_VARIANTS - 1
            candidates = [self._add_first(first_facts(self._program, self._missed, sizes_only))]
        if not any(self._can_run(variant, measures) for variant in candidates):
            self.check(self.general().function, measures)
            self._install_variant(self.general())

    def _can_run(self, variant: Variant, measures: Mapping[str, int]) -> bool:
        try:
            self.check(variant.function, measures)
        except LaunchError:
            return False
        return True

    def became_hot(self, seen: Facts) -> None:
        if facts := self._claim_hot(seen):
            background.submit(functools.partial(self._add_hot, facts, seen))

    def _claim_hot(self, seen: Facts) -> Facts | None:
        facts = hot_facts(self._program, seen)
        if len(self._hot_attempts) >= MAX_HOT_VARIANTS:
            self.watch((), 0)
            return None
        if facts in self._hot_attempts:
            return None
        self._hot_attempts.append(facts)
        return facts

    def _add_hot(self, facts: Facts, seen: Facts) -> None:
        try:
            artifact = self._compilation.artifact(self._target, facts, hot=True)
            with self.context.deallocations.deferred():  # some other thread may be capturing a graph
                variant = self._load(artifact, hot=True)
            self.check(variant.function, {name: high for name, (_, high) in seen.items()})
            self._install_variant(variant)
        except Exception as error:  # the launches go on with the variant that they have
            self.failures.append(f"{type(error).__name__}: {error}")
