"""The kernel language's meaning: its kinds of data, and each builtin once. Nothing here imports Numba."""

import functools
import importlib
import pkgutil

# The modules of these wait for a kernel that needs them.
_ON_DEMAND = tuple(f"{__name__}.{name}" for name in ("small.", "tiles", "compile_time.tracing"))


@functools.cache
def load() -> None:
    """Imports every topic, and so defines its builtins."""
    for topic in pkgutil.walk_packages(__path__, f"{__name__}."):
        if not topic.name.startswith(_ON_DEMAND):
            importlib.import_module(topic.name)
