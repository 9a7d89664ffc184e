"""Turns the errors of Numba's front end into short messages that name the cause."""
