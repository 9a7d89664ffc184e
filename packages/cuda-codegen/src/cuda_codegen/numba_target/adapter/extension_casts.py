"""An extension's own casts between numbers, which our builtins must use as Numba's would.

A builtin writes a call in place of such a conversion, and the replay has the target context cast there.
"""

import functools
from collections.abc import Callable, Sequence

from llvmlite import ir
from numba.core import base

from cuda_codegen.ir.module import result_type
from cuda_codegen.ir.ops import Call
from cuda_codegen.numba_target import extensions
from cuda_codegen.numba_target.adapter.kinds import numba_type, value_of
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.compile_time.constants import ELEMENTS
from cuda_codegen.semantics.data import Datum, Kind
from cuda_codegen.semantics.numbers import Number

_PREFIX = "extension cast "
OwnCast = Callable[[Code, Datum, Kind], Datum | None]


def _written(patterns: base.OverloadSelector, code: Code, datum: Datum, kind: Kind) -> Datum | None:
    source = datum.kind.general
    if not (isinstance(source, Number) and isinstance(kind, Number)) or source == kind.general:
        return None
    if not patterns._select_compatible((numba_type(source), numba_type(kind))):
        return None
    parts = kind.part_types()
    call = code.call(f"{_PREFIX}{source} {kind.general}", result_type(parts), *datum.parts())
    results = [call] if len(parts) == 1 else [code.member(call, index) for index in range(len(parts))]
    return kind.assemble(code, iter(results))


def own_casts() -> OwnCast | None:
    """For `Code.own_cast`. None if no extension has a cast."""
    if not (registered := extensions.casts()):
        return None
    patterns = base.OverloadSelector()
    for pair in registered:
        patterns.append(None, pair)
    return functools.partial(_written, patterns)


def replayed(
    context: base.BaseContext, builder: ir.IRBuilder, call: Call, operands: Sequence[ir.Value]
) -> ir.Value | None:
    """None for any other call."""
    if not call.callee.name.startswith(_PREFIX):
        return None
    source, target = (ELEMENTS[name] for name in call.callee.name.removeprefix(_PREFIX).split())
    value = value_of(source, context, builder, iter(operands))
    return context.cast(builder, value, numba_type(source), numba_type(target))
