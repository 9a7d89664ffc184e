"""A Python function as the compiler sees it: its text, and the values that it captures."""
