"""The Numba types that this target adds, and those of NumPy's dtypes."""
