"""The entry point of a kernel: unpacks the parameters, calls the device function, records an exception."""

from collections.abc import Callable

from llvmlite import ir
from numba.core import cgutils, debuginfo, types
from numba.core.datamodel import models

from cuda_codegen.frontend.entry_points.parameters import ERROR_RECORD, Parameters
from cuda_codegen.ir.syntax import parse_type
from cuda_codegen.ir.types import I32, I64, VOID
from cuda_codegen.numba_target.adapter.kinds import array_kind, value_of
from cuda_codegen.numba_target.adapter.primitives import primitive
from cuda_codegen.numba_target.adapter.replay import llvm_type
from cuda_codegen.numba_target.compiled import symbols
from cuda_codegen.numba_target.compiled.function import Compiled
from cuda_codegen.numba_target.compiled.library import Library
from cuda_codegen.numba_target.descriptor import cuda_target
from cuda_codegen.numba_target.lowering.lower import LineTables
from cuda_codegen.options import Options

_NUMBERS = types.Integer | types.Float | types.Boolean
# How an extension's type travels, by its LLVM type.
_PLAIN_KINDS = {
    "i8": "int8",
    "i16": "int16",
    "i32": "int32",
    "i64": "int64",
    "float": "float32",
    "double": "float64",
}


def _is_address(kind: types.Type, model: models.DataModel) -> bool:
    """An opaque value is a pointer that an argument hook gives, unless all of it is in its type."""
    if isinstance(model, models.OpaqueModel):
        is_extension = not type(kind).__module__.startswith(("numba.core.", "cuda_codegen."))
        return (
            is_extension
            or isinstance(kind, types.PyObject | types.RawPointer | types.MemInfoPointer)
            or type(kind) is types.Opaque
        )
    return isinstance(model, models.PrimitiveModel) and isinstance(model.be_type, ir.PointerType)


class Wrapper:
    """Builds the entry point.

    A `standalone` kernel is launched by other programs, so it has the parameters that Numba documents.
    """

    def __init__(
        self, compiled: Compiled, options: Options, standalone: bool = False, symbol: str | None = None
    ) -> None:
        self._standalone = standalone
        self._context = context = cuda_target.target_context
        self.parameters = Parameters()
        fndesc = compiled.fndesc
        builders = [self._unpack(*pair) for pair in zip(fndesc.args, fndesc.argtypes, strict=True)]
        record = self._unpack(ERROR_RECORD, types.int32[::1]) if options.debug and not standalone else None
        self.parameters.require_within_limit()

        self.entry = symbol or symbols.mangle(f"cudapy.{fndesc.modname}.{fndesc.qualname}", fndesc.argtypes)
        self.library = Library(self.entry)
        self.library.add_linking_library(compiled.library)
        module = self.library.module
        inputs = {each.name: llvm_type(each.type) for each in self.parameters.inputs}
        function = ir.Function(module, ir.FunctionType(ir.VoidType(), inputs.values()), self.entry)
        self._builder = builder = ir.IRBuilder(function.append_basic_block())
        self._values = dict(zip(inputs, function.args, strict=True))
        if options.debug or options.lineinfo:
            _describe(function, builder, compiled, options)
        callee = context.declare_function(module, fndesc)
        args = [build() for build in builders]
        status, _ = context.call_conv.call_function(builder, callee, fndesc.restype, fndesc.argtypes, args)
        if record:
            with builder.if_then(status.is_error):
                _record_first(builder, self._values[f"{ERROR_RECORD}.data"], status.code)
        builder.ret_void()

    def _add(self, name: str, dtype: str, part: ir.Type) -> None:
        self.parameters.add_number(name, dtype, parse_type(str(part)))

    def _unpack(self, name: str, kind: types.Type) -> Callable[[], ir.Value]:
        """Adds the parameters that carry one argument, and returns a function that builds its value."""
        context = self._context
        model = context.data_model_manager[kind]
        if isinstance(kind, types.Array | types.Record):
            return self._unpack_array(name, kind)
        if isinstance(kind, types.Complex):
            part = context.get_value_type(kind.underlying_float)
            self._add(name, kind.name, part)
            return lambda: self._aggregate(kind, [self._values[f"{name}.real"], self._values[f"{name}.imag"]])
        if _is_address(kind, model):
            self._add(name, "uint64", llvm_type(I64))
            return lambda: self._builder.inttoptr(self._values[name], model.get_value_type())
        if isinstance(kind, types.EnumMember):
            return self._unpack(name, kind.dtype)
        if isinstance(kind, _NUMBERS | types.NPDatetime | types.NPTimedelta):
            plain = types.unliteral(kind).name if isinstance(kind, _NUMBERS) else "int64"
            plain = "uint16" if plain == "bfloat16" else plain
            self._add(name, plain, model.get_argument_type())
            return lambda: model.from_argument(self._builder, self._values[name])
        if isinstance(model, models.OpaqueModel | models.OmittedArgDataModel):  # all is in the type
            return lambda: context.get_constant_null(kind)
        if isinstance(model, models.PrimitiveModel) and (plain := _PLAIN_KINDS.get(str(model.be_type), "")):
            self._add(name, plain, model.be_type)
            return lambda: self._values[name]
        if not isinstance(kind, types.BaseTuple) and not isinstance(model, models.StructModel):
            raise TypeError(f"argument {name!r} has the type {kind}, which a kernel cannot take")
        members = kind if isinstance(kind, types.BaseTuple) else model._members
        builders = [self._unpack(f"{name}[{index}]", member) for index, member in enumerate(members)]
        return lambda: self._aggregate(kind, [build() for build in builders])

    def _unpack_array(self, name: str, kind: types.Type) -> Callable[[], ir.Value]:
        is_record = isinstance(kind, types.Record)  # passed by address, as an array of no dimensions
        array = types.Array(kind, 0, "C") if is_record else kind
        held = array_kind(array)
        as_numba = self._standalone and not is_record
        parameters = self.parameters.add_array(
            name, array.ndim, array.layout, held.element.size, array.mutable, as_numba
        )

        def build() -> ir.Value:
            parts = (self._values[parameter.name] for parameter in parameters)
            return value_of(held.element if is_record else held, self._context, self._builder, parts)

        return build

    def _aggregate(self, kind: types.Type, values: list[ir.Value]) -> ir.Value:
        return self._context.make_tuple(self._builder, kind, values)


def c_wrapper(compiled: Compiled, symbol: str, options: Options) -> Library:
    """A device function with C's calling convention, which has no way to report an exception."""
    context, fndesc = cuda_target.target_context, compiled.fndesc
    library = Library(symbol)
    library.add_linking_library(compiled.library)
    packer = context.get_arg_packer(fndesc.argtypes)
    result = context.data_model_manager[fndesc.restype].get_return_type()
    result = llvm_type(VOID) if fndesc.restype == types.none else result
    function = ir.Function(library.module, ir.FunctionType(result, packer.argument_types), symbol)
    builder = ir.IRBuilder(function.append_basic_block())
    if options.debug or options.lineinfo:
        _describe(function, builder, compiled, options)
    callee = context.declare_function(library.module, fndesc)
    args = packer.from_arguments(builder, function.args)
    _, value = context.call_conv.call_function(builder, callee, fndesc.restype, fndesc.argtypes, args)
    if result == llvm_type(VOID):
        builder.ret_void()
    else:
        builder.ret(context.get_return_value(builder, fndesc.restype, value))
    return library


def _describe(function: ir.Function, builder: ir.IRBuilder, compiled: Compiled, options: Options) -> None:
    place = compiled.func_ir.loc
    kind = debuginfo.DIBuilder if options.debug else LineTables
    info = kind(
        function.module, place.filename, cuda_target.target_context, directives_only=not options.debug
    )
    info.mark_subprogram(function, compiled.fndesc.qualname, (), (), place.line)
    info.mark_location(builder, place.line)
    info.finalize()


def _record_first(builder: ir.IRBuilder, record: ir.Value, code: ir.Value) -> None:
    word = llvm_type(I32)
    before = primitive(builder, "atomic_cas_s32", I32, record, word(0), code)
    with builder.if_then(cgutils.is_null(builder, before)):
        words = builder.bitcast(record, word.as_pointer())
        registers = [f"{register}_{axis}" for register in ("tid", "ctaid") for axis in "xyz"]
        for index, register in enumerate(registers, 1):
            builder.store(primitive(builder, f"register_{register}", I32), builder.gep(words, [word(index)]))
