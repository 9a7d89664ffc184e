"""What our front end asks of Numba. Each question imports Numba only if the answer needs it."""

from collections.abc import Sequence

from cuda_codegen.frontend.calls import Translation
from cuda_codegen.frontend.errors import Declined
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.data import Kind
from cuda_codegen.source.function import Source


class AskNumba:
    def kind_of(self, given: object) -> Kind:
        from cuda_codegen.numba_target.adapter.kinds import kind_of
        from cuda_codegen.numba_target.argument_types import to_numba

        return kind_of(to_numba(given) if type(given) is tuple else given)

    def redefines(self, function: object) -> bool:
        return False

    def signature_for(self, source: Source, arguments: Sequence[Kind]) -> tuple[Sequence[Kind], Kind | None]:
        raise Declined(f"{source.function.__name__} has declared signatures")

    def translate(
        self, function: object, arguments: Sequence[Kind], keywords: Sequence[str], code: Code
    ) -> Translation:
        raise Declined(f"only Numba can call {getattr(function, '__name__', function)}", code.place)
