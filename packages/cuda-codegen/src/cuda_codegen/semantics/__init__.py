"""The rules of the kernel language that every front end shares. Nothing here imports Numba."""
