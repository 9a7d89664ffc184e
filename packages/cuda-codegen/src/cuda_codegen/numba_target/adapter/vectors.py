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
from cuda_codegen.semantics import vectors
from cuda_codegen.semantics.constants import ELEMENTS
from cuda_codegen.semantics.vectors import VectorKind


class Vector(types.Type):
    """Extensions read its attributes."""

    def __init__(self, element: types.Number, count: int) -> None:
        super().__init__(f"{element}x{count}")
        self.base_type, self.num_elements = element, count
        self.attr_names = tuple(vectors.COMPONENTS[:count])

    @property
    def user_facing_object(self) -> stubs.Vector:
        """What kernels call to make one."""
        return stubs.VECTORS[self.name]


def _model(manager: DataModelManager, given: Vector) -> models.StructModel:
    return models.StructModel(manager, given, [(name, given.base_type) for name in given.attr_names])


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
