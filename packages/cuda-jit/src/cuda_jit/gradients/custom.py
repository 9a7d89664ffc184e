"""`cuda.with_derivative`."""

from collections.abc import Callable

from cuda_codegen import source_of
from cuda_codegen.embedding import with_slopes
from cuda_jit.kernel import CUDADispatcher, jit

_Function = Callable[..., object]


def with_derivative(derivative: _Function) -> Callable[[_Function], CUDADispatcher]:
    """Decorates a device function, whose gradient is then that of `derivative` and not that of its body.

    `derivative` takes the same arguments, and returns the slope along each: one value for one argument, and
    else a tuple, with None where there is none. For a function that returns a tuple, it returns one such row
    for each result, and likewise for a small array: its Jacobian. A function of one array that goes item by
    item may give just the slope of each item.
    """
    if not callable(derivative):
        raise TypeError(f"with_derivative takes a function, not {derivative!r}")

    def decorate(function: _Function) -> CUDADispatcher:
        own, slopes = (each if source_of(each) else jit(each, device=True) for each in (function, derivative))

        def with_its_derivative(*arguments: object) -> object:
            return with_slopes(own(*arguments), arguments, slopes(*arguments))

        wrapped = jit(with_its_derivative, device=True)
        wrapped.__doc__ = function.__doc__
        return wrapped

    return decorate
