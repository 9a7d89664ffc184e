"""Stands for an argument that only our own front end can take, where users are shown Numba's types."""

from numba.core import types


class Described(types.Dummy):
    """`description` is one of the tuples of cuda_dispatch.types."""

    def __init__(self, description: tuple[object, ...], name: str) -> None:
        self.description = description
        super().__init__(name)

    @property
    def key(self) -> tuple[object, ...]:
        return self.description
