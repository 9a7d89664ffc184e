import numpy as np
import pytest

from cuda_jit import cuda
from cuda_jit.variants import loaded


@pytest.fixture
def jit_as(monkeypatch):
    """`jit_as(kind, function)` is a new kernel whose launches take that kind of variant."""
    most_first, made = loaded.MAX_FIRST_VARIANTS, []

    def jit(kind, function):
        monkeypatch.setenv("CUDA_JIT_RESPECIALIZE", "always" if kind == "hot" else "0")
        monkeypatch.setattr(loaded, "MAX_FIRST_VARIANTS", 0 if kind == "general" else most_first)
        made.append((kind, cuda.jit(function)))
        return made[-1][1]

    yield jit
    for kind, kernel in made:
        # A cooperative kernel has no first variant if that would need more registers than the general one.
        cooperative = any(overload.cooperative for overload in kernel.overloads.values())
        assert f"    {kind} variant" in kernel.explain() or (cooperative and kind == "first")


@pytest.fixture(params=["general", "first", "hot"])
def jit(request, jit_as):
    """Runs a test once for each kind of variant."""
    return lambda function: jit_as(request.param, function)


@pytest.fixture
def strided():
    """A view of a device array with any shape and strides. The offset and the strides count items."""

    def view(base, offset, shape, strides):
        size = base.dtype.itemsize
        description = base.__cuda_array_interface__ | {
            "data": (base.__cuda_array_interface__["data"][0] + offset * size, False),
            "shape": shape,
            "strides": tuple(np.multiply(strides, size).tolist()),
        }
        return cuda.from_cuda_array_interface(description, base)

    return view
