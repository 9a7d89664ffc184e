"""Runs a block's threads in SIMD lanes. A *gang* is the threads that one pass through the code runs.

`vectorising.py` has the order of the work.
"""
