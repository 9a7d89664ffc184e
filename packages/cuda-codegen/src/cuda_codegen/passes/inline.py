"""Puts the body of each structured function in place of its calls, and turns `raise` into `break`.

    %0 = float call(clamp) %x     ->    %0 = void scope { ... break(%0) ... break(%0) }
                                        %1 = float phi(...) ...

Everything is inlined, so that facts reach all the code, unless that would make the kernel huge. A function
that stays and can raise returns its status ahead of its results.
"""

import math
from collections import Counter

from cuda_codegen.ir.builder import Builder
from cuda_codegen.ir.module import Function, Module, copy_blocks, result_type, walk
from cuda_codegen.ir.ops import Block, Call, Construct, Exit, Location, Member, Op, Phi, Slot
from cuda_codegen.ir.types import I32, PTR, VOID, Struct, Tile, Type
from cuda_codegen.ir.values import Value, integer, undefined

BUDGET = 10_000  # the operations that inlining one function at all its call sites may add
_NO_ERROR = integer(I32, 0)


def _callees_first(module: Module) -> dict[str, list[str]]:
    """For each structured function that the entry point reaches, the name in each of its calls."""
    calls: dict[str, list[str]] = {}

    def visit(function: Function) -> None:
        names = [call.callee.name for call in function.calls() if call.callee.name in module.functions]
        for name in names:
            if name not in calls and module.functions[name].structured:
                visit(module.functions[name])
        calls[function.name] = names

    visit(module.entry)
    return calls


def _results(function: Function) -> list[Type]:
    if isinstance(function.result, Struct):
        return list(function.result.members)
    return [] if function.result is VOID else [function.result]


def _passes_tiles(function: Function) -> bool:
    return any(isinstance(parameter.type, Tile) for parameter in function.parameters)


def _called_from(location: Location | None, call: Location | None) -> Location | None:
    if location is None or call is None:
        return location or call
    return Location(location.file, location.line, location.function, call)


class _Inliner:
    def __init__(self, module: Module, budget: float) -> None:
        self._module = module
        self._sizes: dict[str, int] = {}  # of the functions to inline
        self._raising: set[str] = set()
        self._with_tiles: set[str] = set()  # only the entry point's are lowered
        calls = _callees_first(module)
        sites = Counter(name for names in calls.values() for name in names)
        for name, called in calls.items():
            codes = [op.code for op in module.functions[name].ops()]
            size = len(codes) + sum(self._sizes.get(callee, 0) for callee in called)
            # A small array that is returned must be made in its caller's memory.
            may_return_one = PTR in _results(module.functions[name]) and (called or "alloca" in codes)
            if (
                "tile" in codes
                or not self._with_tiles.isdisjoint(called)
                or _passes_tiles(module.functions[name])
            ):
                self._with_tiles.add(name)
            is_required = may_return_one or name in self._with_tiles
            if name != module.entry_name and (is_required or size * (sites[name] - 1) <= budget):
                self._sizes[name] = size
            if name != module.entry_name and ("raise" in codes or not self._raising.isdisjoint(called)):
                self._raising.add(name)
        self._same: dict[Value, Value] = {}
        self._returned: dict[Value, list[Value]] = {}  # by the calls that gave a struct
        self._builder = Builder()

    def run(self) -> None:
        functions = self._module.functions
        kept = [function for name, function in functions.items() if name not in self._sizes]
        rewritten = [self._rewritten(function) if function.structured else function for function in kept]
        self._module.functions = {function.name: function for function in rewritten}

    def _rewritten(self, original: Function) -> Function:
        """The originals belong to their sources, and other kernels call them too."""
        function = original.copy()
        if function.name in self._raising:
            _return_status(function)
        self._rewrite(function.blocks[0], None)
        function.substitute(self._same)
        return function

    def _rewrite(self, block: Block, handler: tuple[Construct, list[Phi]] | None) -> None:
        """`handler` is the innermost `try` around the block, and its results."""
        pending, block.ops = block.ops[::-1], []
        while pending:
            op = pending.pop()
            if isinstance(op, Call) and op.callee.name in self._sizes:
                pending += reversed(self._body_for(op))
            elif isinstance(op, Call) and op.callee.name in self._raising and op not in self._returned:
                pending += reversed(self._with_status_check(op))
            elif isinstance(op, Member) and op.operands[0] in self._returned and op not in self._returned:
                self._same[op] = self._returned[op.operands[0]][op.path[0]]
            elif op.code == "raise" and handler:
                attempt, (status, *results) = handler
                status.add(op.operands[0], block)
                for result in results:
                    result.add(undefined(result.type), block)
                block.ops.append(Exit("break", attempt).at(op.location))
            else:
                block.ops.append(op)
                inner = handler
                if isinstance(op, Construct) and op.code == "try":
                    op.code, inner = "scope", (op, Block(pending[::-1]).phis)
                for region in op.regions:
                    self._rewrite(region, inner)

    def _give(self, call: Call, results: list[Value]) -> None:
        if isinstance(call.type, Struct):
            self._returned[call] = results
        elif results:
            self._same[call] = results[0]

    def _body_for(self, call: Call) -> list[Op]:
        callee = self._module.functions[call.callee.name]
        (body,) = copy_blocks(callee.blocks, dict(zip(callee.parameters, call.operands, strict=True)))
        scope = Construct("scope", 0).at(call.location)
        scope.regions = [body]
        results = [Phi(kind).at(call.location) for kind in _results(callee)]
        slots, blocks = [], [body]
        # Line tables show a function that did not ask for them as the line of its call.
        is_one_line = self._module.entry.location and not callee.location
        for op in walk(body):
            if is_one_line:
                op.location = call.location
            elif call.location:
                op.location = _called_from(op.location, call.location)
            blocks += op.regions
            if isinstance(op, Slot) and not op.is_fresh:
                slots.append(op)
        for block in blocks:
            if slots:
                block.ops = [op for op in block.ops if op not in slots]
            if block.ops and block.ops[-1].code == "return":
                for result, value in zip(results, block.ops[-1].operands, strict=True):
                    result.add(value, block)
                block.ops[-1] = Exit("break", scope).at(block.ops[-1].location)
        self._give(call, list(results))
        # Local arrays end with their function, so that those of other calls can take their place.
        starts, ends = Builder(), Builder()
        for slot in slots:
            starts.call("llvm.lifetime.start.p0", VOID, slot)
            ends.call("llvm.lifetime.end.p0", VOID, slot)
        return [*slots, *starts.block.ops, scope, *results, *ends.block.ops]

    def _with_status_check(self, call: Call) -> list[Op]:
        builder, results = Builder(), _results(self._module.functions[call.callee.name])
        builder.location = call.location
        new = builder.append(Call(call.callee._replace(result=result_type([I32, *results])), call.operands))
        members: list[Value] = (
            [builder.member(new, index) for index in range(len(results) + 1)] if results else [new]
        )
        self._returned.update({value: [] for value in (new, *members)})  # which marks them as done
        status, *values = members
        with builder.when(builder.compare("ne", status, _NO_ERROR)):
            builder.append(Op("raise", VOID, [status]))
        self._give(call, values)
        return builder.block.ops


def _return_status(function: Function) -> None:
    """Makes the body a `try`, whose results the function returns."""
    attempt = Construct("try", 0)
    attempt.regions = function.blocks
    results = [Phi(kind) for kind in (I32, *_results(function))]
    for block in function.all_blocks():
        if block.ops and block.ops[-1].code == "return":
            for result, value in zip(results, [_NO_ERROR, *block.ops[-1].operands], strict=True):
                result.add(value, block)
            block.ops[-1] = Exit("break", attempt)
    function.blocks = [Block([attempt, *results, Op("return", VOID, results)])]
    function.result = result_type([result.type for result in results])


def inline(module: Module) -> None:
    if module.entry.structured:
        _Inliner(module, BUDGET).run()


def inline_the_rest(module: Module) -> None:
    """The functions that `inline` has left, since they are large and called often."""
    if len(module.functions) > 1:
        _Inliner(module, math.inf).run()
