"""F-strings, and `print` of what the builtin does not know."""

import ast
import contextlib
import dataclasses
from collections.abc import Iterator, Sequence
from typing import TypeGuard, cast

from cuda_codegen.frontend.alternatives import Either
from cuda_codegen.frontend.builtin_calls import refuse_redefined
from cuda_codegen.frontend.frame import Frame
from cuda_codegen.frontend.objects import structs
from cuda_codegen.frontend.objects.formats import formatted
from cuda_codegen.frontend.objects.generators import Evaluator
from cuda_codegen.frontend.richness import class_of, is_rich
from cuda_codegen.semantics.data import NONE, Datum, KindError, Refusal, Static, Tuple
from cuda_codegen.semantics.printing import write_pieces
from cuda_codegen.source.members import Mark


class Formatted(Tuple):
    """Text that only `print` can write. Each item is a pair of a datum and its format."""

    def __init__(self, items: Sequence[Datum]) -> None:
        super().__init__(items, Formatted)

    @property
    def outline(self) -> str:
        """For an exception's message, which holds only constants."""
        return "".join(
            str(value.value) if _is_text(value) else f"<{value.kind}>" for value, _ in _pairs(self)
        )


def _pairs(text: Datum) -> Iterator[tuple[Datum, str]]:
    assert isinstance(text, Tuple)
    for pair in text.items:
        datum, spec = cast(tuple[Datum, Static], cast(Tuple, pair).items)
        yield datum, str(spec.value)


def _is_text(datum: Datum) -> TypeGuard[Static]:
    return isinstance(datum, Static) and isinstance(datum.value, str)


def _pieces(frame: Frame, datum: Datum, spec: str = "", is_item: bool = False) -> Iterator[tuple[Datum, str]]:
    """What is written for a datum as it is now. An item of a container is shown as `repr` shows it."""
    cls = class_of(datum)
    if cls is Formatted and not spec:
        yield from _pairs(datum)
    elif isinstance(datum, Static) and isinstance(datum.value, str):
        try:
            yield Static(format(repr(datum.value) if is_item else datum.value, spec)), ""
        except ValueError as error:
            raise KindError(str(error)) from None
    elif cls is None or spec or (issubclass(cls, tuple) and not is_rich(datum)):
        yield datum, spec
    else:
        for piece in _layout(frame, datum, cls):
            yield from (
                [(Static(piece), "")] if isinstance(piece, str) else _pieces(frame, piece, is_item=True)
            )


def _layout(frame: Frame, datum: Datum, cls: type) -> Iterator[str | Datum]:
    items, labels = frame.items(datum), [""] * len(frame.items(datum))
    if cls is list:
        opening, closing = "[]"
    elif issubclass(cls, tuple):
        opening, closing = "(", ",)" if len(items) == 1 else ")"
    elif dataclasses.is_dataclass(cls) and _has_generated_text(frame, cls):
        opening, closing = f"{cls.__qualname__}(", ")"
        labels = [f"{name}=" for name in structs.field_names(frame, cls)]
    else:
        raise Refusal(f"a kernel cannot print a {cls.__name__}", "print its parts")
    yield opening
    for position, (label, item) in enumerate(zip(labels, items, strict=True)):
        yield from (f", {label}" if position else label, item)
    yield closing


def _has_generated_text(frame: Frame, cls: type) -> bool:
    has_own = any(
        frame.language.members.of_class(cls, name) is not Mark.ABSENT for name in ("__str__", "__format__")
    )
    is_whole = all(field.is_shown for field in structs.declared_fields(frame, cls))
    return structs.is_generated(frame, cls, "__repr__") and is_whole and not has_own


def f_string(frame: Frame, evaluator: Evaluator, node: ast.JoinedStr) -> Datum:
    """A constant string if all its parts are constants."""
    pieces: list[tuple[Datum, str]] = []
    for part in node.values:
        if not isinstance(part, ast.FormattedValue):
            pieces.append((evaluator.value(part), ""))
            continue
        datum = evaluator.value(part.value)
        spec = evaluator.value(part.format_spec) if part.format_spec else Static("")
        if not (isinstance(spec, Static) and isinstance(spec.value, str)):
            raise Refusal("a format in an f-string must be a constant")
        if part.conversion >= 0 and spec.value and not _is_text(datum):
            raise Refusal("a kernel cannot pad a converted value", "leave out the `!r` or `!s`")
        if (
            frame.is_constant(datum)
            and isinstance(value := frame.python_value(datum), int | float)
            and part.conversion < 0
        ):
            with contextlib.suppress(ValueError):
                datum, spec = Static(format(value, spec.value)), Static("")
        pieces += _pieces(frame, datum, str(spec.value), is_item=part.conversion in (ord("r"), ord("a")))
    text = Formatted([Tuple([datum, Static(spec)]) for datum, spec in pieces])
    return frame.constant(text.outline) if all(_is_text(datum) for datum, _ in pieces) else text


def print_(frame: Frame, *given: Datum, sep: Datum = NONE, end: Datum = NONE, flush: Datum = NONE) -> Datum:
    refuse_redefined(frame, print, given, {})
    if not all(each.kind == NONE or _is_text(each) for each in (sep, end)):
        raise Refusal("`sep` and `end` must be constant strings")
    pieces: list[tuple[Datum, str]] = []
    for position, datum in enumerate(given):
        if position:
            pieces.append((sep if _is_text(sep) else Static(" "), ""))
        pieces += _pieces(frame, datum)
    return _write(frame, [*pieces, (end if _is_text(end) else Static("\n"), "")])


def _write(frame: Frame, pieces: Sequence[tuple[Datum, str]]) -> Datum:
    """Each option of a value has a call of its own, so that the line stays whole."""
    for at, (datum, spec) in enumerate(pieces):
        if isinstance(datum, Either):
            frame.unit.count_turns(len(datum.options))
            given = datum.without_none() if spec else datum
            before, after = pieces[:at], pieces[at + 1 :]

            def write(option: Datum) -> Datum:
                return _write(frame, [*before, *_pieces(frame, option, spec), *after])  # noqa: B023

            return frame.flow.by_option(given, write) if isinstance(given, Either) else write(given)
    write_pieces(
        frame.code, [piece for datum, spec in pieces for piece in formatted(frame.code, datum, spec)]
    )
    return NONE
