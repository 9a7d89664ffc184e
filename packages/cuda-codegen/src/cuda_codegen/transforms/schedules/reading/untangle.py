"""Rewrites a structured function so that control leaves a region only at its end.

    if i >= n { return }              if i >= n { } else { rest }
    rest                       ->

Scopes go, and items become addresses. Both arms of an `if` break from it and from nothing else. A loop's body
ends in `continue`, and the `if` just ahead of that may break from the loop. Any other way out becomes a flag.
"""

import functools
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from cuda_codegen.ir.builder import Builder
from cuda_codegen.ir.module import Function
from cuda_codegen.ir.nesting import Nesting
from cuda_codegen.ir.ops import Access, Block, Construct, Exit, Op, Phi
from cuda_codegen.ir.types import VOID, View
from cuda_codegen.ir.values import FALSE, TRUE, Value, undefined
from cuda_codegen.passes.flatten import item_address
from cuda_codegen.transforms.schedules.forms import Obstacle, Touch

DEEPEST = 40
_Target = tuple[str, Construct | None]
_END: _Target = ("return", None)


class _Way(NamedTuple):
    taken: Value
    values: Sequence[Value]


_Ways = dict[_Target, _Way]  # on which control leaves a region; exactly one is taken


def _address_items(function: Function) -> None:
    same: dict[Value, Value] = {}
    builder = Builder()
    for block in function.all_blocks():
        ops, block.ops, builder.block = block.ops, [], block
        for op in ops:
            builder.location = op.location
            if op.code in ("item_address", "load_item", "store_item"):
                same[op] = _item(builder, op)
            elif isinstance(op, Access) and op.code in ("load", "store"):
                operands = [op.address, TRUE, *op.operands[:-1]]
                same[op] = builder.append(Touch(op.code, op.type, operands, op.alignment))
            elif op.code != "view":
                if any(isinstance(each.type, View) for each in op.operands):
                    raise Obstacle("the array that it uses is chosen at run time", op)
                block.ops.append(op)
    function.substitute(same)


def _item(builder: Builder, op: Op) -> Value:
    view, *rest = op.operands
    assert isinstance(view, Op) and isinstance(view.type, View)
    if view.code != "view":
        raise Obstacle("the array that it uses is chosen at run time", op)
    positions, stored = rest[: view.type.ndim], rest[view.type.ndim :]
    address = item_address(builder, view, positions)
    if op.code == "item_address":
        return address
    touch = Touch("store" if stored else "load", op.type, [address, TRUE, *stored], view.type.alignment)
    return builder.append(touch)


class _Survey(Nesting):
    """How control and values leave each construct."""

    def __init__(self, body: Block) -> None:
        super().__init__(body)
        self.escaping: dict[Op, dict[Value, None]] = defaultdict(dict)
        self.passed: set[Op] = set()  # by a way to somewhere further out
        for op in (op for block in self.blocks for op in block.ops):
            if isinstance(op, Exit):
                self.passed.update(self.left_by(op)[1:])
            elif op.code in ("return", "unreachable"):
                self.passed.update(self.around[op])
            for operand, use in self.uses(op):
                for construct in self.around.get(operand, ()):
                    if construct not in use:
                        self.escaping[construct][operand] = None


class _Untangler:
    def __init__(self, body: Block) -> None:
        self._survey = _Survey(body)
        self._builder = Builder()
        self._new: dict[Value, Value] = {}
        self._rests: dict[Op, Callable[[], _Ways]] = {}  # what follows a construct, to write at its one break
        self._depth = 0

    def run(self, body: Block) -> Block:
        self._block(body)
        self._builder.append(Op("return", VOID))
        return self._builder.block

    def _values(self, old: Sequence[Value]) -> list[Value]:
        return [self._new.get(each, each) for each in old]

    def _block(self, block: Block, start: int = 0) -> _Ways:
        survey, builder = self._survey, self._builder
        for position, op in enumerate(block.ops[start:], start):
            builder.location = op.location
            if isinstance(op, Exit):
                return self._exit(op, block)
            if op.code in ("return", "unreachable"):
                break
            if not isinstance(op, Construct):
                if not isinstance(op, Phi):
                    self._new[op] = builder.append(op.copy(self._values(op.operands)))
                continue
            rest = functools.partial(self._block, block, position + 1)
            if op in survey.passed and op in survey.with_one_break:
                self._rests[op] = rest
                return self._construct(op, block)
            ways = self._construct(op, block)
            own = ways.pop(("break", op), None)
            if own is None:
                return ways
            self._new.update(zip([*survey.results[op], *survey.escaping[op]], own.values, strict=True))
            if ways:
                return self._branch(own.taken, rest, ways.copy)
        return {_END: _Way(TRUE, ())}

    def _exit(self, op: Exit, block: Block) -> _Ways:
        construct = op.construct
        phis = self._survey.results[construct] if op.code == "break" else construct.regions[0].phis
        values = self._values([phi.value_from(block) for phi in phis])
        if construct in self._rests:
            self._new.update(zip(phis, values, strict=True))
            return self._deeper(self._rests[construct])
        if op.code == "break":
            values += self._values(list(self._survey.escaping[construct]))
        return {(op.code, construct): _Way(TRUE, values)}

    def _deeper(self, write: Callable[[], _Ways]) -> _Ways:
        self._depth += 1
        if self._depth > 2 * DEEPEST:
            raise Obstacle(f"its branches and early exits nest more than {DEEPEST} deep")
        ways = write()
        self._depth -= 1
        return ways

    def _construct(self, op: Construct, holder: Block) -> _Ways:
        regions = [functools.partial(self._block, region) for region in op.regions]
        if op.code == "scope":
            return self._deeper(regions[0])
        if op.code == "if":
            return self._branch(self._values(op.operands)[0], *regions)
        return self._loop(op, holder)

    def _branch(self, condition: Value, *arms: Callable[[], _Ways]) -> _Ways:
        builder = self._builder
        choice = builder.append(Construct("if", 2, [condition]))
        outcomes = {}
        for region, arm in zip(choice.regions, arms, strict=True):
            with builder.inside(region):
                outcomes[region] = self._deeper(arm)
                builder.leave(choice)
        return self._joined(outcomes)

    def _joined(self, outcomes: dict[Block, _Ways]) -> _Ways:
        def phi(values: Sequence[Value]) -> Value:
            return self._builder.append(Phi(values[0].type, values, list(outcomes)))

        models = {target: way for ways in outcomes.values() for target, way in ways.items()}
        joined = {}
        for target, model in models.items():
            absent = _Way(FALSE, [undefined(value.type) for value in model.values])
            found = [ways.get(target, absent) for ways in outcomes.values()]
            flags = [
                TRUE if list(ways) == [target] else way.taken
                for ways, way in zip(outcomes.values(), found, strict=True)
            ]
            values = [phi(each) for each in zip(*[way.values for way in found], strict=True)]
            joined[target] = _Way(phi(flags) if len(models) > 1 else TRUE, values)
        return joined

    def _loop(self, old: Construct, holder: Block) -> _Ways:
        builder, outer = self._builder, self._builder.block
        loop = builder.append(Construct(old.code, len(old.regions), self._values(old.operands), old.type))
        loop.signed, self._new[old] = old.signed, loop
        state = [
            Phi(phi.type, self._values([phi.value_from(holder)]), [outer]).at(phi.location)
            for phi in old.regions[0].phis
        ]
        loop.regions[0].ops += state
        self._new.update(zip(old.regions[0].phis, state, strict=True))
        outcomes: dict[Block, _Ways] = {}
        with builder.inside(loop.body):
            ways = self._deeper(functools.partial(self._block, old.body))
            again = ways.pop(("continue", old), _Way(FALSE, state))
            if ways:
                with builder.when(builder.arithmetic("xor", again.taken, TRUE)):
                    outcomes[builder.block] = ways
                    builder.leave(loop)
            builder.go_round(loop, state, again.values)
        if old.code == "while":
            if not outcomes:
                raise Obstacle("it has a loop that never ends", old)
            return self._joined(outcomes)
        loop.regions[2].ops.append(Exit("break", loop))
        self._new.update(zip(old.regions[0].phis, state, strict=True))
        done = functools.partial(self._block, old.regions[2])
        if not outcomes:
            return done()
        if isinstance(old.regions[2].ops[0], Exit) and old.regions[2].ops[0].construct is old:
            return self._joined({**outcomes, loop.regions[2]: done()})
        ways = self._joined({**outcomes, loop.regions[2]: {("done", old): _Way(TRUE, ())}})
        return self._branch(ways.pop(("done", old)).taken, done, ways.copy)


def untangled(function: Function) -> Block:
    """The new body. It uses the function up."""
    _address_items(function)
    (body,) = function.blocks
    return _Untangler(body).run(body)
