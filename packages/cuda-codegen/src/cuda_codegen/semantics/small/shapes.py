"""NumPy's rules for shapes and axes, on plain integers."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from cuda_codegen.semantics.data import Refusal

Shape = tuple[int, ...]


def broadcast(shapes: Sequence[Shape]) -> Shape:
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        raise Refusal(
            f"operands could not be broadcast together with shapes {' '.join(map(str, shapes))}",
            "make the last axes agree, or add an axis of length 1, as in `v[:, None]`",
        ) from None


def require_fit(source: Shape, target: Shape) -> None:
    """For an assignment, where the source may have further axes of length 1."""
    padded = (1,) * len(source) + target
    if any(given not in (1, wanted) for given, wanted in zip(source[::-1], padded[::-1], strict=False)):
        raise Refusal(
            f"could not broadcast an array of shape {source} into shape {target}",
            "give both sides the same last axes",
        )


def axis_of(axis: int, ndim: int) -> int:
    if not -ndim <= axis < ndim:
        raise Refusal(f"axis {axis} is out of bounds for an array of {ndim} dimensions")
    return axis % ndim


def axes_of(axes: Iterable[int], ndim: int) -> list[int]:
    found = [axis_of(axis, ndim) for axis in axes]
    if len(set(found)) < len(found):
        raise Refusal("an axis is named twice")
    return found


def reshaped(shape: Shape, asked: Shape) -> Shape:
    """`asked` may have one negative extent, for the rest."""
    size, known = math.prod(shape), math.prod(extent for extent in asked if extent >= 0)
    found = tuple(size // max(known, 1) if extent < 0 else extent for extent in asked)
    if math.prod(found) != size or sum(extent < 0 for extent in asked) > 1:
        raise Refusal(f"cannot reshape an array of shape {shape} into shape {asked}")
    return found


def concatenated(shapes: Sequence[Shape], axis: int) -> Shape:
    first = shapes[0]
    for shape in shapes:
        if len(shape) != len(first) or shape[:axis] + shape[axis + 1 :] != first[:axis] + first[axis + 1 :]:
            raise Refusal(
                f"arrays of shapes {first} and {shape} cannot be joined",
                "make them agree on every axis but the one that they are joined along",
            )
    return (*first[:axis], sum(shape[axis] for shape in shapes), *first[axis + 1 :])


def require_square(shape: Shape, name: str) -> None:
    if len(shape) < 2 or shape[-1] != shape[-2]:
        raise Refusal(f"{name} needs a square matrix, not an array of shape {shape}")
