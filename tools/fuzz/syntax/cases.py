"""A generated kernel with structs and everyday syntax, and its comparison with Python."""

import copy
import math
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from cuda_jit import cuda

from ..case import Failure
from ..running import executed
from ..self_checking import SelfChecking, assemble, first_difference
from .writing import HEAD, RESULTS, Function, Writer

THREADS = 24
_KERNEL = "def kernel(out, data):\n    i = cuda.grid(1)\n    item(out[i], data[i])\n"
_NAMES = {
    "copy": copy,
    "math": math,
    "cuda": cuda,
    "dataclass": dataclass,
    "replace": replace,
    "NamedTuple": NamedTuple,
}


@dataclass(frozen=True)
class SyntaxCase(SelfChecking):
    seed: int
    promotion: str
    calls: bool  # whether the helpers are device functions
    function: Function

    @property
    def source(self) -> str:
        begin, statements, end = self.function
        lines = [*begin, *(line for statement in statements for line in statement), *end]
        return f"{HEAD}def item(out, data):\n" + "".join(f"    {line}\n" for line in lines) + _KERNEL

    def __str__(self) -> str:
        return f"# promotion, calls: {self.promotion, self.calls}\n{self.source.removeprefix(HEAD)}"

    def _define(self, helper: Callable[[Any], Any]) -> dict[str, Any]:
        return executed(self.source, {"__name__": "__main__", "helper": helper, **_NAMES})

    def _data(self) -> np.ndarray:
        return np.random.default_rng(self.seed).integers(0, 97, (THREADS, 8))

    def in_python(self) -> np.ndarray:
        item, out = self._define(lambda function: function)["item"], np.zeros((THREADS, RESULTS), np.int64)
        for row, data in zip(out, self._data().tolist(), strict=True):
            item(row, data)
        return out

    def compare(self, assemble_for: str | None) -> Failure | None:
        options: dict[str, Any] = {"promotion": self.promotion}
        helper = cuda.jit(device=True, **options) if self.calls else lambda function: function
        kernel = cuda.jit(self._define(helper)["kernel"], **options)
        found, expected = np.zeros((THREADS, RESULTS), np.int64), self.in_python()
        kernel[1, THREADS](found, self._data())
        assemble(kernel, assemble_for)
        return first_difference("out", found, expected)

    def smaller(self) -> Iterator["SyntaxCase"]:
        """Each has one line less, with the lines that are indented under it."""
        lines = [line for statement in self.function.statements for line in statement]
        depths = [len(line) - len(line.lstrip()) for line in lines]
        for at, depth in enumerate(depths):
            end = next((each for each in range(at + 1, len(lines)) if depths[each] <= depth), len(lines))
            case = replace(self, function=self.function._replace(statements=[lines[:at] + lines[end:]]))
            if case.runs_in_python():
                yield case

    def runs_in_python(self) -> bool:
        try:
            self.in_python()
        except (SyntaxError, NameError):
            return False
        return True


def generate(seed: int) -> SyntaxCase:
    draw = random.Random(seed)
    return SyntaxCase(
        seed, draw.choice(["numba", "numba", "numpy"]), draw.random() < 0.4, Writer(draw).function()
    )
