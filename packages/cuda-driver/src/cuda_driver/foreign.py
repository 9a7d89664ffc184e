"""Other libraries' streams."""

import operator
import sys
from collections.abc import Iterator
from typing import Any


def stream_handle(stream: Any) -> int:
    """The handle of a stream that has `__cuda_stream__`, or of one of PyTorch's or CuPy's."""
    if (protocol := getattr(stream, "__cuda_stream__", None)) is not None:
        _, handle = protocol() if callable(protocol) else protocol
    elif "stream" in type(stream).__name__.lower() and hasattr(stream, "ptr"):
        handle = stream.ptr
    elif (handle := getattr(stream, "cuda_stream", None)) is None:
        raise TypeError(f"Expected a stream or 0, not {stream!r}; wrap a raw handle with external_stream()")
    return operator.index(handle)


def stream_device(stream: object) -> int | None:
    """The id of the device that a stream of PyTorch's or CuPy's says that it is of."""
    device_id = getattr(stream, "device_index", getattr(stream, "device_id", None))
    return device_id if isinstance(device_id, int) and device_id >= 0 else None


def torch_stream(device_id: int) -> int:
    """The handle of PyTorch's current stream on a GPU that it has used. The public call is much slower."""
    return int(sys.modules["torch"]._C._cuda_getCurrentRawStream(device_id))


def likely_captured() -> Iterator[int]:
    """The streams on which a library that is already in use would be capturing a graph."""
    torch_cuda, cupy_cuda = sys.modules.get("torch.cuda"), sys.modules.get("cupy.cuda")
    if torch_cuda and hasattr(torch_cuda, "graph") and torch_cuda.is_initialized():
        yield torch_stream(torch_cuda.current_device())
        if (shared := getattr(torch_cuda.graph, "default_capture_stream", None)) is not None:
            yield shared.cuda_stream  # which shows another thread's capture too
    if cupy_cuda and hasattr(cupy_cuda, "get_current_stream"):
        yield cupy_cuda.get_current_stream().ptr
