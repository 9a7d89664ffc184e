"""The algorithms whose kernels have no adjoint, since their blocks wait for one another, and sums,
whose gradient is simpler than their kernels.

Under a tape each runs unseen, and a plain twin that gives the same items is recorded in its place.
"""

import functools
import inspect
import operator
from collections.abc import Callable, Mapping
from typing import cast

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from cuda_codegen import language as cuda
from cuda_codegen.language.groups import Array, as_dtype
from cuda_jit.arrays import DeviceNDArray
from cuda_jit.arrays.interface import device_view
from cuda_jit.arrays.layout import covering
from cuda_jit.arrays.ndarray import StreamLike
from cuda_jit.gradients.floats import floats_in
from cuda_jit.gradients.recording import Recorder
from cuda_jit.gradients.steps import Copy, Sum
from cuda_jit.kernel import CUDADispatcher
from cuda_jit.library.algorithms import outputs, reducing, selecting, sorting
from cuda_jit.library.algorithms.functions import MOST_KEPT, Function
from cuda_jit.library.algorithms.reduction import Reduction
from cuda_jit.library.basics.elementwise import apply
from cuda_jit.library.basics.indexing import take
from cuda_jit.library.basics.reductions import reduce_axes
from cuda_jit.library.launching import library_kernel
from cuda_jit.library.work import Work, overlaps

_Arguments = Mapping[str, object]
_THREADS, _PIECE = 128, 16


@functools.lru_cache(MOST_KEPT)
def _scan_kernel(reduction: Reduction) -> CUDADispatcher:
    combine, dtype = reduction.combine, reduction.working

    def scan_pieces(out: Array, totals: Array | None, items: Array, ahead: Array | None) -> None:
        """Each thread scans a piece. `ahead` has the result up to the end of each piece."""
        piece = cuda.grid(1)
        start = piece * _PIECE
        if start >= len(items):
            return
        total = as_dtype(items[start], dtype)
        if ahead is not None and piece > 0:
            total = combine(ahead[piece - 1], total)
        out[start] = total
        for step in range(1, _PIECE):
            if start + step < len(items):
                total = out[start + step] = combine(total, as_dtype(items[start + step], dtype))
        if totals is not None:
            totals[piece] = total

    return library_kernel(scan_pieces)


def _inclusive_scan(work: Work, reduction: Reduction, items: DeviceNDArray) -> DeviceNDArray:
    pieces, ahead = covering(items.size, _PIECE), None
    launch = _scan_kernel(reduction)[work.over(pieces, _THREADS)]
    if pieces > 1:
        totals = work.new(pieces, reduction.working)
        launch(work.new(items.size, reduction.working), totals, items, None)
        ahead = _inclusive_scan(work, reduction, totals)
    result = work.new(items.size, reduction.working)
    launch(result, None, items, ahead)
    return result


def _scan(recorder: Recorder, work: Work, items: DeviceNDArray, given: _Arguments) -> DeviceNDArray:
    op = given["op"]
    assert callable(op)
    reduction = reducing.reduction_of_call(op, items, given["dtype"], device_view(given["out"]))
    if given["init"] is None and not given["exclusive"]:
        return _inclusive_scan(work, reduction, items)
    led = work.new(items.size + 1, reduction.working)
    led[:1] = reduction.start(given["init"])[0]
    led[1:] = items
    scanned = _inclusive_scan(work, reduction, led)
    part: DeviceNDArray = scanned[:-1] if given["exclusive"] else scanned[1:]
    return part


def _sort(recorder: Recorder, work: Work, items: DeviceNDArray, _: _Arguments) -> DeviceNDArray:
    with recorder.paused():
        order = sorting.argsort(items, stream=work.stream)
    return take(items, order, work.stream)


def _select(recorder: Recorder, work: Work, items: DeviceNDArray, given: _Arguments) -> DeviceNDArray:
    with recorder.paused():
        positions = selecting.kept_positions(work, items, cast(Function | None, given.get("predicate")))
    return take(items, positions, work.stream)


def _unique(recorder: Recorder, work: Work, items: DeviceNDArray, given: _Arguments) -> DeviceNDArray:
    """Of equal items, the first gets the gradient."""
    return _select(recorder, work, _sort(recorder, work, items, given), given)


def _sum(recorder: Recorder, work: Work, items: DeviceNDArray, given: _Arguments) -> DeviceNDArray:
    """Or a mean. Only the gradient of its result is ever used, so that is not computed."""
    axis = given.get("axis")
    axes = range(items.ndim) if axis is None else normalize_axis_tuple(axis, items.ndim)  # type: ignore[arg-type]
    shape = tuple(1 if each in axes else extent for each, extent in enumerate(items.shape))
    total = work.new(shape, items.dtype)
    recorder.add(Sum(total, items))
    if given.get("name") == "mean":
        return apply(np.multiply, total, total.size / items.size, stream=work.stream)
    return total


_Twin = Callable[[Recorder, Work, DeviceNDArray, _Arguments], DeviceNDArray]
_TWINS: dict[object, _Twin] = {
    inspect.unwrap(algorithm): twin
    for algorithm, twin in (
        (reducing.scan, _scan),
        (sorting.sort, _sort),
        (selecting.select, _select),
        (selecting.unique, _unique),
        (reducing.reduce, _sum),
        (reduce_axes, _sum),
    )
}
_signature = functools.cache(inspect.signature)


def _with_twin(recorder: Recorder, run: Callable[[], object], twin: _Twin, given: _Arguments) -> object:
    items, out = device_view(given.get("x", given.get("array"))), device_view(given["out"])
    stream = cast(StreamLike, given["stream"])
    if items is not None and not (items.size and floats_in(items.dtype)):
        items = None
    if items is not None and out is not None and overlaps(items, out):
        items = items.copy(stream=stream)
    with recorder.paused(stays_on_device=True):
        returned = run()
    result = device_view(returned)
    if result is None or not result.size or not floats_in(result.dtype):
        return returned
    if out is None:
        recorder.allocated(result)
    source = None
    if items is not None:
        with Work(stream, items) as work:
            same_items = twin(recorder, work, items, given)
            source = outputs.converted(work, same_items, result.dtype).reshape(result.shape)
    recorder.add(Copy(result, source, result._queue(stream)))
    return returned


def record(
    recorder: Recorder, function: Callable[..., object], args: tuple[object, ...], kwargs: _Arguments
) -> object:
    run = functools.partial(function, *args, **kwargs)
    if function is inspect.unwrap(sorting.argsort):  # whose result is constant between its steps
        with recorder.paused():
            return run()
    if function not in _TWINS:
        return run()
    call = _signature(function).bind(*args, **kwargs)
    call.apply_defaults()
    given, twin = call.arguments, _TWINS[function]
    adds = given.get("op") in (operator.add, np.add) or given.get("name") in ("sum", "mean")
    return _with_twin(recorder, run, twin, given) if adds or twin is not _sum else run()
