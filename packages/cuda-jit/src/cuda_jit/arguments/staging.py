"""Turns any argument into what the native launch reads, and brings results back to host arrays."""

import dataclasses
import enum
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from cuda_codegen import LaunchSizes, Source
from cuda_codegen.embedding import prepared_call
from cuda_dispatch import EVERY_DEVICE, Array, Signature, Type, tuple_class, type_of
from cuda_driver import Context, Stream, refuse_in_capture
from cuda_jit import runtime
from cuda_jit.arguments import reach, signatures, statics
from cuda_jit.arguments.foreign import Borrowed, borrow
from cuda_jit.arguments.host_arrays import HostArgument, HostArguments, packed_like
from cuda_jit.arrays import DeviceRecord
from cuda_jit.arrays.tensors import LEGACY_STREAM

_MAX_DEPTH = 15
_BLOCK = _NO_AXIS = -1  # as in a `cuda_codegen.Size`
# In place of a host argument's type, which depends on whether others overlap it.
_ARRAY: Type = ("host array",)
_RECORD: Type = ("host record",)

_ParametersFor = Callable[[Signature], Sequence[Mapping[str, Any]]]
_Conversion = Callable[[Any, int], tuple[Type, Any]]


class _Direction:
    copies_in = copies_out = True

    def __init__(self, value: object) -> None:
        self.value = value


class In(_Direction):
    """Wraps a host array that a launch copies to the device, and not back."""

    copies_out = False


class Out(_Direction):
    """Wraps a host array that a launch copies back from the device, and not to it."""

    copies_in = False


class InOut(_Direction):
    """Wraps a host array that a launch copies both ways."""


def launch_stream(context: Context, given: Any) -> Stream:
    """The stream that the third item of a launch configuration names."""
    if not isinstance(given, Stream) and hasattr(given, "__index__") and given:
        return context.external_stream(given)
    return context.as_stream(0 if hasattr(given, "__index__") else given)


def leaves(values: Iterable[object]) -> Iterator[Any]:
    for value in values:
        if isinstance(value, tuple):
            yield from leaves(tuple.__iter__(value))
        elif value is not None:
            yield value


class Staging:
    """The arguments of one launch. With `types_only`, nothing is copied or waited for.

    `source` is the kernel's, whose annotations and options have a say in the types.
    """

    def __init__(
        self, context: Context, stream: Any, types_only: bool = False, source: Source | None = None
    ) -> None:
        self._statics: Collection[str] = source.static_parameters.values() if source else ()
        self._tells_weak = source is not None
        self.recipes: statics.Recipes = {}  # for the classes that the native dispatcher must be told of
        self._context, self._types_only = context, types_only
        self._stream = launch_stream(context, stream)
        self._is_asynchronous = bool(stream)
        self.copies = HostArguments(self._stream if stream else 0)  # with no stream, each copy waits
        self._waiting_peers: list[Stream] = []
        self._values: tuple[Any, ...] = ()
        self.types: Signature = ()

    def stage(
        self, names: Sequence[str], args: Sequence[object], parameters_for: _ParametersFor | None = None
    ) -> tuple[Signature, tuple[Any, ...]]:
        """The types and the values. `parameters_for` gives the parameters of the kernel for some types.

        Without it, each host array has the type that `types_only` gives it.
        """
        staged = [self._argument(name, arg) for name, arg in zip(names, args, strict=True)]
        if self.copies:
            self._values = tuple(value for _, value in staged)
            self.copies.upload(
                lambda: _written_host_arguments(staged, parameters_for) if parameters_for else []
            )
            staged = [_filled(kind, value, HostArgument.on_device) for kind, value in staged]
        self._values = tuple(value for _, value in staged)
        self.types = tuple(kind for kind, _ in staged)
        return self.types, self._values

    def sizes(self, block: Sequence[int]) -> LaunchSizes:
        """The numbers that a kernel may take as constants. `block` is empty if it is not known yet."""
        found = {(_BLOCK, axis): threads for axis, threads in enumerate(block)}
        for position, value in enumerate(leaves(self._values)):
            if isinstance(value, Array | HostArgument):
                found |= {(position, axis): extent for axis, extent in enumerate(value.shape)}
            elif isinstance(value, np.integer | np.bool_):
                found[position, _NO_AXIS] = int(value)
        return found

    def check_captured(self, source: Source) -> None:
        """Refuses a kernel that has the address of another GPU's array compiled in."""
        if len(runtime.devices()) > 1:
            reach.require_captured_reachable(source, self._context.device)

    def _argument(self, name: str, given: object) -> tuple[Type, Any]:
        try:
            return (self._static if name in self._statics else self._convert)(given, 0)
        except (TypeError, ValueError, OverflowError) as error:
            error.args = (f"argument {name!r}: {error}",)
            raise

    def _items(self, value: Any, depth: int, convert: _Conversion) -> tuple[Type, Any]:
        """Of a tuple or a dataclass."""
        if depth >= _MAX_DEPTH:
            raise ValueError(f"tuples nest at most {_MAX_DEPTH} deep")
        if isinstance(value, tuple):
            cls, given = tuple_class(value), list(tuple.__iter__(value))
        else:
            cls = type(value)
            names = self.recipes[cls] = tuple(field.name for field in dataclasses.fields(cls))
            if unset := [name for name in names if not hasattr(value, name)]:
                raise ValueError(f"the field {unset[0]} of {cls.__name__} has no value")
            given = [getattr(value, name) for name in names]
        items = [convert(item, depth + 1) for item in given]
        return ("tuple", cls, tuple(k for k, _ in items)), tuple(v for _, v in items)

    def _static(self, value: object, depth: int) -> tuple[Type, Any]:
        value = prepared_call(value) or value
        if isinstance(value, tuple) or dataclasses.is_dataclass(type(value)):
            return self._items(value, depth, self._static)
        return statics.static_type(value, self.recipes), None

    def _field(self, value: object, depth: int) -> tuple[Type, Any]:
        """A struct's text and dtypes are compiled in."""
        kind = statics.name_type(value, self.recipes)
        return (kind, None) if kind else self._convert(value, depth)

    def _convert(self, value: Any, depth: int) -> tuple[Type, Any]:
        direction = value if isinstance(value, _Direction) else InOut(value)
        value = direction.value
        if isinstance(value, tuple):
            return self._items(value, depth, self._convert if tuple_class(value) is tuple else self._field)
        if (array := self._array(value, direction)) is not None:
            is_record = isinstance(value, np.void | DeviceRecord)
            if isinstance(array, HostArgument):
                return _RECORD if is_record else _ARRAY, array
            return _kind_of(array, is_record), array
        if (kind := type_of(value)) is None:
            return self._other(value, depth)
        if kind[0] == "enum":
            return kind, self._convert(value.value, depth)[1]
        if kind[0] == "scalar" and self._tells_weak and not isinstance(value, np.generic):
            return ("weak", kind[1]), kind[1].type(value)
        if kind[0] == "scalar":
            return kind, np.int64(value.view(np.int64)) if kind[1].kind in "mM" else kind[1].type(value)
        return kind, value

    def _other(self, value: object, depth: int) -> tuple[Type, Any]:
        if kind := statics.function_type(value, self.recipes):
            return kind, None
        if call := prepared_call(value):
            return self._items(call, depth, self._field)
        if dataclasses.is_dataclass(type(value)) and not hasattr(value, "_numba_type_"):
            return self._items(value, depth, self._field)
        if self._types_only or hasattr(value, "_numba_type_"):
            from numba import typeof

            return signatures.from_numba((typeof(value),))[0], value
        hint = "; pass a tuple or an array" if isinstance(value, list | range) else ""
        if statics.name_type(value, {}):
            hint = "; annotate the parameter with cuda.Static to compile it in"
        elif callable(value):
            hint = "; pass a function or a lambda that calls it"
        raise TypeError(f"a kernel cannot take a value of type {type(value).__name__}{hint}")

    def _array(self, value: object, direction: _Direction) -> Array | HostArgument | None:
        if isinstance(value, DeviceRecord):
            value = value.array
        if isinstance(value, Array):
            return self._on_this_device(value)
        if isinstance(value, int | float | np.number | enum.Enum):
            return None
        if type(value) is not np.ndarray and (view := borrow(value, self._stream)) is not None:
            # Mapped and managed arrays are NumPy arrays, which every device can reach.
            return view if isinstance(value, np.ndarray) else self._on_this_device(view)
        return self._upload(value, direction) if isinstance(value, np.ndarray | np.void) else None

    def _on_this_device(self, array: Array) -> Array:
        if not array.size or array.device_id in (self._context.device.id, EVERY_DEVICE):
            return array
        reach.require_reachable("it", array.device_id, self._context.device)
        if not self._types_only:
            # A native launch can order only the streams of its own GPU.
            for stream in reach.streams_of(array):
                self._stream.wait_for(stream)
                self._waiting_peers.append(stream)
        return Borrowed(array, array, int(self._stream) or LEGACY_STREAM, is_current=False)

    def _upload(self, value: Any, direction: _Direction) -> Array | HostArgument:
        if isinstance(value, np.ma.MaskedArray):
            raise TypeError("a kernel cannot take a masked array")
        host = np.asarray(value)
        if host.dtype.hasobject or not host.dtype.isnative:
            raise TypeError(f"a kernel cannot take an array of dtype {host.dtype}")
        readonly = not value.flags.writeable
        if self._types_only:
            return packed_like(host, readonly)
        refuse_in_capture("A launch on a host array")
        return self.copies.add(host, readonly, direction.copies_in, direction.copies_out)

    def written(self, parameters: Sequence[Mapping[str, Any]]) -> set[int]:
        """The identities of the arrays that the kernel may write. Refuses one that is read-only."""
        arrays = _written(parameters, self._values)
        for name, array in arrays.items():
            if array.readonly:
                raise TypeError(f"argument {name!r} is read-only, and the kernel may write it")
            if self.copies.is_parted(array):
                raise ValueError(
                    f"argument {name!r} is a host array that has gaps or is misaligned, overlaps another "
                    "and may be written: pass views of one device array"
                )
        return set(map(id, arrays.values()))

    def finish(self, written: set[int]) -> None:
        """Follows the launch: copies back what it may have written."""
        for stream in self._waiting_peers:
            stream.wait_for(self._stream)
        if self.copies:
            self.copies.download(written)
            if not self._is_asynchronous:
                self._stream.synchronize()


def _kind_of(array: Array, is_record: bool) -> Type:
    kind = type_of(array) or ()
    if not is_record:
        return kind
    if array.aligned:
        return "scalar", kind[1]
    (misplaced,) = signatures.to_numba((kind,))  # only the compiler has a type for a record at any address
    return "other", misplaced.dtype


def _filled(kind: Type, value: Any, array_for: Callable[[HostArgument], Array]) -> tuple[Type, Any]:
    """An argument's type and value, with a device array in place of each host array."""
    if isinstance(value, HostArgument):
        array = array_for(value)
        return _kind_of(array, kind is _RECORD), array
    if kind[0] != "tuple":  # the value of an enum member can be a tuple too
        return kind, value
    items = [_filled(*pair, array_for) for pair in zip(kind[2], value, strict=True)]
    return ("tuple", kind[1], tuple(k for k, _ in items)), tuple(v for _, v in items)


def _written(parameters: Sequence[Mapping[str, Any]], values: Iterable[object]) -> dict[str, Any]:
    pairs = zip(parameters, leaves(values), strict=False)
    return {
        p["name"]: value for p, value in pairs if p.get("written") and isinstance(value, Array | HostArgument)
    }


def _written_host_arguments(
    staged: Sequence[tuple[Type, Any]], parameters_for: _ParametersFor
) -> list[HostArgument]:
    """Those that the kernel would write if each had a packed copy."""
    signature = tuple(_filled(kind, value, HostArgument.packed)[0] for kind, value in staged)
    written = _written(parameters_for(signature), (value for _, value in staged))
    return [value for value in written.values() if isinstance(value, HostArgument)]
