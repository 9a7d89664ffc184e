"""The shared memory that tiles use, and the barriers between the block's accesses.

The pool lies at the start of the dynamic shared memory, so it can pass the 48 KiB of static arrays.
"""

from enum import Enum, auto

from cuda_codegen.ir.module import TensorMap
from cuda_codegen.ir.primitives import MEMORY_PREFIX
from cuda_codegen.ir.types import PTR, aligned
from cuda_codegen.ir.values import Value
from cuda_codegen.transforms.tiles.operations import TileError
from cuda_codegen.transforms.tiles.writer import Writer

NAME = f"{MEMORY_PREFIX}tiles"
ALIGNMENT = 128  # one row of the banks
GROUP_ALIGNMENT = 8 * ALIGNMENT  # warpgroups swizzle by the bits of the address, which repeat after this


class OutOfSharedMemory(TileError):
    pass


class Touch(Enum):
    POOL_READ = auto()
    POOL_WRITE = auto()
    ARRAY_READ = auto()
    ARRAY_WRITE = auto()


class Pool:
    def __init__(self, writer: Writer, capacity: int, feeds_groups: bool = False) -> None:
        self._writer, self.capacity, self._feeds_groups = writer, capacity, feeds_groups
        self.alignment = GROUP_ALIGNMENT if feeds_groups else ALIGNMENT
        self._taken: list[tuple[range, int]] = []  # with the last step of the kernel that needs each
        self.most = 0
        self.tensor_maps: list[TensorMap] = []  # by which copies reach it
        self.blocks = 0  # for which the pipelines leave room on a multiprocessor; 0 if there is none
        self.step = 0
        self.since_barrier: set[Touch] = set()  # what some thread may have done
        self.is_copying = False  # in the background, outside a pipeline

    @property
    def used(self) -> int:
        return max((span.stop for span, until in self._taken if until >= self.step), default=0)

    def take(self, size: int, until: int) -> Value:
        self._taken = [(span, last) for span, last in self._taken if last >= self.step]
        start, writer = 0, self._writer
        for span, _ in sorted(self._taken, key=lambda taken: taken[0].start):
            if start + size > span.start:
                start = max(start, span.stop)
        end = aligned(start + size, self.alignment)
        if end > self.capacity:
            raise OutOfSharedMemory(
                f"the tiles need {end} bytes of shared memory here, and a block has {self.capacity} for them",
                "use smaller tiles",
                writer.location,
            )
        self._taken.append((range(start, end), until))
        self.most = max(self.most, end)
        return writer.moved(writer.once(NAME, lambda: writer.call(NAME, PTR, pure=True)), start)

    def barrier(self) -> None:
        if self.is_copying:
            self._writer.primitive("copy_commit")
            self._writer.primitive("copy_wait_0")
        if self._feeds_groups and Touch.POOL_WRITE in self.since_barrier:
            self._writer.primitive("group_publish")
        self._writer.primitive("barrier")
        self.since_barrier, self.is_copying = set(), False

    def wait_for(self, *touches: Touch) -> None:
        if not self.since_barrier.isdisjoint(touches):
            self.barrier()

    def begin_write(self) -> None:
        """What was read may have lain in the same place."""
        self.wait_for(Touch.POOL_READ)
        self.since_barrier.add(Touch.POOL_WRITE)

    def settle(self) -> None:
        """Before control may go elsewhere, where nothing is known but that all writes are complete."""
        self.wait_for(Touch.POOL_WRITE)

    def forget(self) -> None:
        """After control may have come from elsewhere."""
        self.since_barrier = {Touch.POOL_READ, Touch.ARRAY_READ, Touch.ARRAY_WRITE}
