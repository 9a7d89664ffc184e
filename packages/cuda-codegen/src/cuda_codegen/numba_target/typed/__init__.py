"""Type inference, and the checks of its result."""
