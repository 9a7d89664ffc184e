"""The stages in order: from a function to a Program, and from that to machine code."""
