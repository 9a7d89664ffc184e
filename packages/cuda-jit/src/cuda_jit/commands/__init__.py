"""The subcommands of `cuda-jit`."""
