"""The algorithms' kernels. Each function here makes one for given dtypes, functions and a tiling."""
