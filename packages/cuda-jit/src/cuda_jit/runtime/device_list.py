"""Listing, selecting and describing devices."""

import contextlib
import functools
import operator
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ParamSpec, TypeVar

from cuda_driver import CudaDriverError, Device
from cuda_jit.runtime import selection
from cuda_jit.runtime.context import Context

_P = ParamSpec("_P")
_R = TypeVar("_R")


class _Name(str):
    """Numba's device names were bytes, so programs decode them."""

    def decode(self, encoding: str = "utf-8", errors: str = "strict") -> str:
        return str(self)


class _Entered(threading.local):
    def __init__(self) -> None:
        self.blocks: list[contextlib.AbstractContextManager[None]] = []


class SelectableDevice:
    """A device and its attributes. In a `with` block it is the current device of the thread."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self._entered = _Entered()
        self.name = _Name(device.name)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._device, name)

    def __repr__(self) -> str:
        return repr(self._device)

    def __eq__(self, other: object) -> bool:
        return other is self or other is self._device

    def __hash__(self) -> int:
        return hash(self._device)

    def __reduce__(self) -> tuple[Any, ...]:
        return _selectable, (self._device.id,)

    def __enter__(self) -> None:
        block = self.get_primary_context().activated()
        block.__enter__()
        self._entered.blocks.append(block)

    def __exit__(self, *error: object) -> None:
        self._entered.blocks.pop().__exit__(None, None, None)

    @property
    def supports_float16(self) -> bool:
        return self._device.compute_capability >= (5, 3)

    @property
    def supports_bfloat16(self) -> bool:
        return True  # through float32 where the GPU has no instruction

    def get_primary_context(self) -> Context:
        return selection.context_of(self._device.id)

    def reset(self) -> None:
        """Finish all work and free what nothing refers to. Live arrays and kernels stay usable."""
        self.get_primary_context().reset()


@functools.cache
def _selectable(device_id: int) -> SelectableDevice:
    return SelectableDevice(selection.devices()[device_id])


class DeviceList(Sequence[SelectableDevice]):
    """The devices, found on first use."""

    def __len__(self) -> int:
        return len(selection.devices())

    def __getitem__(self, index: Any) -> Any:
        return self.lst[index]

    def __repr__(self) -> str:
        return ", ".join(map(repr, self))

    @property
    def lst(self) -> list[SelectableDevice]:
        return [_selectable(device.id) for device in selection.devices()]

    @property
    def current(self) -> SelectableDevice | None:
        """The device whose context is current on this thread, if any is."""
        context = selection.active_context()
        return None if context is None else _selectable(context.device.id)


gpus = DeviceList()
"""The devices. `with cuda.gpus[n]:` makes one current for the block."""


def list_devices() -> DeviceList:
    """The same as `gpus`."""
    return gpus


def select_device(device_id: int | None) -> SelectableDevice:
    """Make a device current on this thread. None, the index of PyTorch's CPU, is the CPU device."""
    number = 0 if device_id is None and selection.devices()[0].is_cpu else device_id
    return _selectable(selection.select(operator.index(number)).device.id)  # type: ignore[arg-type]


def get_current_device() -> SelectableDevice:
    """The device that this thread uses."""
    return _selectable(selection.current_context().device.id)


def current_context(devnum: int | None = None) -> Context:
    """The context of the current device, after selecting `devnum` if that is given."""
    return selection.current_context() if devnum is None else selection.select(operator.index(devnum))


def require_context(fn: Callable[_P, _R]) -> Callable[_P, _R]:
    """Decorate a function so that a context is current whenever it runs."""

    @functools.wraps(fn)
    def with_context(*args: _P.args, **kwargs: _P.kwargs) -> _R:
        selection.current_context()
        return fn(*args, **kwargs)

    return with_context


def close() -> None:
    """Finish all work, free what nothing refers to, and leave this thread with no current device."""
    selection.unselect()


def synchronize() -> None:
    """Wait for all the work on the current device."""
    selection.current_context().synchronize()


def cuda_error() -> str | None:
    """Why no device can be used, or None if one can."""
    try:
        selection.devices()[0].current_context()  # which also fails in a forked child
    except CudaDriverError as error:
        return str(error)
    return None


def is_available() -> bool:
    """Whether kernels can run, on a GPU or on the CPU device."""
    return cuda_error() is None


def is_bfloat16_supported() -> bool:
    """Whether kernels can use bfloat16 on the current device."""
    return get_current_device().supports_bfloat16


def is_float16_supported() -> bool:
    """Whether the current device has float16 arithmetic."""
    return get_current_device().supports_float16


def detect() -> bool:
    """Print a summary of the devices, and say whether there are any."""
    problem = cuda_error()
    print(f"Found {0 if problem else len(gpus)} CUDA devices")
    if problem:
        print(problem)
        return False
    for device in gpus:
        major, minor = device.compute_capability
        print(f"id {device.id}: {device.name}")
        print(f"    Compute capability: {major}.{minor}")
        print(f"    Multiprocessors: {device.MULTIPROCESSOR_COUNT}")
        print(f"    UUID: {device.uuid}")
    return True


def defer_cleanup() -> contextlib.AbstractContextManager[None]:
    """A block in which nothing is freed, and so nothing waits for the device in order to free."""
    return selection.current_context()._defer_cleanup()


def profile_start() -> None:
    """Have an attached profiler start recording."""
    selection.current_context().device.set_profiling(True)


def profile_stop() -> None:
    """Have an attached profiler stop recording."""
    selection.current_context().device.set_profiling(False)


@contextlib.contextmanager
def profiling() -> Iterator[None]:
    """A block that an attached profiler, such as Nsight, records."""
    profile_start()
    try:
        yield
    finally:
        profile_stop()
