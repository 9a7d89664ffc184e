"""Where to find what a pickle from an earlier release can name."""

from importlib.machinery import ModuleSpec

MOVED = {
    "allocators": "runtime.allocators runtime",
    "compat.namespace": "cuda._drop_in",
    "context": "runtime.context",
    "cuda.random._draws": "cuda.random",
    "cuda.random._states": "cuda.random",
    "devices": "runtime.device_list",
    "graphs": "runtime.graphs",
    "kernel.staging": "arguments.staging",
    "streams": "runtime.streams",
    "ufuncs": "library.ufuncs",
    "ufuncs.elementwise": "library.ufuncs.elementwise",
    "ufuncs.generalized": "library.ufuncs.generalized",
    "ufuncs.reduction": "library.ufuncs.reduction",
}


class OldPaths:
    """An import hook. It imports nothing until it is needed, so that `cuda_jit.compat` stays light."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if not any(name == f"cuda_jit.{old}" for old in MOVED):
            return None
        from cuda_codegen.embedding import old_module_spec

        return old_module_spec(name, "cuda_jit", MOVED)
