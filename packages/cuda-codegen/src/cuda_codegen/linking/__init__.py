"""Code from elsewhere that a kernel is linked with."""
