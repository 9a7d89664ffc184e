"""Each of libdevice's functions gets its type when a kernel first names it."""

from cuda_codegen.language import libdevice
from cuda_codegen.numba_target.adapter.builtins import type_of_called
from cuda_codegen.numba_target.registry import VALUE_TYPES

VALUE_TYPES[type(libdevice.abs)] = type_of_called
