"""Times host functions that launch kernels, and tunes them: `timeit`, `autotune` and `kernel.optimize`."""
