"""The builtins of the `cuda` namespace: threads, their memory, and how they work together."""
