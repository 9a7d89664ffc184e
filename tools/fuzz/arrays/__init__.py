"""Kernels with small arrays. Their reference is the same function, run by Python on NumPy's arrays."""
