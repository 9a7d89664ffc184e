"""Kernels that the library launches for the user."""

from collections.abc import Callable, Sequence

from cuda_jit.kernel import CUDADispatcher, jit


def without_advice(kernel: CUDADispatcher) -> CUDADispatcher:
    """Silences the warning about small grids, for a kernel whose grid the user cannot choose."""
    kernel._advice._grid_settled = True
    return kernel


def library_kernel(function: Callable[..., None], launch_bounds: Sequence[int] = ()) -> CUDADispatcher:
    return without_advice(jit(function, launch_bounds=launch_bounds, debug=False))
