"""Marks the plain Python functions with which our own library is written in the kernel language."""

from collections.abc import Callable
from typing import TypeVar

F = TypeVar("F", bound=Callable[..., object])


def kernel_language(function: F) -> F:
    """Kernels can call the function. It is inlined, and an error in it is reported at its caller's line.

    The plain functions that it calls need no mark.
    """
    vars(function)["__kernel_language__"] = True
    return function


def is_kernel_language(function: object) -> bool:
    return getattr(function, "__kernel_language__", None) is True
