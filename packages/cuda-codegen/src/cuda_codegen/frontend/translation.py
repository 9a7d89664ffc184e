"""A function that has been compiled for the kinds of its arguments, and how to call it."""

import itertools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from cuda_codegen.ir.module import Function
from cuda_codegen.ir.ops import Call
from cuda_codegen.ir.types import VOID, Struct
from cuda_codegen.ir.values import Parameter, Value
from cuda_codegen.semantics.code import Answer, Code, Needs, Question
from cuda_codegen.semantics.data import Datum, Kind, convert

_numbers = itertools.count()


class Translation(NamedTuple):
    """A function of the IR, and all that it calls. Other kernels share it, so nothing may change it."""

    function: Function
    arguments: Sequence[Kind]
    result: Kind
    needs: Needs  # its own
    callees: Sequence["Translation"] = ()
    warnings: Sequence[dict[str, object]] = ()  # that Numba gave, if it compiled the function
    answers: Mapping[Question, Answer] = {}  # it serves only the calls that give these

    def closure(self) -> list["Translation"]:
        """Itself first."""
        found, seen = [self], {self.function}
        for translation in found:
            for callee in translation.callees:
                if callee.function not in seen:
                    seen.add(callee.function)
                    found.append(callee)
        return found


def unique_name(name: str) -> str:
    return f"{name}#{next(_numbers)}"


def parameters_for(kinds: Sequence[Kind]) -> list[Parameter]:
    parts = [part for kind in kinds for part in kind.part_types()]
    return [Parameter(part, f"p{number}") for number, part in enumerate(parts)]


def call_function(code: Code, function: Function, arguments: Sequence[Value]) -> list[Value]:
    """Gives each of its results."""
    call = code.append(Call(function.as_callee, arguments))
    if isinstance(call.type, Struct):
        return [code.member(call, index) for index in range(len(call.type.members))]
    return [] if call.type is VOID else [call]


def call_translation(code: Code, callee: Translation, arguments: Sequence[Datum]) -> Datum:
    converted = [convert(code, *pair) for pair in zip(arguments, callee.arguments, strict=True)]
    results = call_function(code, callee.function, [part for datum in converted for part in datum.parts()])
    result = callee.result.assemble(code, iter(results))
    return result if code.promotion else result.plain()
