"""A kernel after the front end, the facts that a variant of it assumes, and the result."""
