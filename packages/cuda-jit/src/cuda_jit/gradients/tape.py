"""`cuda.Tape`."""

import contextlib
import functools
from collections.abc import Callable, Iterable
from typing import Self, overload

import numpy as np

from cuda_codegen.embedding import user_facing
from cuda_dispatch import BFLOAT16, Array
from cuda_driver import refuse_in_capture
from cuda_jit import runtime
from cuda_jit.arguments.foreign import borrow
from cuda_jit.arrays import DeviceNDArray, DeviceRecord, operations, to_device
from cuda_jit.arrays.layout import Layout
from cuda_jit.arrays.tracing import tracer
from cuda_jit.gradients import sweep
from cuda_jit.gradients.floats import floats_in
from cuda_jit.gradients.recording import Record, Recorder
from cuda_jit.gradients.spans import Span, Spans
from cuda_jit.gradients.steps import Copy, Step


def _on_device(value: object) -> Array | None:
    """As a launch would see it, with no copy."""
    if isinstance(value, DeviceRecord):
        return value.array
    if isinstance(value, Array):
        return value
    return None if type(value) is np.ndarray else borrow(value, runtime.launch_context().default_stream)


def _differentiable(value: object, role: str) -> Array:
    array = _on_device(value)
    if array is None:
        raise TypeError(
            f"{role} must be an array on the device, not a {type(value).__name__}: a tape follows its memory"
        )
    if not floats_in(array.dtype):
        raise TypeError(f"{role} has the dtype {array.dtype}, and only floats have gradients")
    return array


def _seed_for(target: Array, given: object) -> tuple[Array, Array]:
    """A view with the target's shape and dtype, and what keeps it alive."""
    seed = _on_device(given)
    if seed is None or seed.dtype != target.dtype:
        values = np.asarray(given if seed is None else to_device(given))
        if values.dtype.kind not in "biuf":
            raise TypeError(f"The seed must hold real numbers, not {values.dtype}")
        if target.dtype == BFLOAT16:
            rounded = np.asarray(values.astype(np.float32).view(np.uint32) + 0x8000 >> 16)
            values = rounded.astype(np.uint16).view(BFLOAT16)
        seed = to_device(values.astype(target.dtype))
    if seed.shape == target.shape:
        return seed, seed
    try:
        layout = Layout.of(seed).broadcast_to(target.shape)
    except ValueError:
        raise ValueError(
            f"A seed of the shape {seed.shape} does not fit a target of the shape {target.shape}"
        ) from None
    return Array(seed.pointer, layout.shape, layout.strides, seed.dtype, seed.device_id), seed


def _steps_from(record: Record, sources: list[Array]) -> list[Step]:
    """A source that was made under the tape counts as it was once it had been filled from the host."""
    allocated, filling = Spans(record.allocated), set()
    for number, span in enumerate(map(Span.of, sources)):
        touching = (step for step in record.steps if any(map(span.overlaps, step.spans.values())))
        if not allocated.overlaps(span) or not (first := next(touching, None)):
            continue
        if isinstance(first, Copy) and not first.flows:
            filling.add(first)
            continue
        names = {name for name, other in first.spans.items() if span.overlaps(other)}
        if names <= first.written and not any(map(first.flows.get, names)):
            raise ValueError(
                f"Source {number} was computed under the tape, and so had no value when the tape began\n"
                "Fix: compute it first, or open another tape once it is there"
            )
    return [step for step in record.steps if step not in filling]


def _record_operation(
    recorder: Recorder, function: Callable[..., object], args: tuple[object, ...], kwargs: dict[str, object]
) -> object:
    from cuda_jit.gradients import algorithms

    return algorithms.record(recorder, function, args, kwargs)


class Tape:
    """Records the launches, copies and array operations of a `with` block, so as to differentiate them."""

    def __init__(self) -> None:
        self._record = Record()
        self._open: contextlib.ExitStack | None = None
        self._has_recorded = False

    def __enter__(self) -> Self:
        if self._has_recorded:
            raise RuntimeError("A tape records once; make a new one")
        refuse_in_capture("A tape")
        self._context = runtime.launch_context()
        self._has_recorded, self._open = True, contextlib.ExitStack()
        outer = tracer.get()
        tapes = outer.tapes if isinstance(outer, Recorder) else []
        recorder = Recorder([*tapes, self._record])
        self._open.enter_context(recorder.recording())
        token = operations.recorder.set(functools.partial(_record_operation, recorder))
        self._open.callback(operations.recorder.reset, token)
        return self

    def __exit__(self, *error: object) -> None:
        assert self._open
        self._open.close()
        self._open = None

    @overload
    def gradient(self, target: object, sources: DeviceNDArray, seed: object = None) -> DeviceNDArray: ...
    @overload
    def gradient(
        self, target: object, sources: Iterable[object], seed: object = None
    ) -> list[DeviceNDArray]: ...
    @user_facing
    def gradient(
        self, target: object, sources: object, seed: object = None
    ) -> DeviceNDArray | list[DeviceNDArray]:
        """The gradient of `(target * seed).sum()` with respect to each source, or to the one that is given.

        The target counts as it was when the tape ended, and the sources as they were when it began. The seed
        defaults to ones. No array is changed, and the tape can be asked again.
        """
        if not self._has_recorded or self._open:
            raise RuntimeError("Ask a tape for gradients after its `with` block")
        if tracer.get():
            raise RuntimeError("A gradient cannot be taken under another tape: it has no gradient of its own")
        refuse_in_capture("Taking a gradient")
        with self._context.activated():
            is_one = not isinstance(sources, Iterable) or hasattr(sources, "dtype")
            given = [sources] if is_one or not isinstance(sources, Iterable) else list(sources)
            found = self._gradients(_differentiable(target, "The target"), given, 1 if seed is None else seed)
        return found[0] if is_one else found

    def _gradients(self, target: Array, given: list[object], seed: object) -> list[DeviceNDArray]:
        if target.dtype.kind != "f" and target.dtype != BFLOAT16:
            raise TypeError(f"The target must hold real numbers, not {target.dtype}")
        if Layout.of(target).may_repeat():
            raise ValueError("Items of the target share their memory, as in a broadcast array")
        sources = [_differentiable(each, f"Source {number}") for number, each in enumerate(given)]
        steps = _steps_from(self._record, sources)
        seeds, owner = _seed_for(target, seed)
        handles = {handle for step in self._record.steps for handle in step.streams}
        handles |= {owner.foreign_stream, int(getattr(owner, "stream", 0))}
        stream = self._context.default_stream
        with stream.ordered_with(*map(self._context.external_stream, handles - {0})):
            return sweep.gradients(steps, target, seeds, sources, stream)
