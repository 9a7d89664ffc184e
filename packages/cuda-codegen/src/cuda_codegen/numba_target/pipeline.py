"""The passes from bytecode to a Library."""

import contextlib
import warnings
import weakref
from collections.abc import Callable, Iterator
from typing import Any

from numba.core import compiler, errors, funcdesc, ir_utils, target_extension, typed_passes, typing
from numba.core.compiler_lock import global_compiler_lock
from numba.core.compiler_machinery import AnalysisPass, LoweringPass, register_pass

from cuda_codegen.numba_target import numba_settings
from cuda_codegen.numba_target.adapter.origins import with_origins
from cuda_codegen.numba_target.compiled.function import Compiled
from cuda_codegen.numba_target.compiled.library import Library
from cuda_codegen.numba_target.descriptor import NAME, cuda_target, load_library
from cuda_codegen.numba_target.lowering import marking
from cuda_codegen.numba_target.lowering.debugging import DebugLower, FullDebugInfo
from cuda_codegen.numba_target.lowering.lower import LineTables, Lower
from cuda_codegen.numba_target.passes import PassManager
from cuda_codegen.numba_target.rewrites import ExtensionRewrites
from cuda_codegen.numba_target.typed import alignment, binding, own_methods
from cuda_codegen.numba_target.typed.inference import FoldShapes, TypeInference
from cuda_codegen.numba_target.untyped.inlining import Inlining
from cuda_codegen.options import Options
from cuda_codegen.support import timing

_by_library: "weakref.WeakValueDictionary[Library, Compiled]" = weakref.WeakValueDictionary()


@register_pass(mutates_CFG=False, analysis_only=True)
class Refusals(AnalysisPass):
    """What has types, but would not do what it does in Python."""

    _name = "cuda_jit_refusals"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: compiler.StateDict) -> bool:
        own_methods.refuse_own_methods(state.func_ir, state.typemap)
        alignment.refuse_aligned_views(state.func_ir, state.typemap)
        return False


@register_pass(mutates_CFG=False, analysis_only=True)
class Legalization(AnalysisPass):
    """Nothing is reference-counted, so unlike Numba's pass this inserts no `del`."""

    _name = "cuda_jit_legalization"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        ir_utils.enforce_no_phis(state.func_ir)
        if state.func_ir.is_generator:
            raise errors.UnsupportedError("kernels and device functions cannot yield", loc=state.func_ir.loc)
        return False


@register_pass(mutates_CFG=True, analysis_only=False)
class Lowering(LoweringPass):
    _name = "cuda_jit_lowering"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        has_variables = state.flags.debuginfo and not state.flags.dbg_directives_only
        context = state.targetctx.subtarget(DIBuilder=FullDebugInfo if has_variables else LineTables)
        binding.prepare_calls(state.calltypes)
        state.library = Library(state.func_id.func_qualname)
        state.fndesc = funcdesc.PythonFunctionDescriptor.from_specialized_function(
            *(state.func_ir, state.typemap, state.return_type, state.calltypes),
            mangler=context.mangler,
            inline=False,
            noalias=False,
            abi_tags=(),
        )
        with context.push_code_library(state.library):
            kind = with_origins(marking.lowering_class(DebugLower if has_variables else Lower))
            lower = kind(context, state.library, state.fndesc, state.func_ir, metadata=state.metadata)
            lower.lower()
        alignment.assume_no_alignment(lower.function, state.typemap)
        lower.function.linkage = "linkonce_odr"
        return True


@register_pass(mutates_CFG=False, analysis_only=True)
class Backend(LoweringPass):
    _name = "cuda_jit_backend"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        signature = typing.signature(state.return_type, *state.args)
        state.cr = Compiled(signature, state.fndesc, state.library, state.func_ir)
        state.cr.callees = [_by_library[each] for each in state.library.callees if each in _by_library]
        _by_library[state.library] = state.cr
        return True


class CUDACompiler(compiler.CompilerBase):
    """The pipeline. To add a pass, subclass it and give the subclass as `pipeline_class`."""

    def define_pipelines(self) -> list[Any]:
        if identity := self.state.func_id:
            # A recursive call and the definition must agree on this, for a function from `exec` too.
            identity.modname = identity.func.__module__ or identity.modname
        passes = PassManager("cuda")
        passes.passes.extend(compiler.DefaultPassBuilder.define_untyped_pipeline(self.state).passes)
        passes.add_pass(FoldShapes, "fold constant shapes")
        passes.add_pass(TypeInference, "nopython frontend")
        passes.add_pass(Refusals, "refuse what would differ from Python")
        passes.add_pass(typed_passes.PreLowerStripPhis, "remove phi nodes")
        passes.add_pass(ExtensionRewrites, "extensions' rewrites")
        passes.add_pass(typed_passes.InlineOverloads, "inline overloads")
        passes.add_pass(Legalization, "legalise IR")
        passes.add_pass(Lowering, "native lowering")
        passes.add_pass(Backend, "package the result")
        passes.finalize()
        return [passes]


def _flags(options: Options) -> Any:
    flags = compiler.Flags()
    flags.debuginfo = options.debug or options.lineinfo
    flags.dbg_directives_only = options.lineinfo and not options.debug
    flags.error_model = "python" if options.debug else "numpy"
    flags.fastmath = options.fastmath
    return flags


@contextlib.contextmanager
def _own_warnings() -> Iterator[list[dict[str, Any]]]:
    """Gives Numba's warnings as data, whatever the filters are now, so that a cache hit can repeat them."""
    kept: list[dict[str, Any]] = []
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", errors.NumbaWarning)
            # Numba gives this for any tuple of functions, though we make no pointers of them.
            warnings.filterwarnings(
                "ignore", ".*First-class function", errors.NumbaExperimentalFeatureWarning
            )
            yield kept
    finally:
        for each in caught:
            warnings.warn_explicit(each.message, each.category, each.filename, each.lineno)
    for each in caught:
        if issubclass(each.category, errors.NumbaWarning):
            base = next(base for base in each.category.__mro__ if base.__module__ == "builtins")
            names = {"category": each.category.__name__, "base": base.__name__}
            kept.append({"message": str(each.message), "file": each.filename, "line": each.lineno, **names})


@global_compiler_lock
def compile_function(
    function: Callable[..., Any], args: Any, return_type: Any, options: Options, locals: Any = None
) -> Compiled:
    if options.pipeline_class and not issubclass(options.pipeline_class, CUDACompiler):
        raise TypeError(f"pipeline_class must be a subclass of CUDACompiler, not {options.pipeline_class}")

    def run_passes(inlining: Inlining) -> Compiled:
        with timing.stage("set-up"):
            contexts = cuda_target.typing_context, cuda_target.target_context
            kind = options.pipeline_class or CUDACompiler
            pipeline = kind(*contexts, None, tuple(args), return_type, _flags(options), locals or {})
            pipeline.state.inlining = inlining
        with _own_warnings() as given, marking.compiling(options.check):
            compiled: Compiled = pipeline.compile_extra(function)
        compiled.options, compiled.library.warnings = options, given
        compiled.library.needs.links += (*options.link, *inlining.links)
        compiled.library.needs.ignored_options += options.only_ours
        return compiled

    def attempt() -> Compiled:
        """Some callees with `inline=True` compile only as calls, and a call explains a mistake better."""
        inlining = Inlining(takes_optional=True)
        try:
            return run_passes(inlining)
        except (errors.NumbaError, errors.UnsupportedBytecodeError):
            if not inlining.took_optional:
                raise
        return run_passes(Inlining(takes_optional=False))

    numba_settings.used.add(numba_settings.current())
    with target_extension.target_override(NAME):
        try:
            return attempt()
        except (
            errors.TypingError,
            errors.LoweringError,
            NotImplementedError,
            errors.NumbaNotImplementedError,
        ):
            if cuda_target.typing_context.callstack or not load_library():
                raise
        return attempt()
