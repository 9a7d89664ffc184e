"""A device array in a global or a closure: its address is compiled in, and its contents stay live."""

import numpy as np
from numba.core import types
from numba.core.datamodel import models
from numba.np import numpy_support
from numpy.typing import NDArray

from cuda_codegen.numba_target import registry
from cuda_codegen.numba_target.type_system.dtypes import dtype_type


class CapturedArray(types.Array):
    def copy(self, **changes: object) -> types.Array:
        """Numba asks for a read-only copy of every captured array's type, as it would compile in the data."""
        plain = types.Array(self.dtype, self.ndim, self.layout, not self.mutable, aligned=self.aligned)
        return plain if changes == {"readonly": True} else plain.copy(**changes)


registry.models.register(CapturedArray, models.ArrayModel)


def captured_type(view: NDArray[np.generic]) -> CapturedArray:
    dtype = types.float16 if view.dtype == np.float16 else dtype_type(view.dtype)
    layout, flags = numpy_support.map_layout(view), view.flags
    return CapturedArray(dtype, view.ndim, layout, not flags.writeable, aligned=flags.aligned)
