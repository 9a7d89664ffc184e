"""From the arguments of a launch to what the native code reads, and back."""
