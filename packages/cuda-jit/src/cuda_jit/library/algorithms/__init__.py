"""`cuda.algorithms`. These modules check arguments and launch, and `kernels/` has what runs on the device."""
