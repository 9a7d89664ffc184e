"""What steers the gradient of a kernel."""
# mypy: disable-error-code="empty-body"

from typing import TypeVar

from cuda_codegen.language._stub import device_only

_T = TypeVar("_T")


@device_only
def stop_gradient(value: _T) -> _T:
    """The same value with no gradient: a number, a small array, or a tuple or struct of them."""


@device_only
def with_slopes(result: _T, arguments: tuple[object, ...], slopes: object) -> _T:
    """The result, whose gradient flows to the arguments as `slopes` says. See `cuda.with_derivative`."""
