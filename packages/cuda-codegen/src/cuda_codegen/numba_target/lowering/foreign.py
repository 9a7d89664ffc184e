"""Calls to linked functions and inline PTX, and pointers to arrays.

A kernel calls an adapter, which takes and returns plain values. The optimiser sees only its declaration,
and libNVVM inlines its definition.
"""

import functools
import hashlib
import re
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, errors, types
from numba.core.typing import templates

from cuda_codegen.language.foreign import ExternalFunction, InlinePtx
from cuda_codegen.linking import purity
from cuda_codegen.numba_target import registry
from cuda_codegen.numba_target.library import new_module
from cuda_codegen.numba_target.lowering import arrays
from cuda_codegen.numba_target.lowering.emit import BYTES, I16, I32, VOID, call, raise_if
from cuda_codegen.numba_target.registry import Call, method, rule

_CONSTRAINTS = {"i16": "h", "i32": "r", "i64": "l", "float": "f", "double": "d", str(BYTES): "l"}
_RETURNED_NONE = -2  # Numba's other status code for success

Body = Callable[[ir.IRBuilder, tuple[ir.Value, ...]], Any]


def _plain(kind: ir.Type) -> ir.Type:
    return BYTES if kind.is_pointer else kind


def _as(builder: ir.IRBuilder, value: ir.Value, kind: ir.Type) -> ir.Value:
    return value if value.type == kind else builder.bitcast(value, kind)


def _moved(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    """Foreign code may have made these 16 bits as a float: see `into_bits` in primitives/half.py."""
    if value.type != I16:
        return value
    move = ir.InlineAsm(ir.FunctionType(I16, [I16]), "mov.b16 $0, $1;", "=h,h")
    return builder.call(move, [value], attrs=("readnone", "nounwind"))


def _call_adapter(context: Any, builder: Any, result: ir.Type, args: Any, body: Body, **about: Any) -> Any:
    args = [_as(builder, arg, _plain(arg.type)) for arg in args]
    module = new_module()
    adapter = ir.Function(module, ir.FunctionType(result, [arg.type for arg in args]), "<adapter>")
    adapter.linkage = "linkonce_odr"
    adapter.attributes.add("alwaysinline")
    inside = ir.IRBuilder(adapter.append_basic_block())
    value = body(inside, adapter.args)
    inside.ret_void() if result == VOID else inside.ret(value)
    name = f"__foreign_{hashlib.sha256(str(module).encode()).hexdigest()[:16]}"
    text = str(module).replace('@"<adapter>"', f'@"{name}"', 1)
    context.active_code_library.needs.foreign[name] = {"module": text, **about}
    return call(builder, name, result, *args, attribute="readnone" if about.get("pure") else "convergent")


def _call_linked(declared: ExternalFunction, context: Any, builder: Any, signature: Any, values: Any) -> Any:
    context.active_code_library.needs.links += declared.link
    context.active_code_library.needs.cooperative |= declared.use_cooperative
    args = context.get_arg_packer(signature.args).as_arguments(builder, values)
    is_void, has_status = signature.return_type == types.none, declared.abi == "numba"
    returned = context.data_model_manager[signature.return_type].get_return_type()
    result = VOID if is_void else _plain(returned)
    if has_status:
        result = ir.LiteralStructType([I32] if is_void else [I32, result])

    def body(inside: ir.IRBuilder, given: tuple[ir.Value, ...]) -> Any:
        typed = [_as(inside, value, arg.type) for value, arg in zip(given, args, strict=True)]
        if not has_status:
            value = call(inside, declared.name, VOID if is_void else returned, *typed, attribute="convergent")
            return _moved(inside, _as(inside, value, result))
        slot = cgutils.alloca_once(inside, returned, zfill=True)
        status = call(inside, declared.name, I32, slot, *typed, attribute="convergent")
        value = [] if is_void else [_moved(inside, _as(inside, inside.load(slot), _plain(returned)))]
        return cgutils.make_anonymous_struct(inside, [status, *value])

    by_value = not any(kind.is_pointer for kind in (*(arg.type for arg in args), *[returned] * (not is_void)))
    about = {"symbol": declared.name, "abi": declared.abi, "by_value": by_value}
    value = _call_adapter(context, builder, result, args, body, **about)
    if has_status:
        status = builder.extract_value(value, 0)
        failed = builder.and_(*(builder.icmp_signed("!=", status, I32(code)) for code in (0, _RETURNED_NONE)))
        raise_if(context, builder, failed, RuntimeError, f"{declared.name} returned a status other than 0")
    if is_void:
        return context.get_dummy_value()
    value = builder.extract_value(value, 1) if has_status else value
    return context.get_returned_value(builder, signature.return_type, _as(builder, value, returned))


def _results(kind: Any) -> list[Any]:
    return list(kind) if isinstance(kind, types.BaseTuple) else [] if kind == types.none else [kind]


def _assembly(template: str, operands: int) -> str:
    """The template in LLVM's notation, as the text of a string constant."""

    def operand(match: re.Match[str]) -> str:
        if not match[1]:
            return {"$": "$$", "%%": "%"}[match[0]]
        if int(match[1]) >= operands:
            raise errors.TypingError(
                f"inline PTX names {match[0]}, but its signature has {operands} operands"
            )
        return f"${{{int(match[1])}}}"

    text = re.sub(r"\$|%%|%(\d+)", operand, re.sub(r"//.*", "", template))
    return "".join(f"\\{byte:02X}" for byte in text.encode())


def _call_ptx(declared: InlinePtx, context: Any, builder: Any, signature: Any, values: Any) -> Any:
    results = _results(signature.return_type)
    kinds = [_plain(context.get_value_type(kind)) for kind in (*results, *signature.args)]
    for kind, plain in zip((*results, *signature.args), kinds, strict=True):
        if str(plain) not in _CONSTRAINTS:
            raise errors.TypingError(f"inline PTX takes pointers and numbers of 16 to 64 bits, not {kind}")
    outputs = kinds[: len(results)]
    pure = bool(results) and BYTES not in kinds and purity.is_pure_template(declared.template)
    letters = ["=&" * (index < len(results)) + _CONSTRAINTS[str(kind)] for index, kind in enumerate(kinds)]
    result = ir.LiteralStructType(outputs) if len(outputs) > 1 else outputs[0] if outputs else VOID
    # A move makes ptxas forget that a float instruction wrote the register.
    moves = [
        f"\nmov.b{kind.width} %{i}, %{i};" for i, kind in enumerate(outputs) if isinstance(kind, ir.IntType)
    ]
    text = _assembly(declared.template + "".join(moves), len(kinds))

    def body(inside: ir.IRBuilder, given: tuple[ir.Value, ...]) -> Any:
        constraints = ",".join(letters if pure else [*letters, "~{memory}"])
        assembly = ir.InlineAsm(inside.function.ftype, text, constraints, side_effect=not pure)
        return inside.call(assembly, given, attrs=("readnone" if pure else "convergent", "nounwind"))

    value = _call_adapter(context, builder, result, values, body, symbol="", pure=pure)
    items = [builder.extract_value(value, i) for i in range(len(results))] if len(results) > 1 else [value]
    items = [_as(builder, v, context.get_value_type(kind)) for v, kind in zip(items, results, strict=False)]
    if isinstance(signature.return_type, types.BaseTuple):
        return context.make_tuple(builder, signature.return_type, items)
    return items[0] if items else context.get_dummy_value()


def _points_to(kind: Any) -> bool:
    return isinstance(kind, types.Array) and (kind.layout == "C" or (kind.layout == "F" and kind.ndim < 2))


def _accept(declared: Any, *given: Any) -> Call:
    """A contiguous array stands for a pointer to its first element."""
    from cuda_codegen.numba_target.descriptor import cuda_target

    signature, emit = declared.sig, _call_ptx if isinstance(declared, InlinePtx) else _call_linked
    if len(given) != len(signature.args):
        raise errors.TypingError(f"{declared.name} is declared with {len(signature.args)} arguments")
    taken = []
    for kind, wanted in zip(given, signature.args, strict=True):
        if _points_to(kind) and wanted in (types.CPointer(kind.dtype), types.voidptr):
            taken.append(kind)
        elif cuda_target.typing_context.can_convert(kind, wanted) is not None:
            taken.append(wanted)
        else:
            hint = "; only a C-contiguous array of that type" if isinstance(kind, types.Array) else ""
            raise errors.TypingError(f"{declared.name} takes {wanted}, not {kind}{hint}")

    def lower(context: Any, builder: Any, _: Any, args: Any) -> Any:
        values = [
            arg
            if kind == wanted
            else _as(builder, arrays.parts(builder, kind, arg).data, context.get_value_type(wanted))
            for arg, kind, wanted in zip(args, taken, signature.args, strict=True)
        ]
        return emit(declared, context, builder, signature, values)

    return Call(signature.return_type, tuple(taken), lower)


@functools.cache
def _function_type(declared: Any) -> Any:
    from cuda_codegen.numba_target.typing_context import Function

    rule(declared)(functools.partial(_accept, declared))
    return Function(templates.make_concrete_template(declared.name, declared, []))


registry.VALUE_TYPES |= dict.fromkeys((ExternalFunction, InlinePtx), _function_type)


@method(type(types.ffi), "from_buffer")
def _from_buffer(this: Any, *given: Any) -> Call | None:
    if this != types.ffi:
        return None
    if len(given) != 1 or not _points_to(given[0]):
        raise errors.TypingError(f"from_buffer() takes one C-contiguous array, not {given}")

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return arrays.parts(builder, given[0], args[1]).data

    return Call(types.CPointer(given[0].dtype), (this, *given), emit)


@registry.lowering.lower_constant(types.ffi)
def _ffi_constant(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    return context.get_dummy_value()
