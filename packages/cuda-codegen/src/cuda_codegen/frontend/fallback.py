"""What our front end asks of Numba, which it may not import. pipeline/fallback.py answers."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Protocol

from cuda_codegen.frontend.signatures import Declared
from cuda_codegen.frontend.translation import Translation
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.data import Datum, Kind
from cuda_codegen.source.function import Source


class Fallback(Protocol):
    """Each method may raise Declined or KindError."""

    has_extensions: bool  # without any, nothing need be asked about them
    is_last_resort: bool  # Numba's front end has tried the kernel already
    compiled_lines: set[tuple[str, int]]  # ours adds each file and line that it reaches

    def kind_of(self, given: object) -> Kind:
        """For one of Numba's types, or for a description of an argument that holds one."""

    def refuse_redefined(
        self, key: object, arguments: Sequence[Datum], keywords: Mapping[str, Datum]
    ) -> None:
        """Declines if an extension has its own definition of this use of a builtin."""

    def refuse_retyped(self, values: Iterable[object]) -> None:
        """Declines if an extension gives one of these captured values its type."""

    def refuse_extended(self, cls: type) -> None:
        """Declines if an extension defines this class for kernels."""

    def signature_for(self, source: Source, arguments: Sequence[Kind]) -> Declared:
        """Of the function's declared signatures, the best."""

    def declared_result(self, source: Source, arguments: Sequence[Kind]) -> Kind | None:
        """The result that the function's `compile` was given with these arguments, if any."""

    def translate(
        self, function: object, arguments: Sequence[Kind], keywords: Sequence[str], code: Code
    ) -> Translation:
        """Has Numba compile a call of an `@overload`, an `@intrinsic` or a function with no source.

        The last arguments go by these keywords. `code` has the caller's settings.
        """
