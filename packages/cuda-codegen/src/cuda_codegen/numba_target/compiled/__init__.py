"""What Numba makes of a function, and how that is joined with its callees."""
