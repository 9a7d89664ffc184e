"""Native overload resolution, argument packing and launch for CUDA kernels."""

from cuda_dispatch._native import (
    Array,
    Dispatcher,
    Launcher,
    Pool,
    announce_write,
    current_pool,
    detour,
    export_dlpack,
    import_dlpack,
    raise_versions_with,
    read_by_attributes,
    read_by_exchange,
    release_finished,
    run_checked,
    unwatch_writes,
    view_foreign,
    watch_writes,
)
from cuda_dispatch.choice import use_cpu, use_gpu
from cuda_dispatch.dlpack import BFLOAT16, EVERY_DEVICE, OUT_OF_REACH, dlpack_type
from cuda_dispatch.named_tuples import with_known_classes
from cuda_dispatch.overload import Contender, LaunchError, Overload
from cuda_dispatch.ranking import best_match
from cuda_dispatch.saved import SavedKernel, load_kernel
from cuda_dispatch.saved_format import KernelFileError
from cuda_dispatch.types import Signature, Type, principal, tuple_class, type_of

__version__ = "0.2.0"
__all__ = [
    "BFLOAT16",
    "EVERY_DEVICE",
    "OUT_OF_REACH",
    "Array",
    "Contender",
    "Dispatcher",
    "KernelFileError",
    "LaunchError",
    "Launcher",
    "Overload",
    "Pool",
    "SavedKernel",
    "Signature",
    "Type",
    "announce_write",
    "best_match",
    "current_pool",
    "detour",
    "dlpack_type",
    "export_dlpack",
    "import_dlpack",
    "load_kernel",
    "principal",
    "raise_versions_with",
    "read_by_attributes",
    "read_by_exchange",
    "release_finished",
    "run_checked",
    "tuple_class",
    "type_of",
    "unwatch_writes",
    "use_cpu",
    "use_gpu",
    "view_foreign",
    "watch_writes",
    "with_known_classes",
]
