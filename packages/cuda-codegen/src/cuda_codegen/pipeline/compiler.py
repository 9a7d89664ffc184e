"""Chooses a kernel's front end, and serves the stages below that need the whole compiler.

Importing this imports neither front end.
"""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeVar

from cuda_codegen.errors import DeclinedError, ResourceError
from cuda_codegen.numba_target import numba_settings
from cuda_codegen.source.function import Source
from cuda_codegen.source.signatures import Description, read_plain
from cuda_codegen.support import settings, timing
from cuda_codegen.support.boundary import user_facing
from cuda_codegen.support.services import NumbaObject
from cuda_codegen.variants.program import Program

if TYPE_CHECKING:
    from cuda_codegen.frontend.lowered import Lowered
    from cuda_codegen.pipeline.fallback import AskNumba
    from cuda_codegen.semantics.data import Kind

T = TypeVar("T")
_FRONT_ENDS = ("auto", "own", "numba")


def _asked_for() -> str:
    names = settings.names_in(settings.FRONT_END) or {"auto"}
    if len(names) > 1 or not names <= set(_FRONT_ENDS):
        raise ValueError(
            f"{settings.FRONT_END} must be one of {', '.join(_FRONT_ENDS)}, not {' '.join(names)}"
        )
    return names.pop()


def _by_ours(attempt: "Callable[[AskNumba], T]") -> T | str:
    """What our front end makes in the attempt, or why it does not."""
    if setting := settings.FRONT_END if _asked_for() == "numba" else numba_settings.asking_for_numba():
        return f"{setting} asks for it"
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


def _program_by_ours(source: Source, lowered: "Lowered") -> Program | str:
    """Or why Numba's front end is to try."""
    with timing.stage("imports"):
        from cuda_codegen.pipeline.programs import program_of

    callees = sorted({name.partition("#")[0] for name in lowered.module.compiled_by_numba})
    try:
        return program_of(source, lowered, f"own, and Numba's for {', '.join(callees)}" if callees else "own")
    except ResourceError as error:  # the report finds the user's line in Numba's typed code
        return str(error)


@user_facing
def _program_by_numba(source: Source, lowered: "Lowered", compiled: NumbaObject, reason: str) -> Program:
    """An error is explained from `compiled`, which the report finds in this frame."""
    with timing.stage("imports"):
        from cuda_codegen.pipeline.programs import program_of

    program = program_of(source, lowered, f"Numba's, because ours declined: {reason}")
    if _asked_for() == "own":
        raise DeclinedError(
            f"{settings.FRONT_END}=own, but our front end declines {source.function.__name__}: {reason}"
        )
    return program


def lower_kernel(source: Source, args: Sequence[object]) -> Program:
    def attempt(fallback: "AskNumba") -> "Lowered":
        with timing.stage("imports"):
            from cuda_codegen.frontend import kernels
        return kernels.lower_kernel(source, args, fallback)

    lowered = _by_ours(attempt)
    found = lowered if isinstance(lowered, str) else _program_by_ours(source, lowered)
    if isinstance(found, Program):
        return found
    with timing.stage("imports"):
        from cuda_codegen.numba_target import kernels
        from cuda_codegen.numba_target.argument_types import to_numba

    kinds = [to_numba(given) if type(given) is tuple else given for given in args]
    by_numba, compiled = user_facing(kernels.lower_kernel)(source, kinds)
    return _program_by_numba(source, by_numba, compiled, found)


def lower_standalone(
    source: Source, signature: object, device: bool, abi: str, symbol: str | None
) -> tuple[Program, NumbaObject]:
    """A kernel or a device function for other programs, and Numba's type for its result."""
    from cuda_codegen.frontend import standalone
    from cuda_codegen.frontend.signatures import declared_by
    from cuda_codegen.numba_target import kernels
    from cuda_codegen.numba_target.argument_types import parse_signature
    from cuda_codegen.numba_target.calls_from_ours import shown_type

    args, result = parse_signature(signature)
    convention = abi if device else None

    def attempt(fallback: "AskNumba") -> "tuple[Lowered, NumbaObject]":
        declared = declared_by(args, result, fallback.kind_of)
        name = symbol or kernels.standalone_symbol(source, args, convention)
        lowered, kind = standalone.lower_standalone(source, declared, convention, name, fallback)
        return lowered, shown_type(kind)

    with source.compiling():
        ours = _by_ours(attempt)
        found = ours if isinstance(ours, str) else _program_by_ours(source, ours[0])
        if isinstance(found, Program):
            return found, ours[1]
        lowered, compiled = user_facing(kernels.lower_standalone)(source, signature, device, abi, symbol)
        program = _program_by_numba(source, lowered, compiled, found)
    if source.options.debug:  # our optimiser keeps the lines, but not the variables
        program.modules = lowered.as_lowered()
    return program, compiled.signature.return_type


def _declare_by_ours(source: Source, signature: object) -> "Kind | None":
    """Gives the kind of the result. None leaves the function to Numba."""
    plain = read_plain(signature)
    if plain is None:
        return None

    def attempt(fallback: "AskNumba") -> "Kind":
        from cuda_codegen.frontend.calls import Translator
        from cuda_codegen.frontend.signatures import declared_by

        translator = Translator(fallback, source.options.check)
        result = translator.translate_declared(source, declared_by(*plain, fallback.kind_of)).result
        source.snapshot.unlisted[plain] = None
        return result

    found = _by_ours(attempt)
    return None if isinstance(found, str) else found


def _declare_by_numba(source: Source, signature: object) -> NumbaObject:
    """Gives the type of the result."""
    from cuda_codegen.numba_target.dispatcher import read_signature

    return source.compile(*read_signature(signature)).signature.return_type


def declare(source: Source, signature: object) -> None:
    """Compiles a device function for a signature."""
    if _declare_by_ours(source, signature) is None:
        _declare_by_numba(source, signature)


def result_for(source: Source, signature: object) -> Description:
    """The same, and describes its result."""
    from cuda_codegen.frontend.signatures import description_of

    kind = _declare_by_ours(source, signature)
    if kind is not None and (description := description_of(kind)):
        return description
    from cuda_codegen.numba_target.argument_types import from_numba

    return from_numba(_declare_by_numba(source, signature))


def dispatcher_of(source: Source) -> NumbaObject:
    """The function as Numba's type inference sees it."""
    from cuda_codegen.numba_target import dispatcher

    return dispatcher.dispatcher_of(source)


def list_overloads(source: Source) -> None:
    """Has Numba compile the calls that our front end has compiled."""
    from cuda_codegen.numba_target import calls_from_ours

    calls_from_ours.list_overloads(source)
