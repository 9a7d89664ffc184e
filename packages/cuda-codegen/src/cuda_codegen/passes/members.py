"""Looks through the aggregates in which Numba's code passes arrays and tuples around.

%a = {i64, i64} insertvalue(1) %u, %n
%m = i64 extractvalue(1) %a              ->   uses of %m become uses of %n
"""

from cuda_codegen.ir.module import Function
from cuda_codegen.ir.ops import Member, Phi
from cuda_codegen.ir.segments import segments
from cuda_codegen.ir.types import Type
from cuda_codegen.ir.values import Value

_DEEPEST_PHI = 2


class _Members:
    def __init__(self) -> None:
        self.same: dict[Value, Value] = {}
        self.new_phis: dict[tuple[Phi, tuple[int, ...]], Phi] = {}

    def find(self, aggregate: Value, path: tuple[int, ...], kind: Type, depth: int = 0) -> Value | None:
        while isinstance(aggregate := self.same.get(aggregate, aggregate), Member):
            written = aggregate.path
            if aggregate.code == "extractvalue":
                aggregate, path = aggregate.operands[0], written + path
            elif written == path:
                return aggregate.operands[1]
            elif path[: len(written)] == written:
                aggregate, path = aggregate.operands[1], path[len(written) :]
            elif written[: len(path)] == path:  # it changes a part of the member
                return None
            else:
                aggregate = aggregate.operands[0]
        if not isinstance(aggregate, Phi) or depth > _DEEPEST_PHI:
            return None
        if (aggregate, path) not in self.new_phis:
            found = [self.find(each, path, kind, depth + 1) for each in aggregate.operands]
            values = [value for value in found if value is not None]
            if len(values) < len(found):
                return None
            self.new_phis[aggregate, path] = Phi(kind, values, aggregate.sources).at(aggregate.location)
        return self.new_phis[aggregate, path]


def forward_members(function: Function) -> None:
    if function.structured:
        return
    members, homes = _Members(), {}
    for segment in segments(function).values():
        for op in segment.ops:
            if isinstance(op, Phi):
                homes[op] = segment.block
            elif isinstance(op, Member) and op.code == "extractvalue":
                found = members.find(op.operands[0], op.path, op.type)
                if found:
                    members.same[op] = found
    for (whole, _), phi in members.new_phis.items():
        homes[whole].ops.insert(0, phi)
    function.substitute(members.same)
