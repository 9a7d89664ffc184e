"""The arithmetic, reductions, indexing and creation of device arrays. They are loaded on first use."""
