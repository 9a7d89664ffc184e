"""A device array in a global or a closure: its address is compiled in, and its contents stay live."""

from typing import Any

import numpy as np
from numba.core import types
from numba.core.datamodel import models
from numba.np import numpy_support

from cuda_codegen.numba_target import registry


class CapturedArray(types.Array):
    def copy(self, **changes: Any) -> Any:
        """Numba asks for a read-only copy of every captured array's type, as it would compile in the data."""
        plain = types.Array(self.dtype, self.ndim, self.layout, not self.mutable, aligned=self.aligned)
        return plain if changes == {"readonly": True} else plain.copy(**changes)


registry.models.register(CapturedArray, models.ArrayModel)


class _Described:
    def __init__(self, interface: dict[str, Any]) -> None:
        self.__array_interface__ = interface | {"version": 3}


def captured_view(value: object) -> np.ndarray[Any, Any] | None:
    """A NumPy view at a device array's address, whose elements must not be read. None for other values."""
    interface = None if isinstance(value, type) else getattr(value, "__cuda_array_interface__", None)
    return None if interface is None else np.asarray(_Described(interface))


def captured_type(view: np.ndarray[Any, Any]) -> CapturedArray:
    from cuda_codegen.numba_target.argument_types import dtype_type

    dtype = types.float16 if view.dtype == np.float16 else dtype_type(view.dtype)
    layout, flags = numpy_support.map_layout(view), view.flags
    return CapturedArray(dtype, view.ndim, layout, not flags.writeable, aligned=flags.aligned)
