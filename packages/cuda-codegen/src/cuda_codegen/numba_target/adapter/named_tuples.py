"""Types the constructor of a named tuple, with its defaults, and casts one to a plain tuple."""

import inspect

from llvmlite import ir
from numba.core import cgutils, errors, types, typing
from numba.core.base import BaseContext
from numba.core.typing import templates

from cuda_codegen.numba_target.registry import CONVERSIONS, Call, attribute
from cuda_codegen.semantics.containers.named_tuples import constructor_of, given_fields
from cuda_codegen.semantics.data import KindError


class _Constructor(templates.AbstractTemplate):
    key = types.NamedTupleClass
    tuple_class: type

    def generic(self, args: tuple[types.Type, ...], kws: dict[str, types.Type]) -> typing.Signature:
        cls = self.tuple_class
        try:
            pysig, given = constructor_of(cls), given_fields(cls, args, kws)
        except KindError as error:
            raise errors.TypingError(str(error)) from None
        kinds = [
            given[name] if name in given else self._of_default(each)
            for name, each in pysig.parameters.items()
        ]
        result = types.BaseTuple.from_types(kinds, cls)
        return typing.signature(result, *kinds).replace(pysig=pysig)

    def _of_default(self, field: inspect.Parameter) -> types.Type:
        try:
            kind = self.context.resolve_value_type(field.default)
        except ValueError:
            kind = None
        if kind is None or isinstance(kind, types.List | types.Set):
            raise errors.TypingError(
                f"the default of `{self.tuple_class.__name__}.{field.name}` is a "
                f"{type(field.default).__name__}, which a kernel cannot use"
            )
        return kind.copy(readonly=True) if isinstance(kind, types.Array) else kind


@attribute
def _constructor(kind: types.Type, name: str) -> Call | None:
    """Numba types a call of the class through this attribute, which is never lowered."""
    if name != "__call__" or not isinstance(kind, types.NamedTupleClass):
        return None
    template = type("Constructor", (_Constructor,), {"tuple_class": kind.instance_class})
    return Call(types.Function(template), (kind,), lambda context, *_: context.get_dummy_value())


def _drops_names(source: types.Type, target: types.Type) -> bool:
    return isinstance(source, types.BaseNamedTuple) and isinstance(target, types.BaseAnonymousTuple)


def _without_names(
    context: BaseContext,
    builder: ir.IRBuilder,
    value: ir.Value,
    source: types.BaseNamedTuple,
    target: types.BaseAnonymousTuple,
) -> ir.Value:
    """Our builtins take a named tuple where they take a plain one, and Numba has no such cast."""
    items = zip(cgutils.unpack_tuple(builder, value, len(source)), source, target, strict=True)
    return context.make_tuple(builder, target, [context.cast(builder, *item) for item in items])


CONVERSIONS.append((_drops_names, _without_names))
