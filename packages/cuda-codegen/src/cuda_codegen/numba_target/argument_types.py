"""Converts between Numba's types and the plain tuples that cuda_dispatch.types describes."""

from typing import Any

import numpy as np
from numba.core import sigutils, types, typing

from cuda_codegen.language._stub import TypeName
from cuda_codegen.numba_target.adapter import records
from cuda_codegen.numba_target.descriptor import cuda_target
from cuda_codegen.numba_target.type_system.described import Described
from cuda_codegen.numba_target.type_system.dtypes import dtype_of, dtype_type
from cuda_codegen.numba_target.type_system.half_types import bfloat16
from cuda_codegen.source.function import Source, source_of
from cuda_codegen.variants.sizes import Size, in_words


def to_numba(given: tuple[Any, ...]) -> Any:
    """Numba's type for one of cuda-dispatch's."""
    match given:
        case "scalar", dtype:
            return dtype_type(dtype)
        case "array", dtype, ndim, layout, *_ if dtype.name.startswith("float8"):
            return Described(given, f"array({dtype}, {ndim}d, {layout})")
        case "array", dtype, ndim, layout, readonly, aligned:
            element = dtype_type(dtype)
            if isinstance(element, types.Record) and not aligned:
                element = records.misplaced(element)
            return types.Array(element, ndim, layout[0], readonly=readonly, aligned=aligned)
        case "tuple", cls, items if not issubclass(cls, tuple):
            return Described(given, f"{cls.__name__}({', '.join(str(to_numba(item)) for item in items)})")
        case "static", Source() as source, _:
            return source.numba_type
        case "static", value, _:
            return Described(given, f"Static({getattr(value, '__name__', None) or repr(value)})")
        case "static number", cls, dtype, data:
            return Described(given, f"Static({cls(np.frombuffer(data, dtype)[0])!r})")
        case "weak", dtype:
            return Described(given, type(dtype.type().item()).__name__)
        case "sizes", sizes:
            return Described(given, f"Sizes({in_words(map(Size._make, sizes))})")
        case "tuple", cls, items:
            return types.BaseTuple.from_types([to_numba(item) for item in items], cls)
        case "enum", cls:
            return cuda_target.typing_context.resolve_value_type(next(iter(cls)))
        case ("none",):
            return types.none
    return given[1]


def from_numba(kind: Any) -> tuple[Any, ...]:
    """cuda-dispatch's type for one of Numba's."""
    if isinstance(kind, Described):
        return kind.description
    if isinstance(kind, types.Dispatcher):
        source = getattr(kind.dispatcher, "source", None) or source_of(kind.dispatcher)
        return ("static", source, type(source).__qualname__) if source else ("other", kind)
    simple = types.Number | types.Boolean | types.Record | types.NPDatetime | types.NPTimedelta
    if isinstance(kind, simple) and not isinstance(kind, types.Literal):
        return "scalar", dtype_of(kind)
    if type(kind) is types.Array and isinstance(kind.dtype, simple | types.CharSeq | types.UnicodeCharSeq):
        aligned = kind.aligned
        if isinstance(kind.dtype, types.Record):
            aligned = not isinstance(kind.dtype, records.Misplaced)
        return "array", dtype_of(kind.dtype), kind.ndim, kind.layout, not kind.mutable, aligned
    if isinstance(kind, types.BaseTuple):
        return "tuple", getattr(kind, "instance_class", tuple), tuple(map(from_numba, kind))
    if isinstance(kind, types.EnumMember):
        return "enum", kind.instance_class
    if isinstance(kind, types.CPointer) or kind == types.voidptr:
        return "pointer", kind
    return ("none",) if kind == types.none else ("other", kind)


def _named_type(given: Any) -> Any:
    return given.numba_type if isinstance(given, TypeName) else given


def parse_signature(signature: Any) -> tuple[tuple[Any, ...], Any]:
    """The argument types and the return type, or None, of a string, a tuple of types or a signature."""
    if isinstance(signature, str):
        try:
            signature = eval(" ".join(signature.split()), {"bfloat16": bfloat16}, vars(types))
        except (NameError, SyntaxError) as error:
            raise TypeError(f"cannot read the signature {signature!r}: {error}") from None
    if isinstance(signature, types.Type):  # "(int32[:])" has no comma
        signature = (signature,)
    if isinstance(signature, tuple):
        signature = tuple(map(_named_type, signature))
    elif isinstance(signature, typing.Signature):
        signature = typing.signature(*map(_named_type, (signature.return_type, *signature.args)))
    args, return_type = sigutils.normalize_signature(signature)
    return tuple(args), return_type
