"""The CPU device's back end: the same variant as an object file for this machine."""
