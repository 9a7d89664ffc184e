"""Chooses a kernel's front end, and serves the stages below that need the whole compiler.

Importing this imports neither front end.
"""

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeVar

from cuda_codegen.errors import DeclinedError
from cuda_codegen.source.function import Source
from cuda_codegen.source.signatures import Described, read_plain
from cuda_codegen.support import settings, timing
from cuda_codegen.support.boundary import user_facing
from cuda_codegen.support.services import NumbaObject
from cuda_codegen.variants.program import Program

if TYPE_CHECKING:
    from cuda_codegen.frontend.lowered import Lowered
    from cuda_codegen.pipeline.fallback import AskNumba

T = TypeVar("T")
_FRONT_ENDS = ("auto", "own", "numba")


def _asked_for() -> str:
    names = settings.names_in(settings.FRONT_END) or {"auto"}
    if len(names) > 1 or not names <= set(_FRONT_ENDS):
        raise ValueError(
            f"{settings.FRONT_END} must be one of {', '.join(_FRONT_ENDS)}, not {' '.join(names)}"
        )
    return names.pop()


def by_ours(attempt: "Callable[[AskNumba], T]") -> T | str:
    """What our front end makes in the attempt, or why it does not."""
    if _asked_for() == "numba":
        return f"{settings.FRONT_END} asks for it"
    with timing.stage("imports"):
        from cuda_codegen import semantics
        from cuda_codegen.frontend.errors import Declined
        from cuda_codegen.pipeline.fallback import AskNumba
        from cuda_codegen.semantics.data import KindError
        from cuda_codegen.source.text import NoSource

        semantics.load()
    try:
        with timing.stage("front end"):
            return attempt(AskNumba())
    except (Declined, KindError, NoSource) as reason:
        return str(reason)


def program_by_ours(source: Source, lowered: "Lowered") -> Program:
    with timing.stage("imports"):
        from cuda_codegen.pipeline.programs import program_of

    callees = sorted({name.partition("#")[0] for name in lowered.module.compiled_by_numba})
    return program_of(source, lowered, f"own, and Numba's for {', '.join(callees)}" if callees else "own")


def program_by_numba(source: Source, lowered: "Lowered", reason: str) -> Program:
    with timing.stage("imports"):
        from cuda_codegen.pipeline.programs import program_of

    if _asked_for() == "own":
        raise DeclinedError(
            f"{settings.FRONT_END}=own, but our front end declines {source.function.__name__}: {reason}"
        )
    why = reason if _asked_for() == "numba" else f"ours declined: {reason}"
    return program_of(source, lowered, f"Numba's, because {why}")


def lower_kernel(source: Source, args: Sequence[object]) -> Program:
    def attempt(fallback: "AskNumba") -> "Lowered":
        with timing.stage("imports"):
            from cuda_codegen.frontend import kernels
        return kernels.lower_kernel(source, args, fallback)

    found = by_ours(attempt)
    if not isinstance(found, str):
        return program_by_ours(source, found)
    with timing.stage("imports"):
        from cuda_codegen.numba_target import kernels
        from cuda_codegen.numba_target.argument_types import to_numba

    kinds = [to_numba(given) if type(given) is tuple else given for given in args]
    # An error is explained here, from the typed code, which the failure then drops.
    return program_by_numba(source, user_facing(kernels.lower_kernel)(source, kinds), found)


def _declare_plain(source: Source, signature: Described, fallback: "AskNumba") -> Described:
    from cuda_codegen.frontend import signatures
    from cuda_codegen.frontend.calls import Translator

    translator = Translator(fallback, source.options.check)
    translation = translator.translate_declared(source, signatures.declared_by(signature))
    result = signature.result or signatures.description_of(translation.result)
    source.snapshot.unlisted[signature] = None
    return signature._replace(result=result)


def declare(source: Source, signature: object) -> Described:
    """Compiles a device function for a signature, so that a mistake in it shows at once."""
    plain = read_plain(signature)
    if plain and isinstance(found := by_ours(functools.partial(_declare_plain, source, plain)), Described):
        return found
    from cuda_codegen.numba_target import argument_types

    if isinstance(signature, Described):
        args = tuple(map(argument_types.to_numba, signature.arguments))
        result = signature.result and argument_types.to_numba(signature.result)
    else:
        args, result = argument_types.parse_signature(signature)
    *arguments, returned = map(
        argument_types.from_numba, (*args, source.compile(args, result).signature.return_type)
    )
    return Described(tuple(arguments), returned)


def dispatcher_of(source: Source) -> NumbaObject:
    """The function as Numba's type inference sees it."""
    from cuda_codegen.numba_target import dispatcher

    return dispatcher.dispatcher_of(source)


def list_overloads(source: Source) -> None:
    """Has Numba compile the calls that our front end has compiled."""
    from cuda_codegen.numba_target import calls_from_ours

    calls_from_ours.list_overloads(source)
