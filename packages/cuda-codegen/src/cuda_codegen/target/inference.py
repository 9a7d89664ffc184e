"""Type inference, where it differs from Numba's."""

import contextlib
import functools
import math
import operator
from typing import Any

from numba.core import errors, ir, ir_utils, typeinfer, types
from numba.core.compiler_machinery import FunctionPass, register_pass

from cuda_codegen.diagnostics.constraints import Constraints
from cuda_codegen.language import local, selp, shared

_KEEP_UNSIGNED = {
    getattr(operator, prefix + name.rstrip("_") if prefix else name)
    for name in ("add", "sub", "mul", "floordiv", "mod", "pow", "and_", "or_", "xor")
    for prefix in ("", "i")
}


_GROWING = {getattr(operator, prefix + name) for name in ("mul", "lshift", "pow") for prefix in ("", "i")}
_UNKNOWN = object()
_FOLDED_FUNCTIONS = (abs, int, len, max, min, round, math.ceil, math.floor, math.log2, math.sqrt)


class Constants:
    """The values of a function's variables that constants alone determine."""

    def __init__(self, func_ir: Any) -> None:
        self._func_ir = func_ir
        self._known: dict[str, Any] = {}

    def __call__(self, variable: Any) -> Any:
        """Raises GuardException for any other variable."""
        if variable.name not in self._known:
            self._known[variable.name] = _UNKNOWN
            failures = AttributeError, ArithmeticError, LookupError, TypeError, ValueError, RecursionError
            with contextlib.suppress(*failures):
                self._known[variable.name] = self._evaluate(ir_utils.get_definition(self._func_ir, variable))
        ir_utils.require(self._known[variable.name] is not _UNKNOWN)
        return self._known[variable.name]

    def _evaluate(self, definition: Any) -> Any:
        match definition:
            case ir.Const() | ir.Global() | ir.FreeVar():
                return definition.value
            case ir.Expr(op="build_tuple"):
                return tuple(map(self, definition.items))
            case ir.Expr(op="getattr"):
                return getattr(self(definition.value), definition.attr)
            case ir.Expr(op="exhaust_iter"):
                return self(definition.value)
            case ir.Expr(op="static_getitem"):
                return self(definition.value)[definition.index]
            case ir.Expr(op="unary"):
                return definition.fn(self(definition.value))
            case ir.Expr(op="binop"):
                return definition.fn(self(definition.lhs), self(definition.rhs))
            case ir.Expr(op="inplace_binop"):
                return definition.immutable_fn(self(definition.lhs), self(definition.rhs))
            case ir.Expr(op="call", vararg=None) if not definition.kws:
                callee = self(definition.func)
                if any(callee is known for known in _FOLDED_FUNCTIONS):
                    return callee(*map(self, definition.args))
        return _UNKNOWN


@register_pass(mutates_CFG=False, analysis_only=False)
class FoldShapes(FunctionPass):
    """Makes a literal of a shared or local array's shape, such as `(TILE + 2, config.WIDTH)`."""

    _name = "cuda_jit_fold_shapes"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        constants = Constants(state.func_ir)
        for block in state.func_ir.blocks.values():
            calls = [s for s in block.find_insts(ir.Assign) if getattr(s.value, "op", None) == "call"]
            for statement in calls:
                ir_utils.guard(self._fold, state.func_ir, constants, block, statement)
        return True

    @staticmethod
    def _fold(func_ir: Any, constants: Constants, block: Any, statement: Any) -> None:
        call = statement.value
        callee = constants(call.func)
        ir_utils.require(callee is shared.array or callee is local.array)
        keywords = dict(call.kws)
        ir_utils.require(call.args or "shape" in keywords)
        given = constants(call.args[0] if call.args else keywords["shape"])
        extents = given if isinstance(given, tuple) else (given,)
        ir_utils.require(
            all(hasattr(extent, "__index__") and not hasattr(extent, "__len__") for extent in extents)
        )
        shape = ir.Global("shape", tuple(map(int, extents)), call.loc)
        variable = block.scope.make_temp(call.loc)
        block.body.insert(
            next(i for i, s in enumerate(block.body) if s is statement), ir.Assign(shape, variable, call.loc)
        )
        func_ir._definitions[variable.name] = [shape]
        if call.args:
            call.args = [variable, *call.args[1:]]
        else:
            call.kws = list((keywords | {"shape": variable}).items())


class _WithConstant(typeinfer.IntrinsicCallConstraint):
    """A binary operator on a constant that is not negative: a uint64 stays one, as in NumPy."""

    variable: Any

    def resolve(self, inferer: Any, typevars: Any, fnty: Any) -> None:
        if not inferer.needs_64_bits(self.variable, self.func in (operator.sub, operator.isub)):
            return super().resolve(inferer, typevars, fnty)  # type: ignore[no-any-return]
        self.signature = inferer.resolve_call(fnty, (types.uint64, types.uint64), {})
        inferer.add_type(self.target, self.signature.return_type, loc=self.loc)


class _Inferer(typeinfer.TypeInferer):
    @functools.cached_property
    def _constants(self) -> Constants:
        return Constants(self.func_ir)

    @functools.cached_property
    def _full_width(self) -> set[tuple[str, bool]]:
        return set()

    def needs_64_bits(self, variable: Any, subtracting: bool) -> bool:
        """Whether this is a uint64 by the program's choice, and not a sum of narrower integers.

        Numba widens those to uint64, and programs rely on `pixel + pixel - 128` being signed.
        """
        pending, seen = [variable.name], set()
        while pending:
            name = pending.pop()
            if name in seen or self.typevars[name].type != types.uint64:
                continue
            seen.add(name)
            sources = [
                self._sources(each, subtracting) for each in self.func_ir._definitions.get(name, [None])
            ]
            if None in sources or (name, subtracting) in self._full_width:
                self._full_width.add((variable.name, subtracting))
                return True
            pending += [each.name for found in sources for each in found or () if isinstance(each, ir.Var)]
        return False

    def _sources(self, definition: Any, subtracting: bool) -> list[Any] | None:
        """The variables whose width a definition passes on; None if it can fill 64 bits by itself."""
        match definition:
            case ir.Var():
                return [definition]
            case ir.Expr(op="phi"):
                return list(definition.incoming_values)
            case ir.Expr(op="binop" | "inplace_binop"):
                operands = [definition.lhs, definition.rhs]
                widths = [getattr(self.typevars[each.name].type, "bitwidth", 0) for each in operands]
                return (
                    None if definition.fn in _GROWING and min(widths) >= 32 and not subtracting else operands
                )
            case ir.Expr(op="call") if not definition.vararg and self._passes_width_on(
                definition, subtracting
            ):
                return list(definition.args)
            case ir.Expr(op="pair_first") if subtracting:
                pair = ir_utils.get_definition(self.func_ir, definition.value)
                return (
                    [] if isinstance(self.typevars[pair.value.name].type, types.RangeIteratorType) else None
                )
        return None

    def _passes_width_on(self, call: Any, subtracting: bool) -> bool:
        callee = self.typevars[call.func.name].type
        if isinstance(callee, types.Dispatcher):  # it may return a sum of pixels, unless it has wider data
            elements = (getattr(self.typevars[each.name].type, "dtype", None) for each in call.args)
            return subtracting and not any(isinstance(e, types.Record) or e == types.uint64 for e in elements)
        return getattr(callee, "typing_key", None) in (abs, int, max, min, round, selp)

    def typeof_intrinsic_call(self, inst: Any, target: Any, func: Any, *args: Any) -> None:
        if func in _KEEP_UNSIGNED:
            for constant, variable in (args, args[::-1]):
                value = ir_utils.guard(self._constants, constant)
                if type(value) is int and value >= 0:
                    constraint = _WithConstant(target.name, func, args, kws=(), vararg=None, loc=inst.loc)
                    constraint.variable = variable
                    self.constraints.append(constraint)
                    self.calls.append((inst.value, constraint))
                    return
        super().typeof_intrinsic_call(inst, target, func, *args)


def _refuse_returning_local_arrays(func_ir: Any, typemap: Any) -> None:
    def holds_memory(kind: Any) -> bool:
        if isinstance(kind, types.BaseTuple):
            return any(map(holds_memory, kind))
        if isinstance(kind, types.Optional | types.BoundFunction):
            return holds_memory(kind.type if isinstance(kind, types.Optional) else kind.this)
        return isinstance(kind, types.Array | types.Record)

    for block in func_ir.blocks.values():
        pending, seen = [end.value for end in block.body[-1:] if isinstance(end, ir.Return)], set()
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

    def run_pass(self, state: Any) -> bool:
        func_ir = state.func_ir
        warnings = errors.WarningsFixer(errors.NumbaWarning)
        inferer = _Inferer(state.typingctx, func_ir, warnings)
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
