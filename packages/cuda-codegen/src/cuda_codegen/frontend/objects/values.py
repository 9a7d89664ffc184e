"""Turns objects into the values that builtins take, and back, and chooses among data at run time."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from cuda_codegen.frontend.alternatives import Either
from cuda_codegen.frontend.frame import Frame
from cuda_codegen.frontend.heap import Function, Reference
from cuda_codegen.frontend.objects.merging import MOST_DEPTH, too_deep
from cuda_codegen.frontend.richness import class_of, holds_reference
from cuda_codegen.ir.values import FloatConstant, IntConstant
from cuda_codegen.semantics.compile_time.known import integer_of
from cuda_codegen.semantics.data import Datum, KindError, NeedsUnrolling, Refusal, Tuple, convert, join
from cuda_codegen.semantics.device.memory import constant_array
from cuda_codegen.semantics.numbers import Integer, Num, Real
from cuda_codegen.semantics.sequences import choose

_MOST_SELECTED = 8  # constants. More are read from a table.


class WithFrame:
    """A builtin that gets the frame first. Functions in the kernel language call it without that."""

    def __init__(self, function: Callable[..., Datum]) -> None:
        self.function, self.__name__ = function, function.__name__.strip("_")

    def __repr__(self) -> str:
        return f"<function {self.__name__}>"

    def __call__(self, *arguments: object, **keywords: object) -> Any:
        raise NotImplementedError(f"only a kernel can call {self.__name__}")


def by_name(*methods: Callable[..., Datum]) -> dict[str, WithFrame]:
    return {method.__name__: method for method in map(WithFrame, methods)}


def by_value(frame: Frame, datum: Datum, depth: int = 0) -> Datum:
    """With each object as the tuple of its present items. An inner function keeps its cells."""
    cls = class_of(datum)
    if depth > MOST_DEPTH:
        raise too_deep()
    if isinstance(datum, Either):
        return Either(datum.tag, [by_value(frame, option, depth) for option in datum.options])
    if cls is None or issubclass(cls, Function) or not holds_reference(datum.kind):
        return datum
    return Tuple(
        [by_value(frame, item, depth + 1) for item in frame.items(datum)], None if cls is tuple else cls
    )


def as_new(frame: Frame, datum: Datum) -> Datum:
    """For what a builtin has made: its lists and structs become objects, which the program can change."""
    cls = class_of(datum)
    if not isinstance(datum, Tuple) or cls is None or issubclass(cls, Function):
        return datum
    items = [as_new(frame, item) for item in datum.items]
    if cls in (list, dict) or frame.language.has_identity(cls):
        return frame.new(cls, items)
    return (
        datum
        if all(new is old for new, old in zip(items, datum.items, strict=True))
        else Tuple(items, datum.named)
    )


def changeable(datum: Datum, what: str) -> Reference:
    if not isinstance(datum, Reference):
        cls = class_of(datum)
        copy = f"{cls.__name__}(...)" if cls in (list, dict) else "dataclasses.replace(...)"
        raise Refusal(
            f"a kernel cannot assign to {what} of an argument or of a captured value",
            f"change a copy, which `{copy}` makes, or keep the value in an array",
        )
    return datum


def _from_table(frame: Frame, position: Num, items: Sequence[Datum]) -> Datum | None:
    kind = items[0].plain().kind.general
    parts = [part for item in items for part in item.parts()]
    values = [part.value for part in parts if isinstance(part, IntConstant | FloatConstant)]
    if not isinstance(kind, Integer | Real) or len(values) < len(parts) or len(items) <= _MOST_SELECTED:
        return None
    table = constant_array(frame.code, np.array(values).astype(str(kind)), kind)
    return items[0].kind.assemble(frame.code, iter(table.item(frame.code, position).parts()))


def pick(frame: Frame, position: Num, items: Sequence[Datum]) -> Datum:
    """The item at a position that is within range."""
    if (known := integer_of(position)) is not None:
        return items[known]
    code = frame.code
    try:
        if any(holds_reference(item.kind) for item in items):
            return frame.flow.switch(
                position, [functools.partial(items.__getitem__, at) for at in range(len(items))]
            )
        kind = functools.reduce(join, [item.kind for item in items])
    except KindError:
        raise NeedsUnrolling(
            "these items differ in type, so only a constant can choose one", "give all items one type"
        ) from None
    found, *others = converted = [convert(code, item, kind) for item in items]
    if (from_table := _from_table(frame, position, converted)) is not None:
        return from_table
    for index, item in enumerate(others, 1):
        found = choose(code, position == index, item, found)
    return found
