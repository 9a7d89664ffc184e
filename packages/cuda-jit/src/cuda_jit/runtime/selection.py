"""Which devices this process uses, and which of them is current on each thread."""

import functools
import threading
import warnings

import cuda_dispatch
import cuda_driver
from cuda_codegen.embedding import CompileLock
from cuda_driver import CudaSupportError, Device, NoGpuError, Stream
from cuda_jit import settings
from cuda_jit.runtime import allocators
from cuda_jit.runtime.context import Context


class CpuDeviceWarning(UserWarning):
    """No GPU was found, so kernels run on the CPU."""


_setting_up = CompileLock()
_devices: list[Device] = []
_contexts: dict[int, Context] = {}  # by device id
_by_handle: dict[int, Context] = {}
_thread = threading.local()


def _find_devices() -> tuple[Device, ...]:
    if settings.numba_switch("DISABLE_CUDA", False):
        raise CudaSupportError("CUDA is disabled due to setting NUMBA_DISABLE_CUDA=1")
    kind = settings.choice("CUDA_JIT_DEVICE", ("gpu", "cpu", "auto"), "auto")
    if kind == "gpu":
        return cuda_driver.gpus()
    if kind == "auto" and not settings.numba_switch("ENABLE_CUDASIM", False):
        try:
            return cuda_driver.gpus()
        except NoGpuError as error:
            advice = "set CUDA_JIT_DEVICE=cpu to choose this, or CUDA_JIT_DEVICE=gpu to forbid it"
            warning = CpuDeviceWarning(f"Running on the CPU device; {advice}. {error}")
            warnings.warn(warning, stacklevel=1)
    from cuda_jit.cpu.device import CpuDevice

    return (CpuDevice(),)


def devices() -> list[Device]:
    """Every GPU, or else the CPU device alone. The kind is chosen once, on first use."""
    if not _devices:
        with _setting_up:
            if not _devices:
                _devices.extend(_find_devices())
    return _devices


def context_of(device_id: int) -> Context:
    """The context of a device, whether or not it is current."""
    if device_id not in _contexts:
        if not 0 <= device_id < len(devices()):
            raise IndexError(f"There is no device {device_id}; the ids are 0 to {len(devices()) - 1}")
        with _setting_up:
            if device_id not in _contexts:
                context = Context(devices()[device_id])
                if settings.numba_switch("CUDA_PER_THREAD_DEFAULT_STREAM", False):
                    context.default_stream = context.per_thread_default_stream
                _contexts[device_id] = _by_handle[context.handle] = context
    return _contexts[device_id]


def context_with_handle(handle: int) -> Context | None:
    return _by_handle.get(handle)


def active_context() -> Context | None:
    """The context that is current on this thread, whichever library made it so."""
    handle = devices()[0].current_context()
    if not handle or handle in _by_handle:
        return _by_handle.get(handle)
    gpu = cuda_driver.current_gpu()
    return None if gpu is None else context_of(gpu.id)


def current_context() -> Context:
    """The active context. With none, that of the device this thread selected, or of the first."""
    return active_context() or select(getattr(_thread, "selected", 0))


def launch_context() -> Context:
    """The current context, with the native dispatcher set up for its kind of device."""
    context = current_context()
    _choose_driver(context.device.is_cpu, int(context.default_stream))
    return context


@functools.cache
def _choose_driver(is_cpu: bool, default_stream: int) -> None:
    if is_cpu:
        cuda_dispatch.use_cpu()
    else:
        cuda_dispatch.use_gpu(default_stream)


def select(device_id: int) -> Context:
    """Make a device's context current on this thread."""
    context = context_of(device_id)
    context.make_current()
    _thread.selected = device_id
    return context


def unselect() -> None:
    """Leave this thread with no current context, and free what has no owner."""
    _thread.selected = 0
    if _contexts:
        for context in list(_contexts.values()):
            context.reset()
        devices()[0].set_current_context(0)


def as_stream(value: object) -> Stream:
    """`value` if it is a stream, ours or another library's; the default stream for 0 or None."""
    return value if isinstance(value, Stream) else current_context().as_stream(value)


def external_stream(ptr: int) -> Stream:
    """Wrap the handle of a stream that another library owns and keeps alive."""
    return current_context().external_stream(ptr)


def set_memory_manager(mm_plugin: allocators.Manager | None) -> None:
    """Take later device arrays from this class of manager, or with None from the built-in pool."""
    allocators.choose(mm_plugin)
    for context in list(_contexts.values()):
        context._change_manager()
