"""What is known when compiling: captured values, constants, `Static` arguments and sizes from the launch."""
