"""The entry point of a kernel: unpacks the parameters, calls the function, and records an exception."""

import functools
from collections.abc import Sequence

from cuda_codegen.frontend.entry_points.parameters import ERROR_RECORD, Parameters
from cuda_codegen.frontend.errors import Declined
from cuda_codegen.frontend.translation import Translation, call_translation
from cuda_codegen.ir.module import Function
from cuda_codegen.ir.ops import Construct, Location, Op, Phi
from cuda_codegen.ir.types import I8, I16, I32, I64, PTR, VOID
from cuda_codegen.ir.values import Value, integer
from cuda_codegen.semantics.arrays import Array, ArrayKind
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.compile_time.statics import Given
from cuda_codegen.semantics.containers.enums import EnumKind, Member
from cuda_codegen.semantics.containers.records import RecordKind
from cuda_codegen.semantics.data import Datum, Kind, Static, Tuple, TupleKind
from cuda_codegen.semantics.device.threads import read_register
from cuda_codegen.semantics.narrow_floats.halves import FLOAT16, HalfKind
from cuda_codegen.semantics.numbers import BOOL, Boolean, Number, Weak
from cuda_codegen.semantics.pointers import Pointer, PointerKind


class Entry:
    """A `standalone` kernel is launched by other programs, so it has the parameters that Numba documents."""

    def __init__(self, place: Location, standalone: bool = False) -> None:
        self.code, self.parameters, self.standalone = Code(place), Parameters(), standalone

    def build(self, symbol: str, kernel: Translation, names: Sequence[str], reports: bool) -> Function:
        """With `reports`, the first thread that raises an exception fills in the error record."""
        code = self.code
        code.location = kernel.function.location
        arguments = [unpack(kind, self, name) for name, kind in zip(names, kernel.arguments, strict=True)]
        record = self.parameters.add_array(ERROR_RECORD, 1, "C", 4, writable=True)[0] if reports else None
        self.parameters.require_within_limit()
        attempt = code.append(Construct("try", 1))
        with code.inside(attempt.regions[0]):
            call_translation(code, kernel, arguments)
            code.leave(attempt)
        status = code.append(Phi(I32, [integer(I32, 0)], attempt.regions))
        if record:
            with code.when(code.compare("ne", status, integer(I32, 0))):
                self._record_first(record, status)
        code.append(Op("return", VOID))
        return Function(symbol, VOID, self.parameters.inputs, [code.block], True, kernel.function.location)

    def _record_first(self, record: Value, status: Value) -> None:
        code = self.code
        before = code.primitive("atomic_cas_s32", I32, record, integer(I32, 0), status)
        with code.when(code.compare("eq", before, integer(I32, 0))):
            registers = [f"{register}_{axis}" for register in ("tid", "ctaid") for axis in "xyz"]
            for index, register in enumerate(registers, 1):
                code.store(read_register(code, register).ir, code.offset(record, integer(I64, index), I32), 4)


@functools.singledispatch
def unpack(kind: Kind, entry: Entry, name: str) -> Datum:
    """Adds the parameters that carry one argument, and gives its datum."""
    raise Declined(f"the argument {name} has the type {kind}")


@unpack.register
def _static(kind: Static | Given, entry: Entry, name: str) -> Datum:
    return kind


@unpack.register
def _tuple(kind: TupleKind, entry: Entry, name: str) -> Datum:
    return Tuple(
        [unpack(item, entry, f"{name}[{index}]") for index, item in enumerate(kind.items)], kind.named
    )


@unpack.register
def _number(kind: Number, entry: Entry, name: str) -> Datum:
    parts = entry.parameters.add_number(name, str(kind.general), kind.part_types()[0])
    return kind.assemble(entry.code, iter(parts))


@unpack.register
def _bool(kind: Boolean, entry: Entry, name: str) -> Datum:
    (byte,) = entry.parameters.add_number(name, "bool", I8)
    return BOOL.from_stored(entry.code, byte)


@unpack.register
def _weak(kind: Weak, entry: Entry, name: str) -> Datum:
    return kind.assemble(entry.code, iter(unpack(kind.plain, entry, name).parts()))


@unpack.register
def _half(kind: HalfKind, entry: Entry, name: str) -> Datum:
    """NumPy has no name for bfloat16."""
    parts = entry.parameters.add_number(name, "float16" if kind == FLOAT16 else "uint16", I16)
    return kind.assemble(entry.code, iter(parts))


@unpack.register
def _array(kind: ArrayKind, entry: Entry, name: str) -> Datum:
    layout = kind.ndim, kind.layout, kind.element.size
    data, *sizes = entry.parameters.add_array(name, *layout, not kind.readonly, as_numba=entry.standalone)
    return Array(entry.code, kind, data, sizes[: kind.ndim], sizes[kind.ndim :])


@unpack.register
def _record(kind: RecordKind, entry: Entry, name: str) -> Datum:
    """By address, as an array of no dimensions."""
    return kind.assemble(entry.code, iter(entry.parameters.add_array(name, 0, "C", kind.size, writable=True)))


@unpack.register
def _member(kind: EnumKind, entry: Entry, name: str) -> Datum:
    return Member(entry.code, kind, unpack(kind.value, entry, name))


@unpack.register
def _pointer(kind: PointerKind, entry: Entry, name: str) -> Datum:
    (address,) = entry.parameters.add_number(name, "uint64", I64)
    return Pointer(kind, entry.code.cast("inttoptr", address, PTR))
