"""Kernels whose gradients are compared with central differences."""
