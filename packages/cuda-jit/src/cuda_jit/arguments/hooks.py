"""`cuda.jit(extensions=[...])`: objects whose `prepare_args` turns their own values into plain ones."""

import operator
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np
from numba.core import types
from numba.core.typing.typeof import typeof, typeof_impl

from cuda_codegen import Source
from cuda_dispatch import Signature, Type, tuple_class
from cuda_driver import Context, Stream
from cuda_jit.arguments import signatures
from cuda_jit.arguments.staging import Staging, launch_stream


class Extension(Protocol):
    def prepare_args(
        self, ty: types.Type, val: object, /, *, stream: Stream, retr: list[Callable[[], object]]
    ) -> tuple[types.Type, object]: ...


class _Typed:
    """A device buffer of bytes, as the array that a signature declares."""

    def __init__(self, buffer: Any, dtype: np.dtype) -> None:
        self._buffer, interface = buffer, buffer.__cuda_array_interface__
        shape = (interface["shape"][0] // dtype.itemsize,)
        described = {"typestr": dtype.str, "descr": dtype.descr, "shape": shape, "strides": None}
        self.__cuda_array_interface__ = {**interface, **described}


def _typed_buffer(value: object, declared: Type) -> _Typed | None:
    """cuDF passes a column as its bytes, and leaves their type to the signature."""
    if declared[0] != "array" or declared[2] != 1 or declared[1] == np.uint8:
        return None
    interface = getattr(value, "__cuda_array_interface__", None)
    if interface is None or interface["typestr"] != "|u1" or len(interface["shape"]) != 1:
        return None
    return _Typed(value, declared[1]) if interface.get("strides") in (None, (1,)) else None


def _has_own_type(value: object) -> bool:
    """Whether an extension says what its type is, which wins over any array protocol that it has."""
    return not typeof_impl.dispatch(type(value)).__module__.startswith(("numba.core.", "numba.np."))


class ArgumentHooks:
    """The hooks of one launch. The kernel is chosen for the values as given, and gets what they become."""

    def __init__(
        self, extensions: Sequence[Extension], context: Context, stream: object, source: Source
    ) -> None:
        self._extensions, self._context, self._source = extensions, context, source
        self._stream = launch_stream(context, stream)
        self._afterwards: list[Callable[[], object]] = []

    def types_of(self, names: Sequence[str], args: Sequence[object], only: Signature | None) -> Signature:
        """`only` is the kernel's one signature, if it has one and will compile no other."""
        declared = only or [("unknown",)] * len(args)
        return tuple(self._type_of(*each) for each in zip(names, args, declared, strict=True))

    def _type_of(self, name: str, value: object, declared: Type) -> Type:
        if _has_own_type(value):
            return signatures.from_numba((typeof(value),))[0]
        if isinstance(value, tuple):
            matches = declared[0] == "tuple" and len(declared[2]) == len(value)
            items = zip(value, declared[2] if matches else [("unknown",)] * len(value), strict=True)
            return "tuple", tuple_class(value), tuple(self._type_of(name, *item) for item in items)
        if declared[0] in ("pointer", "other") or _typed_buffer(value, declared):
            return declared  # only the hooks know which values stand for it
        return Staging(self._context, self._stream, types_only=True, source=self._source).stage(
            [name], [value]
        )[0][0]

    def apply(self, names: Sequence[str], args: Sequence[object], signature: Signature) -> list[object]:
        """The values to launch the kernel of this signature with."""
        prepared = []
        for name, value, kind in zip(names, args, signatures.to_numba(signature), strict=True):
            try:
                prepared.append(self._prepare(kind, value))
            except Exception as error:
                error.add_note(f"while preparing argument {name!r}")
                vars(error)["_is_shortened"] = True  # it is the extension's own, and no compile error
                raise
        return prepared

    def _prepare(self, kind: types.Type, value: object) -> object:
        for extension in reversed(self._extensions):
            kind, value = extension.prepare_args(kind, value, stream=self._stream, retr=self._afterwards)
        if isinstance(kind, types.BaseTuple) and isinstance(value, tuple) and len(kind) == len(value):
            return tuple(map(self._prepare, kind, value))
        if isinstance(kind, types.Integer | types.CPointer) and hasattr(value, "__index__"):
            return operator.index(value)
        if isinstance(kind, types.Array):
            return _typed_buffer(value, signatures.from_numba((kind,))[0]) or value
        return value

    def finish(self) -> None:
        """Follows the launch."""
        for action in self._afterwards:
            action()
