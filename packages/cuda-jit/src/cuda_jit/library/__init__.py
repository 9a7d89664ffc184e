"""What is written in the kernel language, on top of `jit`."""
