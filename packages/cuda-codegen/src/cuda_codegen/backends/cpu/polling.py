"""Lets Ctrl-C end a kernel on the CPU device: loops and recursion count repeats, and now and then poll.

head: %i = phi ...            head: %i = phi ...
      branch ...        ->          call(spend) i64 1
                                    branch ...
"""

from cuda_codegen.analysis.counters import Counter, counter_of
from cuda_codegen.ir.builder import Builder
from cuda_codegen.ir.flow import Flow, Loop
from cuda_codegen.ir.module import Function, Module
from cuda_codegen.ir.ops import Block, Call, Compare, Jump, Phi, primitive
from cuda_codegen.ir.types import I32, I64, VOID
from cuda_codegen.ir.values import integer

MOST_UNCOUNTED_REPEATS = 256  # of a nest of loops with constant bounds, which LLVM may unroll
STRIP = 1024  # an innermost `range` loop runs this often without counting, so that LLVM can vectorise it
STRIP_COST = 8  # what it adds to a repeat of the loop around it: most are short
_LONGEST_STEP = 2**20


def _spend(block: Block, cost: int) -> None:
    block.ops.insert(len(block.phis), Call(primitive("spend", VOID, I64), [integer(I64, cost)]))


def _strip(loop: Loop, counter: Counter, length: int) -> list[Block]:
    """Puts an outer loop around it, which polls each time that the counter has gone up by `length`."""
    head, outer, end, again = loop.head, Block(), Block(), Block()
    (before,) = (source for source in counter.phi.sources if source not in loop.blocks)
    body, after = head.successors
    builder, stop, predicate = Builder(outer), counter.stop, counter.test.predicate
    for phi in head.phis:
        phi.add(builder.append(Phi(phi.type, [phi.remove(before), phi], [before, again])), outer)
    first, reach = counter.phi.value_from(outer), integer(stop.type, length)
    is_far = builder.compare("ugt", builder.arithmetic("sub", stop, first), reach)
    goes_on = builder.arithmetic("and", builder.compare(predicate, first, stop), is_far)
    pause = builder.select(goes_on, builder.arithmetic("add", first, reach), stop)
    builder.append(Jump("jump", [head]))

    more = Compare("icmp", predicate, [counter.phi, pause])
    head.ops[-1:] = [more, Jump("branch", [body, end], [more])]
    end.ops.append(Jump("branch", [again, after], [goes_on]))
    again.ops.append(Jump("jump", [outer]))
    _spend(again, STRIP)
    entrance = before.ops[-1]
    assert isinstance(entrance, Jump)
    entrance.redirect(head, outer)
    for phi in after.phis:
        phi.add(phi.remove(head), end)
    return [outer, end, again]


def count_loops(function: Function, in_strips: bool = True) -> None:
    """Code that is in SIMD lanes already has no use for strips."""
    flow = Flow(function)
    short: dict[Block, int] = {}  # the repeats of each nest that does not count, by its head
    stripped: set[Block] = set()
    is_reducible = flow.is_reducible
    for loop in sorted(flow.loops.values(), key=lambda loop: len(loop.blocks)):
        nested = [block for block in loop.blocks if block in flow.loops and block is not loop.head]
        inner = max((short[head] for head in nested if head in short), default=1)
        counter = counter_of(loop) if is_reducible and short.keys() >= set(nested) else None
        if not counter or counter.phi.type not in (I32, I64) or counter.step > _LONGEST_STEP:
            _spend(loop.head, inner + STRIP_COST * len(stripped.intersection(nested)))
        elif counter.trip_count is not None and counter.trip_count * inner <= MOST_UNCOUNTED_REPEATS:
            short[loop.head] = max(counter.trip_count, 1) * inner
        elif not in_strips:
            _spend(loop.head, inner)
        else:
            function.blocks += _strip(loop, counter, STRIP // inner * counter.step)
            stripped.add(loop.head)


def add_polls(module: Module) -> None:
    for function in module.functions.values():
        count_loops(function)
        if function is not module.entry:
            _spend(function.blocks[0], 1)
