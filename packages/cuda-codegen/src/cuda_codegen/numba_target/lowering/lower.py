"""Typed Numba IR to LLVM IR."""

import itertools
import re

from llvmlite.ir import Value
from numba.core import debuginfo, errors, ir, lowering, types

from cuda_codegen.numba_target import registry
from cuda_codegen.numba_target.adapter.allocation import CONTAINERS
from cuda_codegen.numba_target.compiled.library import Library
from cuda_codegen.numba_target.type_system import refined
from cuda_codegen.numba_target.typed.integer_calls import Redirected
from cuda_codegen.semantics.containers.allocation import NO_ALLOCATOR
from cuda_codegen.semantics.data import KindError

# What Numba's lowerings for the CPU call and no device has: its C helpers, Python, and some of LLVM.
_ALLOCATOR = re.compile(r"NRT_|numba_(list|dict|set)_")
_HOST_ONLY = re.compile(r"numba_|_?Py[A-Z_]|llvm\.(sin|cos|tan|exp\d*|log\d*|powi?|[su]m(in|ax)|abs)\.")
# The expressions that give a view of their operand, if they give an array at all.


def _require_on_device(name: str) -> None:
    if _ALLOCATOR.match(name):
        raise errors.TypingError(NO_ALLOCATOR)
    if _HOST_ONLY.match(name):
        raise errors.TypingError(f"Numba implements this with {name}, which exists only on the CPU")


def _is_own_attribute(owner: types.Type, name: str) -> bool:
    """Whether it is read from a refined value as it is. Any other attribute is the shown type's."""
    return name in getattr(owner, "fields", ()) or registry.attribute_call(owner, name) is not None


class LineTables(debuginfo.DIBuilder):
    """Source lines without variables, which leaves the optimiser free."""

    def mark_variable(self, *args: object, **kwargs: object) -> None:
        pass


class Lower(lowering.Lower):
    library: Library

    def lower_inst(self, inst: ir.Stmt) -> None:
        self.library.location = inst.loc
        if isinstance(inst, ir.Assign) and isinstance(inst.value, ir.Expr):
            self._note_float64(inst)
            if inst.value.op == "build_map" or isinstance(self.typeof(inst.target.name), CONTAINERS):
                raise errors.TypingError(NO_ALLOCATOR, loc=inst.loc)
        known = len(self.module.globals)
        try:
            super().lower_inst(inst)
            for name in itertools.islice(reversed(self.module.globals), len(self.module.globals) - known):
                _require_on_device(name)
        except errors.TypingError as error:
            if error.loc is None:
                raise errors.TypingError(error.msg, loc=inst.loc) from None
            raise
        except KindError as error:
            raise errors.TypingError(str(error), loc=inst.loc) from None
        except (NotImplementedError, errors.NumbaNotImplementedError, ImportError) as error:
            makes_array = isinstance(inst, ir.Assign) and isinstance(
                self.typeof(inst.target.name), types.Array
            )
            reason = NO_ALLOCATOR if makes_array else "kernels do not support this"
            raise errors.TypingError(f"{reason}\n{error}", loc=inst.loc) from error

    def lower_expr(self, resty: types.Type, expr: ir.Expr) -> Value:
        signature = self.fndesc.calltypes.get(expr)
        if isinstance(signature, Redirected):
            return self.context.cast(
                self.builder, self._redirected(expr, signature), signature.return_type, resty
            )
        if expr.op == "pair_first":
            item = self.typeof(expr.value.name).first_type
            return self.context.cast(self.builder, super().lower_expr(item, expr), item, resty)
        if expr.op == "getattr" and not isinstance(resty, types.BoundFunction):
            owner = self.typeof(expr.value.name)
            if refined.holds_refined(owner) and not _is_own_attribute(owner, expr.attr):
                return self._shown_attribute(resty, expr, refined.shown(owner))
        return super().lower_expr(resty, expr)

    def _redirected(self, expr: ir.Expr, signature: Redirected) -> Value:
        if signature.emit is None:
            result = self._lower_call_normal(signature.callee, expr, signature)
            return self.context.get_dummy_value() if result is None else result
        if expr.op == "call":
            values = self.fold_call_args(None, signature, list(expr.args), expr.vararg, ())
        else:
            operands = [expr.value] if expr.op == "unary" else [expr.lhs, expr.rhs]
            values = [self._cast_var(*pair) for pair in zip(operands, signature.args, strict=True)]
        return signature.emit(self.context, self.builder, signature, values)

    def _shown_attribute(self, resty: types.Type, expr: ir.Expr, owner: types.Type) -> Value:
        read = self.context.get_getattr(owner, expr.attr)
        value = read(self.context, self.builder, owner, self._cast_var(expr.value, owner), expr.attr)
        kind = self.context.typing_context.resolve_getattr(owner, expr.attr)
        return self.context.cast(self.builder, value, kind, resty)

    def post_lower(self) -> None:
        """Moves every slot to the entry block. Elsewhere it would grow the stack each time it is reached."""
        entry, *others = self.function.blocks
        for block in others:
            for slot in [i for i in block.instructions if i.opname == "alloca" and not i.operands]:
                block.instructions.remove(slot)
                entry.instructions.insert(0, slot)
                slot.parent = entry
        super().post_lower()

    def debug_print(self, msg: str) -> None:
        """Numba's tracing prints through the C library."""

    def _note_float64(self, assign: ir.Assign) -> None:
        if (
            assign.value.op not in ("binop", "inplace_binop")
            or self.typeof(assign.target.name) != types.float64
        ):
            return
        if any(self.typeof(operand.name) == types.float32 for operand in assign.value.list_vars()):
            place = f"{assign.loc.filename}:{assign.loc.line}"
            self.library.needs.notes.append(
                f"{place}: float32 is widened to float64 here; cast the other operand to float32"
            )
