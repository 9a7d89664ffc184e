"""Small and tracked integers between Numba and semantics/, and what else Numba needs told of integers."""

from collections.abc import Iterator, Sequence

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.base import BaseContext
from numba.core.datamodel import DataModelManager, models

from cuda_codegen.numba_target import registry
from cuda_codegen.numba_target.adapter.builtins import OWNERS, type_of_called
from cuda_codegen.numba_target.adapter.kinds import kind_of, numba_type, parts_of, value_of
from cuda_codegen.numba_target.registry import Call
from cuda_codegen.numba_target.type_system import refined
from cuda_codegen.semantics.data import Kind
from cuda_codegen.semantics.device.bits import OF_MAGNITUDE
from cuda_codegen.semantics.integers.refined import Refined, RefinedKind

OWNERS[Refined] = (refined.Refined,)


def _model(manager: DataModelManager, kind: refined.Refined) -> models.DataModel:
    if not kind.description.tracked:
        return models.PrimitiveModel(manager, kind, ir.IntType(64))
    members = [("low", types.uint64), ("negative", types.boolean), ("wrapped", types.boolean)]
    return models.StructModel(manager, kind, members)


registry.models.register(refined.Refined, _model)


@kind_of.register
def _refined_kind(given: refined.Refined) -> Kind:
    return RefinedKind(given.description)


@numba_type.register
def _refined_type(kind: RefinedKind) -> types.Type:
    return refined.Refined(kind.rules)


@parts_of.register
def _refined_parts(
    kind: RefinedKind, context: BaseContext, builder: ir.IRBuilder, value: ir.Value
) -> Sequence[ir.Value]:
    return [builder.extract_value(value, index) for index in range(3)] if kind.rules.tracked else [value]


@value_of.register
def _refined_value(
    kind: RefinedKind, context: BaseContext, builder: ir.IRBuilder, parts: Iterator[ir.Value]
) -> ir.Value:
    members = [next(parts) for _ in kind.part_types()]
    return cgutils.make_anonymous_struct(builder, members) if kind.rules.tracked else members[0]


@registry.attribute
def _real_part(kind: types.Type, name: str) -> Call | None:
    if not isinstance(kind, refined.Refined) or name != "real":
        return None
    return Call(kind, (kind,), lambda context, builder, signature, values: values[0])


@registry.attribute
def _unbound_method(owner: types.Type, name: str) -> Call | None:
    """As in `int.bit_count(x)`."""
    if name not in OF_MAGNITUDE or getattr(owner, "typing_key", None) is not int:
        return None
    kind = type_of_called(getattr(int, name))
    return Call(kind, (owner,), lambda context, builder, signature, values: context.get_dummy_value())
