"""Our own front end: from a function's syntax tree to the structured IR. It imports no Numba.

It gives each variable the type that Numba would, so both front ends compute the same bits. What it does not
take, it declines, and Numba's front end then compiles the kernel or explains the error.
"""
