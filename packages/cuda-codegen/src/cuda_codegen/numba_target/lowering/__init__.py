"""What kernels can use, a topic a file, with typing beside lowering."""

import importlib
import pkgutil


def load() -> None:
    for topic in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{topic.name}")
