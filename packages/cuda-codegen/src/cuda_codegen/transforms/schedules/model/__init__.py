"""Proposes a few schedules for a launch, the most promising first. Timing them decides.

The sizes here are those that hand-written kernels use on recent GPUs. A wrong guess costs only speed.
"""
