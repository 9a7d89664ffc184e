"""From typed Numba IR to LLVM IR."""
