"""`reduce`, `scan` and `reduce_segments`."""

from operator import add
from typing import Any

import numpy as np

from cuda_jit.arrays import DeviceNDArray
from cuda_jit.arrays.layout import covering
from cuda_jit.arrays.ndarray import StreamLike
from cuda_jit.arrays.operations import operation
from cuda_jit.arrays.tracing import tracer
from cuda_jit.library.algorithms import dtypes, outputs
from cuda_jit.library.algorithms.functions import Function, device_function
from cuda_jit.library.algorithms.kernels import reduce as kernels
from cuda_jit.library.algorithms.kernels.look_back import nodes_shape
from cuda_jit.library.algorithms.reduction import Reduction, reduction_for
from cuda_jit.library.basics.elementwise import assign
from cuda_jit.library.collectives.lanes import WARP
from cuda_jit.library.work import Operand, Work, as_output, as_vector

_NODE, _FLAG = np.dtype(np.uint64), np.dtype(np.int64)
_ITEMS_PER_WARP = 256  # of segments that are short on average


def reduction_of_call(op: Function, items: Operand, dtype: object, out: Operand | None) -> Reduction:
    if op is not add:
        op = device_function("op", op)
    usual = reduction_for(op, items.dtype, None)
    if dtype is None and out is None:
        return usual
    return reduction_for(op, items.dtype, outputs.wanted_dtype(usual.result, dtype, out))


@operation
def reduce(
    x: object,
    op: Function = add,
    init: object = None,
    *,
    dtype: object = None,
    out: object = None,
    stream: StreamLike = 0,
) -> Any:
    """`init` and the items of a 1-d array, combined in their order by an associative function.

    Gives a scalar on the host. With `out`, an array of one item, it gives that and does not wait.
    """
    items, given = as_vector("x", x), as_output(out)
    reduction = reduction_of_call(op, items, dtype, given)
    if given is not None and given.size != 1:
        raise ValueError(f"out must have one item, but has shape {given.shape}")
    if not items.size:
        reduction.require_start(init, "The reduction of an empty array")
    with Work(stream, items, given) as work:
        if given is None and tracer.get():  # a tape follows only what stays on the device
            out = given = work.new((), reduction.result)
        if given is None:
            mailbox = work.mailbox(reduction.result, "A reduction with no out=")
            _reduce(work, reduction, mailbox.array, items, init)
            return mailbox.collect(work.stream)
        if isinstance(given, DeviceNDArray):
            _reduce(work, reduction, given if given.ndim == 1 else given.reshape(1), items, init)
        else:
            result = work.new(1, reduction.result)
            _reduce(work, reduction, result, items, init)
            outputs.deliver(work, result, reduction.result, given)
        return out


def _reduce(work: Work, reduction: Reduction, target: DeviceNDArray, items: Operand, init: object) -> None:
    if items.size:
        reduction.reduce_into(work, target, work.on_device(items), init)
    else:
        assign(target, reduction.start(init)[0], work.stream)


@operation
def scan(
    x: object,
    op: Function = add,
    init: object = None,
    exclusive: bool = False,
    *,
    dtype: object = None,
    out: object = None,
    stream: StreamLike = 0,
) -> Any:
    """For each item of a 1-d array, `init` and the items up to it, combined by an associative function.

    `exclusive` leaves out the item itself. `out` may be `x`.
    """
    items, given = as_vector("x", x), as_output(out)
    reduction = reduction_of_call(op, items, dtype, given)
    outputs.require_shape(given, items.shape)
    start, has_init = reduction.start(init)
    if exclusive and items.size:
        reduction.require_start(init, "The first item of an exclusive scan")
    kernel, tiling = reduction.scans[bool(exclusive)]
    with Work(stream, items, given) as work:
        items = work.on_device(items)
        # A tile is read before it is written, so the kernel can work in place.
        read = () if given is items else (items,)
        result = outputs.target_for(work, given, items.size, reduction.result, *read)
        if tiles := covering(items.size, tiling.tile):
            nodes = outputs.zeros(work, nodes_shape(tiles, reduction.working), _NODE) if tiles > 1 else None
            kernel[tiles, tiling.threads, work.stream](
                result, items, nodes, start, has_init or bool(exclusive)
            )
        if given is None:
            return result
        outputs.deliver(work, result, reduction.result, given)
        return out


def _check_offsets(offsets: np.ndarray, size: int, allows_empty: bool) -> None:
    if (outside := np.flatnonzero((offsets < 0) | (offsets > size))).size:
        at = outside[0]
        raise ValueError(f"offsets[{at}] is {offsets[at]}, which is outside an array of {size} items")
    if (falls := np.flatnonzero(offsets[1:] < offsets[:-1])).size:
        at = falls[0] + 1
        raise ValueError(
            f"offsets must not decrease, but offsets[{at}] is {offsets[at]}, after {offsets[at - 1]}"
        )
    if not allows_empty and (empty := np.flatnonzero(offsets[1:] == offsets[:-1])).size:
        raise ValueError(
            f"Segment {empty[0]} is empty, and has no value unless the operator is add: pass init="
        )


def _check_on_device(work: Work, offsets: DeviceNDArray, size: int, allows_empty: bool) -> None:
    mailbox = work.mailbox(_FLAG, "Checking offsets")
    mailbox.host[0] = 0
    launch = kernels.find_bad_offset[work.over(offsets.size)]
    launch(mailbox.array, offsets, size, 0 if allows_empty else 1)
    if mailbox.collect(work.stream):
        _check_offsets(offsets.copy_to_host(), size, allows_empty)


@operation
def reduce_segments(
    x: object,
    offsets: object,
    op: Function = add,
    init: object = None,
    *,
    dtype: object = None,
    out: object = None,
    stream: StreamLike = 0,
) -> Any:
    """The reduction of each `x[offsets[i] : offsets[i + 1]]`.

    Offsets that are on the device are checked there, which waits for it. A graph skips that check.
    """
    items, bounds, given = as_vector("x", x), as_vector("offsets", offsets), as_output(out)
    if not bounds.size:
        raise ValueError("offsets is empty: it needs one item more than there are segments")
    dtypes.require_kind("offsets", bounds.dtype, "iu")
    reduction, count = reduction_of_call(op, items, dtype, given), bounds.size - 1
    outputs.require_shape(given, (count,))
    start, allows_empty = reduction.start(init), reduction.adds or init is not None
    with Work(stream, items, bounds, given) as work:
        if isinstance(bounds, np.ndarray):
            _check_offsets(bounds, items.size, allows_empty)
        elif not work.is_captured:
            _check_on_device(work, bounds, items.size, allows_empty)
        items, bounds = work.on_device(items), work.on_device(bounds)
        result = outputs.target_for(work, given, count, reduction.result, items, bounds)
        if count:
            _reduce_segments(work, reduction, result, items, bounds, start)
        outputs.deliver(work, result, reduction.result, given)
        return result if given is None else out


def _reduce_segments(
    work: Work,
    reduction: Reduction,
    result: DeviceNDArray,
    items: DeviceNDArray,
    offsets: DeviceNDArray,
    start: tuple[np.generic, bool],
) -> None:
    stretches = items.size // kernels.STRETCH
    totals = work.new(max(stretches, 1), reduction.working)
    if stretches:
        kernel, tiling = reduction.of_stretches
        kernel[work.over(stretches * WARP, tiling.threads)](totals, items, offsets)
    kernel, tiling = reduction.of_segments
    per_warp = min(max(_ITEMS_PER_WARP * result.size // max(items.size, 1), 1), WARP)
    warps = covering(result.size, per_warp)
    launch = kernel[work.over(warps * WARP, tiling.threads)]
    launch(result, items, offsets, totals, per_warp, *start)
