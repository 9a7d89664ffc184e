"""The GPU's back end: LLVM 7 text for libNVVM, and then PTX, LTO-IR or a cubin."""
