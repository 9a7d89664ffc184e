"""Chooses a kernel's front end, and serves the stages below that need the whole compiler.

Importing this imports neither front end.
"""

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeVar, cast

from cuda_codegen.errors import DeclinedError, ResourceError
from cuda_codegen.numba_target import numba_settings
from cuda_codegen.pipeline import reporting
from cuda_codegen.source.function import Source
from cuda_codegen.source.signatures import Described, Description, read_plain
from cuda_codegen.support import settings, timing
from cuda_codegen.support.boundary import user_facing
from cuda_codegen.support.services import NumbaObject
from cuda_codegen.variants.program import Program
from cuda_codegen.variants.sizes import LaunchSizes

if TYPE_CHECKING:
    from cuda_codegen.frontend.entry_points.lowered import Lowered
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


def try_ours(attempt: "Callable[[AskNumba], T]", is_last_resort: bool = False) -> T | str:
    """What our front end makes in the attempt, or why it does not."""
    if setting := settings.FRONT_END if _asked_for() == "numba" else numba_settings.asking_for_numba():
        return f"{setting} asks for it"
    with timing.stage("imports"):
        from cuda_codegen import semantics
        from cuda_codegen.frontend.errors import Declined
        from cuda_codegen.pipeline.fallback import AskNumba
        from cuda_codegen.semantics.data import KindError, Refusal
        from cuda_codegen.source.text import NoSource

        semantics.load()
    compiled_lines: set[tuple[str, int]] = set()
    try:
        with timing.stage("front end"):
            return attempt(AskNumba(compiled_lines, is_last_resort))
    except Refusal as mistake:
        error = reporting.in_our_words(mistake)
    except (Declined, KindError, NoSource) as reason:
        return reporting.Reason(reason, compiled_lines)
    raise error


def _by_numba(reason: str, by_numba: Callable[[], T], by_ours: Callable[[bool], T | str]) -> T:
    """After our front end has given up for this reason. `by_ours` tries it again, as the last resort."""
    try:
        return by_numba()
    except Exception as error:
        from cuda_codegen.frontend.errors import PrefersNumba

        is_last_resort = isinstance(getattr(reason, "error", None), PrefersNumba) and reporting.is_report(
            error
        )
        found = by_ours(True) if is_last_resort else reason
        if not isinstance(found, str):
            return found
        reported = reporting.reported(found, error)
    raise reported


def _only_ours(source: Source) -> list[str]:
    """The options of the function and its callees that Numba's front end does not have."""
    return [option for each in source.reachable() for option in each.options.only_ours]


def _is_static(given: object) -> bool:
    """Whether it is compiled in, and is no device function: Numba has no type for it."""
    match given:
        case ("tuple", _, tuple(items)):
            return any(map(_is_static, items))
        case ("static" | "static number", value, *_):
            return not isinstance(value, Source)
    return False


def _without_weakness(given: object) -> object:
    """Numba words a kernel's ordinary mistakes, under any rule of promotion."""
    match given:
        case ("weak", dtype):
            return "scalar", dtype
        case ("tuple", cls, tuple(items)):
            return "tuple", cls, tuple(map(_without_weakness, items))
    return given


def _program_by_ours(source: Source, lowered: "Lowered") -> Program | str:
    """Or why Numba's front end is to try."""
    with timing.stage("imports"):
        from cuda_codegen.pipeline.programs import program_of
        from cuda_codegen.semantics.data import Refusal

    if ignored := lowered.needs.ignored_options:
        raise reporting.lacking(ignored[0], "Numba compiles a function that has it")
    callees = sorted({name.partition("#")[0] for name in lowered.module.compiled_by_numba})
    try:
        return program_of(source, lowered, f"own, and Numba's for {', '.join(callees)}" if callees else "own")
    except ResourceError as error:  # the report finds the user's line in Numba's typed code
        return reporting.Reason(error)
    except Refusal as error:  # of tile code, which only our front end has
        raise reporting.in_our_words(error) from None


@user_facing
def _program_by_numba(source: Source, lowered: "Lowered", compiled: NumbaObject, reason: str) -> Program:
    """An error is explained from `compiled`, which the report finds in this frame."""
    with timing.stage("imports"):
        from cuda_codegen.pipeline.programs import program_of

    if ignored := _only_ours(source) + lowered.needs.ignored_options:
        raise reporting.lacking(ignored[0], reason)
    program = program_of(source, lowered, f"Numba's, because ours declined: {reason}")
    if _asked_for() == "own":
        raise DeclinedError(
            f"{settings.FRONT_END}=own, but our front end declines {source.function.__name__}: {reason}"
        )
    return program


def lower_kernel(source: Source, args: Sequence[object], launch: LaunchSizes | None) -> Program:
    def attempt(fallback: "AskNumba") -> "Lowered":
        with timing.stage("imports"):
            from cuda_codegen.frontend.entry_points import kernels
        return kernels.lower_kernel(source, args, fallback, launch)

    def by_ours(is_last_resort: bool) -> Program | str:
        lowered = try_ours(attempt, is_last_resort)
        return lowered if isinstance(lowered, str) else _program_by_ours(source, lowered)

    @user_facing
    def lowered_by_numba() -> "tuple[Lowered, NumbaObject]":
        with timing.stage("imports"):
            from cuda_codegen.numba_target import kernels
            from cuda_codegen.numba_target.argument_types import to_numba

        kinds = [to_numba(given) if type(given) is tuple else given for given in map(_without_weakness, args)]
        lowered, compiled = user_facing(kernels.lower_kernel)(source, kinds)
        return lowered, compiled

    def by_numba() -> Program:
        return _program_by_numba(source, *lowered_by_numba(), cast(str, found))

    is_static = source.static_parameters and any(map(_is_static, args))
    with reporting.quoting(lowered_by_numba):
        found = by_ours(not source.options.opt and bool(is_static or _only_ours(source)))
    if is_static and isinstance(found, str):
        raise reporting.lacking("cuda.Static", found)
    return found if isinstance(found, Program) else _by_numba(found, by_numba, by_ours)


def lower_standalone(
    source: Source, signature: object, device: bool, abi: str, symbol: str | None
) -> tuple[Program, NumbaObject]:
    """A kernel or a device function for other programs, and Numba's type for its result."""
    from cuda_codegen.frontend.entry_points import standalone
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

    def by_ours(is_last_resort: bool) -> tuple[Program, NumbaObject] | str:
        ours = try_ours(attempt, is_last_resort)
        program = ours if isinstance(ours, str) else _program_by_ours(source, ours[0])
        return program if isinstance(program, str) else (program, ours[1])

    def lowered_by_numba() -> "tuple[Lowered, NumbaObject]":
        lowered, compiled = user_facing(kernels.lower_standalone)(source, signature, device, abi, symbol)
        return lowered, compiled

    def by_numba() -> tuple[Program, NumbaObject]:
        lowered, compiled = lowered_by_numba()
        program = _program_by_numba(source, lowered, compiled, cast(str, found))
        if source.options.debug and lowered.as_lowered:  # our optimiser keeps lines, but not variables
            program.modules = lowered.as_lowered()
        return program, compiled.signature.return_type

    with source.compiling():
        with reporting.quoting(lowered_by_numba):
            found = by_ours(bool(_only_ours(source)))
        return _by_numba(found, by_numba, by_ours) if isinstance(found, str) else found


def _described(signature: object) -> Described:
    """For one that only Numba can read."""
    from cuda_codegen.numba_target.argument_types import from_numba, parse_signature

    args, result = parse_signature(signature)
    return Described(tuple(map(from_numba, args)), None if result is None else from_numba(result))


def _declare_by_ours(source: Source, signature: object, is_last_resort: bool = False) -> "Kind | str":
    """Gives the kind of the result, or why the function is left to Numba."""
    plain = read_plain(signature)
    if plain is None and not (is_last_resort or _only_ours(source)):
        from cuda_codegen.frontend.errors import PrefersNumba

        return reporting.Reason(PrefersNumba("only Numba can read the signature"))
    described = plain or _described(signature)

    def attempt(fallback: "AskNumba") -> "Kind":
        from cuda_codegen.frontend.signatures import declared_by, description_of
        from cuda_codegen.frontend.translator import Translator

        translator = Translator(fallback, source.options.check)
        result = translator.translate_declared(source, declared_by(*described, fallback.kind_of)).result
        if described.result is None and _only_ours(source):  # Numba would infer it by its own rules
            source.snapshot.unlisted[described._replace(result=description_of(result))] = None
        else:
            source.snapshot.unlisted[described] = None
        return result

    return try_ours(attempt, is_last_resort)


def _declared(source: Source, signature: object) -> "Kind | NumbaObject":
    """The kind of the result, or its type if Numba has compiled the function."""

    def by_numba() -> NumbaObject:
        from cuda_codegen.numba_target.dispatcher import read_signature

        return source.compile(*read_signature(signature)).signature.return_type

    found = _declare_by_ours(source, signature)
    if not isinstance(found, str):
        return found
    return _by_numba(found, by_numba, functools.partial(_declare_by_ours, source, signature))


def declare(source: Source, signature: object) -> None:
    """Compiles a device function for a signature."""
    _declared(source, signature)


def result_for(source: Source, signature: object) -> Description:
    """The same, and describes its result."""
    from cuda_codegen.frontend.signatures import description_of
    from cuda_codegen.semantics.data import Kind

    result = _declared(source, signature)
    if isinstance(result, Kind) and (description := description_of(result)):
        return description
    from cuda_codegen.numba_target.argument_types import from_numba
    from cuda_codegen.numba_target.calls_from_ours import shown_type

    return from_numba(shown_type(result) if isinstance(result, Kind) else result)


def dispatcher_of(source: Source) -> NumbaObject:
    """The function as Numba's type inference sees it."""
    from cuda_codegen.numba_target import dispatcher

    return dispatcher.dispatcher_of(source)


def list_overloads(source: Source) -> None:
    """Has Numba compile the calls that our front end has compiled."""
    from cuda_codegen.numba_target import calls_from_ours

    calls_from_ours.list_overloads(source)
