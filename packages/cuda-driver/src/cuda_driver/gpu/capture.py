"""The driver's stream capture: making a graph with it, and living with another library's."""

from __future__ import annotations

import contextlib
import ctypes
from collections.abc import Callable
from typing import Any

from cuda_driver import foreign
from cuda_driver.binding import Caller, bindings
from cuda_driver.gpu.flags import create_flag, free_flag, is_raised, raise_function

_LEGACY_STREAM = 1
_IMPLICIT_CAPTURE = 906  # what the legacy stream answers while a stream that it waits for is capturing
_NO_DESTRUCTOR_SYNC = _MOVE = 1

# None of these can be part of a graph, and in the strict modes some would end any thread's capture.
BESIDE_CAPTURES = frozenset(
    {
        *("cuMemAlloc", "cuMemAllocManaged", "cuMemHostAlloc", "cuMemHostRegister", "cuMemGetInfo"),
        *("cuMemFree", "cuMemFreeHost", "cuMemHostUnregister", "cuEventQuery", "cuEventSynchronize"),
        *("cuModuleLoadDataEx", "cuModuleGetFunction", "cuFuncGetAttribute", "cuFuncSetAttribute"),
        *("cuModuleUnload", "cuStreamDestroy", "cuEventDestroy", "cuGraphExecDestroy"),
        *("cuMemHostGetDevicePointer", "cuStreamCreate", "cuEventCreate"),
    }
)

_held_by_graphs: dict[int, object] = {}  # by a flag that the driver raises as it lets go


def _relaxed_mode() -> Any:
    return bindings().CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED


def relaxed(function: Callable[..., Any], *arguments: object) -> Any:
    exchange = bindings().cuThreadExchangeStreamCaptureMode
    code, previous = exchange(_relaxed_mode())
    try:
        return function(*arguments)
    finally:
        if not code:
            exchange(previous)


def build_graph(gpu: Caller, stream: int, queue_work: Callable[[], None]) -> int:
    gpu.call("cuStreamBeginCapture", stream, _relaxed_mode())
    try:
        queue_work()
    except BaseException:
        code, graph = gpu.attempt("cuStreamEndCapture", stream)
        if not code:
            gpu.attempt("cuGraphDestroy", graph)
        raise
    graph = gpu.call("cuStreamEndCapture", stream)
    try:
        return int(gpu.call("cuGraphInstantiate", graph, 0))
    finally:
        gpu.attempt("cuGraphDestroy", graph)


def is_underway(gpu: Caller) -> bool:
    """The driver can only be asked about one stream, so this asks about those that captures use."""
    for stream in {_LEGACY_STREAM, *foreign.likely_captured()} - {0}:  # 0 is the legacy stream too
        code, status = gpu.attempt("cuStreamIsCapturing", stream)
        if code == _IMPLICIT_CAPTURE or (not code and int(status)):
            return True
    return False


def is_captured(gpu: Caller, stream: int) -> bool:
    return stream > _LEGACY_STREAM and bool(int(gpu.call("cuStreamIsCapturing", stream)))


def give_to_graph(gpu: Caller, stream: int, owners: object) -> bool:
    if not is_captured(gpu, stream):
        return False
    release_from_graphs()
    status, graph = ctypes.c_int(), ctypes.c_void_p()
    gpu.call("cuStreamGetCaptureInfo", stream, ctypes.byref(status), None, ctypes.byref(graph), None, None)
    flag = create_flag()
    token = gpu.call("cuUserObjectCreate", flag, raise_function(), 1, _NO_DESTRUCTOR_SYNC)
    _held_by_graphs[flag] = owners
    gpu.call("cuGraphRetainUserObject", graph.value, token, 1, _MOVE)
    return True


def release_from_graphs(most: int = 2) -> None:
    """Look at the `most` owners that have waited longest for a look."""
    for _ in range(most):
        with contextlib.suppress(KeyError, RuntimeError, StopIteration):  # none left, or another thread's
            flag = next(iter(_held_by_graphs))
            owners = _held_by_graphs.pop(flag)
            if is_raised(flag):
                free_flag(flag)
            else:
                _held_by_graphs[flag] = owners


def release_all_from_graphs() -> None:
    release_from_graphs(len(_held_by_graphs))
