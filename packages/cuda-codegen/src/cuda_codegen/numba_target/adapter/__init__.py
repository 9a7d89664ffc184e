"""Shows the builtins of semantics/ to Numba, so that both front ends compile the same definitions."""
