"""The integers that are narrower than 64 bits, or whose sign is tracked, and the rules for their types."""
