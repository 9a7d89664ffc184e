"""Mistakes in what is done with values: operators, loops, unpacking, and variables of two types."""

import operator

from numba.core import ir, types
from numba.core.typeinfer import TypeVar

from cuda_codegen.numba_target.diagnostics import words
from cuda_codegen.numba_target.diagnostics.diagnosis import Diagnosis, only_in_ours
from cuda_codegen.numba_target.diagnostics.sites import Site
from cuda_codegen.support.boundary import entries

NO_FORMATTING = Diagnosis(
    "a kernel cannot build a string, which needs to allocate memory", 'print an f-string: `print(f"x = {x}")`'
)
STORAGE = "use cuda.local.array(size, dtype) with a constant size, a tuple, or an array passed as an argument"
_CONTAINERS = {types.List: "list", types.Set: "set", types.DictType: "dict"}


def forgotten_step(site: Site, variable: ir.Var) -> str:
    """The fix for a value that is one step short of a number; empty for any other."""
    kind, text = site.type_of(variable), words.spell(site, variable)
    source = site.definition(variable)
    while isinstance(source, ir.Var):
        source = site.definition(source)
    if str(kind) == "Dim3":
        return f"choose an axis, as in `{text}.x`"
    if isinstance(kind, types.Callable):
        return f"call it: `{text}(...)`"
    if isinstance(kind, types.BaseTuple):
        return f"take one item, as in `{text}[0]`"
    if kind == types.none and getattr(source, "op", None) == "call":
        return f"`{words.spell(site, source.func)}` returns nothing: give it a return statement"
    return ""


def index_fully(site: Site, array: ir.Var) -> str:
    source = site.definition(array)
    if getattr(source, "op", None) in ("binop", "unary", "call"):
        operands = [each for each in source.list_vars() if isinstance(site.type_of(each), types.Array)]
        return index_fully(site, operands[0]) if operands else ""
    if getattr(source, "op", None) in ("getitem", "static_getitem"):
        array = source.value if isinstance(site.type_of(source.value), types.Array) else array
    indices = "ijklmn"[: site.type_of(array).ndim]
    return f"work on one element at a time, as in `{words.spell(site, array)}[{', '.join(indices)}]`"


def operation(site: Site) -> Diagnosis | None:
    found = site.expression
    operands = [found.value] if found.op == "unary" else [found.lhs, found.rhs]
    kinds, symbol = [site.type_of(each) for each in operands], words.symbol(found.fn)
    if found.fn is operator.matmul and all(getattr(kind, "ndim", 0) == 1 for kind in kinds):
        return Diagnosis("@ is not supported in kernels", "write a loop over the elements")
    for operand, kind in zip(operands, kinds, strict=True):
        if isinstance(kind, types.Array):
            return Diagnosis(
                f"{words.it_is(site, operand)}, and a kernel cannot allocate memory for the result of "
                f"{symbol} on a whole array",
                index_fully(site, operand),
            )
        if isinstance(kind, types.UnicodeType | types.StringLiteral) and symbol in ("+", "%", "+="):
            return NO_FORMATTING
        if type(kind) in _CONTAINERS:
            return use_of_container(site)
    fix = next(filter(None, (forgotten_step(site, each) for each in operands)), "")
    if symbol.rstrip("=") in ("^", "&", "|", "<<", ">>") and any(isinstance(k, types.Float) for k in kinds):
        fix = (
            "a power is written **"
            if symbol == "^"
            else "put each comparison in brackets, or convert with int(...)"
        )
    return Diagnosis(
        f"{symbol} does not work here: {', and '.join(words.it_is(site, each) for each in operands)}", fix
    )


def unpacking(site: Site) -> Diagnosis:
    value, wanted = site.expression.value, site.expression.count
    text = words.spell(site, value)
    is_grid = text.endswith(")") and text.rpartition("(")[0].endswith(("grid", "gridsize")) and wanted <= 3
    return Diagnosis(
        f"{words.it_is(site, value)}, which cannot be unpacked into {words.count(wanted, 'variable')}",
        f"write `{text.rpartition('(')[0]}({wanted})`" if is_grid else "",
    )


def iteration(site: Site) -> Diagnosis:
    value = site.expression.value
    kind, text = site.type_of(value), words.spell(site, value)
    if isinstance(kind, types.BaseTuple):
        return Diagnosis(
            f"a loop needs items of one type, but `{text}` is {words.short(kind)}",
            f"give all items one type, or loop over `numba.literal_unroll({text})`",
        )
    fix = f"write `range({text})`" if isinstance(kind, types.Integer) else forgotten_step(site, value)
    return Diagnosis(f"{words.it_is(site, value)}, which a loop cannot go over", fix)


def _no_container(noun: str) -> Diagnosis:
    return (
        only_in_ours(f"a {noun}") if noun != "set" else Diagnosis("a kernel cannot make a set", "use a tuple")
    )


def container(site: Site) -> Diagnosis:
    return _no_container(site.expression.op.removeprefix("build_").replace("map", "dict"))


def use_of_container(site: Site) -> Diagnosis | None:
    kinds = [site.type_of(each) for each in site.statement.list_vars()] if site.statement else []
    nouns = (noun for family, noun in _CONTAINERS.items() if any(isinstance(kind, family) for kind in kinds))
    return next(map(_no_container, nouns), None)


def two_types(site: Site) -> Diagnosis | None:
    frame = entries(site.error)[-1].tb_frame
    if frame.f_code.co_name == "add_type":
        variable, kind = frame.f_locals["self"], frame.f_locals["tp"]
        return _declared_otherwise(variable, kind) if variable.locked else _two_types(site, variable, kind)
    if frame.f_code.co_name == "_unify_return_types":
        return _two_return_types(site)
    return None


def _declared_otherwise(variable: TypeVar, kind: types.Type) -> Diagnosis:
    name = words.name_of(variable.var)
    subject = f"`{name}`" if name else "the result"
    return Diagnosis(
        f"{subject} is declared as {words.describe(variable.type)}, but gets {words.describe(kind)}"
    )


def _two_types(site: Site, variable: TypeVar, second: types.Type) -> Diagnosis:
    name, first = words.name_of(variable.var), variable.type
    # The versions of a variable meet where no source line is, so look for the assignments.
    lines = {}
    for statement in site.statements():
        is_version = (
            isinstance(statement, ir.Assign) and name and words.name_of(statement.target.name) == name
        )
        if (
            is_version
            and getattr(statement.value, "op", None) != "phi"
            and statement.target.name in site.types
        ):
            lines[words.describe(site.types[statement.target.name])] = statement
    pair = [words.describe(first), words.describe(second)]
    if pair[0] == pair[1]:
        pair = [words.short(first), words.short(second)]
    subject = f"`{name}`" if name else "this value"
    fix = "a variable keeps one type, so use another name for one of the two"
    if all(each in lines for each in pair):
        earlier, later = sorted(pair, key=lambda each: lines[each].loc.line)
        site.point_at(lines[later])
        return Diagnosis(f"{subject} is {later} here, but {earlier} on line {lines[earlier].loc.line}", fix)
    return Diagnosis(f"{subject} has two types: {pair[0]} and {pair[1]}", fix)


def _two_return_types(site: Site) -> Diagnosis | None:
    returns = {
        words.short(site.types[each.value.name]): each
        for each in site.statements()
        if isinstance(each, ir.Return) and each.value.name in site.types
    }
    if len(returns) < 2:
        return None
    ordered = sorted(returns.items(), key=lambda pair: pair[1].loc.line)
    site.point_at(ordered[-1][1])
    listed = ", ".join(f"{kind} on line {statement.loc.line}" for kind, statement in ordered)
    return Diagnosis(f"the function returns different types: {listed}", "return one type on every path")
