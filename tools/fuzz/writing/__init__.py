"""Writes the source of a kernel. Nothing here knows its results: the reference accepts or refuses it."""
