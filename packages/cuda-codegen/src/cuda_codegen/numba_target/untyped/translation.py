"""Bytecode to Numba IR, keeping what Numba's translation loses of inner functions.

A `make_function` expression gets these fields:

    closure           a variable for each of the code's free variables
    defaults          a variable for each default, which holds the value that it had at the `def`
    keyword_defaults  the same for keyword-only parameters, as (name, variable)
    owner             the function whose globals it has
"""

import dis
from collections.abc import Callable, Iterable, Iterator
from types import CodeType

from numba.core import bytecode, errors, interpreter, ir, ir_utils
from numba.core.bytecode import ByteCodeInst


def nonlocal_stores(code: CodeType) -> set[str]:
    """The variables of enclosing functions that this code assigns, itself or in its inner functions."""
    own = {each.argval for each in dis.get_instructions(code) if each.opname == "STORE_DEREF"}
    return (own | stores_of_inner_functions(code)) & set(code.co_freevars)


def stores_of_inner_functions(code: CodeType) -> set[str]:
    inner = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return set().union(*map(nonlocal_stores, inner))


def _reads(node: ir.Inst | ir.AbstractRHS) -> list[ir.Var]:
    """The variables that a statement or a value reads."""
    if isinstance(node, ir.Assign):
        return _reads(node.value)
    if isinstance(node, ir.Var):
        return [node]
    return list(node.list_vars()) if isinstance(node, ir.Inst) else []


def remove_unread(func_ir: ir.FunctionIR, may_go: Callable[[ir.Assign], bool]) -> None:
    """Removes those assignments that `may_go` whose variable nothing reads."""
    blocks = func_ir.blocks.values()
    while True:
        read = {variable.name for block in blocks for each in block.body for variable in _reads(each)}
        assignments = (each for block in blocks for each in block.find_insts(ir.Assign))
        unread = {id(each) for each in assignments if each.target.name not in read and may_go(each)}
        if not unread:
            break
        for block in blocks:
            block.body = [each for each in block.body if id(each) not in unread]
    func_ir._definitions = ir_utils.build_definitions(func_ir.blocks)


def _blocks_after(func_ir: ir.FunctionIR, labels: list[int]) -> set[int]:
    found: set[int] = set()
    pending = list(labels)
    while pending:
        fresh = set(func_ir.blocks[pending.pop()].terminator.get_targets()) - found
        found |= fresh
        pending += fresh
    return found


def refuse_unassigned(func_ir: ir.FunctionIR, names: Iterable[str]) -> None:
    """Refuses a read that no assignment can precede. Translation does that for all but captured variables."""
    for name in names:
        assigning = [
            label
            for label, block in func_ir.blocks.items()
            if any(each.target.name == name for each in block.find_insts(ir.Assign))
        ]
        for label in sorted(func_ir.blocks.keys() - _blocks_after(func_ir, assigning)):
            for statement in func_ir.blocks[label].body:
                is_def = getattr(getattr(statement, "value", None), "op", None) == "make_function"
                if not is_def and any(variable.name == name for variable in _reads(statement)):
                    raise errors.NotDefinedError(name.partition(".")[0], loc=statement.loc)
                if isinstance(statement, ir.Assign) and statement.target.name == name:
                    break


class _Translator(interpreter.Interpreter):
    def __init__(self, identity: bytecode.FunctionIdentity, is_inner: bool) -> None:
        super().__init__(identity)
        code = identity.code
        # An inner function's free variables stay variables: inlining replaces them by its parent's.
        self._parents = code.co_freevars if is_inner else ()
        self._changed_by_calls = stores_of_inner_functions(code) | set(self._parents)
        self.scaffolding: set[str] = set()  # temporaries that only served to make a function

    @property
    def code_cellvars(self) -> tuple[str, ...]:
        return (*super().code_cellvars, *self._parents)

    def init_first_block(self) -> None:
        super().init_first_block()
        for name in self.code_cellvars:  # an inner function may name one that is assigned after its `def`
            self.current_scope.get_or_define(name, self.loc)

    def _copy(self, variable: ir.Var, name: str) -> ir.Var:
        """Unlike after `store`, later statements read the copy and not the variable, which may change."""
        copy = self.current_scope.redefine(name, loc=self.loc)
        self.current_block.append(ir.Assign(variable, copy, self.loc))
        self.definitions[copy.name].append(variable)
        return copy

    def _cell_name(self, inst: ByteCodeInst) -> str:
        return str(self.func_id.code._varname_from_oparg(inst.arg))

    def _refuse_stores_to_host(self, names: set[str]) -> None:
        if outside := sorted(names - set(self.code_cellvars)):
            raise errors.TypingError(
                f"a kernel cannot assign to `{outside[0]}`, a nonlocal variable of a function on the host: "
                "write the value to an array argument",
                loc=self.loc,
            )

    def op_LOAD_DEREF(self, inst: ByteCodeInst, res: str) -> None:
        name = self._cell_name(inst)
        if name in self._changed_by_calls and name in self.code_cellvars:
            self._copy(self.get(name), res)
        else:
            super().op_LOAD_DEREF(inst, res)

    def op_STORE_DEREF(self, inst: ByteCodeInst, value: str) -> None:
        self._refuse_stores_to_host({self._cell_name(inst)})
        super().op_STORE_DEREF(inst, value)

    def op_MAKE_FUNCTION(
        self, inst: ByteCodeInst, name: str | None, code: str, res: str, **parts: str | None
    ) -> None:
        inner = self._built(code).value
        self._refuse_stores_to_host(nonlocal_stores(inner))
        closure = [self._cell(each) for each in inner.co_freevars]
        defaults = [self._copy(item, "$default") for item in self._items(parts["defaults"])]
        function = ir.Expr.make_function(None, inner, closure, defaults, self.loc)
        function.keyword_defaults = [
            (self._built(key.name).value, self._copy(item, "$default"))
            for key, item in self._items(parts["kwdefaults"])
        ]
        function.owner = self.func_id.func
        self.store(function, res)
        for part in filter(None, (code, *parts.values())):
            self.scaffolding.update(self._temporaries(part))

    def _cell(self, name: str) -> ir.Var:
        if name in self.code_cellvars:
            return self.get(name)
        index = self.code_freevars.index(name)
        return self.store(ir.FreeVar(index, name, self.get_closure_value(index), self.loc), "$cell", True)

    def _built(self, name: str) -> ir.Expr | ir.Const:
        """The value on the stack that a temporary stands for, which a branch may have passed on."""
        definition = self.definitions[name][0]
        return self._built(definition.name) if isinstance(definition, ir.Var) else definition

    def _items(self, name: str | None) -> list[ir.Var]:
        return list(self._built(name).items) if name else []

    def _temporaries(self, name: str) -> Iterator[str]:
        """This one, and those that it was computed from."""
        if name.startswith("$"):
            yield name
            for definition in self.definitions.get(name, ()):
                for variable in _reads(definition):
                    yield from self._temporaries(variable.name)


def translate(
    identity: bytecode.FunctionIdentity, code: bytecode.ByteCode, is_inner: bool = False
) -> ir.FunctionIR:
    translator = _Translator(identity, is_inner)
    func_ir = translator.interpret(code)
    if translator.scaffolding:
        remove_unread(func_ir, lambda assignment: assignment.target.name in translator.scaffolding)
    return func_ir


def translate_function(function: Callable[..., object], is_inner: bool = False) -> ir.FunctionIR:
    identity = bytecode.FunctionIdentity.from_function(function)
    return translate(identity, bytecode.ByteCode(identity), is_inner)
