"""The numbers of a launch that a kernel needs as constants, and that so join its signature."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

BLOCK = -1  # in place of a parameter's position
NO_AXIS = -1  # of an integer

# What a launch offers: by a position in `Program.parameters` and an axis, an integer or an extent.
LaunchSizes = Mapping[tuple[int, int], int]


class Size(NamedTuple):
    """An integer of a launch that the code has as a constant.

    `parameter` is -1 for the block, and `axis` is -1 for an integer argument.
    """

    name: str  # of the measure: "n", "x.shape.1" or "blockDim.x"
    parameter: int
    axis: int
    value: int

    def holds_in(self, launch: LaunchSizes) -> bool:
        """Whether the launch has this value."""
        return launch.get((self.parameter, self.axis)) == self.value


def in_words(sizes: Iterable[Size]) -> str:
    return ", ".join(f"{size.name} = {size.value}" for size in sizes)
