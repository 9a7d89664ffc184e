"""How a context, or its memory, finds the others. selection.py keeps them all, and so stands above them."""

from typing import Protocol

from cuda_driver import Context


class Contexts(Protocol):
    def current_context(self) -> Context: ...

    def context_of(self, device_id: int) -> Context: ...

    def context_with_handle(self, handle: int) -> Context | None: ...


contexts: Contexts  # the package's __init__ sets it
