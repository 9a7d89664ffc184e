"""Runs the passes, and for ordinary functions leaves out Numba's repeated analyses of liveness."""

from collections.abc import Callable
from typing import Any

from numba.core import (
    analysis,
    compiler_machinery,
    config,
    ir,
    postproc,
    transforms,
    typed_passes,
    untyped_passes,
)
from numba.core.compiler import StateDict
from numba.core.rewrites import rewrite_registry
from numba.misc.special import literal_unroll

from cuda_codegen.numba_target.typed import own_methods
from cuda_codegen.numba_target.untyped import closures, ssa, translation
from cuda_codegen.numba_target.untyped.inlining import Inliner, Inlining
from cuda_codegen.support import timing

Step = Callable[[Any], None]


def _is_elaborate(statement: Any) -> bool:
    if not isinstance(statement, ir.Assign):
        return isinstance(statement, ir.EnterWith)
    value = statement.value
    if isinstance(value, ir.Global | ir.FreeVar):
        return value.value is literal_unroll
    if isinstance(value, ir.Expr) and value.op == "getattr":
        return value.attr in ("literal_unroll", "append")
    return isinstance(value, ir.Yield) or getattr(value, "op", None) in ("make_function", "build_list")


def _join_back_edges(state: Any) -> None:
    state.func_ir.blocks = transforms.canonicalize_cfg(state.func_ir.blocks)


def _rewrite(state: Any) -> None:
    blocks = state.func_ir.blocks
    for kind in rewrite_registry.rewrites["before-inference"]:
        rewrite = kind(state)
        for label in list(blocks):
            while rewrite.match(state.func_ir, blocks[label], state.typemap, state.calltypes):
                blocks[label] = rewrite.apply()


def _nothing(state: Any) -> None:
    pass


def _translate(state: StateDict) -> None:
    state.func_ir = translation.translate(state.func_id, state.bc)


def _fold_ndim_and_len(state: StateDict) -> None:
    analysis.rewrite_semantic_constants(state.func_ir, own_methods.without_own_lengths(state.args))


_FOR_ALL: dict[type, Step] = {
    untyped_passes.TranslateByteCode: _translate,
    untyped_passes.RewriteSemanticConstants: _fold_ndim_and_len,
    untyped_passes.MakeFunctionToJitFunction: lambda state: closures.separate_inner_functions(state.func_ir),
    untyped_passes.InlineInlinables: _nothing,  # done with the inner functions
    untyped_passes.ReconstructSSA: ssa.enter,
    typed_passes.PreLowerStripPhis: ssa.leave,
}
# An ordinary function has no inner function, list, `with`, `yield` or unrolled loop.
_FOR_ORDINARY: dict[type, Step] = _FOR_ALL | {
    untyped_passes.IRProcessing: _join_back_edges,
    untyped_passes.WithLifting: _nothing,
    untyped_passes.GenericRewrites: _rewrite,
}
_STAGES = {"cuda_jit_type_inference": "typing", "cuda_jit_lowering": "lowering"}


class PassManager(compiler_machinery.PassManager):
    _replacements = _FOR_ALL

    def _runPass(self, index: int, given: Any, state: Any) -> None:
        if isinstance(given, untyped_passes.IRProcessing):
            statements = (statement for block in state.func_ir.blocks.values() for statement in block.body)
            self._replacements = (
                _FOR_ALL if config.DUMP_IR or any(map(_is_elaborate, statements)) else _FOR_ORDINARY
            )
        given.analysis = self._analysis
        with timing.stage(_STAGES.get(given.name(), "analysis")):
            if isinstance(given, untyped_passes.InlineClosureLikes):
                self._inline(state)
            else:
                self._replacements.get(type(given), given.run_pass)(state)

    def _inline(self, state: StateDict) -> None:
        # A pipeline that an extension runs by itself has no second attempt to fall back on.
        inlining = state.get("inlining") or Inlining(takes_optional=False)
        if Inliner(state.func_ir, inlining, bool(state.flags.fastmath)).run():
            self._replacements = _FOR_ALL
            postproc.PostProcessor(state.func_ir).run()
