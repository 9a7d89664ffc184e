"""Shows the builtins of semantics/ to Numba, so that both front ends compile the same definitions."""

import importlib
import pkgutil


def load() -> None:
    """Imports every topic, and so registers its types, data models and casts."""
    for topic in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{topic.name}")
