"""The core dimensions of a generalized ufunc, such as "(m,n),(n,p)->(m,p)", and the loop over the rest."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cuda_jit.arrays.layout import Layout, Shape

_NAME = r"(?:[^\W\d]\w*|\d+)"
_OPERAND = rf"\((?:{_NAME}(?:,{_NAME})*,?)?\)"
_OPERANDS = rf"{_OPERAND}(?:,{_OPERAND})*"


class Shapes(NamedTuple):
    loop: Shape
    inputs: list[Shape]  # the core of each
    outputs: list[Shape]


class CoreDimensions(NamedTuple):
    inputs: tuple[tuple[str, ...], ...]
    outputs: tuple[tuple[str, ...], ...]

    @classmethod
    def parse(cls, text: str) -> "CoreDimensions":
        sides = re.fullmatch(rf"({_OPERANDS})(?:->({_OPERANDS})?)?", "".join(text.split()))
        if sides is None:
            raise ValueError(f"Cannot read the core dimensions {text!r}; an example is '(m,n),(n)->(m)'")
        inputs, outputs = (
            tuple(tuple(re.findall(_NAME, operand)) for operand in re.findall(_OPERAND, side))
            for side in sides.groups("")
        )
        return cls(inputs, outputs)

    def match(self, inputs: Sequence[Shape], outputs: Sequence[Shape | None] = ()) -> Shapes:
        """Checks the shapes of a call. `outputs` has those that are given, and None for the others."""
        extents = {n: int(n) for names in self.inputs + self.outputs for n in names if n.isdigit()}
        loops = []
        for position, (names, shape) in enumerate(
            zip(self.inputs + self.outputs, [*inputs, *outputs], strict=False), 1
        ):
            if shape is None:
                continue
            outer = len(shape) - len(names)
            if outer < 0:
                raise ValueError(
                    f"Argument {position} has shape {shape}, too few axes for ({','.join(names)})"
                )
            for name, extent in zip(names, shape[outer:], strict=True):
                if extents.setdefault(name, extent) != extent:
                    raise ValueError(
                        f"Dimension {name} is {extents[name]}, but {extent} in argument {position}"
                    )
            loops.append(shape[:outer])
        if unknown := {name for names in self.outputs for name in names} - extents.keys():
            raise ValueError(f"No input has dimension {', '.join(sorted(unknown))}, so pass the outputs too")
        cores = [[tuple(map(extents.__getitem__, names)) for names in side] for side in self]
        return Shapes(np.broadcast_shapes(*loops), *cores)


def merge_axes(layouts: Sequence[Layout], loop: Shape) -> list[Layout]:
    """Rewrites layouts whose shapes start with `loop`, with as few loop axes as will do, and at least one.

    The axes come in the memory order of the last layout, so that neighbouring threads write neighbours.
    """
    merged: list[tuple[int, list[int]]] = []
    for axis in sorted(range(len(loop)), key=lambda axis: -abs(layouts[-1].strides[axis])):
        extent, strides = loop[axis], [layout.strides[axis] for layout in layouts]
        if extent == 1:
            continue
        if merged and merged[-1][1] == [stride * extent for stride in strides]:
            extent *= merged.pop()[0]
        merged.append((extent, strides))
    merged = merged or [(1, [layout.itemsize for layout in layouts])]
    return [
        Layout(
            (*(extent for extent, _ in merged), *layout.shape[len(loop) :]),
            (*(strides[position] for _, strides in merged), *layout.strides[len(loop) :]),
            layout.itemsize,
        )
        for position, layout in enumerate(layouts)
    ]
