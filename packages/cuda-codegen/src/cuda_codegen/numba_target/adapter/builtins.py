"""Makes a rule of each builtin. To type a call it runs the builtin, and to lower one it runs it again."""

import functools
from collections.abc import Hashable, Sequence

from llvmlite import ir
from numba.core import errors, types, typing
from numba.core.base import BaseContext

from cuda_codegen import semantics
from cuda_codegen.ir.module import Function, Module
from cuda_codegen.ir.ops import Location, Op
from cuda_codegen.ir.types import VOID
from cuda_codegen.ir.values import Parameter
from cuda_codegen.numba_target import registry
from cuda_codegen.numba_target.adapter.kinds import Unknown, kind_of, numba_type, parts_of, value_of
from cuda_codegen.numba_target.adapter.replay import replay
from cuda_codegen.numba_target.registry import Call
from cuda_codegen.passes.flatten import flatten
from cuda_codegen.semantics.arrays import Array
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.data import Datum, Kind, KindError, NeedsConstant
from cuda_codegen.semantics.numbers import Complex, Num
from cuda_codegen.semantics.registry import BUILTINS, NUMBA_HAS, Attribute, Method, try_apply

# The classes of Numba's types for the data that have methods. Other files of this folder add theirs.
OWNERS: dict[type[Datum], tuple[type[types.Type], ...]] = {
    Array: (types.Array,),
    Num: (types.Integer, types.Float, types.Boolean),
    Complex: (types.Complex,),
}
_NOWHERE = Location("", 0, "")


def _run(code: Code, key: Hashable, kinds: Sequence[Kind]) -> tuple[list[Parameter], Datum | None]:
    parameters = [Parameter(part, "") for kind in kinds for part in kind.part_types()]
    remaining = iter(parameters)
    arguments = [kind.assemble(code, remaining) for kind in kinds]
    return parameters, try_apply(code, key, arguments, without=NUMBA_HAS)


def _emit(
    key: Hashable,
    kinds: Sequence[Kind],
    context: BaseContext,
    builder: ir.IRBuilder,
    _: typing.Signature,
    values: Sequence[ir.Value],
) -> ir.Value:
    library = context.active_code_library
    place = Location(library.location.filename, library.location.line, library.name.rpartition(".")[2])
    code = Code(place, bool(context.fastmath), context.error_model.raise_on_fp_zero_division)
    code.needs, code.checks = library.needs, getattr(builder, "checks", None)
    parameters, result = _run(code, key, kinds)
    assert result is not None
    code.append(Op("return", VOID, result.parts()))
    function = Function("builtin", VOID, parameters, [code.block], structured=True)
    flatten(Module(function.name, [function]))
    parts = [
        part
        for pair in zip(kinds, values, strict=True)
        for part in parts_of(pair[0], context, builder, pair[1])
    ]
    results = replay(
        function, builder, parts, functools.partial(context.call_conv._return_errcode_raw, builder)
    )
    return value_of(result.kind.general, context, builder, iter(results))


def _present(given: types.Type) -> types.Type:
    """Numba checks that an optional value is not None when it casts it."""
    return given.type if isinstance(given, types.Optional) else given


def call_of(key: Hashable, *given: types.Type) -> Call | None:
    """None leaves the call to Numba's own definitions."""
    arguments = tuple(map(_present, given))
    try:
        kinds = [kind_of(each) for each in arguments]
        _, result = _run(Code(_NOWHERE), key, kinds)
        if result is None:
            return None
        return Call(numba_type(result.kind.general), arguments, functools.partial(_emit, key, kinds))
    except Unknown:
        return None
    except NeedsConstant as error:
        raise errors.RequireLiteralValue(str(error)) from None
    except KindError as error:
        raise errors.TypingError(str(error)) from None


def _attribute(given: types.Type, name: str) -> Call | None:
    owners = (owner for owner, classes in OWNERS.items() if isinstance(given, classes))
    return next(
        (call_of(Attribute(owner, name), given) for owner in owners if Attribute(owner, name) in BUILTINS),
        None,
    )


@functools.cache
def install() -> None:
    semantics.load()
    for key, entries in BUILTINS.items():
        if NUMBA_HAS.issuperset(entry.function for entry in entries) or isinstance(key, Attribute):
            continue
        keys = [(owner, key.name) for owner in OWNERS[key.owner]] if isinstance(key, Method) else [key]
        registry.rule(*keys)(functools.partial(call_of, key))
    registry.attribute(_attribute)
