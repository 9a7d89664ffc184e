"""The algorithms whose kernels have no adjoint, since their blocks wait for one another.

Under a tape each runs unseen, and a plain twin that gives the same items is recorded in its place.
"""

import functools
import inspect
from collections.abc import Callable, Mapping

from cuda_codegen import language as cuda
from cuda_codegen.language.groups import Array, as_dtype
from cuda_jit.arrays import DeviceNDArray
from cuda_jit.arrays.interface import device_view
from cuda_jit.gradients.floats import floats_in
from cuda_jit.gradients.recording import Recorder
from cuda_jit.gradients.steps import Copy
from cuda_jit.kernel import CUDADispatcher
from cuda_jit.library.algorithms import outputs, reducing, selecting, sorting
from cuda_jit.library.algorithms.functions import MOST_KEPT
from cuda_jit.library.algorithms.reduction import Reduction
from cuda_jit.library.basics.indexing import take
from cuda_jit.library.launching import library_kernel
from cuda_jit.library.work import Work, overlaps

_Arguments = Mapping[str, object]
_THREADS, _PIECE = 128, 16


@functools.lru_cache(MOST_KEPT)
def _scan_kernel(reduction: Reduction) -> CUDADispatcher:
    combine, dtype = reduction._combine, reduction.working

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
    pieces, ahead = -(-items.size // _PIECE), None
    launch = _scan_kernel(reduction)[-(-pieces // _THREADS), _THREADS, work.stream]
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
    reduction = reducing._reduction(op, items, given["dtype"], device_view(given["out"]))
    if given["init"] is None and not given["exclusive"]:
        return _inclusive_scan(work, reduction, items)
    led = work.new(items.size + 1, reduction.working)
    led[:1] = reduction.start(given["init"])[0]
    led[1:] = items
    scanned: DeviceNDArray = _inclusive_scan(work, reduction, led)[
        slice(-1) if given["exclusive"] else slice(1, None)
    ]
    return scanned


def _sort(recorder: Recorder, work: Work, items: DeviceNDArray, _: _Arguments) -> DeviceNDArray:
    with recorder.paused():
        order = sorting.argsort(items, stream=work.stream)
    return take(items, order, work.stream)


def _select(recorder: Recorder, work: Work, items: DeviceNDArray, given: _Arguments) -> DeviceNDArray:
    with recorder.paused():
        positions = selecting.kept_positions(work, items, given.get("predicate"))
    return take(items, positions, work.stream)


def _unique(recorder: Recorder, work: Work, items: DeviceNDArray, given: _Arguments) -> DeviceNDArray:
    """Of equal items, the first gets the gradient."""
    return _select(recorder, work, _sort(recorder, work, items, given), given)


_TWINS: dict[object, Callable[[Recorder, Work, DeviceNDArray, _Arguments], DeviceNDArray]] = {
    inspect.unwrap(algorithm): twin
    for algorithm, twin in (
        (reducing.scan, _scan),
        (sorting.sort, _sort),
        (selecting.select, _select),
        (selecting.unique, _unique),
    )
}


def record(
    recorder: Recorder, function: Callable[..., object], args: tuple[object, ...], kwargs: _Arguments
) -> object:
    if function is inspect.unwrap(sorting.argsort):  # whose result is constant between its steps
        with recorder.paused():
            return function(*args, **kwargs)
    if function not in _TWINS:
        return function(*args, **kwargs)
    call = inspect.signature(function).bind(*args, **kwargs)
    call.apply_defaults()
    items, out = (device_view(call.arguments[name]) for name in ("x", "out"))
    is_followed = items is not None and bool(floats_in(items.dtype))
    if items is not None and is_followed and out is not None and overlaps(items, out):
        items = items.copy(stream=call.arguments["stream"])
    with recorder.paused():
        returned = function(*args, **kwargs)
    result = device_view(returned)
    if result is None or not result.size or not floats_in(result.dtype):
        return returned
    twin = None
    if items is not None and is_followed:
        with Work(call.arguments["stream"], items) as work:
            twin = outputs.converted(
                work, _TWINS[function](recorder, work, items, call.arguments), result.dtype
            )
    recorder.add(Copy(result, twin))
    return returned
