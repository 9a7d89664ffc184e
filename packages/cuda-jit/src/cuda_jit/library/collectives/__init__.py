"""`cuda.warp` and `cuda.block`, written in the kernel language."""
