"""Device memory shared between processes."""

from __future__ import annotations

from typing import NamedTuple

from cuda_driver.context import Context
from cuda_driver.memory import Memory


class SharedMemory(NamedTuple):
    """Names `size` bytes at `offset` in an allocation. It can be pickled and opened in another process."""

    handle: bytes
    offset: int
    size: int

    @classmethod
    def export(cls, memory: Memory) -> SharedMemory:
        """The exporter must keep `memory` alive for as long as any process has it open."""
        if not memory.size:
            raise ValueError("There is no memory to share in an empty allocation")
        return cls(*memory.context.device.export_memory(memory.pointer), memory.size)

    def open(self, context: Context) -> Memory:
        """Map the memory into this process, until the result is closed or dropped."""
        context.deallocations.clear()  # an earlier mapping of the same allocation may be pending
        memory = Memory.adopt(context, "ipc", context.device.import_memory(self.handle), self.size)
        memory.pointer += self.offset
        return memory
