"""The statements that were being compiled when an error arose, read from the frames of its traceback."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from numba.core import errors, ir, typeinfer, types
from numba.core.typeinfer import TypeInferer
from numba.core.types import Type

from cuda_codegen.support.boundary import entries

_LIBRARY_CODE = (
    *(f"numba.{name}." for name in ("core", "cpython", "misc", "np", "typed")),
    *("cuda_codegen.", "cuda_jit."),
)


@dataclass
class Site:
    """A function, and as much as is known of the statement in it that failed."""

    function: Any
    loc: ir.Loc = None
    func_ir: ir.FunctionIR = None
    statement: ir.Stmt = None
    types: dict[str, Any] = field(default_factory=dict)  # by variable, where inference got that far
    error: Any = None  # as it was raised in this function

    @property
    def is_users(self) -> bool:
        return not str(self.function.__module__).startswith(_LIBRARY_CODE)

    @property
    def expression(self) -> ir.Expr:
        return self.statement.value if isinstance(self.statement, ir.Assign) else self.statement

    def statements(self) -> Iterator[ir.Stmt]:
        blocks = self.func_ir.blocks.values() if self.func_ir else ()
        return (statement for block in blocks for statement in block.body)

    def definitions(self, variable: ir.Var) -> list[Any]:
        return [s for s in self.statements() if isinstance(s, ir.Assign) and s.target.name == variable.name]

    def definition(self, variable: ir.Var) -> Any:
        found = self.definitions(variable)
        return found[0].value if len(found) == 1 else None

    def type_of(self, variable: ir.Var) -> Type:
        kind = self.types.get(variable.name)
        return kind.type if isinstance(kind, types.Optional) else kind

    def point_at(self, statement: ir.Stmt) -> None:
        self.statement, self.loc = statement, statement.loc


def causes(error: BaseException) -> list[BaseException]:
    """The error, then those that it was made from."""
    found = [error]
    while (inner := _cause(found[-1])) and inner not in found and inner.__traceback__:
        found.append(inner)
    return found


def _cause(error: BaseException) -> BaseException | None:
    last = entries(error)[-1].tb_frame
    if last.f_code.co_name == "raise_error":  # Numba tried each overload, and has kept why it failed
        tried = [each.error for group in last.f_locals["self"]._failures.values() for each in group]
        refusals = [each for each in tried if isinstance(each, errors.NumbaError)]
        return max(refusals, key=lambda each: len(entries(each)), default=None)
    inner = error.__cause__ or (error.__context__ if error.__suppress_context__ else None)
    return inner if isinstance(inner, errors.NumbaError) else None


def _without_replays(trace: list[Any]) -> list[Any]:
    """Numba raises one error each time that it meets a failed call, so a traceback holds every try."""
    frames = [entry.tb_frame for entry in trace]
    calls = [
        each.f_locals.get("cache") if each.f_code.co_name == "resolve_function_type" else None
        for each in frames
    ]
    first_try = {id(call): index for index, call in enumerate(calls) if call}
    kept, index = [], 0
    while index < len(trace):
        kept.append(trace[index])
        index = first_try.get(id(calls[index]), index) + 1
    return kept


def sites_of(error: BaseException) -> list[Site]:
    """One for each function that was being compiled, callers first."""
    sites: list[Site] = []
    for cause in causes(error):
        for entry in _without_replays(entries(cause)):
            name, variables = entry.tb_frame.f_code.co_name, entry.tb_frame.f_locals
            if name == "compile_function" and "function" in variables:
                sites.append(Site(variables["function"], error=cause))
            elif sites and name in _READERS:
                _READERS[name](sites[-1], variables)
    return sites


def _read_pass(site: Site, variables: dict[str, Any]) -> None:
    site.func_ir = variables["state"].func_ir


def _read_inferer(site: Site, inferer: TypeInferer) -> None:
    site.func_ir = inferer.func_ir
    site.types = {name: each.type for name, each in inferer.typevars.items() if each.defined}


def _read_statement(site: Site, variables: dict[str, Any]) -> None:
    _read_inferer(site, variables["self"])
    site.point_at(variables["inst"])


def _read_constraint(site: Site, variables: dict[str, Any]) -> None:
    constraint, inferer = variables["constraint"], variables["inferer"]
    _read_inferer(site, inferer)
    target = getattr(constraint, "dst", None) or getattr(constraint, "target", None)
    if isinstance(target, str):
        found = [s for s in site.statements() if isinstance(s, ir.Assign) and s.target.name == target]
    else:
        found = [statement for statement, each in inferer.calls if each is constraint]
    site.loc = constraint.loc
    site.statement = min(found, key=lambda statement: statement.loc != constraint.loc, default=None)


def _read_result(site: Site, variables: dict[str, Any]) -> None:
    if isinstance(variables.get("self"), typeinfer.TypeInferer):  # types have a `unify` too
        _read_inferer(site, variables["self"])


def _read_lowering(site: Site, variables: dict[str, Any]) -> None:
    lower = variables["self"]
    site.func_ir, site.types = lower.func_ir, lower.fndesc.typemap
    site.point_at(variables["inst"])


def _read_bytecode(site: Site, variables: dict[str, Any]) -> None:
    if line := getattr(variables.get("inst"), "lineno", None):
        site.loc = ir.Loc(site.function.__code__.co_filename, line)


_READERS = {  # by the name of the compiler's function whose frame it is
    "_runPass": _read_pass,
    "dispatch": _read_bytecode,
    "_guard_with_as": lambda site, variables: _read_bytecode(site, {"inst": variables["state"].get_inst()}),
    "_dispatch": _read_bytecode,
    "constrain_statement": _read_statement,
    "apply_constraint": _read_constraint,
    "unify": _read_result,
    "lower_inst": _read_lowering,
}


def compiled_sites(error: BaseException) -> list[Site]:
    """For an error after the functions were compiled: the kernel, then its callees."""
    # A failed compile has left no overloads, but the frame that found the fault still holds the kernel.
    held = (entry.tb_frame.f_locals.get("compiled") for entry in reversed(entries(error)))
    reached: list[Any] = [each for each in held if hasattr(each, "func_ir")][:1]
    for compiled in reached:
        reached += [each for each in compiled.callees if each not in reached]
    return [
        Site(each.func_ir.func_id.func, None, each.func_ir, None, each.fndesc.typemap, error)
        for each in reached
    ]
