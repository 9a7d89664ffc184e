"""What the families share whose cases have a reference of their own: Python, NumPy or finite differences."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Self

import numpy as np

import cuda_codegen
from cuda_jit import cuda

from .case import Data, Failure

UNDECIDED = Failure("undecided", "the reference is too unsteady to judge by")


class SelfChecking(ABC):
    """It prints as its source."""

    @abstractmethod
    def compare(self, assemble_for: str | None) -> Failure | None:
        """Compiles and runs the kernel. With an architecture, it also goes through libNVVM and ptxas."""

    def smaller(self) -> Iterable[Self]:
        return ()

    def shrunk(self, fails: Callable[[Self], bool], seconds: float) -> Self:
        case, deadline = self, time.monotonic() + seconds
        while time.monotonic() < deadline and (smaller := next(filter(fails, case.smaller()), None)):
            case = smaller
        return case


def first_difference(name: str, found: Data, expected: Data) -> Failure | None:
    if not len(wrong := np.argwhere(found != expected)):
        return None
    at = tuple(wrong[0].tolist())
    return Failure("wrong result", f"{name}{list(at)} is {found[at]}, not {expected[at]}")


def assemble(kernel: cuda.CUDADispatcher, architecture: str | None) -> None:
    if architecture:
        for overload in kernel.overloads.values():
            cuda_codegen.build(overload.program, architecture, cuda_codegen.usual_facts(overload.program))
