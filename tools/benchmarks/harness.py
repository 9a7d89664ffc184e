"""What the benchmarks share: the module under test, and the shape of a case."""

import importlib
import os
import tempfile
import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

MODULE = os.environ.get("CUDA_MODULE", "cuda_jit.cuda")
if MODULE == "numba.cuda":
    np.row_stack = np.vstack  # numba-cuda needs this name, which NumPy 2.5 removed
warnings.simplefilter("ignore")
_empty_cache = tempfile.TemporaryDirectory()
os.environ.update(CUDA_JIT_CACHE_DIR=_empty_cache.name, NUMBA_CUDA_LOW_OCCUPANCY_WARNINGS="0")
cuda = importlib.import_module(MODULE)
rng = np.random.default_rng(1)


class Case(NamedTuple):
    """One launch. The first argument is the output; `extra` holds the twin's size arguments."""

    kernel: Any
    grid: Any
    block: Any
    args: list[Any]
    extra: list[int]


def random(*shape: int) -> np.ndarray:
    return rng.random(shape, np.float32)


def zeros(*shape: int) -> np.ndarray:
    return np.zeros(shape, np.float32)


class Data(NamedTuple):
    """An array to make, of random numbers from 0 up to `high`."""

    shape: int | tuple[int, ...]
    dtype: type = np.float32
    high: int = 1
    seen_as: np.dtype | None = None  # the kernel's dtype for it, if PyTorch has none such

    def made(self) -> np.ndarray:
        if np.issubdtype(self.dtype, np.floating):
            return (rng.random(self.shape, np.float32) * self.high).astype(self.dtype)
        return rng.integers(0, max(1, self.high), self.shape, self.dtype)


class Job(NamedTuple):
    """One launch, whose first argument is the output, and an expert's way to the same result.

    `expert` takes the same arguments as tensors. It returns the result, or leaves it in the output.
    """

    kernel: Any
    grid: Any
    block: Any
    args: list[Any]
    expert: Callable[..., Any]
    cleared: int | None = None  # the argument that is zeroed before each launch, on the clock
    fuses: bool = False  # whether the expert is several calls, for torch.compile to fuse
    is_unordered: bool = False  # whether the output's items may come in any order
    others: Sequence[Callable[..., Any]] = ()  # further experts; the fastest counts


def blocks(sizes: Any, block: Any) -> tuple[int, ...]:
    """The grid that covers these sizes."""
    return tuple((-(-np.atleast_1d(sizes) // block)).tolist())
