"""Shows a thread's launches to whoever times the code that makes them."""

import contextlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar

import cuda_dispatch
from cuda_dispatch import Launcher
from cuda_jit.variants.hot import HotShapes

Observer = Callable[[HotShapes, Launcher, tuple[object, ...]], None]

observers: ContextVar[tuple[Observer, ...]] = ContextVar("observers", default=())


@contextlib.contextmanager
def observed_by(observer: Observer) -> Iterator[None]:
    """It is called before each launch, with the hot shapes of its signature and the staged arguments."""
    token = observers.set((*observers.get(), observer))
    cuda_dispatch.detour(True)
    try:
        yield
    finally:
        cuda_dispatch.detour(False)
        observers.reset(token)
