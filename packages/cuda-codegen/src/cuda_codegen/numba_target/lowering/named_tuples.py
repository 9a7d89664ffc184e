"""The constructor of a named tuple, with its defaults."""

import functools
import inspect

from numba.core import errors, types, typing
from numba.core.typing import templates

from cuda_codegen.numba_target.registry import Call, attribute


def _require_plain_constructor(cls: type) -> None:
    maker = next(base for base in cls.__mro__ if "__new__" in vars(base))
    if "_fields" not in vars(maker) or not hasattr(maker, "_field_defaults"):
        raise errors.TypingError(
            f"a kernel cannot call `{maker.__name__}.__new__`: make the named tuple on the host, "
            "or give its fields defaults in place of that method"
        )


class _Constructor(templates.AbstractTemplate):
    key = types.NamedTupleClass
    tuple_class: type

    def generic(self, args: tuple[types.Type, ...], kws: dict[str, types.Type]) -> typing.Signature:
        cls = self.tuple_class
        _require_plain_constructor(cls)
        pysig = inspect.signature(functools.partial(cls.__new__, cls))
        try:
            given = pysig.bind(*args, **kws).arguments
        except TypeError as error:
            raise errors.TypingError(f"this call does not fit `{cls.__name__}`: {error}") from None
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
