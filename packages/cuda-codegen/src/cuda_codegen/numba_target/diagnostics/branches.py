"""Mistakes in a branch that these arguments may never take, which is compiled all the same."""

import operator

from numba.core import analysis, ir, types

from cuda_codegen.numba_target.diagnostics import words
from cuda_codegen.numba_target.diagnostics.sites import Site

_EVERY_BRANCH = "every branch is compiled, even one that cannot run with these arguments"


def _conditions(site: Site) -> list[ir.Var]:
    """Those that decide whether the failed statement runs."""
    blocks = site.func_ir.blocks
    label = next(
        (key for key, block in blocks.items() if any(each is site.statement for each in block.body)), None
    )
    graph = analysis.compute_cfg_from_blocks(blocks)
    conditions: list[ir.Var] = []
    for before in graph.dominators().get(label, set()) - {label}:
        end = blocks[before].terminator
        if isinstance(end, ir.Branch) and label not in graph.post_dominators()[before]:
            test = site.definition(end.cond)
            conditions += test.args if getattr(test, "op", None) == "call" else []
    return conditions


def _tests_a_type(site: Site, condition: ir.Var) -> bool:
    test = site.definition(condition)
    if getattr(test, "op", None) == "call":
        return words.spell(site, test.func) in ("isinstance", "hasattr")
    if getattr(test, "op", None) != "binop":
        return False
    left = words.spell(site, test.lhs)
    return test.fn in (operator.is_, operator.is_not) or left.endswith((".ndim", ".shape)"))


def fix_in_a_branch(site: Site) -> str:
    """Empty unless the statement is in a branch, and either uses None or is there for other types."""
    if not site.func_ir or not site.statement or not (conditions := _conditions(site)):
        return ""
    for variable in site.statement.list_vars():
        is_operand = variable is not getattr(site.statement, "target", None) or not isinstance(
            site.statement, ir.Assign
        )
        if is_operand and site.type_of(variable) == types.none and (name := words.name_of(variable.name)):
            return f"{_EVERY_BRANCH}: put this line under `if {name} is not None`"
    if any(_tests_a_type(site, condition) for condition in conditions):
        return f"{_EVERY_BRANCH}: write a function for each case"
    return ""
