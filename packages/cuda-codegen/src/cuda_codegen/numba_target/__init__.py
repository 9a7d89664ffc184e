"""The Numba target `cuda_jit`: Python functions to LLVM IR. Importing this imports Numba."""
