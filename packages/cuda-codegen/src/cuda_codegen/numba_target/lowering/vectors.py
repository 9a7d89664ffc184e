"""Vector types."""

import functools
from typing import Any

from numba.core import cgutils, errors, types
from numba.core.datamodel import models

from cuda_codegen.language import vectors
from cuda_codegen.numba_target import registry
from cuda_codegen.numba_target.registry import Call, attribute, rule
from cuda_codegen.numba_target.typing_context import Constructor


class Vector(types.Type):
    def __init__(self, element: Any, count: int) -> None:
        super().__init__(f"{element}x{count}")
        self.element, self.components = element, tuple("xyzw"[:count])
        # The names that extensions read.
        self.base_type, self.attr_names, self.num_elements = element, self.components, count

    @property
    def user_facing_object(self) -> vectors.Vector:
        """What kernels call to make one."""
        return vectors.VECTORS[self.name]


def _construct(vector: Vector, *args: Any) -> Call:
    kinds = [
        item
        for kind in args
        for item in ([kind.element] * len(kind.components) if isinstance(kind, Vector) else [kind])
    ]
    real = all(isinstance(kind, types.Integer | types.Float | types.Boolean) for kind in kinds)
    if not real or len(kinds) != len(vector.components):
        given = ", ".join(map(str, args))
        raise errors.TypingError(f"{vector}() needs {len(vector.components)} real components, not ({given})")

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        items: list[Any] = []
        for kind, value in zip(args, values, strict=True):
            items += cgutils.unpack_tuple(builder, value) if isinstance(kind, Vector) else [value]
        cast = [context.cast(builder, *pair, vector.element) for pair in zip(items, kinds, strict=True)]
        return cgutils.make_anonymous_struct(builder, cast)

    return Call(vector, args, emit)


@functools.cache
def _constructor(stub: vectors.Vector) -> Constructor:
    vector = Vector(getattr(types, stub.element), stub.count)
    rule(stub)(functools.partial(_construct, vector))
    return Constructor(stub, vector)


@attribute
def _component(kind: Any, name: str) -> Call | None:
    if not isinstance(kind, Vector) or name not in kind.components:
        return None
    position = kind.components.index(name)
    return Call(
        kind.element,
        (kind,),
        lambda context, builder, signature, args: builder.extract_value(args[0], position),
    )


registry.VALUE_TYPES[vectors.Vector] = _constructor
registry.models.register(
    Vector,
    lambda manager, kind: models.StructModel(manager, kind, [(n, kind.element) for n in kind.components]),
)
