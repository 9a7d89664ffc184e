"""The rules that belong to a function, and hold in its body even where that is written into another's."""

import contextvars
from collections.abc import Callable, Sequence

from cuda_codegen.semantics.code import Code, Promotion
from cuda_codegen.semantics.data import Datum
from cuda_codegen.semantics.statics import as_static
from cuda_codegen.source.function import Source

# Set to find out what `promotion="numpy"` would change, if every function had it.
all_numpy = contextvars.ContextVar("all_numpy", default=False)


def _promotion(source: Source) -> Promotion | None:
    if source.options.promotion != "numpy" and not all_numpy.get():
        return None
    from cuda_codegen.promotion.layer import LAYER

    return LAYER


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
    """Gives the body's result. Our library has Numba's rules for numbers, and its caller's for all else."""
    outer = code.settles_branches, code.promotion, code.numpy_rules, code.boundscheck
    is_inlined, code.is_in_body = code.is_in_body, True
    code.settles_branches = bool(source.static_parameters)
    code.promotion = None if is_library else _promotion(source)
    if not is_library:
        code.numpy_rules = code.promotion is not None
        code.boundscheck |= source.options.boundscheck
    try:
        result = write_body(_as_seen(code, source, arguments))
    finally:
        code.settles_branches, code.promotion, code.numpy_rules, code.boundscheck = outer
    if not is_inlined:
        code.raise_kept_mistake()
    elif result is not None and not code.promotion:
        result = result.plain()
    return result
