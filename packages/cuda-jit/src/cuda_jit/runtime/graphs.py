"""CUDA graphs of kernel launches and copies."""

from typing import Self

import cuda_dispatch
import cuda_driver
from cuda_jit.runtime import selection


class Graph(cuda_driver.Graph):
    """Work that a `with` block has captured. `replay()` queues all of it."""

    def __enter__(self) -> Self:
        # Tapes save what they need now, since a copy cannot be made while a write is captured.
        cuda_dispatch.announce_write(None, int(self.context.default_stream))
        super().__enter__()
        cuda_dispatch.detour(True)
        return self

    def __exit__(self, kind: type[BaseException] | None, *error: object) -> None:
        cuda_dispatch.detour(False)
        with self.context.activated():
            super().__exit__(kind, *error)

    def replay(self, stream: object = 0) -> None:
        """Queue the captured work on `stream`. Like a launch, this does not wait for it."""
        cuda_dispatch.announce_write(None, int(self.context.as_stream(stream)))  # of any array
        super().replay(stream)


def graph() -> Graph:
    """A new graph. Inside `with cuda.graph() as g:`, launches and copies are captured, not run."""
    return Graph(selection.launch_context())
