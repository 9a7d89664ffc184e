"""An inner function that is not inlined becomes a device function, if all that it captures is constant."""

from collections.abc import Callable
from types import CellType, FunctionType

from numba.core import errors, ir, ir_utils

from cuda_codegen.numba_target.untyped.translation import nonlocal_stores
from cuda_codegen.source.function import LiveSource

_WHERE_IT_WORKS = "only where it is called directly, or by a device function that is not recursive"


def is_inner_function(definition: object) -> bool:
    return isinstance(definition, ir.Expr) and definition.op == "make_function"


def function_of(made: ir.Expr, value_of: Callable[[str, ir.Var], object]) -> FunctionType:
    """The Python function of a `make_function`. `value_of` gives each captured variable and each default."""
    code = made.code
    cells = [CellType(value_of(*pair)) for pair in zip(code.co_freevars, made.closure, strict=True)]
    with_defaults = code.co_varnames[code.co_argcount - len(made.defaults) : code.co_argcount]
    defaults = [value_of(*pair) for pair in zip(with_defaults, made.defaults, strict=True)]
    function = FunctionType(code, made.owner.__globals__, None, tuple(defaults), tuple(cells))
    function.__kwdefaults__ = {name: value_of(name, variable) for name, variable in made.keyword_defaults}
    return function


def _as_device_function(func_ir: ir.FunctionIR, made: ir.Expr, within: tuple[int, ...] = ()) -> LiveSource:
    title = made.code.co_name
    if id(made) in within:
        raise recursion_error(made)
    if stored := sorted(nonlocal_stores(made.code)):
        raise errors.TypingError(
            f"`{title}` can assign to the nonlocal variable `{stored[0]}` {_WHERE_IT_WORKS}", loc=made.loc
        )

    def constant(name: str, variable: ir.Var) -> object:
        match definition := ir_utils.guard(ir_utils.get_definition, func_ir, variable):
            case ir.Const() | ir.Global() | ir.FreeVar():
                return definition.value
            case ir.Expr(op="build_tuple"):
                return tuple(constant(name, item) for item in definition.items)
            case ir.Expr(op="exhaust_iter"):
                return constant(name, definition.value)
            case ir.Expr(op="static_getitem", index=int(index)):
                items = constant(name, definition.value)
                if type(items) is tuple and -len(items) <= index < len(items):
                    return items[index]
            case ir.Expr(op="make_function"):
                return _as_device_function(func_ir, definition, (*within, id(made)))
        raise errors.TypingError(
            f"`{title}` can capture `{name}`, which is not a constant, {_WHERE_IT_WORKS}", loc=made.loc
        )

    return LiveSource(function_of(made, constant))


def recursion_error(made: ir.Expr) -> errors.TypingError:
    return errors.TypingError(
        f"the inner function `{made.code.co_name}` cannot call itself: make it a device function",
        loc=made.loc,
    )


def stands_alone(func_ir: ir.FunctionIR, made: ir.Expr) -> bool:
    """Whether the inner function needs nothing from the function around it at run time."""
    try:
        _as_device_function(func_ir, made)
    except errors.TypingError:
        return False
    return True


def separate_inner_functions(func_ir: ir.FunctionIR) -> None:
    assignments = (each for block in func_ir.blocks.values() for each in block.find_insts(ir.Assign))
    if remaining := [each for each in assignments if is_inner_function(each.value)]:
        func_ir._definitions = ir_utils.build_definitions(func_ir.blocks)
        for each in remaining:
            each.value = ir.Global(
                each.value.code.co_name, _as_device_function(func_ir, each.value), each.loc
            )
        func_ir._definitions = ir_utils.build_definitions(func_ir.blocks)
