"""Reads a kernel as the work of one thread, and says when threads may be rearranged."""
