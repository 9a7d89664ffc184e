"""Floats and complex numbers: their operators, `math`, `cmath`, libdevice and NumPy's ufuncs."""
