"""Loads a kernel whose linked code has a `setup_callback` or a `teardown_callback`."""

import importlib
import threading
import weakref
from collections.abc import Sequence
from typing import Any, NamedTuple

from cuda_codegen import LinkableCode
from cuda_driver import Module


class HostCode(NamedTuple):
    """What callbacks get on the CPU device. No driver call takes its handle."""

    handle: int
    code: bytes


def _tear_down(context: Any, links: Sequence[LinkableCode], code: object) -> None:
    context.synchronize()
    with context.activated():
        for link in links:
            if link.teardown_callback:
                link.teardown_callback(code)


class ModuleCallbacks:
    """On a GPU the callbacks get cuda.core's `ObjectCode`, whose handle is a `CUlibrary`."""

    def __init__(self, context: Any, image: bytes, links: Sequence[LinkableCode]) -> None:
        self._context, self._links = context, links
        self._setting_up = threading.RLock()
        self._teardown: weakref.finalize[..., ModuleCallbacks] | None = None
        if context.device.is_cpu:
            self.module = context.load_module(image)
            self._code: Any = HostCode(id(self.module), image)
        else:
            self._code = importlib.import_module("cuda.core").ObjectCode.from_cubin(image)
            with context.activated():
                self.module = Module.of_library(context, context.device, int(self._code.handle), self._code)

    def set_up(self) -> None:
        """Does nothing if that was done, and no reset of the context has undone it."""
        with self._setting_up:
            if self._teardown and self._teardown.alive:
                return
            with self._context.activated():
                for link in self._links:
                    if link.setup_callback:
                        link.setup_callback(self._code)
            self._teardown = weakref.finalize(self, _tear_down, self._context, self._links, self._code)
            if any(link.teardown_callback for link in self._links):
                self._context.before_reset.append(self._teardown)
