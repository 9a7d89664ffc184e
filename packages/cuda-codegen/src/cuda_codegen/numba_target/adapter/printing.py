"""Refuses to print the types that only Numba knows, for which its own `print` would call Python."""

from numba.core import errors, types

from cuda_codegen.numba_target import registry
from cuda_codegen.numba_target.adapter.kinds import Unknown, kind_of
from cuda_codegen.semantics.printing import refusal


@registry.rule(print, first=True)
def _refuse_unknown(*given: types.Type) -> None:
    for each in given:
        try:
            kind_of(each)
        except Unknown:
            raise errors.TypingError(refusal(each)) from None
