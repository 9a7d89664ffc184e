"""Which driver the native code launches with. There is one for the process."""

from cuda_dispatch._native import use_cpu as _use_cpu
from cuda_dispatch._native import use_gpu as _use_gpu

_chosen = ""


def use_gpu(default_stream: int, /) -> None:
    """Launches go to the GPU, and those that name no stream to this one."""
    global _chosen
    _use_gpu(default_stream)
    _chosen = "gpu"


def use_cpu() -> None:
    """Launches go to the CPU device."""
    global _chosen
    _use_cpu()
    _chosen = "cpu"


def require_gpu() -> None:
    """Keeps an earlier choice of default stream."""
    if _chosen == "cpu":
        raise RuntimeError("this process launches on the CPU device, so it cannot launch GPU code")
    if not _chosen:
        use_gpu(0)
