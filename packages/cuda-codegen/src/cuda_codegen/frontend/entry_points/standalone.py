"""Kernels and device functions for other programs, whose parameters are those that Numba documents."""

from collections.abc import Sequence

from cuda_codegen.frontend.binding import parameter_names
from cuda_codegen.frontend.entry_points.entry import Entry, unpack
from cuda_codegen.frontend.entry_points.kernels import entry_for, returns_a_value
from cuda_codegen.frontend.entry_points.linking import linked
from cuda_codegen.frontend.entry_points.lowered import Lowered
from cuda_codegen.frontend.errors import Declined, PrefersNumba
from cuda_codegen.frontend.fallback import Fallback
from cuda_codegen.frontend.signatures import Declared, dtype_of
from cuda_codegen.frontend.translation import Translation, call_translation
from cuda_codegen.frontend.translator import Translator
from cuda_codegen.ir.module import Function, result_type
from cuda_codegen.ir.ops import Construct, Op, Phi
from cuda_codegen.ir.types import I32, PTR, VOID, alignment_of
from cuda_codegen.ir.values import Parameter, Value, integer, zero
from cuda_codegen.semantics.arrays import ArrayKind
from cuda_codegen.semantics.data import NONE, Kind, TupleKind
from cuda_codegen.semantics.elements import Element
from cuda_codegen.source.function import Source

_UNUSED_POINTERS = (".meminfo", ".parent")  # of an array


def _travels_as_in_a_kernel(kind: Kind) -> bool:
    if isinstance(kind, TupleKind):
        return all(map(_travels_as_in_a_kernel, kind.items))
    return isinstance(kind, ArrayKind) or dtype_of(kind) is not None


def _is_plain_result(kind: Kind) -> bool:
    return kind == NONE or (dtype_of(kind) is not None and len(kind.part_types()) == 1)


def _device_entry(entry: Entry, symbol: str, callee: Translation, names: Sequence[str], abi: str) -> Function:
    """With C's ABI it returns the result. With Numba's it stores that, and returns a status."""
    if not (all(map(_travels_as_in_a_kernel, callee.arguments)) and _is_plain_result(callee.result)):
        raise Declined("only Numba knows how a device function passes these types")
    code = entry.code
    code.location = callee.function.location
    arguments = [unpack(kind, entry, name) for name, kind in zip(names, callee.arguments, strict=True)]
    parameters = [
        Parameter(PTR, each.name) if each.name.endswith(_UNUSED_POINTERS) else each
        for each in entry.parameters.inputs
    ]
    attempt = code.append(Construct("try", 1))
    with code.inside(attempt.regions[0]):
        result = call_translation(code, callee, arguments)
        stored = [callee.result.to_stored(code, result)] if isinstance(callee.result, Element) else []
        code.leave(attempt)
    status = code.append(Phi(I32, [integer(I32, 0)], attempt.regions))
    returned: list[Value] = [code.append(Phi(value.type, [value], attempt.regions)) for value in stored]
    if abi != "c":
        (value,) = returned or [zero(PTR)]
        parameters.insert(0, Parameter(PTR, "<result>"))
        with code.when(code.compare("eq", status, integer(I32, 0))):
            code.store(value, parameters[0], alignment_of(value.type))
        returned = [status]
    code.append(Op("return", VOID, returned))
    kind = result_type([value.type for value in returned])
    return Function(symbol, kind, parameters, [code.block], True, callee.function.location)


def lower_standalone(
    source: Source, signature: Declared, abi: str | None, symbol: str, fallback: Fallback
) -> tuple[Lowered, Kind]:
    """Gives the kind of the result too. A kernel has no `abi`. Raises Declined."""
    if source.options.debug and not fallback.is_last_resort:
        raise PrefersNumba("debug=True asks for the variables, which only Numba's front end describes")
    entry = entry_for(source, fallback, standalone=True)
    callee = Translator(fallback, source.options.check).translate_declared(source, signature)
    names = parameter_names(source.snapshot.function)
    if abi:
        return linked(_device_entry(entry, symbol, callee, names, abi), callee, []), callee.result
    if callee.result != NONE:
        raise returns_a_value(source)
    function = entry.build(symbol, callee, names, reports=False)
    return linked(function, callee, entry.parameters.arguments), NONE
