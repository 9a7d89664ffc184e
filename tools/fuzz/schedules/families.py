"""The shapes of whole kernels. Each favours some steps, and mixes in statements of any kind."""

import math
from collections.abc import Callable

import numpy as np

from . import atomics, statements
from .domains import open_domain
from .expressions import RELATIONS, condition, load, new_output, own_cell, own_position, real, whole
from .sketch import Index, Operand, Sketch, Variable
from .statements import declare, repeating, search, some, store, update
from .tiled import tiled


def _axes(sketch: Sketch) -> int:
    return sketch.random.choice((1, 1, 2, 2, 3))


def _sometimes_more(sketch: Sketch) -> None:
    if sketch.chance(0.2):
        some(sketch, (1,))


def elementwise(sketch: Sketch) -> None:
    point = open_domain(sketch, _axes(sketch))
    name, dtype = declare(sketch, sketch.real)
    order = sketch.random.sample(point, len(point)) if sketch.chance(0.3) else point
    sketch.line(f"{name} += {load(sketch, dtype, order)}")
    some(sketch, (0, 1, 2))


def mixed(sketch: Sketch) -> None:
    open_domain(sketch, _axes(sketch), 2000)
    declare(sketch)
    some(sketch, (2, 3))
    store(sketch)


def arithmetic(sketch: Sketch) -> None:
    """On positions alone, under tests that narrow their ranges."""
    random, point = sketch.random, open_domain(sketch, _axes(sketch), 2000)
    sketch.share_of_indices, sketch.is_plain = 0.97, False
    out = new_output(sketch, "int64", has_columns=True)
    for column in range(random.randint(3, 6)):
        if sketch.chance(0.4):
            kind, relation = random.choice(("int64", "int32", "uint32", "uint64")), random.choice(RELATIONS)
            bound = random.choice((whole(sketch, 1), random.choice(point).high // 2, 1))
            sketch.enter(f"if {kind}({whole(sketch, 1)}) {relation} {kind}({bound}):")
        sketch.line(f"{(name := sketch.name('v'))} = int64({whole(sketch, 2)})")
        sketch.line(f"{out.name}[{own_position(sketch, out, Index.fixed(column))}] = {name}")
        sketch.scope.variables.append(Variable(name, "int64"))


def stencil(sketch: Sketch) -> None:
    random, point = sketch.random, open_domain(sketch, _axes(sketch))
    (name, dtype), reach = declare(sketch, sketch.real), random.choice((1, 1, 2, 3))
    outer, near = sketch.scope, []
    edges = random.choice(("tested", "wrapped", "clamped", "negative"))
    for number, (text, _, high) in enumerate(point):
        step = sketch.name("d")
        if number < len(point) - 2:
            sketch.line(f"{step} = 1")
        else:
            sketch.enter(f"for {step} in range({-reach}, {sketch.size(reach + 1)}):")
        moved = f"({text} + {step})"
        if edges == "tested":
            sketch.enter(f"if 0 <= {moved} <= {high}:")
        forms = {"wrapped": f"{moved} % {high + 1}", "clamped": f"min(max({moved}, 0), {high})"}
        margin = reach if edges == "negative" else 0
        near.append(Index(forms.get(edges, moved), -margin, high + margin))
    weight = load(sketch, dtype, [Index(step, -reach, reach)])
    sketch.line(f"{name} += {load(sketch, dtype, near)} * {weight}")
    sketch.scope = outer
    _sometimes_more(sketch)


def product(sketch: Sketch) -> None:
    """Threads read what others do, in a long loop."""
    random, point = sketch.random, open_domain(sketch, sketch.random.choice((1, 2, 2, 2, 3)), 2500)
    name, dtype = declare(sketch, random.choice((sketch.real, sketch.real, "float64")))
    if sketch.chance(0.15):
        sketch.enter(f"if {condition(sketch)}:")
    with repeating(sketch, random.choice((8, 16, 37, 48, 64, 100)), 0.93) as k:
        shared = [[k], [k, Index.fixed(1)], *([each, k] for each in point), *([k, each] for each in point)]
        a, b = (load(sketch, sketch.real, random.choice(shared)) for _ in range(2))
        if sketch.chance(0.15):
            sketch.enter(f"if {condition(sketch)}:")
        forms = (f"{a} * {b}", f"{a} * {b}", f"{a} / math.sqrt({b} * {b} + {real(sketch, 0)})", f"{a} / {b}")
        target = own_cell(sketch) if sketch.chance(0.15) else ("", "")
        sketch.line(f"{target[0] if target[1] == sketch.real else name} += {dtype}({random.choice(forms)})")
        _sometimes_more(sketch)


def _row_length(sketch: Sketch) -> int:
    return sketch.random.choice((32, 64, 128, 256) if sketch.is_tidy else (33, 50, 130, 299))


def triangle(sketch: Sketch) -> None:
    """The bounds of a thread's loop move with its position."""
    random, point = sketch.random, open_domain(sketch, sketch.random.choice((1, 1, 2)), 400)
    edge, name, variable = random.choice(point), sketch.name("k"), declare(sketch)
    trips = edge.high + random.choice((1, 1, 9))
    stop = sketch.size(trips)
    bounds = (f"{edge.text} + 1, {stop}", f"{edge.text}, {stop}", f"{edge.text} + 1", f"{stop} - {edge.text}")
    with sketch.inside(f"for {name} in range({random.choice(bounds)}):") as scope:
        scope.indices.append(k := Index.below(name, trips))
        scope.repeats *= trips
        factors = (load(sketch, sketch.real, each) for each in ([random.choice(point), k], [edge]))
        sketch.line(f"{variable.name} += {variable.dtype}({random.choice('*/-').join(factors)})")
        _sometimes_more(sketch)
    _sometimes_more(sketch)


def rows(sketch: Sketch) -> None:
    """A thread goes along its row several times."""
    random, point = sketch.random, open_domain(sketch, sketch.random.choice((1, 1, 1, 2)), 70)
    trips, out = _row_length(sketch), new_output(sketch, sketch.real, has_columns=True)
    for _ in range(random.choice((1, 1, 2, 3))):
        variable = declare(sketch)
        with repeating(sketch, trips, 0.95) as k:
            item = declare(sketch, sketch.real)
            sketch.line(f"{item.name} += {load(sketch, sketch.real, [*point, k])}")
            if sketch.chance(0.15):
                with repeating(sketch, random.choice((3, 40))):
                    update(sketch, item)
            update(sketch, variable)
            if sketch.chance(0.5):
                cell = f"{out.name}[{own_position(sketch, out)}]"
                sketch.line(f"{cell} {random.choice(('=', '*='))} {real(sketch, 1)}")
            _sometimes_more(sketch)
        _sometimes_more(sketch)


def recurrence(sketch: Sketch) -> None:
    """A repeat reads what an earlier one stored, or what a later one will."""
    random, point = sketch.random, open_domain(sketch, sketch.random.choice((1, 1, 2)), 70)
    out = new_output(sketch, sketch.real, has_columns=True)
    with repeating(sketch, random.choice((_row_length(sketch), 5)), 0.85) as k:
        columns = [k.plus(Index.fixed(step)) for step in random.choice(((1, 0), (1, 0), (0, 1), (2, 0)))]
        new, old = (f"{out.name}[{own_position(sketch, out, each)}]" for each in columns)
        if sketch.chance(0.15):
            sketch.enter(f"if {condition(sketch)}:")
        sketch.line(f"{new} = {old} {random.choice('+-*')} {load(sketch, sketch.real, [*point, k])}")
        _sometimes_more(sketch)
    _sometimes_more(sketch)


def nearest(sketch: Sketch) -> None:
    """The best of many items, each of which may take a loop of its own."""
    random, point = sketch.random, open_domain(sketch, sketch.random.choice((1, 1, 2)), 70)
    top, best = declare(sketch), declare(sketch, random.choice(("int64", "int64", "int32")))
    with repeating(sketch, random.choice((_row_length(sketch), 7)), 0.95) as k:
        item = load(sketch, sketch.real, [*point, k])
        if sketch.chance(0.5):
            total = declare(sketch, sketch.real)
            with repeating(sketch, random.choice((3, 10, 40)), 0.95) as inner:
                factors = (load(sketch, sketch.real, [each, inner]) for each in (point[0], k))
                sketch.line(f"{total.name} += {' * '.join(factors)}")
            item = total.name
        search(sketch, k, top, best, item)
        _sometimes_more(sketch)


def argmax(sketch: Sketch) -> None:
    """The best item is loaded again in each repeat."""
    random, (i,), trips = sketch.random, open_domain(sketch, 1, 70), _row_length(sketch)
    dtype = random.choice((sketch.real, "int8", "uint32"))
    array = sketch.add(Operand(sketch.name("a"), dtype, [i.extent, trips + 1], "input")).name
    sketch.line(f"best = {random.choice((0, 0, 1, -1))}")
    with repeating(sketch, trips, 0.9) as k:
        at = random.choice((k.text, k.text, f"{k.text} + 1", f"{k.text} - 1"))
        with sketch.inside(f"if {array}[i, {at}] {random.choice(('<', '>', '>='))} {array}[i, best]:"):
            sketch.line(f"best = {at}")
    sketch.scope.variables.append(Variable("best", "int64"))


def gathering(sketch: Sketch) -> None:
    open_domain(sketch, _axes(sketch))
    for _ in range(sketch.random.choice((1, 1, 2))):
        outer = sketch.scope
        if sketch.chance(0.35):
            sketch.enter(f"if {condition(sketch)}:")
        if sketch.chance(0.25):
            with repeating(sketch, sketch.random.choice((2, 3, 6, 40))):
                atomics.any_atomic(sketch)
        else:
            atomics.any_atomic(sketch)
        _sometimes_more(sketch)
        sketch.scope = outer


FAMILIES: dict[Callable[[Sketch], None], int] = {
    elementwise: 3,
    mixed: 5,
    arithmetic: 4,
    stencil: 2,
    product: 5,
    triangle: 2,
    rows: 4,
    recurrence: 1,
    nearest: 2,
    argmax: 1,
    gathering: 6,
    tiled: 3,
}


# What rules the schedules out, or comes close to it. Each is written at the end of the body.


def overlap(sketch: Sketch) -> None:
    """Two names for one array, of which a thread reads what it has written through the other."""
    first = new_output(sketch, sketch.real, has_columns=False)
    second = sketch.add(Operand(sketch.name("w"), first.dtype, first.shape, "target", same_as=first))
    at = own_position(sketch, first)
    sketch.line(f"{first.name}[{at}] = {real(sketch, 1)}")
    sketch.line(f"{second.name}[{at}] += 1")
    sketch.line(f"{first.name}[{at}] *= 2")


def laneid(sketch: Sketch) -> None:
    sketch.line(f"{declare(sketch, 'int64').name} += cuda.laneid")


def places(sketch: Sketch) -> None:
    names = [
        f"cuda.{name}.{axis}" for name in ("threadIdx", "blockIdx", "blockDim", "gridDim") for axis in "xy"
    ]
    first, second = sketch.random.sample(names, 2)
    sketch.line(f"{declare(sketch, 'int64').name} += 1000 * {first} + {second}")


def printing(sketch: Sketch) -> None:
    with sketch.inside(f"if {sketch.scalar(np.float32(0))} > 0:"):
        sketch.line("print(1)")


def raising(sketch: Sketch) -> None:
    test = condition(sketch)
    sketch.line(sketch.random.choice((f"assert {test}", f"if {test}: raise ValueError('no')")))
    store(sketch)


def waiting(sketch: Sketch) -> None:
    """Ahead of the body, a thread waits a bounded time for the next one of its block."""
    threads = math.prod(sketch.grid + sketch.block)
    flags, seen = (sketch.add(Operand(sketch.name("y"), "int32", [threads], "target", "zeros")) for _ in "ab")
    lines = [
        "x, y, z = cuda.grid(3)",
        "me = (z * cuda.gridsize(3)[1] + y) * cuda.gridsize(3)[0] + x",
        f"cuda.atomic.exch({flags.name}, me, 1)",
        "if cuda.threadIdx.x + 1 < cuda.blockDim.x:",
        "    tries = 0",
        f"    while tries < 100000 and cuda.atomic.add({flags.name}, me + 1, 0) == 0:",
        "        tries += 1",
        f"    {seen.name}[me] = tries < 100000",
    ]
    sketch.lines[:0] = [f"    {line}" for line in lines]


HAZARDS = {overlap: 2, laneid: 1, places: 5, printing: 1, raising: 4, waiting: 1}


def finish(sketch: Sketch) -> None:
    for variable in sketch.scope.variables[-3:] or [declare(sketch)]:
        statements.keep(sketch, variable)
