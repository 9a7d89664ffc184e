"""Serves modules under the paths that they had in a release, because stored pickles name those."""

import importlib
import sys
from collections.abc import Mapping
from importlib.machinery import ModuleSpec
from types import ModuleType


class _OldPaths:
    """An import hook that is asked last, so only about modules that do not exist."""

    def __init__(self, package: str, moved: Mapping[str, str]) -> None:
        self.homes = {
            f"{package}.{old}": [f"{package}.{name}" for name in new.split()] for old, new in moved.items()
        }

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name in self.homes or any(old.startswith(f"{name}.") for old in self.homes):
            return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        def find(name: str) -> object:
            homes = [] if name.startswith("__") else self.homes.get(module.__name__, [])
            for home in map(importlib.import_module, homes):
                if hasattr(home, name):
                    return getattr(home, name)
            raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")

        vars(module)["__getattr__"] = find


def old_module_spec(name: str, package: str, moved: Mapping[str, str]) -> ModuleSpec | None:
    """For an import hook: how to load `name`, if the table `moved` lists it as an old module of `package`."""
    return _OldPaths(package, moved).find_spec(name)


def serve_old_paths(package: str, moved: Mapping[str, str]) -> None:
    """`moved` gives, for each old module of `package`, those that have its names now, with spaces between."""
    hook = _OldPaths(package, moved)
    sys.meta_path.append(hook)
    for reused in hook.homes.keys() & sys.modules.keys():  # a module that has become a package
        hook.exec_module(sys.modules[reused])
