"""NVIDIA's GPUs as devices."""

from cuda_driver.gpu.device import Gpu, current_gpu, gpus

__all__ = ["Gpu", "current_gpu", "gpus"]
