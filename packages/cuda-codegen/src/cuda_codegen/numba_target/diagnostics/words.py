"""Values and types, as a person would say them."""

import inspect
import re
from typing import Any

from numba.core import ir, types, utils

from cuda_codegen.numba_target.diagnostics.sites import Site

_ESCAPES = re.compile(r"\x1b\[[0-9;]*m")
_INLINED = re.compile(r"\w+?_v\d+_(\w+)")
_CONTEXT = re.compile(r"Failed in \w+ mode pipeline")
_END = re.compile(
    r'During: |File "|There are \d+ candidate|This error may have been caused|This error is usually'
)


def count(number: int, one: str, many: str = "") -> str:
    return f"{number} {one if number == 1 else many or one + 's'}"


def symbol(operator: object) -> str:
    return str(utils.OPERATORS_TO_BUILTINS.get(operator, getattr(operator, "__name__", operator)))


def name_of(variable: str) -> str:
    """The name that the user gave a variable; empty for one of the compiler's own."""
    name = variable.partition(".")[0]
    if inlined := _INLINED.fullmatch(name):
        name = "" if inlined[1].startswith("_v") else re.sub(r"_\d+$", "", inlined[1])
    return name if name.isidentifier() else ""


def spell(site: Site, variable: ir.Var, depth: int = 0) -> str:
    """The source text that gave a variable its value, near enough."""
    if name := name_of(variable.name):
        return name

    def each(*variables: ir.Var) -> str:
        return ", ".join(spell(site, item, depth + 1) for item in variables)

    match site.definition(variable) if depth < 6 else None:
        case ir.Var() as other:
            return each(other)
        case ir.Global(name=name) | ir.FreeVar(name=name) | ir.Arg(name=name):
            return str(name)
        case ir.Const(value=value):
            return repr(value)
        case ir.Expr(op="getattr") as found:
            return f"{each(found.value)}.{found.attr}"
        case ir.Expr(op="getitem" | "static_getitem") as found:
            index = found.index if found.op == "getitem" else found.index_var
            inside = each(index) if index else repr(found.index)
            return f"{each(found.value)}[{inside[1:-1] if inside.startswith('(') else inside}]"
        case ir.Expr(op="build_tuple") as found:
            return f"({each(*found.items)})"
        case ir.Expr(op="binop" | "inplace_binop") as found:
            return f"{each(found.lhs)} {symbol(found.fn)} {each(found.rhs)}"
        case ir.Expr(op="call") as found if each(found.func) != "slice":
            return f"{each(found.func)}({each(*found.args)})"
    return "..."


def short(kind: types.Type) -> str:
    """A type as a signature writes it."""
    kind = types.unliteral(kind)
    if isinstance(kind, types.Array):
        return f"{kind.dtype}[{', '.join(':' * kind.ndim)}]"
    if isinstance(kind, types.BaseTuple):
        return f"({', '.join(map(short, kind))})"
    if isinstance(kind, types.Omitted):
        return repr(kind.value)
    return str(kind) if isinstance(kind, types.Number | types.Boolean) else _noun(kind)


def _noun(kind: types.Type) -> str:
    nouns = {
        types.NoneType: "None",
        types.UnicodeType: "string",
        types.List | types.LiteralList: "list",
        types.Record: "record",
        types.Module: "module",
        types.SliceType: "slice",
        types.RangeType: "range",
        types.NumberClass | types.DType: "type",
        types.Callable: "function",
    }
    return next((noun for family, noun in nouns.items() if isinstance(kind, family)), str(kind))


def describe(kind: types.Type) -> str:
    kind = types.unliteral(kind)
    if isinstance(kind, types.Array):
        return f"a {kind.ndim}-dimensional array of {_noun(kind.dtype)}"
    if isinstance(kind, types.BaseTuple):
        return f"a tuple of {count(len(kind), 'item')}"
    noun = _noun(kind)
    return noun if noun == "None" else f"{'an' if noun[0] in 'aeio' else 'a'} {noun}"


def it_is(site: Site, variable: ir.Var) -> str:
    text = spell(site, variable)
    return f"{'this value' if text == '...' else f'`{text}`'} is {describe(site.type_of(variable))}"


def parameters(function: Any) -> str:
    """A function's parameter list, without annotations."""
    signature = inspect.signature(function)
    bare = [each.replace(annotation=each.empty) for each in signature.parameters.values()]
    return str(signature.replace(parameters=bare, return_annotation=signature.empty))


def own_lines(error: BaseException) -> list[str]:
    """What an error itself says, without the places and stages that Numba adds."""
    lines = []
    for line in _ESCAPES.sub("", str(error)).splitlines():
        if _END.match(line.strip()):
            break
        if not _CONTEXT.match(line):
            lines.append(line)
    return "\n".join(lines).strip().splitlines()


def gist(error: BaseException) -> str:
    text = " ".join(" ".join(own_lines(error)).split())
    text = re.sub(r"\.? Raised from .*|, defined at .*| at 0x[0-9a-f]+", "", text)
    text = re.sub(r"\barray\((\w+), (\d+)d, C\)", lambda m: f"{m[1]}[{', '.join(':' * int(m[2]))}]", text)
    return re.sub(r"Literal\[\w+\]\(([^()]*)\)", r"\1", text)
