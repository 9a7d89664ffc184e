"""Reads a kernel as a tree, and finds all that must be known before its adjoint is written."""
