"""Finds where Python would call a named tuple's own method, for which Numba would put the tuple's."""

import inspect
import operator
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from numba import literal_unroll
from numba.core import errors, ir, ir_utils, types

from cuda_codegen.numba_target.descriptor import cuda_target

Typemap = Mapping[str, types.Type]

_REFLECTED = {"lt": "gt", "le": "ge", "gt": "lt", "ge": "le", "eq": "eq", "ne": "ne"}
_COMPARISONS = {getattr(operator, name): name for name in _REFLECTED}
_ARITHMETIC_NAMES = "add sub mul truediv floordiv mod pow matmul lshift rshift and or xor".split()  # noqa: SIM905
_ARITHMETIC = {getattr(operator, f"__{name}__"): name for name in _ARITHMETIC_NAMES}
_IN_PLACE = {getattr(operator, f"__i{name}__"): name for name in _ARITHMETIC_NAMES}
# What these ask of their first argument.
_METHODS: dict[object, tuple[str, ...]] = {
    **dict.fromkeys((bool, operator.truth, operator.not_), ("__bool__", "__len__")),
    **{getattr(operator, name): (f"__{name}__",) for name in ("neg", "pos", "invert", "getitem", "setitem")},
    **{each: (f"__{each.__name__}__",) for each in (abs, len, hash, int, float, complex, round)},
    **dict.fromkeys((iter, enumerate, tuple, sum, any, all, literal_unroll), ("__iter__",)),
}
_FUNCTIONS = {
    "getitem": operator.getitem,
    "static_getitem": operator.getitem,
    "getiter": iter,
    "exhaust_iter": iter,
}


class Use(NamedTuple):
    kind: types.Type
    name: str

    def owner(self) -> type | None:
        """The class that gives a named tuple this attribute, unless it is the tuple's, or a field."""
        kind = self.kind.type if isinstance(self.kind, types.Optional) else self.kind
        if not isinstance(kind, types.BaseNamedTuple):
            return None
        owner = next((base for base in kind.instance_class.__mro__ if self.name in vars(base)), tuple)
        is_field = self.name in vars(owner).get("_fields", ())
        return None if is_field or owner in (tuple, object) else owner


def _of_comparison(name: str, left: types.Type, right: types.Type) -> Iterator[Use]:
    yield Use(left, f"__{name}__")
    if getattr(left, "instance_class", None) is not getattr(right, "instance_class", None):
        yield Use(right, f"__{_REFLECTED[name]}__")
    if isinstance(left, types.BaseTuple) and isinstance(right, types.BaseTuple):
        for pair in zip(left, right, strict=False):  # tuples look for the first items that differ
            yield from _of_comparison("eq", *pair)
            if name not in ("eq", "ne"):
                yield from _of_comparison(name, *pair)


def _of_arithmetic(name: str, left: types.Type, right: types.Type) -> Iterator[Use]:
    yield Use(left, f"__{name}__")
    if getattr(left, "instance_class", None) is not getattr(right, "instance_class", None):
        yield Use(right, f"__r{name}__")


def _of_call(function: object, kinds: Sequence[types.Type]) -> Iterator[Use]:
    if not kinds:
        return
    first = kinds[0]
    items = list(first) if isinstance(first, types.BaseTuple) else []
    yield from (Use(first, name) for name in _METHODS.get(function, ()))
    if function is zip:
        yield from (Use(kind, "__iter__") for kind in kinds)
    elif function is min or function is max:
        if len(kinds) == 1:
            yield Use(first, "__iter__")
        for kind in items if len(kinds) == 1 else kinds:
            yield from _of_comparison("lt" if function is min else "gt", kind, kind)
    elif len(kinds) != 2:
        return
    elif function is operator.contains:
        yield Use(first, "__contains__")
        for item in items:
            yield from _of_comparison("eq", item, kinds[1])
    elif function in _COMPARISONS:
        yield from _of_comparison(_COMPARISONS[function], *kinds)
    elif function in _ARITHMETIC:
        yield from _of_arithmetic(_ARITHMETIC[function], *kinds)
    elif function in _IN_PLACE:
        yield Use(first, f"__i{_IN_PLACE[function]}__")
        yield from _of_arithmetic(_IN_PLACE[function], *kinds)


def _as_call(func_ir: ir.FunctionIR, typemap: Typemap, found: ir.Expr) -> tuple[object, list[ir.Var]]:
    """The function that an expression applies, and its operands."""
    if found.op in ("binop", "inplace_binop"):
        return found.fn, [found.lhs, found.rhs]
    if found.op == "unary":
        return found.fn, [found.value]
    if found.op == "call":
        callee = typemap.get(found.func.name)
        return (callee.typing_key if isinstance(callee, types.Function) else None), list(found.args)
    if found.op not in _FUNCTIONS:
        return None, []
    source = ir_utils.guard(ir_utils.get_definition, func_ir, found.value)
    if found.value.is_temp and getattr(source, "op", None) == "exhaust_iter":  # the items of `a, b = pair`
        return None, []
    return _FUNCTIONS[found.op], found.list_vars()


def _is_extended(function: object, kinds: Sequence[types.Type]) -> bool:
    """Whether the call goes to an `@overload` or a lowering of the user's, which stands for the method."""
    context = cuda_target.typing_context
    try:
        callee = context.resolve_value_type(function)
        signature = context.resolve_function_type(callee, tuple(kinds), {})
        if signature is None:
            return False
        key = callee.get_impl_key(signature)
        if hasattr(key, "fndesc"):
            module = key.fndesc.modname
        else:
            module = cuda_target.target_context._defns[key].find(signature.args).__module__
    except (errors.NumbaError, ValueError, AttributeError):  # nothing implements it, or a rule of ours does
        return False
    return not module.startswith(("numba.", "cuda_codegen."))


def _uses(func_ir: ir.FunctionIR, typemap: Typemap, statement: ir.Stmt) -> Iterator[Use]:
    found = statement.value if isinstance(statement, ir.Assign) else None
    if isinstance(found, ir.Global | ir.FreeVar):  # Numba reads a constant's fields by iterating over it
        yield Use(typemap.get(statement.target.name), "__iter__")
    if not isinstance(found, ir.Expr):
        return
    if found.op == "getattr":
        kind = typemap.get(found.value.name)
        yield Use(kind, "__getattribute__")
        if (
            found.attr in (*getattr(kind, "fields", ()), "index", "count")
            or statement.target.name not in typemap
        ):
            yield Use(kind, found.attr)
    if found.op == "call" and found.vararg:
        yield Use(typemap.get(found.vararg.name), "__iter__")
    function, operands = _as_call(func_ir, typemap, found)
    kinds = [typemap.get(each.name) for each in operands]
    if inspect.isroutine(function) or isinstance(function, type):
        own = [use for use in _of_call(function, kinds) if use.owner()]
        if own and None not in kinds and not _is_extended(function, kinds):
            yield from own


def first_own_method(func_ir: ir.FunctionIR, typemap: Typemap) -> tuple[ir.Stmt, str] | None:
    """The first statement that needs such a method, and its name. `typemap` may be incomplete."""
    if not any(isinstance(kind, types.BaseTuple | types.Optional) for kind in typemap.values()):
        return None
    for block in func_ir.blocks.values():
        for statement in block.body:
            for use in _uses(func_ir, typemap, statement):
                if owner := use.owner():
                    return statement, f"{owner.__name__}.{use.name}"
    return None


def refusal(method: str) -> str:
    return (
        f"this needs `{method}`, but a kernel cannot call the methods or properties of a named tuple: "
        "use its fields, or write a device function"
    )


def refuse_own_methods(func_ir: ir.FunctionIR, typemap: Typemap) -> None:
    if found := first_own_method(func_ir, typemap):
        statement, method = found
        raise errors.TypingError(refusal(method), loc=statement.loc)


def without_own_lengths(args: Sequence[types.Type]) -> tuple[types.Type, ...]:
    """Argument types for the pass that folds `len(argument)`, which must leave these calls to be refused."""
    return tuple(types.pyobject if Use(kind, "__len__").owner() else kind for kind in args)
