"""What a function's text says before any kind is known."""
