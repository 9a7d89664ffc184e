"""What only our front end has: structs, lists, dicts, patterns, f-strings, and Python's functions over them.

A kernel that has none of these imports nothing from here.
"""
