"""`promotion="numpy"`: a layer between the front end and the builtins, which gives numbers NumPy 2's types.

Python's own numbers are *weak*: they take the type of what they meet. The layer converts them as NumPy would,
so that the builtins see only plain numbers. Only a kernel that has the option imports this package.
"""
