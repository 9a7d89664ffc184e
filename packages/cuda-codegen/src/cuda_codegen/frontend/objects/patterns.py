"""The cases of `match`. Kinds settle which shapes fit, so only values are tested when the kernel runs."""

import ast
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, cast

from cuda_codegen.frontend.alternatives import Either
from cuda_codegen.frontend.flow import Condition, as_value, settled
from cuda_codegen.frontend.frame import Frame
from cuda_codegen.frontend.objects import classes, lists
from cuda_codegen.frontend.objects.generators import Evaluator
from cuda_codegen.semantics.data import NONE, Datum, KindError, Static
from cuda_codegen.semantics.numbers import BOOL, Num, number

_MATCH_THEMSELVES = (bool, int, float, str, tuple, list, dict)


class _Outcome(NamedTuple):
    holds: Condition
    captures: dict[str, Datum]


_FAILS = _Outcome(False, {})


class Case:
    def __init__(
        self,
        frame: Frame,
        evaluator: Evaluator,
        subject: Datum,
        node: ast.match_case,
        body: Callable[[], bool],
    ) -> None:
        self._frame = frame
        self._evaluator = evaluator
        self._subject = subject
        self._node = node
        self._body = body
        self._captures: dict[str, Datum] = {}

    def test(self) -> Condition:
        frame, guard = self._frame, self._node.guard
        frame.go_to(self._node.pattern)
        holds, self._captures = self._match(self._node.pattern, self._subject)
        if guard is None:
            return holds

        def guarded() -> Datum:
            self._assign()
            return Num(frame.code, as_value(self._evaluator.test(guard)))

        (result,) = frame.flow.choice(holds, guarded, lambda: number(frame.code, BOOL, False)).parts()
        return settled(result)

    def run(self) -> bool:
        self._assign()
        return self._body()

    def _assign(self) -> None:
        for name, datum in self._captures.items():
            self._frame.write(name, datum)
        self._captures = {}

    def _number(self, holds: Condition) -> Num:
        return Num(self._frame.code, as_value(holds))

    def _all(self, pairs: Iterable[tuple[ast.pattern, Datum]]) -> _Outcome:
        holds, captures = self._number(True), dict[str, Datum]()
        for pattern, datum in pairs:
            found = self._match(pattern, datum)
            if found.holds is False:
                return _FAILS
            holds, captures = holds & self._number(found.holds), captures | found.captures
        return _Outcome(settled(holds.ir), captures)

    def _first(self, outcomes: Sequence[_Outcome]) -> _Outcome:
        possible = [outcome for outcome in outcomes if outcome.holds is not False]
        if not possible:
            return _FAILS
        holds, captures = possible[-1]
        for earlier in reversed(possible[:-1]):
            fits = self._number(earlier.holds)
            holds = settled((fits | self._number(holds)).ir)
            captures = {
                name: self._frame.flow.select(fits, earlier.captures[name], datum)
                for name, datum in captures.items()
            }
        return _Outcome(holds, captures)

    def _match(self, pattern: ast.pattern, datum: Datum) -> _Outcome:
        match pattern:
            case ast.MatchAs(inner, name):
                holds, captures = self._match(inner, datum) if inner else _Outcome(True, {})
                return _Outcome(holds, captures | {name: datum} if name else captures)
            case ast.MatchOr(patterns):
                return self._first([self._match(each, datum) for each in patterns])
            case _ if isinstance(datum, Either):
                return self._first([self._option(pattern, datum, at) for at in range(len(datum.options))])
            case ast.MatchSingleton(None):
                return _Outcome(datum.kind == NONE, {})
            case ast.MatchSingleton(value):
                return (
                    self._equals(datum, self._frame.constant(value)) if datum.kind.shown == BOOL else _FAILS
                )
            case ast.MatchValue(value):
                return self._equals(datum, self._evaluator.value(value))
            case ast.MatchSequence(patterns):
                return self._sequence(patterns, datum) if lists.is_sequence(datum) else _FAILS
            case ast.MatchClass():
                return self._instance(pattern, datum)
        raise KindError("a kernel cannot match a mapping", "test its keys with `in`")

    def _option(self, pattern: ast.pattern, either: Either, position: int) -> _Outcome:
        holds, captures = self._match(pattern, either.options[position])
        return _Outcome(holds and settled(((either.tag == position) & self._number(holds)).ir), captures)

    def _equals(self, datum: Datum, value: Datum) -> _Outcome:
        is_text = isinstance(value, Static) and isinstance(value.value, str)
        if (is_text and isinstance(datum, Num)) or (isinstance(datum, Static) and isinstance(value, Num)):
            return _FAILS
        holds = self._frame.truth(self._frame.apply(operator.eq, [datum, value]))
        return _Outcome(settled(holds), {})

    def _sequence(self, patterns: Sequence[ast.pattern], datum: Datum) -> _Outcome:
        items = list(self._frame.items(datum))
        star = next((at for at, each in enumerate(patterns) if isinstance(each, ast.MatchStar)), None)
        if star is None:
            return self._all(zip(patterns, items, strict=True)) if len(items) == len(patterns) else _FAILS
        if len(items) < len(patterns) - 1:
            return _FAILS
        end = len(items) - (len(patterns) - 1 - star)
        items[star:end] = [lists.new_list(self._frame, items[star:end])]
        named = [
            ast.MatchAs(None, each.name) if isinstance(each, ast.MatchStar) else each for each in patterns
        ]
        return self._all(zip(named, items, strict=True))

    def _instance(self, pattern: ast.MatchClass, datum: Datum) -> _Outcome:
        frame, wanted = self._frame, self._evaluator.value(pattern.cls)
        if not classes.has_class(self._frame, datum, wanted):
            return _FAILS
        cls = cast(type, cast(Static, wanted).value)
        if cls in _MATCH_THEMSELVES and not pattern.kwd_attrs:
            return self._all((each, datum) for each in pattern.patterns)
        listed = frame.language.members.of_class(cls, "__match_args__")
        names = listed if isinstance(listed, tuple) else ()
        if len(pattern.patterns) > len(names):
            raise KindError(
                f"`{cls.__name__}` takes {len(names)} patterns by position, not {len(pattern.patterns)}"
            )
        pairs = zip(
            [*pattern.patterns, *pattern.kwd_patterns],
            [*names[: len(pattern.patterns)], *pattern.kwd_attrs],
            strict=True,
        )
        return self._all((each, classes.get_field(frame, datum, Static(name))) for each, name in pairs)
