"""The kernel language's meaning: its kinds of data, and each builtin once. Nothing here imports Numba."""

import functools
import importlib
import pkgutil


@functools.cache
def load() -> None:
    """Imports every topic, and so defines its builtins. Some packages wait for a kernel that needs them."""
    for topic in pkgutil.walk_packages(__path__, f"{__name__}."):
        if not topic.name.startswith((f"{__name__}.small.", f"{__name__}.tracing.", f"{__name__}.tiles")):
            importlib.import_module(topic.name)
