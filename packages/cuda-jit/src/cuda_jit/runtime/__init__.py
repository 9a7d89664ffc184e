"""Devices, their contexts, streams and memory: all that a launch needs but the kernel."""

from cuda_jit.runtime import lookup, selection
from cuda_jit.runtime.selection import (
    CpuDeviceWarning,
    active_context,
    as_stream,
    context_of,
    context_with_handle,
    current_context,
    devices,
    external_stream,
    launch_context,
    select,
    set_memory_manager,
    unselect,
)

__all__ = [
    "CpuDeviceWarning",
    "active_context",
    "as_stream",
    "context_of",
    "context_with_handle",
    "current_context",
    "devices",
    "external_stream",
    "launch_context",
    "select",
    "set_memory_manager",
    "unselect",
]

lookup.contexts = selection
