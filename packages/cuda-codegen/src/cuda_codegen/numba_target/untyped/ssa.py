"""Into and out of static single assignment form, in time that grows with the function's size.

The form is the one that Numba's typing expects. Numba's own passes walk all the code for each variable.
"""

import warnings
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from numba.core import analysis, config, errors, ir, ir_utils
from numba.core.compiler import StateDict
from numba.core.controlflow import CFGraph


def _names_read(statement: ir.Stmt) -> set[str]:
    reader = statement.value if isinstance(statement, ir.Assign) else statement
    if isinstance(reader, ir.Inst):
        return {variable.name for variable in reader.list_vars()}
    return {reader.name} if isinstance(reader, ir.Var) else set()


def _dominance(cfg: CFGraph) -> Callable[[int, int], bool]:
    """Whether one block dominates another, from a walk of the dominator tree."""
    children = cfg.dominator_tree()
    times: defaultdict[int, list[int]] = defaultdict(list)  # of entering a block, and of leaving it
    stack, clock = [cfg.entry_point()], 0
    while stack:
        label = stack.pop()
        if label not in times:
            stack += [label, *children.get(label, ())]
        times[label].append(clock := clock + 1)
    return lambda a, b: a in times and b in times and times[a][0] <= times[b][0] <= times[a][1]


class _Renamer:
    def __init__(self, blocks: dict[int, ir.Block]) -> None:
        self._blocks = blocks
        self._scope = next(iter(blocks.values())).scope
        self._cfg = analysis.compute_cfg_from_blocks(blocks)
        self._last: dict[str, dict[int, ir.Var]] = {}  # by variable and block: the version at its end
        self._first: defaultdict[str, dict[int, ir.Var]] = defaultdict(dict)  # and at its start
        self._joins: dict[str, set[int]] = {}  # the blocks where versions of a variable meet
        self._phis: list[tuple[str, int, Any]] = []

    def run(self) -> None:
        reads = {label: list(map(_names_read, block.body)) for label, block in self._blocks.items()}
        originals = self._give_versions(reads)
        for label, block in self._blocks.items():
            current: dict[str, ir.Var] = {}
            for statement, names in zip(block.body, reads[label], strict=True):
                if renamed := sorted(name for name in names if name in self._last):
                    versions = {n: current.get(n) or self._at_start(n, label, statement.loc) for n in renamed}
                    _replace_reads(statement, versions)
                if id(statement) in originals:
                    current[originals[id(statement)]] = statement.target
        for name, label, phi in self._phis:  # which grows meanwhile
            for source, _ in self._cfg.predecessors(label):
                version = self._last[name].get(source) or self._at_start(name, source, phi.loc)
                phi.value.incoming_values.append(version)
                phi.value.incoming_blocks.append(source)
            self._blocks[label].body.insert(0, phi)

    def _give_versions(self, reads: dict[int, list[set[str]]]) -> dict[int, str]:
        """Renames each assignment that needs it, and returns the former names by the statements' ids."""
        assignments = defaultdict(list)
        for label, block in self._blocks.items():
            for statement in block.find_insts(ir.Assign):
                assignments[statement.target.name].append((label, statement))
        dominates = _dominance(self._cfg)
        maybe_unset = {
            name
            for label, sets in reads.items()
            for name in set().union(*sets)
            if name in assignments and not dominates(assignments[name][0][0], label)
        }
        originals: dict[int, str] = {}
        for name, sites in assignments.items():
            if len(sites) == 1 and name not in maybe_unset:
                continue
            if name not in self._scope.localvars:
                self._scope.define(name, sites[0][1].loc)
            for _, statement in sites[1:]:
                statement.target = self._scope.redefine(name, loc=statement.loc)
            originals |= {id(statement): name for _, statement in sites}
            self._last[name] = {label: statement.target for label, statement in sites}
            self._joins[name] = self._iterated_frontier(list(self._last[name]))
        return originals

    def _iterated_frontier(self, labels: list[int]) -> set[int]:
        frontier, found = self._cfg.dominance_frontier(), set[int]()
        while labels:
            new = frontier.get(labels.pop(), set()) - found
            found |= new
            labels += new
        return found

    def _at_start(self, name: str, label: int, place: ir.Loc) -> ir.Var:
        """The version that reaches a block. A phi is made only when something reads it."""
        known, parents = self._first[name], self._cfg.immediate_dominators()
        path = []
        while label not in known:
            parent = parents.get(label, label)
            if label in self._joins[name]:
                loc = self._blocks[label].loc
                known[label] = self._scope.redefine(name, loc=loc)
                self._phis.append((name, label, ir.Assign(ir.Expr.phi(loc=loc), known[label], loc)))
            elif parent == label:
                known[label] = ir.UNDEFINED
                if config.ALWAYS_WARN_UNINIT_VAR:
                    warning = errors.NumbaWarning(f"Detected uninitialized variable {name}", loc=place)
                    warnings.warn(warning, stacklevel=1)
            elif parent in self._last[name]:
                known[label] = self._last[name][parent]
            else:
                path.append(label)
                label = parent
        known.update(dict.fromkeys(path, known[label]))
        return known[label]


def _replace_reads(statement: ir.Stmt, versions: dict[str, ir.Var]) -> None:
    def version_of(variable: ir.Var, _: None) -> ir.Var:
        version = versions.get(variable.name, ir.UNDEFINED)
        return variable if version is ir.UNDEFINED else ir.Var(version.scope, version.name, version.loc)

    if isinstance(statement, ir.Assign):
        statement.value = ir_utils.visit_vars_inner(statement.value, version_of, None)
        return
    ir_utils.visit_vars_stmt(statement, version_of, None)
    if isinstance(statement, ir.Print):
        statement.vararg = ir_utils.visit_vars_inner(statement.vararg, version_of, None)


def enter(state: StateDict) -> None:
    blocks = state.func_ir.blocks
    _Renamer(blocks).run()
    state.func_ir._definitions = ir_utils.build_definitions(blocks)
    scope = next(iter(blocks.values())).scope
    versions = {new: kind for name, kind in state.locals.items() for new in scope.get_versions_of(name)}
    state.locals = state.locals | versions


def leave(state: StateDict) -> None:
    """Each phi becomes a copy in each block that leads to it, just after the value is known."""
    blocks = state.func_ir.blocks
    copies = defaultdict(list)
    for block in blocks.values():
        kept = []
        for statement in block.body:
            if isinstance(statement, ir.Assign) and getattr(statement.value, "op", None) == "phi":
                phi = statement.value
                for label, value in zip(phi.incoming_blocks, phi.incoming_values, strict=True):
                    value = ir.Expr.null(loc=state.func_ir.loc) if value is ir.UNDEFINED else value
                    copies[label].append(ir.Assign(value, statement.target, value.loc))
            else:
                kept.append(statement)
        block.body = kept
    for label, added in copies.items():
        body = blocks[label].body
        written = {s.target.name: index for index, s in enumerate(body) if isinstance(s, ir.Assign)}
        after = defaultdict(list)
        for copy in added:
            after[written.get(copy.value.name, -1) if isinstance(copy.value, ir.Var) else -1].append(copy)
        blocks[label].body = after[-1] + [s for i, old in enumerate(body) for s in (old, *after.get(i, ()))]
    state.func_ir._definitions = ir_utils.build_definitions(blocks)
