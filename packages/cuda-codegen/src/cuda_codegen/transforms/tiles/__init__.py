"""Lowers tiles to the code of each thread. lowering.py begins with an outline."""
