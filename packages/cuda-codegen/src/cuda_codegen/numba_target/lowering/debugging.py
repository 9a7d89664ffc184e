"""Lowering for `debug=True`: what a debugger needs in order to show Python's variables."""

import functools
from collections import defaultdict
from typing import Any

from llvmlite import ir
from numba.core import cgutils, debuginfo, types

from cuda_codegen.numba_target.compiled.symbols import without_addresses
from cuda_codegen.numba_target.lowering.lower import LineTables, Lower


class FullDebugInfo(LineTables):
    """Describes only the variables that DebugLower names, and not Numba's numbered versions of them."""

    def describe(
        self, builder: Any, slot: Any, name: str, kind: Any, line: int, position: int | None
    ) -> None:
        model, stored = self.cgctx.data_model_manager[kind], slot.type.pointee
        size = self.cgctx.get_abi_sizeof(stored)
        debuginfo.DIBuilder.mark_variable(self, builder, slot, name, stored, size, line, model, position)

    def _var_type(self, lltype: Any, size: int, datamodel: Any = None) -> Any:
        if not isinstance(getattr(datamodel, "fe_type", None), types.Boolean):
            return super()._var_type(lltype, size, datamodel)
        fields = {"name": "bool", "size": 8, "encoding": ir.DIToken("DW_ATE_boolean")}
        return self.module.add_debug_info("DIBasicType", fields)


class _VolatileStore(ir.StoreInstr):
    """Keeps a slot in memory. In a register, a variable that is never read again has no value to show."""

    def descr(self, buf: list[str]) -> None:
        super().descr(buf)
        buf[-1] = buf[-1].replace("store", "store volatile", 1)


class DebugLower(Lower):
    """Copies each assignment to one slot for the Python variable, which is where the debugger looks."""

    @functools.cached_property
    def _shown(self) -> dict[str, tuple[Any, Any]]:
        """The type and the slot of each variable whose values have a common type."""
        versions = defaultdict(list)
        for name, kind in self.fndesc.typemap.items():
            if (variable := name.partition(".")[0]).isidentifier() and not name.startswith("arg."):
                versions[variable].append(types.unliteral(kind))
        shown, arguments = {}, list(self.func_ir.arg_names)
        own = self.func_ir.func_id.func.__code__
        for variable in dict.fromkeys((*own.co_varnames, *own.co_cellvars)):
            kinds = versions[variable]
            numbers = kinds and all(isinstance(kind, types.Number | types.Boolean) for kind in kinds)
            kind = (
                self.context.typing_context.unify_types(*kinds) if numbers or len(set(kinds)) == 1 else None
            )
            if kind is None or isinstance(kind, types.Dummy) or without_addresses(str(kind)) != str(kind):
                continue
            stored = ir.IntType(8) if kind == types.boolean else self.context.get_value_type(kind)
            slot = cgutils.alloca_once(self.builder, stored, name=variable)
            position = arguments.index(variable) + 1 if variable in arguments else None
            self.debuginfo.describe(self.builder, slot, variable, kind, self.defn_loc.line, position)
            shown[variable] = kind, slot
        return shown

    def storevar(self, value: Any, name: str, argidx: int | None = None) -> None:
        super().storevar(value, name, argidx)
        if found := self._shown.get(name.partition(".")[0]):
            kind, slot = found
            value = self.context.cast(self.builder, value, self.typeof(name), kind)
            shown = self.builder.zext(value, ir.IntType(8)) if kind == types.boolean else value
            self.builder.store(shown, slot).__class__ = _VolatileStore
