"""The typed IR, at two levels that share their types, values and most operations.

The structured level has regions for `if`, `for` and `while`, and loads and stores by array and indices.
The flat level has blocks, jumps and pointers. docs/architecture.md shows one kernel at both.
"""
