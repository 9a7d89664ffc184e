"""CUDA kernels in Python, on a GPU or a native CPU device: `from cuda_jit import cuda`."""

import sys

from cuda_jit._moved import OldPaths

__version__ = "0.2.0"

sys.meta_path.append(OldPaths())
