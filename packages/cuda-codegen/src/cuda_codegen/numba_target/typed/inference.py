"""Type inference, where it differs from Numba's."""

import functools
import operator
from collections.abc import Callable, Mapping

import numpy as np
from numba.core import errors, ir, ir_utils, typeinfer, types, typing
from numba.core.compiler import StateDict
from numba.core.compiler_machinery import FunctionPass, register_pass

from cuda_codegen.language import local, shared
from cuda_codegen.numba_target.type_system import refined
from cuda_codegen.numba_target.typed import callees, integer_calls
from cuda_codegen.numba_target.typed.constraints import Constraints
from cuda_codegen.numba_target.untyped.constants import Constants, Shapes
from cuda_codegen.semantics import ranges


@register_pass(mutates_CFG=False, analysis_only=False)
class FoldShapes(FunctionPass):
    """Makes a literal of a shared or local array's shape, such as `(TILE + 2, config.WIDTH)`."""

    _name = "cuda_jit_fold_shapes"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: StateDict) -> bool:
        constants = Shapes(state.func_ir)
        for block in state.func_ir.blocks.values():
            calls = [s for s in block.find_insts(ir.Assign) if getattr(s.value, "op", None) == "call"]
            for statement in calls:
                ir_utils.guard(self._fold, state.func_ir, constants, block, statement)
        return True

    @staticmethod
    def _fold(func_ir: ir.FunctionIR, constants: Shapes, block: ir.Block, statement: ir.Assign) -> None:
        call = statement.value
        callee = constants(call.func)
        ir_utils.require(callee is shared.array or callee is local.array)
        keywords = dict(call.kws)
        ir_utils.require(call.args or "shape" in keywords)
        extents = constants.extents(call.args[0] if call.args else keywords["shape"])
        shape = ir.Global("shape", extents, call.loc)
        variable = block.scope.make_temp(call.loc)
        block.body.insert(
            next(i for i, s in enumerate(block.body) if s is statement), ir.Assign(shape, variable, call.loc)
        )
        func_ir._definitions[variable.name] = [shape]
        if call.args:
            call.args = [variable, *call.args[1:]]
        else:
            call.kws = list((keywords | {"shape": variable}).items())


class _Operator(typeinfer.IntrinsicCallConstraint):
    """Knows a constant by its definition: a variable that starts at 0 has a literal's type for one round."""

    def resolve(self, inferer: "_Inferer", typevars: typeinfer.TypeVarMap, fnty: types.Type) -> None:
        kinds = [typevars[operand.name].type for operand in self.args]
        signature = integer_calls.of_operator(self.func, kinds, lambda: inferer.constants_of(self.args))
        if signature is None:
            super().resolve(inferer, typevars, fnty)
        else:
            self.signature = signature
            inferer.add_type(self.target, signature.return_type, loc=self.loc)


class _LoopItem(typeinfer.PairFirstConstraint):
    iterator: ir.Var

    def __call__(self, inferer: "_Inferer") -> None:
        if inferer.typevars[self.iterator.name].type == types.unsigned_range_iter64_type:
            inferer.add_type(self.target, refined.Refined(ranges.UNSIGNED_ITEM), loc=self.loc)
        else:
            super().__call__(inferer)


class _Inferer(typeinfer.TypeInferer):
    """With `for_caller`, the result may be a refined integer."""

    def __init__(
        self,
        context: typing.BaseContext,
        func_ir: ir.FunctionIR,
        warnings: errors.WarningsFixer,
        for_caller: bool,
    ) -> None:
        super().__init__(context, func_ir, warnings)
        self._for_caller = for_caller
        self._joiner = refined.Joiner(context)
        self.typevars.set_context(self._joiner)

    def copy(self, skip_recursion: bool = False) -> "_Inferer":
        clone = _Inferer(self.context, self.func_ir, self.warnings, self._for_caller)
        clone.arg_names, clone._skip_recursion = self.arg_names.copy(), skip_recursion
        for name, variable in self.typevars.items():
            if variable.defined and not variable.locked:
                clone.typevars[name].add_type(variable.type, loc=variable.define_loc)
        return clone

    @functools.cached_property
    def _constants(self) -> Constants:
        """By Python's arithmetic, in which `(1 << BITS) - 1` is a mask and never -1."""
        return Constants(self.func_ir, np.errstate(all="ignore")(operator.call))

    def constants_of(self, variables: list[ir.Var]) -> list[int | None]:
        values = [ir_utils.guard(self._constants, variable) for variable in variables]
        return [value if type(value) is int else None for value in values]

    def typeof_intrinsic_call(
        self, inst: ir.Assign, target: ir.Var, func: Callable[..., object] | str, *args: ir.Var
    ) -> None:
        constraint = _Operator(target.name, func, args, kws=(), vararg=None, loc=inst.loc)
        self.constraints.append(constraint)
        self.calls.append((inst.value, constraint))

    def typeof_expr(self, inst: ir.Assign, target: ir.Var, expr: ir.Expr) -> None:
        step = expr.op == "pair_first" and ir_utils.guard(ir_utils.get_definition, self.func_ir, expr.value)
        if getattr(step, "op", None) == "iternext":
            constraint = _LoopItem(target.name, pair=expr.value, loc=expr.loc)
            constraint.iterator = step.value
            self.constraints.append(constraint)
        else:
            super().typeof_expr(inst, target, expr)

    def resolve_call(
        self, fnty: types.Type, pos_args: tuple[types.Type, ...], kw_args: dict[str, types.Type]
    ) -> typing.Signature | None:
        if isinstance(fnty, types.RecursiveCall) and not self._skip_recursion:
            return callees.recursive_call(self.context, fnty, pos_args, kw_args)
        if callees.infers_types(fnty):
            return callees.call(self.context, fnty, pos_args, kw_args)
        signature = integer_calls.of_call(self.context, fnty, pos_args, kw_args)
        return callees.overload_call(self.context, fnty, pos_args, kw_args, signature) or signature

    def _unify_return_types(self, rettypes: set[types.Type]) -> types.Type:
        joined = self._joiner.unify_types(*rettypes) if rettypes else None
        if joined is None or not refined.holds_refined(joined):
            return super()._unify_return_types(rettypes)
        return refined.passed(joined) if self._for_caller else refined.shown(joined)

    def return_types_from_partial(self) -> types.Type | None:
        """For a recursive call. Unlike Numba's, it joins literals as they are, as the final result does."""
        clone = self.copy(skip_recursion=True)
        clone.build_constraint()
        clone.propagate(raise_errors=False)
        returned = (clone.typevars[variable.name] for variable in clone._get_return_vars())
        kinds = {variable.type for variable in returned if variable.defined}
        return types.unliteral(clone._unify_return_types(kinds)) if kinds else None


def _refuse_returning_local_arrays(func_ir: ir.FunctionIR, typemap: Mapping[str, types.Type]) -> None:
    def holds_memory(kind: types.Type | None) -> bool:
        if isinstance(kind, types.BaseTuple):
            return any(map(holds_memory, kind))
        if isinstance(kind, types.Optional | types.BoundFunction):
            return holds_memory(kind.type if isinstance(kind, types.Optional) else kind.this)
        return isinstance(kind, types.Array | types.Record)

    for block in func_ir.blocks.values():
        pending = [end.value for end in block.body[-1:] if isinstance(end, ir.Return)]
        seen = set()
        while pending:
            name = pending.pop().name
            if name in seen or not holds_memory(typemap.get(name)):
                continue
            seen.add(name)
            for definition in func_ir._definitions.get(name, ()):
                if getattr(definition, "op", None) != "call":
                    pending += definition.list_vars() if isinstance(definition, ir.Expr) else []
                    pending += [definition] if isinstance(definition, ir.Var) else []
                elif getattr(typemap[definition.func.name], "typing_key", None) is local.array:
                    raise errors.TypingError(
                        "a local array ends with its function, which cannot return it: pass it in as an "
                        'argument, return a tuple of numbers, or use inline="always"',
                        loc=block.terminator.loc,
                    )
                else:
                    pending.append(definition.func)


@register_pass(mutates_CFG=True, analysis_only=False)
class TypeInference(FunctionPass):
    """Unlike Numba's pass, it lets a function return a view or a shared array."""

    _name = "cuda_jit_type_inference"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: StateDict) -> bool:
        func_ir = state.func_ir
        warnings = errors.WarningsFixer(errors.NumbaWarning)
        inferer = _Inferer(
            state.typingctx, func_ir, warnings, callees.is_for_caller(func_ir.func_id.func, state.args)
        )
        inferer.constraints = Constraints()
        with (
            state.typingctx.callstack.register(state.targetctx.target, inferer, func_ir.func_id, state.args),
            warnings,
        ):
            for index, (name, kind) in enumerate(zip(func_ir.arg_names, state.args, strict=True)):
                inferer.seed_argument(name, index, kind)
            if state.return_type is not None:
                inferer.seed_return(state.return_type)
            for name, kind in state.locals.items():
                inferer.seed_type(name, kind)
            inferer.build_constraint()
            inferer.propagate()
            state.typemap, state.return_type, state.calltypes = inferer.unify()
        _refuse_returning_local_arrays(func_ir, state.typemap)
        return True
