"""Has Numba compile one call for our front end: of an `@overload`, an `@intrinsic` or code with no source.

    y = clip(x, high=n)    ->    lambda a0, a1: function(a0, high=a1)

The result is a flat function that takes and returns parts, which passes/flatten.py splices in. If it can
raise an exception, it returns a status first, and a structured function around it raises that.
"""

from collections.abc import Sequence
from types import FunctionType

from llvmlite import ir
from numba.core import callconv, errors, types
from numba.core.compiler_lock import global_compiler_lock

from cuda_codegen.backends.gpu.render import needs_typed_pointers
from cuda_codegen.frontend.errors import Declined
from cuda_codegen.frontend.translation import Translation, call_function, parameters_for, unique_name
from cuda_codegen.ir.module import Function, result_type
from cuda_codegen.ir.ops import Op, Slot, operands_of
from cuda_codegen.ir.types import I32, PTR, VOID, Row, Struct
from cuda_codegen.ir.values import Value, integer
from cuda_codegen.numba_target import registry
from cuda_codegen.numba_target.adapter.kinds import numba_type, parts_of, value_of
from cuda_codegen.numba_target.adapter.replay import llvm_type
from cuda_codegen.numba_target.calls_from_ours import own_kind
from cuda_codegen.numba_target.compiled import link
from cuda_codegen.numba_target.compiled.function import Compiled
from cuda_codegen.numba_target.compiled.library import Library
from cuda_codegen.numba_target.descriptor import cuda_target
from cuda_codegen.numba_target.dispatcher import Dispatcher
from cuda_codegen.numba_target.passes import PassManager
from cuda_codegen.numba_target.pipeline import CUDACompiler
from cuda_codegen.options import Options
from cuda_codegen.semantics.code import Code, Needs
from cuda_codegen.semantics.data import Kind, KindError, Static
from cuda_codegen.semantics.elements import Element
from cuda_codegen.source.function import LiveSource, Source
from cuda_codegen.support.graphs import reached

_ENTRY = "single_call"
# Numba looks for these in the caller: `isinstance` drops a branch, and `literal_unroll` copies a loop.
_PART_OF_THE_CALLER = ("builtins", "numba.misc.special", "cuda_codegen.language")


class _WithPythonsErrors(CUDACompiler):
    """As under `debug=True`, but with no debug information: the caller that we write has no source."""

    def define_pipelines(self) -> list[PassManager]:
        self.state.targetctx = self.state.targetctx.subtarget(
            error_model=callconv.create_error_model("python", self.state.targetctx)
        )
        return super().define_pipelines()


def _is_captured(kind: Kind) -> bool:
    """Numba finds the type of such an argument from its value."""
    return isinstance(kind, Static) and not isinstance(kind.value, Element)


def _caller(function: object, arguments: Sequence[Kind], keywords: Sequence[str], code: Code) -> FunctionType:
    """It has the place of the user's call, for the sake of exceptions and reports."""
    named = {f"a{index}": kind for index, kind in enumerate(arguments)}
    scope = {
        name: kind.value for name, kind in named.items() if isinstance(kind, Static) and _is_captured(kind)
    }
    parameters = ", ".join(name for name in named if name not in scope)
    prefixes = [""] * (len(arguments) - len(keywords)) + [f"{keyword}=" for keyword in keywords]
    given = ", ".join(map(str.__add__, prefixes, named))
    made: FunctionType = eval(
        f"lambda {parameters}: function({given})", scope | {"function": function, "__name__": _ENTRY}
    )
    made.__name__ = made.__qualname__ = code.place.function
    made.__code__ = made.__code__.replace(
        co_filename=code.place.file, co_firstlineno=code.place.line, co_name=code.place.function
    )
    return made


def _entry(compiled: Compiled, arguments: Sequence[Kind], result: Kind, raises: bool) -> Library:
    context, fndesc, library = cuda_target.target_context, compiled.fndesc, Library(_ENTRY)
    library.add_linking_library(compiled.library)
    returned = llvm_type(result_type([I32, *result.part_types()] if raises else result.part_types()))
    inputs = [llvm_type(part) for kind in arguments for part in kind.part_types()]
    function = ir.Function(library.module, ir.FunctionType(returned, inputs), _ENTRY)
    builder, parts = ir.IRBuilder(function.append_basic_block()), iter(function.args)
    values = [value_of(kind, context, builder, parts) for kind in arguments if not _is_captured(kind)]
    callee = context.declare_function(library.module, fndesc)
    status, value = context.call_conv.call_function(builder, callee, fndesc.restype, fndesc.argtypes, values)
    results = list(parts_of(result, context, builder, value))
    if raises:
        results.insert(0, builder.select(status.is_error, status.code, status.code.type(0)))
    if len(results) > 1:
        whole = returned(ir.Undefined)
        for index, part in enumerate(results):
            whole = builder.insert_value(whole, part, index)
        builder.ret(whole)
    elif results:
        builder.ret(results[0])
    else:
        builder.ret_void()
    return library


def _raising(flat: Translation, code: Code) -> Translation:
    """Calls the function, and raises the status that it returns."""
    inner, parameters = Code(code.place), parameters_for(flat.arguments)
    status, *results = call_function(inner, flat.function, parameters)
    with inner.when(inner.compare("ne", status, integer(I32, 0))):
        inner.append(Op("raise", VOID, [status]))
    inner.append(Op("return", VOID, results))
    returned = result_type(flat.result.part_types())
    function = Function(unique_name("raising"), returned, parameters, [inner.block], structured=True)
    return Translation(function, flat.arguments, flat.result, Needs(), [flat])


def _compiled(function: object, arguments: Sequence[Kind], keywords: Sequence[str], code: Code) -> Compiled:
    pipeline = _WithPythonsErrors if code.debug else None
    options = Options(fastmath=code.fastmath, check=code.checks is not None, pipeline_class=pipeline)
    caller = Dispatcher(LiveSource(_caller(function, arguments, keywords, code), options))
    given: list[types.Type] = [numba_type(kind) for kind in arguments if not _is_captured(kind)]
    try:
        return caller._for_callers.compile(tuple(given))
    except Exception as error:  # Numba's front end meets it again, and explains it at the user's line
        reason = "cannot compile this call" if isinstance(error, errors.NumbaError) else f"raised {error!r}"
        raise KindError(f"Numba {reason}") from error


def _may_return_local_array(function: Function) -> bool:
    """Its memory would end with the call, where in Numba's front end it may be the caller's."""

    def pointers_in(value: Value) -> list[Value]:
        return [
            each for each in operands_of(value) if each.type is PTR or isinstance(each.type, Struct | Row)
        ]

    returns: list[Value] = [op for op in function.ops() if op.code == "return"]
    return any(isinstance(value, Slot) for value in reached(returns, pointers_in))


def _adopt_sites(own: Needs, code: Code) -> None:
    """A report is to name the user's array, and the statement that holds the call."""
    if code.checks:
        array = code.needs.sites[code.checks.site()]["array"]
        own.sites = {number: site | {"array": site["array"] and array} for number, site in own.sites.items()}
        code.needs.sites |= own.sites


@global_compiler_lock
def translate_call(
    function: object, arguments: Sequence[Kind], keywords: Sequence[str], code: Code
) -> tuple[Translation, bool]:
    """Also says whether the translation can serve calls in other places. Raises KindError or Declined."""
    named = function.function if isinstance(function, Source) else function
    name = str(getattr(named, "__name__", named))
    home = str(getattr(function, "__module__", ""))
    cuda_target.typing_context.refresh()
    if home.startswith(_PART_OF_THE_CALLER) or any(function is ruled for ruled in registry.RULES):
        raise Declined(f"only Numba's front end has {name}")
    compiled = _compiled(function, arguments, keywords, code)
    own, result = compiled.library.needs, own_kind(compiled.signature.return_type)
    _adopt_sites(own, code)
    libraries, needs = list(compiled.library.closure()), Needs()
    for library in libraries:
        needs.add(library.needs)
    if any(array["space"] == "shared" for array in needs.memory.values()):
        # It may belong to a device function of which our front end makes a second copy.
        raise Declined(f"Numba compiles {name}, which has a shared array")
    entry = _entry(compiled, arguments, result, raises=bool(needs.exceptions))
    module = link.flat_module([*libraries, entry], _ENTRY, _ENTRY)
    if len(module.functions) > 1 or module.definitions or needs_typed_pointers(module):
        raise Declined(f"Numba compiles {name}, which is recursive or very large, or has LLVM IR of its own")
    if _may_return_local_array(module.entry):
        raise Declined(f"Numba compiles {name}, which may return a local array")
    module.entry.name = unique_name(name)
    warnings = [warning for library in libraries for warning in library.warnings]
    flat = Translation(module.entry, arguments, result, needs, warnings=warnings)
    is_tied_to_its_place = own.exceptions or own.sites or own.notes
    return _raising(flat, code) if needs.exceptions else flat, not is_tied_to_its_place
