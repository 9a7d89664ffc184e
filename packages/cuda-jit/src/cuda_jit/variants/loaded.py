"""The launches of one signature in one context, and the first variants that they compile."""

import functools
from typing import Any

from cuda_codegen import Facts, Source, first_facts, usual_facts
from cuda_codegen.embedding import CompileLock
from cuda_dispatch import Launcher
from cuda_driver import CaptureError, Context, Stream, current_recording
from cuda_jit import settings
from cuda_jit.arguments.staging import leaves
from cuda_jit.arrays import DeviceNDArray
from cuda_jit.variants.compiling import Compilation
from cuda_jit.variants.exceptions import ErrorRecord
from cuda_jit.variants.forcing import MEASURED, OFF, Forcing, wanted_schedule
from cuda_jit.variants.hot import HotShapes
from cuda_jit.variants.installed import InstalledVariants, Variant, widened
from cuda_jit.variants.observing import observers

MAX_FIRST_VARIANTS = 4  # the last assumes only that sizes are small; the general variant follows
MAX_HOT_VARIANTS = 8  # the shapes that have one at a time
HOT_SECONDS = 0.1  # of device time with one shape: about what a compile costs

_in_graphs: set["Variants"] = set()  # another library's graph may launch their code at any later time


class Variants(InstalledVariants):
    def __init__(self, source: Source, compilation: Compilation, context: Context) -> None:
        super().__init__(source, compilation, context)
        self._lock = CompileLock()
        self._missed: Facts = {}  # the hull of the launches that no variant admitted
        self._first_count = 0
        self._block_sizes: dict[int, int] = {}
        self._general: Variant | None = None
        mode, wanted = "0", wanted_schedule()
        if self.program.relevant:
            mode = settings.choice("CUDA_JIT_RESPECIALIZE", ("0", "1", "always"), "1")
        self.hot = HotShapes(self, MAX_HOT_VARIANTS, uses_schedules=wanted != OFF)
        self._forcing: Forcing | None = None
        if mode == "1" and wanted in (MEASURED, OFF):
            self.hot.watch(HOT_SECONDS)
        elif mode != "0":
            self._forcing = Forcing(self, self.hot, wanted, MAX_HOT_VARIANTS)
        # A reset of the context tears a module down, and the next launch must set it up again.
        tears_down = any(link.teardown_callback for link in self._with_callbacks)
        is_followed = self.program.options["debug"] or source.options.differentiable
        self.needs_no_python = not (self._forcing or is_followed or tears_down)

    def launch(self, launcher: Launcher, args: tuple[Any, ...]) -> None:
        """Compiles what the launch needs, and launches."""
        for callbacks in self._callbacks:
            callbacks.set_up()
        noted = current_recording()
        if noted or (stream := self.is_captured(launcher, args)):
            if self.program.options["debug"]:
                raise CaptureError(
                    "a debug=True kernel cannot be captured in a graph: it waits for its result"
                )
            if noted:
                self._prepare_for(launcher, args)
                noted.add(self.context, functools.partial(self._launch_on, launcher, args))
            else:
                self._launch_captured(launcher, args, stream)
        elif self.program.options["debug"]:
            record = ErrorRecord(self.context, launcher.stream)
            self._launch(launcher, (*args, record.array))
            record.raise_if_set(self.source, self.program)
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
        for observer in observers.get():
            observer(self.hot, launcher, args)
        if self._forcing or not self.try_launch(launcher, args):
            self._prepare_for(launcher, args)
            if not self.try_launch(launcher, args):  # another thread has just withdrawn its hot variant
                self._prepare_for(launcher, args)
                launched = self.try_launch(launcher, args)
                assert launched
        if self._forcing:
            self._forcing.count_launch()

    def _prepare_for(self, launcher: Launcher, args: tuple[Any, ...]) -> None:
        measures = self.measure(launcher, args)
        with self._lock:
            self._cover(measures)
            if self._forcing:
                self._forcing.prepare(measures)

    def prepare(self) -> Variant:
        """A variant that ordinary launches can use, compiled now if there is none."""
        with self._lock:
            first = next((variant for variant in self.all if not variant.hot), None)
            return first or self._add_first(usual_facts(self.program))

    def general(self) -> Variant:
        """The variant that assumes nothing. Launches use it only once nothing better may be compiled."""
        with self._lock:
            if self._general is None:
                self._general = self.load(self.compilation.artifact(self.target, {}))
            return self._general

    def block_size(self, dynamic_shared: int) -> int:
        if dynamic_shared not in self._block_sizes:
            self._block_sizes[dynamic_shared] = self.prepare().function.suggested_block_size(dynamic_shared)
        return self._block_sizes[dynamic_shared]

    def _add_first(self, facts: Facts) -> Variant:
        self._first_count += 1
        variant = self.load(self.compilation.artifact(self.target, facts)) if facts else self.general()
        # `max_cooperative_grid_blocks` answers for the general variant, so no other may need more.
        if self.program.cooperative:
            registers = self.general().function.attributes.registers
            variant = self.general() if variant.function.attributes.registers > registers else variant
        return self.install(variant)

    def _cover(self, measures: dict[str, int]) -> None:
        """Sees to it that some variant can run this launch, or raises LaunchError."""
        candidates = [variant for variant in self.all if variant.admits(measures)]
        if not candidates and self._first_count < MAX_FIRST_VARIANTS:
            self._missed = widened(self._missed, measures)
            sizes_only = self._first_count == MAX_FIRST_VARIANTS - 1
            candidates = [self._add_first(first_facts(self.program, self._missed, sizes_only))]
        if not any(self.can_run(variant, measures) for variant in candidates):
            self.check(self.general().function, measures)
            self.install(self.general())

    def _captured_writes(self) -> list[int]:
        """Asked once, by the first launch at which a tape is waiting to save some array."""
        from cuda_jit.variants.captured import written_bounds

        return written_bounds(self.source, self.program)

    def became_hot(self, seen: Facts) -> None:
        self.hot.became_hot(seen)

    def before_large_launch(self, measures: dict[str, int], size: float) -> None:
        with self._lock:
            self.hot.before_large_launch(measures, size)
