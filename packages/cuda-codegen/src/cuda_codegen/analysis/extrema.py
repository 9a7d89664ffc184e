"""Recognises `min` and `max` of signed integers, which are a comparison and a select."""

from typing import NamedTuple

from cuda_codegen.ir.ops import Compare, Op
from cuda_codegen.ir.values import Value

_IS_LESS = {"slt": True, "sle": True, "sgt": False, "sge": False}


class Extremum(NamedTuple):
    """`first` and `second` are in the select's order."""

    is_least: bool
    first: Value
    second: Value


def extremum_of(value: Value) -> Extremum | None:
    match value:
        case Op("select", [Compare("icmp", compared) as test, first, second]) if test.predicate in _IS_LESS:
            if compared == [first, second]:
                return Extremum(_IS_LESS[test.predicate], first, second)
            if compared == [second, first]:
                return Extremum(not _IS_LESS[test.predicate], first, second)
    return None
