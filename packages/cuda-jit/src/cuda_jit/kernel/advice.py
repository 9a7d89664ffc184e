"""Performance warnings, each given once for a kernel."""

import math
import sys
import warnings
from collections.abc import Callable

from cuda_jit import settings

FEW_BLOCKS = 128
MANY_VALUES = 32
_NOT_THE_USERS = ("cuda_jit.", "cuda_codegen.", "torch._dynamo.")  # the last wraps a launch that compiles


class PerformanceWarning(UserWarning):
    """Stands in for Numba's NumbaPerformanceWarning while Numba is not imported."""


def warn(message: str, category: type[Warning] | None = None) -> None:
    """Warns at the user's line, by default of performance."""
    errors = sys.modules.get("numba.core.errors")
    category = category or getattr(errors, "NumbaPerformanceWarning", PerformanceWarning)
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(_NOT_THE_USERS):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


class Advice:
    def __init__(self, function: Callable[..., object]) -> None:
        self._name = function.__name__
        self._grid_settled = self._copies_settled = False
        self._compiles_for_values = 0

    def about_grid(self, grid: tuple[int, ...]) -> bool:
        """Returns whether later launches need no more looking at."""
        if not self._grid_settled and 0 < (blocks := math.prod(grid)) < FEW_BLOCKS:
            self._grid_settled = True
            if settings.numba_switch("CUDA_LOW_OCCUPANCY_WARNINGS", True):
                warn(f"Grid size {blocks} of {self._name} leaves most of a GPU idle, due to low occupancy.")
        return self._grid_settled

    def about_values(self, latest: str) -> None:
        """For each compile that serves only some values. `latest` is its signature."""
        self._compiles_for_values += 1
        if self._compiles_for_values == MANY_VALUES:
            warn(
                f"{self._name} has been compiled for {MANY_VALUES} different sizes or Static values, last "
                f"for {latest}. Each costs a compile: round them to a few, or use a fixed upper bound."
            )

    def about_host_arrays(self) -> None:
        if not self._copies_settled:
            self._copies_settled = True
            if settings.numba_switch("CUDA_WARN_ON_IMPLICIT_COPY", True):
                warn(
                    f"Host array used in CUDA kernel will incur copy overhead at each launch of {self._name}."
                )
