"""What Dynamo traces in place of `kernel[grid, block](*args)`. It takes the call apart."""

import ctypes
import dataclasses
import functools

import numpy as np
import torch
from torch.compiler import is_dynamo_compiling

from cuda_dispatch import Launcher
from cuda_driver import Stream
from cuda_jit.arrays.ndarray import StreamLike
from cuda_jit.gradients.pytorch import graph_ops
from cuda_jit.kernel import CUDADispatcher
from cuda_jit.kernel.dispatcher import ForallArguments
from cuda_jit.kernel.forall import Tasks

_PLAIN = torch.Tensor, torch.SymInt, torch.SymFloat, int, float, str
_SEQUENCES = tuple, list, torch.Size
_COMPILED_IN = type, np.ufunc, np.dtype  # Dynamo cannot look into these
_OF_NUMPY = np.ndarray, np.generic
_MADE_OUTSIDE = CUDADispatcher, Launcher, Stream  # Dynamo cannot trace their making, so their ids are real


def _name_of(value: object) -> str:
    return graph_ops.name_of(value)


def _name_at(address: int) -> str:
    """PyTorch 2.11 hands only constants to such a function. `id` gives one, and guards on the object."""
    return graph_ops.name_of(ctypes.cast(address, ctypes.py_object).value)


def _encoded(value: object) -> tuple[object, ...]:
    """As `graph_ops.decoded` reads it."""
    if value is None or isinstance(value, _PLAIN):
        return "plain", value
    if isinstance(value, _SEQUENCES) and type(value) in _SEQUENCES:
        return "tuple", *[_encoded(item) for item in value]
    if isinstance(value, tuple):
        return "struct", _name_of(type(value)), *[_encoded(item) for item in value]
    if isinstance(value, _COMPILED_IN):
        return "object", _name_of(value)
    if isinstance(value, _OF_NUMPY):
        return "numpy", torch.as_tensor(value)
    if dataclasses.is_dataclass(value):
        fields = [_encoded(getattr(value, field.name)) for field in dataclasses.fields(value)]
        return "struct", _name_of(type(value)), *fields
    if isinstance(value, _MADE_OUTSIDE) or hasattr(type(value), "__cuda_array_interface__"):
        return "object", _name_at(id(value))
    return "object", _name_of(value)


class _Configured:
    """What `kernel.method(*configuration)` gives in a compiled function."""

    def __init__(self, kernel: object, method: str, configuration: tuple[object, ...]) -> None:
        self.kernel, self.method, self.configuration = kernel, method, configuration

    def __call__(self, *args: object, **kwargs: object) -> None:
        launch = self.kernel, self.method, self.configuration, args, tuple(kwargs.items())
        graph_ops.launch_in_graph(_encoded(launch))


_configure, _forall = CUDADispatcher.__getitem__, CUDADispatcher.forall
_launch_for_all = CUDADispatcher._launch_for_all


def _getitem(self: CUDADispatcher, configuration: tuple[object, ...]) -> object:
    if is_dynamo_compiling():
        return _Configured(self, "__getitem__", (configuration,))
    return _configure(self, configuration)


@functools.wraps(_forall)
def _traceable_forall(
    self: CUDADispatcher, ntasks: int, tpb: int = 0, stream: StreamLike = 0, sharedmem: int = 0
) -> object:
    if is_dynamo_compiling():
        return _Configured(self, "forall", (ntasks, tpb, stream, sharedmem))
    return _forall(self, ntasks, tpb, stream, sharedmem)


def _traceable_launch_for_all(
    self: CUDADispatcher,
    tasks: Tasks,
    given: ForallArguments,
    args: tuple[object, ...],
    kwargs: dict[str, object],
) -> None:
    """For a `forall` that was called outside the compiled function."""
    if is_dynamo_compiling():
        _Configured(self, "forall", given)(*args, **kwargs)
    else:
        _launch_for_all(self, tasks, given, args, kwargs)


def _call(self: Launcher, /, *args: object, **kwargs: object) -> None:
    """Of a launcher that was made outside the compiled function."""
    launch = _Configured(self, "", ()) if is_dynamo_compiling() else self
    launch(*args, **kwargs)


def introduce() -> None:
    """Dynamo traces only methods in Python. A program that never imports it keeps the native ones."""
    torch.compiler.assume_constant_result(_name_of)
    torch.compiler.assume_constant_result(_name_at)
    torch.compiler.allow_in_graph(graph_ops.launch_in_graph)
    Launcher._show_tracers(_call)
    for name, method in (
        ("__getitem__", _getitem),
        ("forall", _traceable_forall),
        ("_launch_for_all", _traceable_launch_for_all),
        ("_miss", torch.compiler.disable(CUDADispatcher._miss)),
        ("_launch_known", torch.compiler.disable(CUDADispatcher._launch_known)),
    ):
        setattr(CUDADispatcher, name, method)
