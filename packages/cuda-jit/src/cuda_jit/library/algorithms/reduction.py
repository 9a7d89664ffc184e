"""An operator with its dtypes, and the kernels that have been made for it."""

import functools
from operator import add
from typing import NamedTuple

import numpy as np

from cuda_codegen.embedding import kernel_language
from cuda_codegen.language.groups import maximum, minimum
from cuda_jit.arrays import DeviceNDArray
from cuda_jit.arrays.layout import covering
from cuda_jit.kernel import CUDADispatcher
from cuda_jit.library.algorithms import dtypes
from cuda_jit.library.algorithms.functions import Function, combiner, kept_with_function, require_arguments
from cuda_jit.library.algorithms.kernels import reduce as kernels
from cuda_jit.library.algorithms.kernels.scan import scan_kernel
from cuda_jit.library.algorithms.kernels.tiling import MOST_BLOCKS, Tiling, tiling_for
from cuda_jit.library.collectives.lanes import WARP
from cuda_jit.library.work import THREADS, Work

_COMMUTING = (add, minimum, maximum, np.minimum, np.maximum)  # these need fewer shuffles
_BUSY_THREADS = 2**17  # lines are cut into pieces until about this many threads have one
_LEAST_PER_THREAD = 32


@kernel_language
def _earlier(a: np.datetime64, b: np.datetime64) -> np.datetime64:
    """NaT wins, as in `np.minimum`, which kernels do not have for times."""
    return a if a != a or a < b else b


@kernel_language
def _later(a: np.datetime64, b: np.datetime64) -> np.datetime64:
    return a if a != a or a > b else b


class Launchable(NamedTuple):
    kernel: CUDADispatcher
    tiling: Tiling


class Reduction:
    """An operator on items of one dtype, for a result of another, and its kernels."""

    def __init__(self, op: Function, items: np.dtype, result: np.dtype, commutes: bool = False) -> None:
        self.adds, self.result = op is add, result
        self._commutes = commutes or op in _COMMUTING
        self.working = dtypes.working_dtype(result, op)
        if result.kind in "mM":
            op = {minimum: _earlier, maximum: _later}.get(op, op)
        self.combine = combiner(op, self.working)
        self._itemsize = items.itemsize
        self._widest = max(items.itemsize, self.working.itemsize)
        self._can_shuffle = dtypes.kind_of(self.working) in "biufcmM"  # and not records or strings
        passed_as = dtypes.FLOAT32 if dtypes.is_half(self.working) else self.working
        self._zero: np.generic = np.zeros(1, passed_as)[0]

    def start(self, init: object) -> tuple[np.generic, bool]:
        """The kernels' `init` and `has_init`."""
        if init is None:
            return self._zero, False
        return dtypes.as_scalar("init", init, self.working), True

    def require_start(self, init: object, what: str) -> None:
        if init is None and not self.adds:
            raise ValueError(f"{what} has no value unless the operator is add: pass init=")

    def _of_vector(self, itemsize: int) -> Launchable:
        tiling = tiling_for("narrow reduce" if itemsize < 4 else "reduce", itemsize)
        kernel = kernels.vector_kernel(self.combine, self.working, tiling, itemsize, self._commutes)
        return Launchable(kernel, tiling)

    @functools.cached_property
    def of_vector(self) -> Launchable:
        return self._of_vector(self._itemsize)

    @functools.cached_property
    def of_totals(self) -> Launchable:
        is_same = self.working.itemsize == self._itemsize
        return self.of_vector if is_same else self._of_vector(self.working.itemsize)

    @functools.cached_property
    def of_rows(self) -> Launchable:
        tiling = tiling_for("segments", self._widest)
        kernel = kernels.row_kernel(self.combine, self.working, tiling, self._widest, self._commutes)
        return Launchable(kernel, tiling)

    @functools.cached_property
    def of_lines(self) -> CUDADispatcher:
        return kernels.line_kernel(self.combine, self.working)

    @functools.cached_property
    def of_stretches(self) -> Launchable:
        tiling = tiling_for("reduce", self._itemsize)
        kernel = kernels.stretch_kernel(self.combine, self.working, tiling, self._itemsize, self._commutes)
        return Launchable(kernel, tiling)

    @functools.cached_property
    def of_segments(self) -> Launchable:
        tiling = tiling_for("segments", self._itemsize)
        kernel = kernels.segment_kernel(self.combine, self.working, tiling, self._commutes)
        return Launchable(kernel, tiling)

    @functools.cached_property
    def scans(self) -> dict[bool, Launchable]:
        """By whether they are exclusive."""
        tiling = tiling_for("scan", self._widest)
        make = functools.partial(scan_kernel, self.combine, self.working, tiling, self._widest)
        return {exclusive: Launchable(make(exclusive), tiling) for exclusive in (False, True)}

    def reduce_into(self, work: Work, target: DeviceNDArray, items: DeviceNDArray, init: object) -> None:
        """`items` is not empty. A second launch reduces the blocks' results, in their order."""
        kernel, tiling = self.of_vector
        start = self.start(init)
        tiles = covering(items.size, tiling.tile)
        if tiles > 1:
            each = covering(tiles, MOST_BLOCKS)
            totals = work.new(covering(tiles, each), self.working)
            kernel[totals.size, tiling.threads, work.stream](totals, items, each, self._zero, False)
            kernel, tiling = self.of_totals
            items, tiles = totals, covering(totals.size, tiling.tile)
        kernel[1, tiling.threads, work.stream](target, items, tiles, *start)

    def total(self, work: Work, items: DeviceNDArray) -> DeviceNDArray:
        """The result over a vector, as one item of the working dtype."""
        if not self._can_shuffle:
            return self.totals(work, items[None, :, None]).reshape(1)
        total = work.new(1, self.working)
        self.reduce_into(work, total, items, None)
        return total

    def totals(self, work: Work, lines: DeviceNDArray) -> DeviceNDArray:
        """Reduces the middle one of three axes to an extent of 1, in the working dtype."""
        outer, length, inner = lines.shape
        is_along_memory = inner == 1 or abs(lines.strides[1]) < abs(lines.strides[2])
        lanes = WARP if self._can_shuffle and is_along_memory and length > WARP else 1
        pieces = max(_BUSY_THREADS // (outer * inner * lanes), 1)
        least = lanes * _LEAST_PER_THREAD
        span = covering(length, pieces * least) * least
        totals = work.new((outer, covering(length, span), inner), self.working)
        kernel, threads = self.of_lines, THREADS
        if lanes > 1:
            kernel, (threads, _, _) = self.of_rows
        kernel[work.over(totals.size * lanes, threads)](totals, lines, span)
        return totals if span >= length else self.totals(work, totals)


@kept_with_function
def reduction_for(op: Function, items: np.dtype, result: np.dtype | None) -> Reduction:
    dtypes.require_kind("x", items, "biufcmM")
    if result is not None:
        dtypes.require_conversion(items, result)
    require_arguments("op", op, 2)
    return Reduction(op, items, dtypes.result_dtype(items, op) if result is None else result)
