"""The rules that belong to a function, and hold in its body even where that is written into another's."""

import contextvars
from collections.abc import Callable, Sequence
from typing import NamedTuple

from cuda_codegen.ir.ops import Location
from cuda_codegen.semantics.code import Code, Promotion
from cuda_codegen.semantics.compile_time.statics import as_static
from cuda_codegen.semantics.data import Datum, Kind
from cuda_codegen.semantics.numbers import Num
from cuda_codegen.source.function import Source


class Assignments:
    """The kind that each place gives each variable. A loop that is written again replaces its own."""

    def __init__(self) -> None:
        self.kinds: dict[tuple[Location, str], Kind] = {}


class Inherited(NamedTuple):
    """What a function passes on to all that it calls. Code that is compiled under one serves no other."""

    boundscheck: bool = False
    numpy_rules: bool = False  # only to find out what `promotion="numpy"` would change, if all had it
    assignments: Assignments | None = None  # only for `inspect_types`


inherited = contextvars.ContextVar("inherited", default=Inherited())  # noqa: B039


def _promotion(source: Source) -> Promotion | None:
    if source.options.promotion != "numpy" and not inherited.get().numpy_rules:
        return None
    from cuda_codegen.promotion.layer import LAYER

    return LAYER


def passed_to(code: Code, source: Source, arguments: dict[str, Datum]) -> dict[str, Datum]:
    """A caller with Numba's rules has no weak numbers, but its literals are weak where the callee has any."""
    if code.numpy_rules or not (promotion := _promotion(source)):
        return arguments
    return {
        name: promotion.weakened(datum) if isinstance(datum, Num) and datum.is_pythons else datum
        for name, datum in arguments.items()
    }


def _as_seen(code: Code, source: Source, arguments: Sequence[Datum]) -> Sequence[Datum]:
    seen = [datum if code.promotion else datum.plain() for datum in arguments]
    for position, name in source.static_parameters.items():
        assert code.sizes
        code.sizes.has_statics = True
        seen[position] = as_static(code, seen[position], name)
    return seen


def with_own_rules(
    code: Code,
    source: Source,
    arguments: Sequence[Datum],
    is_library: bool,
    write_body: Callable[[Sequence[Datum]], Datum | None],
) -> Datum | None:
    """Gives the body's result. Our library has Numba's rules for scalars, and its caller's for arrays."""
    outer = code.settles_branches, code.promotion, code.numpy_rules, code.boundscheck
    is_inlined, code.is_in_body = code.is_in_body, True
    code.settles_branches = bool(source.static_parameters)
    code.promotion = None if is_library else _promotion(source)
    if not is_library:
        code.numpy_rules = code.promotion is not None
    passed_on = inherited.get()
    if source.options.boundscheck:
        inherited.set(passed_on._replace(boundscheck=True))
    code.boundscheck = inherited.get().boundscheck and not is_library
    try:
        result = write_body(_as_seen(code, source, arguments))
    finally:
        code.settles_branches, code.promotion, code.numpy_rules, code.boundscheck = outer
        inherited.set(passed_on)
    if not is_inlined:
        code.raise_kept_mistake()
    elif result is not None and not code.promotion:
        result = result.plain()
    return result
