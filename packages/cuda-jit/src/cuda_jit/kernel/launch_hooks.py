"""Lets extensions see the launch that a kernel is compiled for, and act just before launches."""

import contextlib
import contextvars
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from cuda_dispatch import Dispatcher, Launcher, Signature
from cuda_jit.kernel.kernel import Kernel

Callback = Callable[[Kernel, Launcher], object]
Shape = tuple[tuple[int, int, int], tuple[int, int, int], tuple[int, int, int], int]
Capture = dict[str, Launcher | None]


@dataclass
class Launch:
    """One that is compiling its kernel, or calling its callbacks."""

    launcher: Launcher
    args: tuple[object, ...]
    is_sensitive: bool = False  # whether the code that is being compiled suits this configuration alone


_current: contextvars.ContextVar[Launch | None] = contextvars.ContextVar("launch", default=None)
_captures: list[tuple[Dispatcher, Capture]] = []
current_launch = _current.get


def shape_of(launcher: Launcher) -> Shape:
    return launcher.griddim, launcher.blockdim, launcher.cluster, launcher.sharedmem


class LaunchHooks:
    """Only a kernel that uses hooks has these, and all its launches go through Python."""

    def __init__(self) -> None:
        self.by_shape: dict[Signature, dict[Shape, Kernel]] = {}  # for the signatures that are sensitive
        self._callbacks: dict[tuple[Shape, object], list[Callback]] = {}

    def callbacks(self, launcher: Launcher) -> list[Callback]:
        """Equal configurations share a list, since each `kernel[...]` makes a new launcher."""
        return self._callbacks.setdefault((shape_of(launcher), launcher.stream or 0), [])

    def registered(self, launcher: Launcher) -> tuple[Callback, ...]:
        return tuple(self._callbacks.get((shape_of(launcher), launcher.stream or 0), ()))

    def call_back(self, kernel: Kernel, launcher: Launcher, args: tuple[object, ...]) -> None:
        with _as_current(Launch(launcher, args)):
            for callback in self.registered(launcher):
                callback(kernel, launcher)


@contextlib.contextmanager
def _as_current(launch: Launch) -> Iterator[Launch]:
    token = _current.set(launch)
    try:
        yield launch
    finally:
        _current.reset(token)


def compiling(launcher: Launcher, args: tuple[object, ...]) -> contextlib.AbstractContextManager[Launch]:
    for dispatcher, capture in _captures:
        if dispatcher is launcher.dispatcher:
            capture["config"] = launcher
    return _as_current(Launch(launcher, args))


def current_launch_config() -> Launcher | None:
    """The `kernel[...]` whose launch is compiling it on this thread, or None."""
    launch = current_launch()
    return launch.launcher if launch else None


def ensure_current_launch_config() -> Launcher:
    """`current_launch_config()`, or a RuntimeError if there is none."""
    launcher = current_launch_config()
    if launcher is None:
        raise RuntimeError("No launch config set for this thread: no launch is compiling a kernel")
    return launcher


@contextlib.contextmanager
def capture_compile_config(dispatcher: Dispatcher) -> Iterator[Capture]:
    """Gives a dict whose "config" becomes the configuration of a launch that compiles `dispatcher`."""
    if not isinstance(dispatcher, Dispatcher):
        raise TypeError(f"a dispatcher is required, not {dispatcher!r}")
    capture: Capture = {"config": None}
    _captures.append((dispatcher, capture))
    try:
        yield capture
    finally:
        _captures[:] = [entry for entry in _captures if entry[1] is not capture]
