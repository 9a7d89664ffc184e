"""The kernel language's meaning: its kinds of data, and each builtin once. Nothing here imports Numba."""

import functools
import importlib
import pkgutil


@functools.cache
def load() -> None:
    """Imports every topic, and so defines its builtins. Small arrays wait for a kernel that has one."""
    for topic in pkgutil.walk_packages(__path__, f"{__name__}."):
        if not topic.name.startswith(f"{__name__}.small."):
            importlib.import_module(topic.name)
