"""`numba.cuda.cudadrv.devices`."""

from cuda_jit.runtime.device_list import close as reset
from cuda_jit.runtime.device_list import current_context as get_context
from cuda_jit.runtime.device_list import gpus, require_context

__all__ = ["get_context", "gpus", "require_context", "reset"]
