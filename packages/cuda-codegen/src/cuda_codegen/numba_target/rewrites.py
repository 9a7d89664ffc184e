"""Extensions' rewrites of typed code. Numba's own are for the CPU, so these have a registry apart."""

from collections.abc import Callable

from numba.core import rewrites
from numba.core.compiler import StateDict
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.rewrites.registry import RewriteRegistry

_TYPED = "after-inference"
registry = RewriteRegistry()


def register_rewrite(kind: str) -> Callable[[type], type]:
    """Numba's `register_rewrite`, whose "after-inference" rewrites apply to kernels."""
    register: Callable[[type], type] = (registry if kind == _TYPED else rewrites.rewrite_registry).register(
        kind
    )
    return register


@register_pass(mutates_CFG=True, analysis_only=False)
class ExtensionRewrites(FunctionPass):
    _name = "cuda_jit_extension_rewrites"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: StateDict) -> bool:
        if not registry.rewrites[_TYPED]:
            return False
        registry.apply(_TYPED, state)
        return True
