"""Single structured values in device memory."""

from typing import Any

import numpy as np

from cuda_driver import Memory
from cuda_jit.arrays.ndarray import DeviceNDArray, StreamLike

_FROM_ARRAY = {
    *("pointer", "shape", "strides", "dtype", "ndim", "size", "nbytes", "aligned", "readonly"),
    *("device_id", "context", "stream", "gpu_data", "alloc_size", "device_ctypes_pointer", "flags"),
}


class DeviceRecord:
    """A record, which kernels take by reference. `array` is the same memory as a 0-d array."""

    __cuda_memory__ = __cuda_ndarray__ = True

    def __init__(
        self, dtype: object, stream: StreamLike = 0, gpu_data: Memory | None = None, *, readonly: bool = False
    ) -> None:
        self.array = DeviceNDArray((), (), dtype, stream, gpu_data, readonly=readonly)

    def __getattr__(self, name: str) -> Any:
        if name not in _FROM_ARRAY:
            raise AttributeError(f"DeviceRecord has no attribute {name!r}; fields are read as record[name]")
        return getattr(self.array, name)

    def __repr__(self) -> str:
        return f"<DeviceRecord of dtype {self.dtype} on device {self.device_id}>"

    def __reduce__(self) -> tuple[object, ...]:
        return self.array._conversions.to_pickle(self.copy_to_host()[()])

    @property
    def _numba_type_(self) -> Any:
        return self.array._numba_type_.dtype

    def getitem(self, field: str | int, stream: StreamLike = 0) -> Any:
        """`self[field]`: a scalar's value on the host, or a view of a nested array or record."""
        return self.array.getitem(self._name(field), stream)

    def setitem(self, field: str | int, value: object, stream: StreamLike = 0) -> None:
        """`self[field] = value`."""
        self.array.setitem(self._name(field), value, stream)

    __getitem__ = getitem
    __setitem__ = setitem

    def copy_to_device(self, ary: object, stream: StreamLike = 0) -> None:
        """Overwrite this record with one of the same dtype."""
        self.array.copy_to_device(ary, stream)

    def copy_to_host(self, ary: np.ndarray | np.void | None = None, stream: StreamLike = 0) -> Any:
        """Copy to a NumPy record, or else to a new 0-d array."""
        if not isinstance(ary, np.void):
            return self.array.copy_to_host(ary, stream)
        # A NumPy record offers no writable buffer, so it is filled a field at a time.
        staged = self.array.bind(stream or self.stream).copy_to_host()
        if ary.dtype != staged.dtype:
            raise TypeError(f"incompatible dtype: {staged.dtype} vs. {ary.dtype}")
        for name in self.dtype.names:
            ary[name] = staged[name]
        return ary

    def __array__(self, dtype: "np.typing.DTypeLike | None" = None, copy: bool | None = None) -> np.ndarray:
        return self.array.__array__(dtype, copy)

    def _name(self, field: str | int) -> str:
        return field if isinstance(field, str) else str(self.dtype.names[field])


def record_of(view: DeviceNDArray) -> DeviceRecord:
    """The one item of a 0-d view."""
    record = DeviceRecord(view.dtype, view.stream, view.gpu_data, readonly=view.readonly)
    record.array._follow(view._exporter)
    return record
