"""From bytecode to Numba's IR, before any type is known."""
