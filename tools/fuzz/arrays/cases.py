"""A generated kernel with small arrays, and its comparison with Python."""

import random
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cuda_jit import cuda

from ..case import Failure
from ..running import executed
from ..self_checking import SelfChecking, assemble, first_difference
from .writing import HELPERS, PARAMETERS, PICKS, SPARE, Writer

THREADS = 6
_KERNEL = f"""\
def kernel({PARAMETERS}):
    i = cuda.grid(1)
    item({", ".join(f"{name}[i]" for name in PARAMETERS.split(", "))})
"""
_LONG = 66  # items, which is more than registers hold


@dataclass(frozen=True)
class ArrayCase(SelfChecking):
    seed: int
    extents: tuple[int, int]
    dtype: str
    promotion: str
    calls: bool  # whether the helpers are device functions, and not inlined
    order: str  # of the arguments
    overlaps: bool  # whether `mirror` is `y`, reversed
    begin: list[str]
    statements: list[list[str]]
    end: list[str]

    @property
    def source(self) -> str:
        lines = [*self.begin, *(line for statement in self.statements for line in statement), *self.end]
        body = "".join(f"    {line}\n" for line in lines)
        return f"{HELPERS.format(decorator='@helper')}def item({PARAMETERS}):\n{body}{_KERNEL}"

    def __str__(self) -> str:
        settings = self.extents, self.dtype, self.promotion, self.calls, self.order, self.overlaps
        return f"# (A, B), T, promotion, calls, order, overlaps: {settings}\n{self.source}"

    def _define(self, dtype: str, helper: Callable[[Any], Any]) -> dict[str, Any]:
        names = {"__name__": "generated", "np": np, "cuda": cuda, "T": np.dtype(dtype).type, "helper": helper}
        return executed(self.source, names)

    def _arrays(self, dtype: str) -> list[np.ndarray]:
        draw, (a, b) = np.random.default_rng(self.seed), self.extents
        shapes = [(a, b), (a,), (a,), (a + SPARE,)]
        given = [
            np.array(draw.integers(-4, 5, (THREADS, *shape)), dtype, order=self.order) for shape in shapes
        ]
        out = np.zeros((THREADS, 7 * max(a, b) * b + 1), dtype)
        return [out, *given, draw.integers(0, SPARE + 1, (THREADS, PICKS))]

    def _arguments(self, arrays: list[Any]) -> list[Any]:
        out, x, y, mirror, *others = arrays
        return [out, x, y, y[:, ::-1] if self.overlaps else mirror, *others]

    def in_python(self, dtype: str) -> list[np.ndarray]:
        item, arrays = self._define(dtype, lambda function: function)["item"], self._arrays(dtype)
        with np.errstate(all="ignore"):
            for rows in zip(*self._arguments(arrays), strict=True):
                item(*rows)
        return arrays

    def is_exact(self) -> bool:
        pairs = zip(self.in_python(self.dtype), self.in_python("int64"), strict=True)
        return all((found == whole).all() and abs(whole).max() < 2**20 for found, whole in pairs)

    def compare(self, assemble_for: str | None) -> Failure | None:
        options: dict[str, Any] = {"promotion": self.promotion}
        helper = cuda.jit(device=True, **options) if self.calls else lambda function: function
        kernel = cuda.jit(self._define(self.dtype, helper)["kernel"], **options)
        arrays = [cuda.to_device(array) for array in self._arrays(self.dtype)]
        kernel[1, THREADS](*self._arguments(arrays))
        assemble(kernel, assemble_for)
        found = [array.copy_to_host() for array in arrays]
        differences = map(first_difference, PARAMETERS.split(", "), found, self.in_python(self.dtype))
        return next(filter(None, differences), None)

    def smaller(self) -> list["ArrayCase"]:
        """Each has one statement less."""
        statements = self.statements
        return [
            replace(self, statements=statements[:at] + statements[at + 1 :]) for at in range(len(statements))
        ]


def generate(seed: int) -> ArrayCase:
    draw = random.Random(seed)
    while True:
        dtype = draw.choice(["int32", "int64", "float32", "float64"])
        case = ArrayCase(
            seed,
            (draw.choice([1, 2, 3, 3, 3, 4, 4, 5, _LONG]), draw.choice([2, 2, 3])),
            dtype,
            "numpy" if dtype.endswith("32") else draw.choice(["numpy", "numba"]),
            draw.random() < 0.5,
            draw.choice("CCCF"),
            draw.random() < 0.3,
            *Writer(draw).function(),
        )
        if case.is_exact():
            return case
