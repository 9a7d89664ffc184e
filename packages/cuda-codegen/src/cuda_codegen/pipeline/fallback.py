"""Answers what our front end asks of Numba. Each question imports Numba only if the answer needs it."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from cuda_codegen.frontend import signatures
from cuda_codegen.frontend.errors import Declined
from cuda_codegen.frontend.translation import Translation
from cuda_codegen.numba_target import extensions
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.data import Datum, Kind
from cuda_codegen.source.function import Source
from cuda_codegen.source.signatures import read_plain

if TYPE_CHECKING:
    from cuda_codegen.numba_target.redefinitions import Redefinitions


class AskNumba:
    """Serves one compile. Making one declines if an extension may change any kernel."""

    def __init__(self, compiled_lines: set[tuple[str, int]], is_last_resort: bool) -> None:
        self.compiled_lines, self.is_last_resort = compiled_lines, is_last_resort
        self._translations: dict[Hashable, Translation] = {}
        self._redefinitions: Redefinitions | None = None
        if registered := extensions.registered():
            from cuda_codegen.numba_target import redefinitions

            self._redefinitions = redefinitions.Redefinitions(registered)
            for extension in self._redefinitions.of_any_kernel:
                raise Declined(f"{extension.author} extends Numba for {extension.subject!r}")
        self._registered, self.has_extensions = registered, bool(registered)

    def kind_of(self, given: object) -> Kind:
        from cuda_codegen.numba_target.argument_types import to_numba
        from cuda_codegen.numba_target.calls_from_ours import own_kind

        return own_kind(to_numba(given) if type(given) is tuple else given)

    def refuse_redefined(
        self, key: object, arguments: Sequence[Datum], keywords: Mapping[str, Datum]
    ) -> None:
        if not self._redefinitions:
            return
        for extension in self._redefinitions.of_call(key, arguments, keywords):
            name = getattr(key, "__name__", None) or getattr(key, "name", key)
            raise Declined(f"{extension.author} redefines {name}")

    def refuse_retyped(self, values: Iterable[object]) -> None:
        for value in values:
            if self._redefinitions:
                for extension in self._redefinitions.of_value(value):
                    raise Declined(f"{extension.author} gives {type(value).__name__} a type of its own")

    def refuse_extended(self, cls: type) -> None:
        for extension in self._registered:
            # An extension can add to a named tuple's type, but the class gives that type itself.
            if any(map(extension.is_for, cls.__mro__[:-1])) and not issubclass(cls, tuple):
                raise Declined(f"{extension.author} gives {cls.__name__} a type of its own")

    def signature_for(self, source: Source, arguments: Sequence[Kind]) -> signatures.Declared:
        plain = [read_plain(signature) for signature in source.fixed_signatures or ()]
        candidates = [signatures.declared_by(*signature, self.kind_of) for signature in plain if signature]
        if len(candidates) == len(plain) and (best := signatures.best_of(candidates, arguments)):
            return best
        from cuda_codegen.numba_target import calls_from_ours

        chosen: signatures.Declared = calls_from_ours.signature_for(source, arguments)
        return chosen

    def declared_result(self, source: Source, arguments: Sequence[Kind]) -> Kind | None:
        from cuda_codegen.numba_target import calls_from_ours

        return calls_from_ours.declared_result(source, arguments)

    def translate(
        self, function: object, arguments: Sequence[Kind], keywords: Sequence[str], code: Code
    ) -> Translation:
        key = id(function), tuple(arguments), tuple(keywords), code.fastmath, code.debug
        if key in self._translations:
            return self._translations[key]
        from cuda_codegen.numba_target.single_calls import translate_call

        translation: Translation
        translation, serves_other_calls = translate_call(function, arguments, keywords, code)
        if serves_other_calls:
            self._translations[key] = translation
        return translation
