"""What each old name and each path under `numba.cuda` stands for."""

import contextlib
import functools
import importlib
import importlib.util
import os
import pkgutil
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_HERE = "cuda_jit.compat"
_EXTENDING = "cuda_codegen.extending"


def _names(source: str, names: str, owner: str = "") -> list[str]:
    return [f"{name}={source}:{owner}{name}" for name in names.split()]


# Paths that are one existing module under another name.
_ALIASES = {
    "": "cuda_jit.cuda._drop_in",
    **{name: f"{_HERE}.{name}" for name in ("cudadrv", "libdevicefuncs", "vector_types", "vectorizers")},
    **{
        f"cudadrv.{name}": f"{_HERE}.cudadrv.{name}"
        for name in ("devicearray", "devices", "driver", "drvapi", "error", "nvvm", "runtime")
    },
    **{name: f"cuda_codegen.language.{name}" for name in ("bf16", "cg", "fp16", "libdevice")},
    "random": "cuda_jit.cuda.random",
    "cache_hints": "cuda_codegen.language",
    "cgutils": "numba.core.cgutils",
    "config": "numba.core.config",
}

# Settings that numba-cuda adds to `config`, with their defaults. Libraries save and restore them.
_ADDED_SETTINGS = {
    "CUDA_ENABLE_NRT": False,
    "CUDA_NRT_STATS": False,
    "CUDA_NVRTC_EXTRA_SEARCH_PATHS": os.environ.get("NUMBA_CUDA_NVRTC_EXTRA_SEARCH_PATHS", ""),
}

# numba-cuda has copies of these packages of Numba's. A path under one is Numba's own module.
_COPIED = {
    **{name: f"numba.{name}" for name in ("core", "cpython", "misc", "np")},
    **{name: f"numba.core.{name}" for name in ("datamodel", "typeconv", "types", "typing")},
}

# Paths that gather names: "module" gives all of its own, and "name=module:attribute" gives one.
_VIEWS: dict[str, list[str]] = {
    "_internal": [],
    "_internal.cuda_bf16": [f"_type_unnamed1405307={_HERE}.lowering:raw_bfloat16"],
    "api": ["cuda_jit.cuda.host"],
    "args": [*_names("cuda_jit.kernel", "In InOut Out"), *_names(f"{_HERE}.spellings", "wrap_arg")],
    "compiler": [
        "cuda_jit.kernel.standalone",
        f"ExternFunction={_EXTENDING}:ExternalFunction",
        *_names(_EXTENDING, "CUDACompiler ExternalFunction"),
        *_names(f"{_HERE}.lowering", "_compile_pyfunc_with_fixup"),
    ],
    "cudadrv.linkable_code": _names(
        "cuda_codegen", "Archive CUSource Cubin Fatbin LTOIR LinkableCode Object PTXSource"
    ),
    **{name: [] for name in ("core", "cpython", "misc", "np", "typeconv")},
    "core.rewrites": ["numba.core.rewrites", *_names(_EXTENDING, "register_rewrite")],
    "core.rewrites.registry": ["numba.core.rewrites.registry", *_names(_EXTENDING, "register_rewrite")],
    "cudadecl": [
        f"registry={_EXTENDING}:typing_registry",
        *_names(_EXTENDING, "register register_attr register_global", "typing_registry."),
    ],
    "cudaimpl": [
        f"registry={_EXTENDING}:lowering_registry",
        f"lower_attr={_EXTENDING}:lowering_registry.lower_getattr",
        *_names(_EXTENDING, "lower lower_cast lower_constant", "lowering_registry."),
        *_names(_EXTENDING, "lower_getattr lower_getattr_generic", "lowering_registry."),
        *_names(_EXTENDING, "lower_setattr lower_setattr_generic", "lowering_registry."),
        *_names(f"{_HERE}.lowering", "_generic_array"),
    ],
    "datamodel": ["numba.core.datamodel"],
    "decorators": [*_names("cuda_jit.kernel", "jit"), *_names("cuda_codegen", "declare_device")],
    "descriptor": [
        f"CUDATarget={_EXTENDING}:Descriptor",
        *_names(_EXTENDING, "cuda_target"),
    ],
    "deviceufunc": _names(f"{_HERE}.vectorizers", "GUFuncEngine"),
    "dispatcher": _names("cuda_jit.kernel", "CUDADispatcher"),
    "errors": ["numba.core.errors", *_names(f"{_HERE}.spellings", "KernelRuntimeError")],
    "extending": [
        "numba.extending",
        "core_models=numba.core.datamodel.models",
        *_names(f"{_HERE}.spellings", "intrinsic"),
    ],
    "intrinsics": ["cuda_codegen.language"],
    "kernels": [],
    "kernels.reduction": _names("cuda_jit.library.ufuncs", "Reduce"),
    "kernels.transpose": _names(f"{_HERE}.spellings", "transpose"),
    "launchconfig": _names(
        "cuda_jit.kernel.launch_hooks",
        "capture_compile_config current_launch_config ensure_current_launch_config",
    ),
    "models": ["numba.core.datamodel.models", *_names(_EXTENDING, "register_model")],
    "stubs": ["cuda_codegen.language"],
    "target": [
        f"CUDATargetContext={_EXTENDING}:cuda_target.target_context.__class__",
        f"CUDATypingContext={_EXTENDING}:cuda_target.typing_context.__class__",
    ],
    "types": [
        "numba.core.types",
        *_names(_EXTENDING, "Dim3 GridGroup bfloat16"),
    ],
    "typing": ["numba.core.typing"],
}

# Attributes of `numba.cuda` itself, besides its submodules and the names of `cuda_jit.cuda`.
_ATTRIBUTES = dict(
    entry.split("=")
    for entry in (
        *(
            f"{name}={_HERE}.cudadrv.{name}"
            for name in ("devicearray", "devices", "driver", "nvvm", "runtime")
        ),
        *_names(f"{_HERE}.cudadrv.runtime", "is_supported_version"),
        *_names("cuda_codegen.language.cg", "GridGroup"),
        *_names(f"{_HERE}.spellings", "HAS_NUMBA KernelRuntimeError implementation is_fp8_supported"),
        "literal_unroll=numba:literal_unroll",
    )
)


def _alias(path: str) -> str | None:
    package, _, inner = path.partition(".")
    if inner and package in _COPIED and path not in _VIEWS:
        with contextlib.suppress(ModuleNotFoundError):  # which a missing parent raises
            spec = importlib.util.find_spec(f"{_COPIED[package]}.{inner}")
            return spec.name if spec else None
    return _ALIASES.get(path)


def is_path(path: str) -> bool:
    return path in _VIEWS or bool(_alias(path))


def old_attribute(name: str) -> Any:
    """What `numba.cuda.<name>` stands for, if it is an old spelling or a submodule, and otherwise None."""
    if name in _ATTRIBUTES:
        return pkgutil.resolve_name(_ATTRIBUTES[name])
    return module_at(name) if name and is_path(name) else None


@functools.cache
def module_at(path: str) -> ModuleType:
    """The module `numba.cuda.<path>`. A view imports each of its names when that is first used."""
    if alias := _alias(path):
        module = importlib.import_module(alias)
        if alias == _ALIASES["config"]:
            for name, default in _ADDED_SETTINGS.items():
                vars(module).setdefault(name, default)
        return module
    single = dict(entry.split("=") for entry in _VIEWS[path] if "=" in entry)
    wholes = [entry for entry in _VIEWS[path] if "=" not in entry]

    def public_names() -> list[str]:
        sources = map(importlib.import_module, wholes)
        names = {*single, *(name for source in sources for name in getattr(source, "__all__", dir(source)))}
        return sorted(name for name in names if not name.startswith("_"))

    def find(name: str) -> Any:
        if name == "__all__":
            return public_names()
        if name in single:
            return pkgutil.resolve_name(single[name])
        if is_path(f"{path}.{name}"):
            return module_at(f"{path}.{name}")
        for source in () if name.startswith("__") else map(importlib.import_module, wholes):
            if hasattr(source, name):
                return getattr(source, name)
        raise AttributeError(f"module 'numba.cuda.{path}' has no attribute {name!r} in cuda-jit")

    view = importlib.util.module_from_spec(ModuleSpec(f"numba.cuda.{path}", None, is_package=True))
    vars(view).update(__getattr__=find, __dir__=public_names)
    return view
