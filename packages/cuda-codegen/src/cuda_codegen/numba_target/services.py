"""The target as the layers below it see it: `NumbaTarget` in support/services.py.

Each function imports what it needs, so that importing this costs nothing.
"""

import sys
from collections.abc import Callable

from cuda_codegen.options import Options
from cuda_codegen.support.services import NumbaObject


def explain(error: Exception) -> Exception:
    if "cuda_codegen.numba_target.dispatcher" not in sys.modules:  # then it has compiled nothing
        return error
    from cuda_codegen.numba_target.diagnostics import report

    return report.explain(error)


def parse_signature(signature: object) -> tuple[tuple[NumbaObject, ...], NumbaObject]:
    from cuda_codegen.numba_target import argument_types

    return argument_types.parse_signature(signature)


def make_signature(args: tuple[NumbaObject, ...], return_type: NumbaObject) -> NumbaObject:
    from numba.core.typing import signature

    return signature(return_type, *args)


def type_named_by(name: object) -> NumbaObject:
    from cuda_codegen.numba_target.descriptor import cuda_target

    return cuda_target.typing_context.resolve_value_type(name).instance_type


def can_convert(source: NumbaObject, target: NumbaObject) -> bool:
    from cuda_codegen.numba_target.descriptor import cuda_target

    return cuda_target.typing_context.can_convert(source, target) is not None


def compile_subroutine(
    function: Callable[..., object], signature: NumbaObject, declared: dict[str, NumbaObject] | None
) -> NumbaObject:
    from cuda_codegen.numba_target.pipeline import compile_function

    return compile_function(function, signature.args, signature.return_type, Options(), declared)


def is_extended(value: object) -> bool:
    from cuda_codegen.numba_target import extensions

    return extensions.is_extended(value)


def typing_error(message: str) -> Exception:
    from numba.core.errors import TypingError

    error: Exception = TypingError(message)
    error.args = (message,)  # without the codes that Numba adds for a terminal
    vars(error)["msg"] = message
    return error


def config_warning(message: str) -> Warning:
    from numba.core.errors import NumbaInvalidConfigWarning

    warning: Warning = NumbaInvalidConfigWarning(message)
    return warning


def error_class() -> type[Exception]:
    """The base of Numba's errors."""
    from numba.core.errors import NumbaError

    base: type[Exception] = NumbaError
    return base


def dispatcher_class() -> type:
    from cuda_codegen.numba_target.dispatcher import Dispatcher

    return Dispatcher


def overload_decorator() -> Callable[..., object]:
    from cuda_codegen.numba_target.dispatcher import jit_overload

    return jit_overload


def callee_decorator() -> Callable[..., object]:
    from cuda_codegen.numba_target.dispatcher import jit_callee

    return jit_callee
