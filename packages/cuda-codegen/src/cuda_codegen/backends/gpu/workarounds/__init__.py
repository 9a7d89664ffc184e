"""What keeps faults of NVIDIA's compilers from changing a result. docs/testing.md lists them."""
