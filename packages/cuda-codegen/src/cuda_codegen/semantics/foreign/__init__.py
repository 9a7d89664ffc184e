"""Calls of linked functions and of inline PTX.

A kernel calls an adapter, which takes and returns plain values. The optimiser sees only its declaration,
and libNVVM inlines its definition.
"""
