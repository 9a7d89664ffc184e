"""What lower layers ask of the top of Numba's target, which they may not import because it imports them."""

from collections.abc import Callable
from typing import Any, Protocol, TypeAlias

NumbaObject: TypeAlias = Any  # such as a type or a signature: Numba has no annotations


class NumbaTarget(Protocol):
    """numba_target/services.py provides these. All but `explain` and `is_extended` import Numba."""

    def explain(self, error: Exception) -> Exception:
        """A short error in place of one from Numba's front end. Any other comes back as it is."""

    def parse_signature(self, signature: object) -> tuple[tuple[NumbaObject, ...], NumbaObject]:
        """The argument types, and the return type or None."""

    def make_signature(self, args: tuple[NumbaObject, ...], return_type: NumbaObject) -> NumbaObject: ...

    def type_named_by(self, name: object) -> NumbaObject:
        """The type that a name such as `cuda.float32x4` stands for."""

    def can_convert(self, source: NumbaObject, target: NumbaObject) -> bool: ...

    def compile_subroutine(
        self, function: Callable[..., object], signature: NumbaObject, declared: dict[str, NumbaObject] | None
    ) -> NumbaObject:
        """Compiles a function that a lowering calls. `declared` has the types of some of its variables."""

    def is_extended(self, value: object) -> bool:
        """Whether an extension defines this function for kernels. It does not import Numba."""

    def typing_error(self, message: str) -> Exception: ...

    def error_class(self) -> type[Exception]: ...

    def config_warning(self, message: str) -> Warning: ...

    def dispatcher_class(self) -> type: ...

    def overload_decorator(self) -> Callable[..., object]:
        """How Numba compiles the implementation that an `@overload` returns."""

    def callee_decorator(self) -> Callable[..., object]:
        """Makes functions that compiled code can call."""


numba_target: NumbaTarget  # the package's __init__ sets it
