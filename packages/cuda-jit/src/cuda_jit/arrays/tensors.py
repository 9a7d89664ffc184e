"""Reads other libraries' arrays through DLPack, PyTorch's tensors above all. None is imported here."""

import functools
import sys
from collections.abc import Iterable
from types import SimpleNamespace
from typing import Any

import numpy as np

import cuda_dispatch
from cuda_dispatch import Array
from cuda_driver import Stream
from cuda_jit import runtime

CPU, CUDA = 1, 2
LEGACY_STREAM, NO_STREAM = 1, -1
_TENSOR_FAULTS = {
    "is_conj": "a lazily conjugated view; call resolve_conj() first",
    "is_neg": "a lazily negated view; call resolve_neg() first",
}


def is_instance(value: object, library: str, name: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(library), name, ()))


def is_tensor(value: object) -> bool:
    return is_instance(value, "torch", "Tensor")


@functools.cache
def _learn_to_raise_versions() -> None:
    torch = sys.modules["torch"]
    if torch.__version__ >= (2, 5):  # the public function is this one behind a test, which doubles its cost
        cuda_dispatch.raise_versions_with(torch._C._increment_version)
    else:
        cuda_dispatch.raise_versions_with(_raise_one_by_one)


def _raise_one_by_one(tensors: Iterable[Any]) -> None:
    for tensor in tensors:
        if not tensor.is_inference():
            sys.modules["torch"].autograd.graph.increment_version(tensor)


def count_writes(view: Array, tensor: object) -> None:
    """Makes each write to the view raise the tensor's version, so that autograd notices it."""
    _learn_to_raise_versions()
    vars(view)["_tensor"] = tensor
    view._mark_tensor(tensor)


def check_tensor(tensor: Any) -> None:
    if tensor.layout is not sys.modules["torch"].strided or tensor.is_nested or tensor.is_quantized:
        raise TypeError("a kernel cannot take a sparse, nested or quantized tensor; pass its dense parts")
    for method, fault in _TENSOR_FAULTS.items():
        if getattr(tensor, method)():
            raise TypeError(f"a kernel cannot take {fault}")
    if sys.modules["torch"]._C._functorch.is_functorch_wrapped_tensor(tensor):
        raise TypeError(
            "a kernel cannot take a tensor within torch.func's transforms; use torch.autograd.grad"
        )
    if tensor.device.type not in ("cpu", "cuda"):
        raise ValueError(
            f"the tensor is on the device {tensor.device}, which has no memory that a kernel can reach"
        )


def library_stream(value: Any) -> Stream | None:
    """The current stream of PyTorch or CuPy, if `value` is a GPU array of theirs. It holds their object."""
    if is_tensor(value) and value.is_cuda:
        current = sys.modules["torch"].cuda.current_stream(value.device)
        device_id, handle = value.device.index, current.cuda_stream
    elif is_instance(value, "cupy", "ndarray"):
        current = sys.modules["cupy"].cuda.get_current_stream()
        device_id, handle = value.data.device_id, current.ptr
    else:
        return None
    stream = runtime.context_of(device_id).external_stream(handle)
    stream._owner = current
    return stream


def consume(value: Any, stream: int) -> tuple[Array, object]:
    """A view that is ready on `stream`, and the owner of its memory."""
    device_type, _ = value.__dlpack_device__()
    order = {"stream": stream} if device_type != CPU else {}
    if is_tensor(value):
        check_tensor(value)
        value, order = value.detach(), order if value.is_cuda else {}
    try:
        capsule = value.__dlpack__(**order, max_version=(1, 0))
    except TypeError:  # the protocol's own way to tell an older producer
        capsule = value.__dlpack__(**order)
    return cuda_dispatch.import_dlpack(capsule)


def host_array(value: Any) -> np.ndarray:
    """`np.asarray`, which also takes a tensor that requires gradients or holds bfloat16."""
    if not is_tensor(value) or value.is_cuda:
        return np.asarray(value)
    view, owner = consume(value.resolve_conj().resolve_neg(), NO_STREAM)
    if not view.size:
        return np.empty(view.shape, view.dtype)
    layout = {"version": 3, "shape": view.shape, "strides": view.strides, "data": (view.pointer, False)}
    interface = layout | {"typestr": f"|V{view.dtype.itemsize}"}
    return np.asarray(SimpleNamespace(__array_interface__=interface, owner=owner)).view(view.dtype)
