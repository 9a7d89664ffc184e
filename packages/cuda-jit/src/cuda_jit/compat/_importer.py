"""The import hook that serves `numba.cuda` and everything under it."""

import importlib
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

from cuda_jit import settings
from cuda_jit.compat._paths import is_path, module_at

ROOT = "numba.cuda"
FOLLOWED_VERSION = "0.30.4"  # of numba-cuda


def _is_ours_to_serve(name: str) -> bool:
    return f"{name}.".startswith(f"{ROOT}.")


class Importer:
    @classmethod
    def find_spec(cls, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if not _is_ours_to_serve(name):
            return None
        if not is_path(name[len(ROOT) + 1 :]):
            # Returning None would let a later hook mix in a module of another implementation.
            raise ModuleNotFoundError(f"No module named {name!r}: cuda-jit has no counterpart", name=name)
        return ModuleSpec(name, cls, is_package=True)  # type: ignore[arg-type]

    @staticmethod
    def create_module(spec: ModuleSpec) -> None:
        return None

    @staticmethod
    def exec_module(module: ModuleType) -> None:
        sys.modules[module.__name__] = module_at(module.__name__[len(ROOT) + 1 :])


class Marker:
    """Libraries import `numba_cuda` only to learn that it is there. This finder is asked last."""

    @classmethod
    def find_spec(cls, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, cls) if name == "numba_cuda" else None  # type: ignore[arg-type]

    create_module = staticmethod(Importer.create_module)

    @staticmethod
    def exec_module(module: ModuleType) -> None:
        vars(module)["__version__"] = FOLLOWED_VERSION


def install() -> None:
    """Makes `numba.cuda` and its submodules resolve to cuda-jit in this process. Imports no Numba.

    Names that a module has already taken from another `numba.cuda` keep their old meaning, so call this
    before importing the libraries that use it. Calling it again is harmless.
    """
    settings.drop_in = True
    installed = Importer in sys.meta_path
    others = [finder for finder in sys.meta_path if finder not in (Importer, Marker)]
    sys.meta_path[:] = [Importer, *others, Marker]
    if installed or ROOT not in sys.modules:
        return
    for name in list(filter(_is_ours_to_serve, list(sys.modules))):
        del sys.modules[name]
    importlib.import_module(ROOT)
    # Numba remembers the builders that it has found for target="cuda".
    ufunc = importlib.import_module("numba.np.ufunc")
    builders = module_at("vectorizers")
    for registry, builder in (
        (ufunc.Vectorize.target_registry, builders.CUDAVectorize),
        (ufunc.GUVectorize.target_registry, builders.CUDAGUFuncVectorize),
    ):
        if registry.pop("cuda", None):
            registry["cuda"] = builder
