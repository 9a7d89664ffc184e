"""Schedules: other ways to run the threads of a launch, with the same results.

reading/ reads a kernel as the work of one thread at some coordinates. apply.py writes a new kernel from
that, by the steps of a schedule, and model/ proposes the schedules.
"""
