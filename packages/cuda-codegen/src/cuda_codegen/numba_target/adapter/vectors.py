"""The types that Numba has for vectors, and for their names."""

import functools

from numba.core import types
from numba.core.datamodel import DataModelManager, models

from cuda_codegen.language import vectors as stubs
from cuda_codegen.numba_target import registry
from cuda_codegen.numba_target.adapter.builtins import OWNERS
from cuda_codegen.numba_target.adapter.kinds import kind_of, numba_type, parts_of, value_of
from cuda_codegen.numba_target.adapter.structs import members_of, struct_of
from cuda_codegen.numba_target.typing_context import Constructor
from cuda_codegen.semantics.compile_time.constants import ELEMENTS
from cuda_codegen.semantics.device import vectors
from cuda_codegen.semantics.device.vectors import VectorKind


class Vector(types.Type):
    """Pickles hold `element` and `components`. The properties have the names that extensions read."""

    def __init__(self, element: types.Number, count: int) -> None:
        super().__init__(f"{element}x{count}")
        self.element, self.components = element, tuple(vectors.COMPONENTS[:count])

    @property
    def base_type(self) -> types.Number:
        return self.element

    @property
    def attr_names(self) -> tuple[str, ...]:
        return self.components

    @property
    def num_elements(self) -> int:
        return len(self.components)

    @property
    def user_facing_object(self) -> stubs.Vector:
        """What kernels call to make one."""
        return stubs.VECTORS[self.name]


def _model(manager: DataModelManager, given: Vector) -> models.StructModel:
    return models.StructModel(manager, given, [(name, given.element) for name in given.components])


@functools.cache
def _constructor(stub: stubs.Vector) -> Constructor:
    return Constructor(stub, numba_type(ELEMENTS[stub.name]))


registry.models.register(Vector, _model)
registry.VALUE_TYPES[stubs.Vector] = _constructor
OWNERS[vectors.Vector] = (Vector,)
kind_of.register(Vector, lambda given: ELEMENTS[given.name])
numba_type.register(VectorKind, lambda kind: Vector(numba_type(kind.component), kind.count))
parts_of.register(VectorKind, members_of)
value_of.register(VectorKind, struct_of)
