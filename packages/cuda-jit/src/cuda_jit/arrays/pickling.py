"""The pickle format of device arrays and records: a version, and the value as NumPy pickles it.

Stored pickles name `restore` in this module, so neither may move.
"""

import pickle
from typing import Any

import numpy as np

from cuda_jit.arrays.creation import to_device

VERSION = 1


def reduce(host: np.ndarray | np.void) -> tuple[object, ...]:
    return restore, (VERSION, host)


def restore(version: int, *state: Any) -> object:
    if version != VERSION:
        raise pickle.UnpicklingError(
            f"This device array was pickled in format {version}; this cuda-jit reads format {VERSION}"
        )
    return to_device(*state)
