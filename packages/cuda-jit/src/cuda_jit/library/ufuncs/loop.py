"""Runs one signature of a ufunc: stages its operands, and gives each item of the loop a thread."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from cuda_codegen.embedding import function_from
from cuda_codegen.language import grid
from cuda_jit import runtime
from cuda_jit.arrays import DeviceNDArray, to_device
from cuda_jit.arrays.layout import Layout, Shape, covering
from cuda_jit.arrays.mirroring import Mirror, overlapping, place_together
from cuda_jit.arrays.ndarray import StreamLike
from cuda_jit.arrays.transfer import overlap
from cuda_jit.kernel import CUDADispatcher
from cuda_jit.library.launching import without_advice
from cuda_jit.library.ufuncs.dimensions import Shapes, merge_axes
from cuda_jit.library.ufuncs.operands import DTypes, Operand, is_host_scalar
from cuda_jit.library.work import Work

_MAX_PLANS = 64


class Loop:
    """`core` takes an array where `takes_array` says so. It returns its output, or takes all as arrays."""

    def __init__(
        self, core: CUDADispatcher, inputs: DTypes, outputs: DTypes, takes_array: Sequence[bool]
    ) -> None:
        self.core, self.inputs, self.outputs, self.takes_array = core, inputs, outputs, takes_array
        self._returns = len(takes_array) == len(inputs)
        self._kernels: dict[tuple[int, tuple[bool, ...]], CUDADispatcher] = {}
        self._plans: dict[object, tuple[CUDADispatcher, list[Layout | None]]] = {}
        # Small blocks spread the few long threads of a generalized ufunc over more multiprocessors.
        self._threads = min([256 if self._returns else 64, *core.__cuda_source__.options.launch_bounds[:1]])

    def _kernel(self, axes: int, indexed: tuple[bool, ...]) -> CUDADispatcher:
        """A kernel over `axes` loop axes. An operand that is not `indexed` is one scalar for all threads."""
        if (axes, indexed) in self._kernels:
            return self._kernels[axes, indexed]
        names = [f"operand{position}" for position in range(len(indexed))]
        index = ", ".join(f"i{axis}" for axis in range(axes))
        parts = [f"{name}[{index}]" if flag else name for name, flag in zip(names, indexed, strict=True)]
        call = f"{parts.pop()} = core" if self._returns else "core"
        lines = [f"def loop(count, {', '.join(names)}):", "    i0 = grid(1)", "    if i0 < count:"]
        model = names[indexed.index(True)]
        for axis in reversed(range(1, axes)):
            lines.append(f"        i{axis} = i0 % {model}.shape[{axis}]")
            lines.append(f"        i0 //= {model}.shape[{axis}]")
        lines.append(f"        {call}({', '.join(parts)})")
        scope: dict[str, object] = {"__name__": __name__, "core": self.core, "grid": grid}
        function = function_from("\n".join(lines), "<ufunc loop>", scope)
        function.__name__ = function.__qualname__ = self.core.__name__
        # The options that govern a whole kernel come from the core.
        kernel = CUDADispatcher(
            function, dataclasses.replace(self.core.__cuda_source__.options, promotion="numba")
        )
        # Only core dimensions can hide parallel work, which is worth a warning.
        self._kernels[axes, indexed] = without_advice(kernel) if self._returns else kernel
        return kernel

    def __call__(
        self, inputs: Sequence[Operand], given: Sequence[Operand | None], shapes: Shapes, stream: StreamLike
    ) -> list[Any]:
        """The outputs: those given, and new ones, which are on the device if any operand is."""
        resident = [operand for operand in (*inputs, *given) if isinstance(operand, DeviceNDArray)]
        with Work(stream, *resident) as work:
            outputs = [
                self._output(work, out, shapes.loop + core, dtype)
                for out, core, dtype in zip(given, shapes.outputs, self.outputs, strict=True)
            ]
            if math.prod(shapes.loop):
                self._run(inputs, given, outputs, shapes, work.stream)
        results: list[Any] = []
        for out, array in zip(given, outputs, strict=True):
            if isinstance(out, np.ndarray) and out.dtype == array.dtype:
                array.copy_to_host(out)
                work.queue.synchronize()
            elif isinstance(out, np.ndarray):
                out[...] = array.copy_to_host()
            if out is not None:
                results.append(out)
            else:
                results.append(array if resident else array.copy_to_host()[()])
        return results

    def _run(
        self,
        inputs: Sequence[Operand],
        given: Sequence[Operand | None],
        outputs: list[DeviceNDArray],
        shapes: Shapes,
        stream: StreamLike,
    ) -> None:
        reused = [out for out in given if isinstance(out, DeviceNDArray)]
        mirrors = {} if self._returns else self._mirrors(inputs, stream)
        staged = [
            mirrors[at].device
            if at in mirrors
            else self._input(operand, self.inputs[at], self.takes_array[at], reused, stream)
            for at, operand in enumerate(inputs)
        ]
        kernel = self._launch([*staged, *outputs], shapes, stream)
        if stream:
            runtime.as_stream(stream).retain(staged, outputs)
        if mirrors:
            self._copy_back(mirrors, kernel, stream)

    def _mirrors(self, inputs: Sequence[Operand], stream: StreamLike) -> dict[int, Mirror]:
        """By position, the uploaded host inputs that the core gets as they are, and so can write to."""
        mirrors = {
            at: Mirror(operand)
            for at, operand in enumerate(inputs)
            if isinstance(operand, np.ndarray) and self.takes_array[at] and operand.dtype == self.inputs[at]
        }
        for group in overlapping(list(mirrors.values())):
            if all(mirror.is_aligned() for mirror in group):  # as the core's signature requires
                place_together(group, stream)
        for mirror in mirrors.values():
            if not mirror.is_shared:
                mirror.place_alone(stream)
            mirror.upload(stream)
        return mirrors

    def _copy_back(self, mirrors: dict[int, Mirror], kernel: CUDADispatcher, stream: StreamLike) -> None:
        overloads = [compiled.program.parameters[1:] for compiled in list(kernel._kernels.values())]
        changed = [
            mirror
            for at, mirror in mirrors.items()
            if mirror.host.flags.writeable and any(operands[at]["written"] for operands in overloads)
        ]
        for mirror in changed:
            mirror.download(stream)
        if changed:
            runtime.as_stream(stream).synchronize()

    def _output(self, work: Work, out: Operand | None, shape: Shape, dtype: np.dtype) -> DeviceNDArray:
        if out is None:
            return work.new(shape, dtype)
        if (1,) * (len(shape) - out.ndim) + out.shape != shape:
            raise ValueError(f"An output has shape {out.shape}, but the result has shape {shape}")
        converts = self._returns or isinstance(out, np.ndarray)
        if not np.can_cast(dtype, out.dtype, "same_kind" if converts else "no"):
            raise TypeError(f"An output has dtype {out.dtype}, but the result has dtype {dtype}")
        if isinstance(out, DeviceNDArray):
            return out
        if not out.flags.writeable:
            raise ValueError("An output is read-only")
        # A core that takes its outputs may read them, or leave parts unwritten.
        return work.new(shape, dtype) if self._returns else work.on_device(out.astype(dtype))

    def _input(
        self, operand: Operand, dtype: np.dtype, is_array: bool, outputs: list[Any], stream: StreamLike
    ) -> Any:
        if isinstance(operand, np.ndarray):
            host = operand.astype(dtype, copy=False)
            return host[()] if is_host_scalar(host) and not is_array else to_device(host, stream)
        if operand.dtype != dtype and self.core.__cuda_source__.fixed_signatures is None:
            return operand.astype(dtype, stream=stream)  # a signature would convert each item
        region = operand._region
        is_overwritten = any(region != out._region and overlap(region, out._region) for out in outputs)
        return operand.copy(stream=stream) if is_overwritten or (is_array and operand.readonly) else operand

    def _launch(self, operands: list[Any], shapes: Shapes, stream: StreamLike) -> CUDADispatcher:
        """Gives the kernel that it launched."""
        given = tuple(op._layout if isinstance(op, DeviceNDArray) else None for op in operands)
        key = given, shapes.loop, (*shapes.inputs, *shapes.outputs)
        if len(self._plans) > _MAX_PLANS:
            self._plans.clear()
        kernel, layouts = self._plans.get(key) or self._plans.setdefault(key, self._plan(*key))
        values = [
            operand if layout == old else operand._view(layout)
            for operand, old, layout in zip(operands, given, layouts, strict=True)
        ]
        count = math.prod(shapes.loop)
        kernel[covering(count, self._threads), self._threads, stream](count, *values)
        return kernel

    def _plan(
        self, given: tuple[Layout | None, ...], loop: Shape, cores: tuple[Shape, ...]
    ) -> tuple[CUDADispatcher, list[Layout | None]]:
        """The kernel for operands of these layouts, and the layouts in which it takes them."""
        arrays = {at: layout.broadcast_to(loop + cores[at]) for at, layout in enumerate(given) if layout}
        if not arrays:
            raise TypeError(f"{self.core.__name__} has no output and no array to work on")
        merged = merge_axes(list(arrays.values()), loop)
        layouts = list(given)
        for at, (shape, strides, itemsize) in zip(arrays, merged, strict=True):
            if not self._returns and self.takes_array[at] and not cores[at]:  # a scalar, as one item
                shape, strides = (*shape, 1), (*strides, itemsize)
            layouts[at] = Layout(shape, strides, itemsize)
        axes = len(merged[-1].shape) - len(cores[max(arrays)])
        return self._kernel(axes, tuple(layout is not None for layout in given)), layouts
