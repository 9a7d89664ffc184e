"""Arrays in device memory."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, Protocol, cast

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from cuda_dispatch import BFLOAT16, announce_write, current_pool
from cuda_driver import Context, Memory, Stream, current_recording, refuse_in_capture
from cuda_jit import runtime
from cuda_jit.arrays import tensors, tracing, transfer
from cuda_jit.arrays.arithmetic import Arithmetic, basics
from cuda_jit.arrays.layout import Layout, ShapeLike, as_dtype, as_order, as_shape, holds_array
from cuda_jit.arrays.transfer import Region

if TYPE_CHECKING:
    import ctypes


class _ForeignStream(Protocol):
    def __cuda_stream__(self) -> tuple[int, int]: ...


StreamLike = Stream | _ForeignStream | int | None


class SharedArray(Protocol):
    """What `get_ipc_handle` gives."""

    def open(self) -> DeviceNDArray: ...

    def close(self) -> None: ...

    def __enter__(self) -> DeviceNDArray: ...

    def __exit__(self, *error: object) -> None: ...


class Conversions(NamedTuple):
    """Between an array and its other forms. The module of each form makes arrays, and so imports this one."""

    device_view: Callable[[object], DeviceNDArray | None]
    to_interface: Callable[[DeviceNDArray], dict[str, Any]]
    to_dlpack: Callable[..., object]
    to_ipc_handle: Callable[[DeviceNDArray], SharedArray]
    to_record: Callable[[DeviceNDArray], object]
    to_pickle: Callable[[np.ndarray | np.void], tuple[object, ...]]


def _is_inexact(array: DeviceNDArray) -> bool:
    return array.dtype.kind in "fc" or array.dtype == BFLOAT16


def _squeezed(shape: Sequence[int]) -> list[int]:
    return [extent for extent in shape if extent != 1]


class DeviceNDArray(Arithmetic):
    """An array in device memory, over `gpu_data` or else newly allocated.

    An operation uses the stream that it is given, or else the array's own `stream`, and returns once
    the work is queued. With neither, it waits for the work.
    """

    __cuda_memory__ = __cuda_ndarray__ = True
    _conversions: ClassVar[Conversions]  # the package's __init__ sets it
    # An array that the native pool makes has these, and runs no `__init__`.
    stream: Stream | int = 0
    _base: Memory | None = None
    _tensor: object = None  # PyTorch's, if this is a view of one
    _exporter: Stream | None = None  # the stream on which another library works on this memory
    _is_comparison = False  # then several items have no truth

    def __init__(
        self,
        shape: ShapeLike,
        strides: Any,
        dtype: object,
        stream: StreamLike = 0,
        gpu_data: Memory | None = None,
        *,
        readonly: bool = False,
    ) -> None:
        dtype, shape = as_dtype(dtype), as_shape(shape)
        strides = tuple(map(operator.index, strides if np.iterable(strides) else (strides,)))
        if len(strides) != len(shape):
            raise ValueError(f"The strides {strides} do not match the shape {shape}")
        layout, low = Layout(shape, strides, dtype.itemsize), 0
        if gpu_data is None:
            low, high = layout.bounds
            gpu_data = runtime.current_context().allocate(high - low)
        self._attach(gpu_data, gpu_data.pointer - low, layout, dtype, stream, readonly)

    def _attach(
        self, memory: Memory, pointer: int, layout: Layout, dtype: np.dtype, stream: StreamLike, ro: bool
    ) -> None:
        super().__init__(pointer, layout.shape, layout.strides, dtype, memory.context.device.id, ro)
        self._base, self._layout = memory, layout
        self.stream = memory.context.as_stream(stream) if stream else 0
        if memory.borrowed:
            self.mark_foreign(0, False)

    def _follow(self, exporter: Stream | None) -> None:
        """Order all work on this array and its views with `exporter`, in both directions."""
        if exporter is not None and self.size:
            self._exporter = exporter
            self.mark_foreign(int(exporter) or tensors.LEGACY_STREAM, False)

    @functools.cached_property
    def _layout(self) -> Layout:
        return Layout.of(self)

    @property
    def _region(self) -> Region:
        return Region(self.pointer, self._layout)

    @property
    def _memory(self) -> Memory:
        return self._base or Memory(self.context, self.pointer, self.nbytes, owner=self)

    def _view(
        self, layout: Layout, offset: int = 0, dtype: np.dtype | None = None, stream: StreamLike = 0
    ) -> DeviceNDArray:
        view = DeviceNDArray.__new__(DeviceNDArray)
        dtype = self.dtype if dtype is None else dtype
        view._attach(self._memory, self.pointer + offset, layout, dtype, stream or self.stream, self.readonly)
        if self._exporter:
            view._follow(self._exporter)
        if self._is_comparison:
            view._is_comparison = True
        if self._tensor is not None:
            tensors.count_writes(view, self._tensor)
        return view

    # Description

    @property
    def context(self) -> Context:
        """The context of the array's device."""
        return cast(Context, self._base.context) if self._base else runtime.context_of(self.device_id)

    @property
    def itemsize(self) -> int:
        """The bytes of one item."""
        return self._layout.itemsize

    @property
    def nbytes(self) -> int:
        """The bytes of all items."""
        return self.size * self.itemsize

    @property
    def alloc_size(self) -> int:
        """The bytes from the lowest item to the end of the highest."""
        low, high = self._layout.bounds
        return high - low

    @property
    def gpu_data(self) -> Memory:
        """The memory from the first item on."""
        span = self.pointer, self._layout.bounds[1]
        memory = self._memory
        if span == (memory.pointer, memory.size):
            return memory
        part = Memory(self.context, *span, owner=memory)
        part.borrowed = memory.borrowed
        return part

    @property
    def device_ctypes_pointer(self) -> ctypes.c_void_p:
        """The address of the first item, for ctypes."""
        return self.gpu_data.device_ctypes_pointer

    @property
    def flags(self) -> dict[str, bool]:
        """`C_CONTIGUOUS` and `F_CONTIGUOUS`, as in NumPy."""
        return {"C_CONTIGUOUS": self.is_c_contiguous(), "F_CONTIGUOUS": self.is_f_contiguous()}

    def is_c_contiguous(self) -> bool:
        """Whether the items are packed in C order."""
        return self._layout.is_contiguous("C")

    def is_f_contiguous(self) -> bool:
        """Whether the items are packed in Fortran order."""
        return self._layout.is_contiguous("F")

    @property
    def _numba_type_(self) -> Any:
        from numba import from_dtype, types

        return types.Array(
            from_dtype(self.dtype), self.ndim, self.layout, self.readonly, aligned=self.aligned
        )

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        return self._conversions.to_interface(self)

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        return self._conversions.to_dlpack(self, stream, max_version, dl_device, copy)

    def __dlpack_device__(self) -> tuple[int, int]:
        return (tensors.CPU, 0) if self.context.device.is_cpu else (tensors.CUDA, self.device_id)

    def __len__(self) -> int:
        if not self.ndim:
            raise TypeError("A 0-d array has no length")
        return self.shape[0]

    def __bool__(self) -> bool:
        """The truth of the item, if there is only one. Otherwise whether there are any rows."""
        if self._is_comparison and self.size != 1:
            raise ValueError(f"A comparison of {self.size} items has no one truth: use .any() or .all()")
        return bool(self.copy_to_host()) if self.size == 1 else len(self) > 0

    def __float__(self) -> float:
        """The item of an array with no axes, as a reduction gives under a tape."""
        if self.ndim:
            raise TypeError(f"Only an array with no axes is a number, and this has the shape {self.shape}")
        return float(self.copy_to_host())

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if spec and not self.ndim else super().__format__(spec)

    def item(self) -> object:
        """The only item, as Python's own number."""
        if self.size != 1:
            raise ValueError(f"Only an array of one item has an item(), and this has the shape {self.shape}")
        return self.copy_to_host().item()

    def __contains__(self, value: object) -> bool:
        view = self._conversions.device_view(value)
        return (value if view is None else view.copy_to_host()) in self.copy_to_host()

    def __iter__(self) -> Iterator[Any]:
        return map(self.getitem, range(len(self)))

    def __repr__(self) -> str:
        return f"<DeviceNDArray of shape {self.shape} and dtype {self.dtype} on device {self.device_id}>"

    def __reduce__(self) -> tuple[object, ...]:
        return self._conversions.to_pickle(self.copy_to_host())

    def get_ipc_handle(self) -> SharedArray:
        """A picklable handle with which another process can open this array, while it lives here."""
        return self._conversions.to_ipc_handle(self)

    # Views

    def bind(self, stream: StreamLike = 0) -> DeviceNDArray:
        """A view whose operations use `stream`."""
        view = self._view(self._layout, stream=stream)
        view.stream = view.stream if stream else 0
        return view

    def reshape(self, *newshape: object, order: str = "C") -> DeviceNDArray:
        """A view with another shape. The array must be contiguous."""
        shape = newshape[0] if len(newshape) == 1 else newshape
        return self._view(self._layout.reshape(shape, self._order(order)))

    def ravel(self, order: str = "C", stream: StreamLike = 0) -> DeviceNDArray:
        """A one-dimensional view. The array must be contiguous in `order`."""
        order = self._order(order)
        if not self._layout.is_contiguous(order):
            raise NotImplementedError(f"ravel needs a {order}-contiguous array; call .copy() first")
        return self._view(Layout.contiguous((self.size,), self.itemsize), stream=stream)

    def squeeze(self, axis: int | tuple[int, ...] | None = None, stream: StreamLike = 0) -> DeviceNDArray:
        """A view without the axes of extent 1, or without those that are named."""
        single = {position for position, extent in enumerate(self.shape) if extent == 1}
        dropped = single if axis is None else set(normalize_axis_tuple(axis, self.ndim))
        if dropped - single:
            raise ValueError(f"Cannot squeeze axis {axis} of shape {self.shape}: its size is not one")
        kept = (position for position in range(self.ndim) if position not in dropped)
        return self._view(self._layout.permute(kept), stream=stream)

    def view(self, dtype: object) -> DeviceNDArray:
        """The same bytes as another dtype."""
        dtype = as_dtype(dtype)
        return self._view(self._layout.resize_items(dtype.itemsize), dtype=dtype)

    def split(self, section: int, stream: StreamLike = 0) -> Iterator[DeviceNDArray]:
        """Views of `section` rows each; the last may have fewer."""
        if section < 1:
            raise ValueError(f"A section must have at least one element, not {section}")
        starts = range(0, len(self), section)
        return (self._select(slice(start, start + section), stream) for start in starts)

    def _order(self, order: str) -> str:
        letter = as_order(order, "CFA")
        return self._own_order if letter == "A" else letter

    @property
    def _own_order(self) -> Literal["C", "F"]:
        return "F" if self.layout == "F" else "C"

    def _select(self, key: object, stream: StreamLike) -> DeviceNDArray:
        if not isinstance(key, str):
            offset, layout = self._layout.select(key)
            return self._view(layout, offset, stream=stream)
        if key not in (self.dtype.names or ()):
            raise KeyError(f"There is no field {key!r} in dtype {self.dtype}")
        field, offset = self.dtype.fields[key][:2]  # type: ignore[index]
        inner = Layout.contiguous(field.shape, field.base.itemsize)
        layout = Layout(self.shape + inner.shape, self.strides + inner.strides, inner.itemsize)
        return self._view(layout, offset, field.base, stream)

    def getitem(self, key: object, stream: StreamLike = 0) -> Any:
        """`self[key]`: a view, or for a single item its value on the host (a view, for a record).

        A key with an array or a list in it gives a new array.
        """
        if holds_array(key):
            return basics("indexing").take(self, key, stream)
        view = self._select(key, stream)
        if view.ndim or any(item is ... for item in (key if isinstance(key, tuple) else (key,))):
            return view
        if view.dtype.names is None:
            return view.copy_to_host()[()]
        return self._conversions.to_record(view)

    __getitem__ = getitem

    # Copies

    def setitem(self, key: object, value: object, stream: StreamLike = 0) -> None:
        """`self[key] = value`, for a host or device value, with NumPy's casting and broadcasting."""
        if holds_array(key):
            basics("indexing").put(self, key, value, stream)
            return
        target = self._select(key, stream)
        source = self._conversions.device_view(value)
        if source is not None and source.dtype == target.dtype:
            target._receive(source._view(source._layout.broadcast_to(target.shape)), stream)
            return
        if source is not None and tracing.tracer.get() and _is_inexact(source) and _is_inexact(target):
            # On the device, where a tape can follow the conversion.
            basics("elementwise").assign(
                target, source._view(source._layout.broadcast_to(target.shape)), stream
            )
            return
        if source is not None:
            value = source.copy_to_host(stream=source.stream or target.stream)
            source._queue(source.stream or target.stream).synchronize()
        value = tensors.host_array(value) if tensors.is_tensor(value) else value
        # A graph keeps the value as it is now, whether or not it needs converting.
        host = np.array(value, target.dtype, copy=True if current_recording() else None)
        layout = Layout.of(host).broadcast_to(target.shape)
        target._receive(np.lib.stride_tricks.as_strided(host, layout.shape, layout.strides), stream)

    __setitem__ = setitem

    def copy_to_device(self, ary: object, stream: StreamLike = 0) -> None:
        """Overwrite this array with a host or device array of the same dtype and shape."""
        if type(ary) is np.ndarray and not (stream or self.stream):
            pool = current_pool()
            if pool and pool.copy(self, ary, True):
                return
        source = self._conversions.device_view(ary)
        if source is None:
            host = self._matching(tensors.host_array(ary))
            self._check_capturable(host)
            self._receive(host, stream)
        else:
            self._check_matches(source)
            self.squeeze()._receive(source.squeeze(), stream)

    def copy_to_host(self, ary: np.ndarray | None = None, stream: StreamLike = 0) -> Any:
        """Copy to `ary`, of the same dtype and shape, or else to a new NumPy array. Gives that array."""
        if not (stream or self.stream) and (pool := current_pool()):
            host = np.empty(self.shape, self.dtype, self._own_order) if ary is None else ary
            if type(host) is np.ndarray and pool.copy(self, host, False):
                if Context._some_report:
                    self.context._report()
                return host
        queue = self._queue(stream)
        if ary is None:
            refuse_in_capture("Reading a device array's values, or copy_to_host() with no array to copy to,")
            result = host = np.empty(self.shape, self.dtype, self._own_order)
        elif isinstance(ary, np.ndarray):
            result, host = ary, self._matching(np.asarray(ary))
            if not host.flags.writeable:
                raise ValueError("Cannot copy to a read-only host array")
        else:
            raise TypeError(f"copy_to_host needs a NumPy array to copy to, not a {type(ary).__name__}")
        self._check_capturable(host)
        with queue.ordered_with(self._exporter):
            if self._is_flat_like(host):
                queue.copy(transfer.host_pointer(host), self.pointer, host.nbytes)
            else:
                transfer.download(host, self._region, queue)
        queue.conclude(not (stream or (self.stream and ary is not None)), self, host)
        return result

    def __array__(self, dtype: np.typing.DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        if copy is False:
            raise ValueError("A device array cannot become a NumPy array without a copy")
        return np.asarray(self.copy_to_host(), dtype)

    def copy(self, order: str = "C", stream: StreamLike = 0) -> DeviceNDArray:
        """A contiguous copy on the same device."""
        layout = Layout.contiguous(self.shape, self.itemsize, self._order(order))
        memory = self.context.allocate(self.nbytes)
        result = DeviceNDArray(self.shape, layout.strides, self.dtype, stream or self.stream, memory)
        if self.stream and not stream:  # the copy inherits a stream that the program may never have named
            result._follow(self._exporter)
        result._receive(self, stream)
        result._is_comparison = self._is_comparison
        return result

    def transpose(self, axes: Sequence[int] | None = None) -> DeviceNDArray:
        """A C-contiguous copy with the axes reversed, or in the given order; the array if none moves."""
        identity = tuple(range(self.ndim))
        order = (
            identity[::-1] if axes is None else normalize_axis_tuple(axes, self.ndim, allow_duplicate=True)
        )
        if tuple(sorted(order)) != identity:
            raise ValueError(f"invalid axes list {axes!r}")
        return self if order == identity else self._view(self._layout.permute(order)).copy()

    @property
    def T(self) -> DeviceNDArray:
        """The same as `transpose()`."""
        return self.transpose()

    def _queue(self, stream: StreamLike) -> Stream:
        queue = stream or self.stream
        return queue if isinstance(queue, Stream) else self.context.as_stream(queue)

    def _is_flat_like(self, host: np.ndarray) -> bool:
        """The usual case, in which a copy needs no analysis of layouts."""
        return self.layout != "A" and host.strides == self._layout.strides

    def _check_capturable(self, host: np.ndarray) -> None:
        if current_recording() and host.size and not transfer.same_bytes(self._layout, Layout.of(host)):
            refuse_in_capture("A copy between host and device arrays that have gaps or different layouts")

    def _check_matches(self, other: np.ndarray | DeviceNDArray) -> None:
        if other.dtype != self.dtype:
            raise TypeError(f"incompatible dtype: {self.dtype} vs. {other.dtype}")
        if other.shape != self.shape and _squeezed(other.shape) != _squeezed(self.shape):
            raise ValueError(f"incompatible shape: {self.shape} vs. {other.shape}")

    def _matching(self, host: np.ndarray) -> np.ndarray:
        """A view of `host` with this array's shape, from which it may differ by axes of extent 1."""
        self._check_matches(host)
        return host if host.shape == self.shape else host.reshape(self.shape)

    def _receive(self, source: np.ndarray | DeviceNDArray, stream: StreamLike) -> None:
        if self.readonly:
            raise ValueError("Cannot write to a read-only device array")
        queue = self._queue(stream)
        if tracer := tracing.tracer.get():  # which calls this again, in a pause
            on_device = None if isinstance(source, np.ndarray) else source
            return tracer.copy(lambda: self._receive(source, stream), self, on_device, queue)
        announce_write(self, int(queue))
        scratch = None
        if isinstance(source, np.ndarray):
            with queue.ordered_with(self._exporter):
                if self._is_flat_like(source):
                    queue.copy(self.pointer, transfer.host_pointer(source), source.nbytes)
                else:
                    scratch = transfer.upload(self._region, source, queue)
        else:
            same_device = source.device_id == self.device_id
            # Naming a stream says where the work on an array that has none of its own is.
            producer = None if stream and same_device and not source.stream else source._queue(0)
            with queue.ordered_with(self._exporter, source._exporter, producer):
                scratch = transfer.copy_on_device(self._region, source._region, queue, same_device)
        queue.conclude(not (stream or self.stream), self, source, scratch)
