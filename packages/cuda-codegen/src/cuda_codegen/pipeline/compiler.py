"""Chooses a kernel's front end, and serves the stages below that need the whole compiler.

Importing this imports neither front end.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from cuda_codegen.errors import DeclinedError
from cuda_codegen.source.function import Source
from cuda_codegen.support import settings, timing
from cuda_codegen.support.boundary import user_facing
from cuda_codegen.variants.program import Program

if TYPE_CHECKING:
    from cuda_codegen.frontend.lowered import Lowered

_FRONT_ENDS = ("auto", "own", "numba")


def _asked_for() -> str:
    names = settings.names_in(settings.FRONT_END) or {"auto"}
    if len(names) > 1 or not names <= set(_FRONT_ENDS):
        raise ValueError(
            f"{settings.FRONT_END} must be one of {', '.join(_FRONT_ENDS)}, not {' '.join(names)}"
        )
    return names.pop()


def _by_ours(source: Source, args: Sequence[object]) -> "Lowered | str":
    """Or why it declines."""
    with timing.stage("imports"):
        from cuda_codegen.frontend.errors import Declined
        from cuda_codegen.frontend.kernels import lower_kernel
        from cuda_codegen.pipeline.fallback import AskNumba
    try:
        with timing.stage("front end"):
            return lower_kernel(source, args, AskNumba())
    except Declined as reason:
        return str(reason)


def _by_numba(source: Source, args: Sequence[object]) -> "Lowered":
    with timing.stage("imports"):
        from cuda_codegen.numba_target.argument_types import to_numba
        from cuda_codegen.numba_target.kernels import lower_kernel

    kinds = [to_numba(given) if type(given) is tuple else given for given in args]
    # An error is explained here, from the typed code, which the failure then drops.
    return user_facing(lower_kernel)(source, kinds)


def lower_kernel(source: Source, args: Sequence[object]) -> Program:
    with timing.stage("imports"):
        from cuda_codegen.pipeline.programs import program_of

    asked = _asked_for()
    found = f"{settings.FRONT_END} asks for it" if asked == "numba" else _by_ours(source, args)
    if not isinstance(found, str):
        return program_of(source, found, "own")
    lowered = _by_numba(source, args)
    if asked == "own":
        raise DeclinedError(
            f"{settings.FRONT_END}=own, but our front end declines {source.function.__name__}: {found}"
        )
    return program_of(source, lowered, f"Numba's, because ours declined: {found}")
