"""The machine code of one signature: compiling, loading and choosing its variants."""
