"""The rules that belong to a function, and hold in its body even where that is written into another's."""

import contextlib
from collections.abc import Iterator, Sequence

from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.data import Datum
from cuda_codegen.semantics.statics import as_static
from cuda_codegen.source.function import Source


@contextlib.contextmanager
def own_rules(
    code: Code, source: Source, arguments: Sequence[Datum], is_library: bool
) -> Iterator[Sequence[Datum]]:
    """Around the function's body. Gives its arguments as it is to see them."""
    outer = code.settles_branches
    statics = source.static_parameters
    code.settles_branches = bool(statics)
    if statics and code.sizes:
        code.sizes.has_statics = True
        arguments = [
            as_static(code, datum, statics[position]) if position in statics else datum
            for position, datum in enumerate(arguments)
        ]
    try:
        yield arguments
    finally:
        code.settles_branches = outer
