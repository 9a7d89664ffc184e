"""The Numba target `cuda_jit`: Python functions to LLVM IR. No other stage imports Numba."""
