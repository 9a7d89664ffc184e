"""Kernels with structs, lists, closures and generators, whose reference is Python itself."""
