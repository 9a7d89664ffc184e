"""What extensions of the target use. Importing this imports the compiler."""

from cuda_codegen.language.foreign import ExternalFunction
from cuda_codegen.language.libdevice_table import PROTOTYPES as LIBDEVICE_PROTOTYPES
from cuda_codegen.language.vectors import VECTORS
from cuda_codegen.numba_target import registry
from cuda_codegen.numba_target.adapter.memory import allocate
from cuda_codegen.numba_target.adapter.threads import Dim3, GridGroup
from cuda_codegen.numba_target.argument_types import from_numba, parse_signature, to_numba
from cuda_codegen.numba_target.descriptor import CUDAJit, Descriptor, cuda_target
from cuda_codegen.numba_target.dispatcher import Dispatcher
from cuda_codegen.numba_target.pipeline import CUDACompiler
from cuda_codegen.numba_target.registry import register_model
from cuda_codegen.numba_target.rewrites import register_rewrite
from cuda_codegen.numba_target.type_system.half_types import bfloat16

__all__ = [
    "LIBDEVICE_PROTOTYPES",
    "VECTORS",
    "CUDACompiler",
    "CUDAJit",
    "Descriptor",
    "Dim3",
    "Dispatcher",
    "ExternalFunction",
    "GridGroup",
    "allocate",
    "bfloat16",
    "cuda_target",
    "from_numba",
    "lowering_registry",
    "parse_signature",
    "register_model",
    "register_rewrite",
    "to_numba",
    "typing_registry",
]

typing_registry = registry.typing
lowering_registry = registry.lowering
