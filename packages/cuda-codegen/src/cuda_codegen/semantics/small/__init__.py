"""Small arrays: NumPy's functions that make arrays, for shapes that are known when compiling.

`semantics.load` leaves this folder out. containers/allocation.py imports it for the kernels that need it.
shapes.py and dtypes.py have NumPy's rules, and know nothing of how items are held. storage.py knows that.
"""
