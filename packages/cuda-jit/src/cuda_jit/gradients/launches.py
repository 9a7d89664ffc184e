"""A launch as a step: what must be saved for it, and how its adjoint is launched."""

import functools
import math
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from cuda_codegen import GradientError
from cuda_codegen.gradients import ArrayTraits, Request
from cuda_dispatch import Array, Launcher
from cuda_driver import Stream
from cuda_jit.arguments.staging import launch_stream, leaves
from cuda_jit.arrays.layout import Shape
from cuda_jit.gradients.adjoints import WORD, Adjoint, Adjoints, Loaded
from cuda_jit.gradients.floats import traits_of
from cuda_jit.gradients.mirrors import Mirror, address_on, allocate
from cuda_jit.gradients.saving import Saved
from cuda_jit.gradients.spans import Span, address_of, hulls_of
from cuda_jit.gradients.steps import Backward, Step
from cuda_jit.variants.loaded import Variants

_WARP = 32
_FEWEST_ITEMS = 128  # of an array of which it pays to save only a part
_LEAST_SAVING = 2  # a part of an array is copied twice: as it is saved, and into place for the adjoint
_FREE_THREADS = 256  # a block of up to this many can have all the registers that a thread can


def sums_in_warps(variants: Variants) -> bool:
    """The CPU device has no contention to avoid, and runs a kernel with warp operations more slowly."""
    return not variants.context.device.is_cpu


@functools.lru_cache(1024)
def _request_for(arrays: tuple[ArrayTraits, ...], grid: Shape, block: Shape, in_warps: bool) -> Request:
    # The first axis always counts, so that a launch of one block needs no adjoint of its own.
    spread = {
        f"{register}_{axis}"
        for register, extents in (("ctaid", grid), ("tid", block))
        for axis, extent in zip("xyz", extents, strict=True)
        if extent > 1 or axis == "x"
    }
    threads = math.prod(block)
    return Request(
        arrays,
        spread=frozenset(spread),
        threads=0 if threads <= _FREE_THREADS else 1 << (threads - 1).bit_length(),
        in_warps=in_warps and block[0] % _WARP == 0,
    )


class Launch(Step):
    """Make it before the kernel runs."""

    def __init__(self, variants: Variants, launcher: Launcher, values: Sequence[object]) -> None:
        self._variants = variants
        self._launcher = launcher
        self._adjoints = Adjoints.of(variants)
        captured = self._adjoints.captured
        self._values = dict(zip(self._adjoints.names, leaves(values), strict=False)) | captured
        arrays = {name: value for name, value in self._values.items() if isinstance(value, Array)}
        spans = {name: Span.of(array) for name, array in arrays.items()}
        self.hulls = hulls_of(spans)
        groups = list(self.hulls.values())
        traits = [
            traits_of(
                name, array, groups.index(self.hulls[name]) if array.size else -number, name in captured
            )
            for number, (name, array) in enumerate(arrays.items(), 1)
        ]
        self._request = _request_for(
            tuple(traits), launcher.griddim, launcher.blockdim, sums_in_warps(variants)
        )
        survey = self._adjoints.survey(self._request)
        self.needed, self._windows = survey.needed, survey.windows
        super().__init__(arrays, spans, survey.written, survey.flows)
        self.streams.add(int(launch_stream(variants.context, launcher.stream)))
        self.context = variants.context
        self.lent: Mapping[Span, Mirror] = {}  # the values before the launch, where someone else keeps them
        self._saved: dict[Span, Saved] = {}

    def save(self, but: Collection[Span] = ()) -> None:
        """Has the values that the adjoint needs copied before anything overwrites them."""
        names = {self.hulls[name]: name for name in self.needed if self.hulls[name] not in but}
        for hull, name in names.items():
            within = [array for other, array in self.arrays.items() if self.hulls[other] == hull]
            self._saved[hull] = Saved.of(hull, within, self.context, self._part_of(name))

    def _parameter(self, name: str) -> int:
        """As the kernel sees it."""
        if name in self._values:
            dtype = next(each["kind"] for each in self._variants.program.parameters if each["name"] == name)
            return int(np.asarray(self._values[name]).astype(dtype))
        array, sizes, axis = name.rsplit(".", 2)
        return int(getattr(self.arrays[array], sizes)[int(axis)])

    def _part_of(self, name: str) -> Array | None:
        """All that the launch touches of an array, if that is much less than the whole."""
        array = self.arrays[name]
        if name not in self._windows or array.size < _FEWEST_ITEMS:
            return None
        ranges = self._windows[name].ranges(array.shape, array.strides, self._parameter)
        offset = sum(each.start * stride for each, stride in zip(ranges, array.strides, strict=True))
        shape = list(map(len, ranges))
        if math.prod(shape) * _LEAST_SAVING > array.size:
            return None
        return Array(address_of(array) + offset, shape, array.strides, array.dtype, array.device_id)

    def let_go_of(self, names: Collection[str]) -> None:
        """Keeps only the layouts and addresses of these arrays."""
        views = {name: self.arrays[name]._at(address_of(self.arrays[name])) for name in names}
        self.arrays = {**self.arrays, **views}
        self._values |= views

    def _values_before(self, name: str, stream: Stream) -> Mirror:
        hull = self.hulls[name]
        if hull in self.lent:
            return self.lent[hull]
        if (mirror := self._saved[hull].read_on(stream)) is None:
            raise GradientError(
                f"The gradient needs the values that the argument {name!r} of {self._name} had, "
                "and PyTorch or a graph has changed them\n"
                "Fix: take the gradient first, or give the kernel a copy"
            )
        return mirror

    @property
    def _name(self) -> str:
        return self._variants.source.function.__name__

    def run(self, backward: Backward) -> None:
        varied, useful, shadow, stream = backward
        adjoint = self._adjoints.adjoint(self._request, varied, useful)
        shadows = {name: shadow(self.arrays[name], changes) for name, changes in adjoint.kernel.shadowed}
        self._launch(adjoint, adjoint.kernel, shadows, self._new_stack(adjoint, stream), stream)

    def _new_stack(self, adjoint: Adjoint, stream: Stream) -> Array:
        words = adjoint.gradient.stack_words
        if words is None:
            words = self._measure_stack(adjoint, stream)
        if not words:
            return adjoint.no_stack
        threads = math.prod(self._launcher.griddim) * math.prod(self._launcher.blockdim)
        purpose = f"the values in the loops of {self._name}: {4 * words:,} for each of {threads:,} threads"
        return allocate((words, threads), WORD, purpose)

    def _measure_stack(self, adjoint: Adjoint, stream: Stream) -> int:
        """Runs the loops once to count their turns, which takes a wait."""
        assert adjoint.sizing
        launcher, key = self._launcher, None
        if not adjoint.sizing.touched:
            sizes = (
                (each.shape, each.strides) if isinstance(each, Array) else repr(each)
                for each in self._values.values()
            )
            key = launcher.griddim, launcher.blockdim, launcher.sharedmem, *sizes
        if (words := adjoint.known_size(key)) is None:
            depth, found = allocate((1, 1), WORD, "a count"), np.zeros(1, WORD)
            stream.fill(address_on(depth, stream), 0, depth.nbytes)
            self._launch(adjoint, adjoint.sizing, {}, depth, stream)
            stream.copy(found.ctypes.data, address_on(depth, stream), found.nbytes)
            stream.synchronize()
            words = int(found[0])
        if key:
            adjoint.note_size(key, words)
        return words

    def _launch(
        self, adjoint: Adjoint, kernel: Loaded, shadows: Mapping[str, Array], stack: Array, stream: Stream
    ) -> None:
        hulls, arguments = self.hulls, self._values.copy()
        before = {hulls[name]: self._values_before(name, stream) for name in kernel.touched}
        for hull in {hulls[name] for name in kernel.written}:
            if not before[hull].is_scratch:
                before[hull] = Mirror.copy_of(before[hull], stream, "an array that a kernel updates in place")
        for name, array in self.arrays.items():
            # The kernel takes only the shape of one that it does not touch.
            arguments[name] = before[hulls[name]].view(array) if name in kernel.touched else array._at(0)
        gradients = [
            shadows[name] if name in shadows else self.arrays[name]._at(0)
            for name in adjoint.gradient.shadowed
        ]
        launcher = self._launcher
        shared_bytes = adjoint.gradient.shared_bytes(launcher.sharedmem)
        configured = launcher.dispatcher[
            launcher.griddim, launcher.blockdim, stream, shared_bytes, launcher.cluster
        ]
        kernel.variants.launch(configured, (*arguments.values(), *gradients, launcher.sharedmem, stack))
