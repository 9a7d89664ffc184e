"""`histogram`."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from cuda_codegen.language.groups import maximum, minimum
from cuda_jit.arrays import DeviceNDArray
from cuda_jit.arrays.layout import covering
from cuda_jit.arrays.ndarray import StreamLike
from cuda_jit.arrays.operations import operation
from cuda_jit.library.algorithms import dtypes, outputs
from cuda_jit.library.algorithms.kernels.histogram import SHARED_BINS, histogram_kernel
from cuda_jit.library.algorithms.kernels.tiling import tiling_for
from cuda_jit.library.algorithms.reducing import reduce
from cuda_jit.library.algorithms.reduction import Launchable
from cuda_jit.library.work import Work, as_array, as_output, as_vector

_COUNT = np.dtype(np.int64)
_MOST_BLOCKS = 1024  # each ends with an atomic for every bin


@functools.cache
def _counter(itemsize: int, in_shared: bool) -> Launchable:
    tiling = tiling_for("count", itemsize)
    return Launchable(histogram_kernel(tiling, in_shared), tiling)


def _edges(work: Work, items: DeviceNDArray, bins: object, limits: Sequence[float] | None) -> np.ndarray:
    """NumPy's own, in a dtype that compares with the items as it does there."""
    if isinstance(bins, str):
        raise TypeError(f"bins must be a count or an array of edges, not {bins!r}")
    given = np.asarray(as_array("bins", bins))
    stand_ins = {"b": np.uint8, "V": np.float32}  # NumPy takes neither bools nor bfloat16
    sample = np.empty(0, stand_ins.get(items.dtype.kind, items.dtype))
    if limits is None and items.size and not given.ndim:
        ends = [reduce(items, op, dtype=sample.dtype, stream=work.stream) for op in (minimum, maximum)]
        sample = np.array(ends)
    edges = np.histogram_bin_edges(sample, given if given.ndim else given.item(), limits)  # type: ignore[arg-type]
    if len(edges) < 2:
        raise ValueError(f"bins must have two edges or more, but has {len(edges)}")
    common = np.result_type(edges, sample)
    return edges.astype(np.float32 if common == np.float16 else common)


@operation
def histogram(
    x: object,
    bins: object = 10,
    range: Sequence[float] | None = None,
    *,
    dtype: object = None,
    out: object = None,
    stream: StreamLike = 0,
) -> Any:
    """The counts of `np.histogram` for a 1-d array. `bins` is a count or the edges.

    A count with no `range` spans the items, which waits for the device.
    """
    items, given = as_vector("x", x), as_output(out)
    dtypes.require_kind("x", items.dtype, "biuf")
    wanted = outputs.wanted_dtype(_COUNT, dtype, given)
    with Work(stream, items, given) as work:
        items = work.on_device(items)
        edges = _edges(work, items, bins, range)
        count = len(edges) - 1
        outputs.require_shape(given, (count,))
        counts = outputs.zeros(work, (count,), _COUNT)
        if items.size:
            in_shared = count <= SHARED_BINS
            kernel, tiling = _counter(items.dtype.itemsize, in_shared)
            blocks = min(covering(items.size, tiling.tile), _MOST_BLOCKS)
            width = float(edges[-1]) - float(edges[0])
            scale = np.result_type(edges, np.float32).type(min(count / width, 1e38) if width else 0)
            launch = kernel[blocks, tiling.threads, work.stream, 4 * count if in_shared else 0]
            launch(counts, items, work.on_device(edges), scale)
        counts = outputs.deliver(work, counts, wanted, given)
        return counts if given is None else out
