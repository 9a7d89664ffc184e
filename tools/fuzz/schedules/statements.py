"""What a thread does on its own."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import replace

from . import atomics
from .expressions import condition, index, own_cell, real, value, whole
from .sketch import ARGUMENTS, Index, Sketch, Variable

_MOST_REPEATS = 150_000
_DEEPEST = 7
_COUNTINGS = (  # of a `while`: the start, the test and the step
    ("0", "< {}", "+= 1"),
    ("0", "<= {} - 1", "+= 1"),
    ("1", "< {}", "+= 3"),
    ("{} - 1", ">= 0", "-= 1"),
    ("{} - 1", "> 0", "-= 2"),
)
_REAL_UPDATES = (
    "{v} + {x}",
    "{v} + {x}",
    "{v} + {x} * {y}",
    "max({v}, {x})",
    "min({x}, {v})",
    "{v} * {y} + {x}",
)
_WHOLE_UPDATES = ("{v} + {x}", "{v} + 1", "{v} - {x}", "{v} ^ {x}", "{v} | {x}", "{v} & {x}", "max({v}, {x})")


def store(sketch: Sketch) -> None:
    if not sketch.scope.owner:
        update(sketch)
        return
    cell, dtype = own_cell(sketch)
    adds = dtype in ("float32", "float64", "int32", "int64") and sketch.chance(0.3)
    sketch.line(f"{cell} {'+=' if adds else '='} {value(sketch, dtype)}")


def declare(sketch: Sketch, dtype: str = "") -> Variable:
    dtype = dtype or sketch.random.choice((*[sketch.real] * 5, "float64", "int64", "int64", "int32"))
    variable = Variable(sketch.name("v"), dtype)
    sketch.line(f"{variable.name} = {f'{dtype}(0)' if sketch.chance(0.5) else value(sketch, dtype, 1)}")
    sketch.scope.variables.append(variable)
    return variable


def update(sketch: Sketch, variable: Variable | None = None) -> None:
    name, dtype = variable or sketch.random.choice(sketch.scope.variables or [declare(sketch)])
    forms, operand = (_REAL_UPDATES, real) if dtype.startswith("float") else (_WHOLE_UPDATES, whole)
    form = sketch.random.choice((*forms, "{x}"))
    operands = {letter: operand(sketch, 1) for letter in "xy" if letter in form.replace("max", "")}
    sketch.line(f"{name} = {dtype}({form.format(v=name, **operands)})")


def keep(sketch: Sketch, variable: Variable) -> None:
    """Stores it, so that it counts."""
    cell, dtype = own_cell(sketch)
    sketch.line(f"{cell} = {'float32' if dtype == 'float16' else dtype}({variable.name})")


def branch(sketch: Sketch) -> None:
    with sketch.inside(f"if {condition(sketch)}:"):
        some(sketch)
    if sketch.chance(0.4):
        with sketch.inside("else:" if sketch.chance(0.7) else f"elif {condition(sketch)}:"):
            some(sketch)


def leave(sketch: Sketch) -> None:
    with sketch.inside(f"if {condition(sketch)}:") as scope:
        if sketch.chance(0.3):
            store(sketch)
        sketch.line(sketch.random.choice(scope.exits or ("pass",)))


def edges(sketch: Sketch) -> None:
    """An index that may be used only once it has been tested."""
    name, base = sketch.name("p"), index(sketch)
    if sketch.chance(0.25):
        text = whole(sketch, 1)
    else:
        text = f"{base.text} {sketch.random.choice(('+ 1', '- 1', '+ 2', '- 3', '+ ' + index(sketch).text))}"
    sketch.line(f"{name} = {text}")
    with sketch.inside(f"if {name} >= 0 and {name} < {base.extent}:") as scope:
        scope.indices = [*(each for each in scope.indices if each != base), Index.below(name, base.extent)]
        some(sketch)


def _irregular_range(sketch: Sketch, stop: str) -> str:
    some_of = f"{whole(sketch, 1) if sketch.chance(0.5) else index(sketch).text} % {stop}"
    ranges = (f"{stop} - 1, -1, -1", f"1, {stop}, 3", some_of, f"{some_of}, {stop}", f"{some_of}, -1, -2")
    return sketch.random.choice((*ranges, f"{index(sketch).text} % 3, {stop}, 3"))


@contextlib.contextmanager
def repeating(sketch: Sketch, trips: int, regular: float = 0.75) -> Iterator[Index]:
    random, name = sketch.random, sketch.name("k")
    trips = max(1, min(trips, _MOST_REPEATS // sketch.scope.repeats))
    stop, counter = sketch.size(trips), Index.below(name, trips)
    returns = [each for each in sketch.scope.exits if "return" in each]
    if sketch.chance(0.88):
        step = ""
        head = f"for {name} in range({stop if sketch.chance(regular) else _irregular_range(sketch, stop)}):"
    else:
        first, test, step = random.choice(_COUNTINGS)
        sketch.line(f"{name} = int64({first.format(stop)})")
        more = "" if sketch.chance(regular) else f" and {condition(sketch)}"
        head = f"while {name} {test.format(stop)}{more}:"
    with sketch.inside(head) as scope:
        scope.indices.append(counter)
        scope.repeats *= trips
        again = f"{name} {step}; continue" if step else "continue"
        scope.exits = (again, again, "break", *returns)
        yield counter
        sketch.scope = scope
        if step:
            sketch.line(f"{name} {step}")
    if step and sketch.chance(0.5):
        sketch.line(f"{declare(sketch, 'int64').name} += {name}")


def search(sketch: Sketch, counter: Index, top: Variable, best: Variable, item: str) -> None:
    """Keeps the best item so far, with many ties."""
    relation = sketch.random.choice(("<", "<=", ">", ">="))
    found = declare(sketch, top.dtype).name
    sketch.line(f"{found} = {top.dtype}({item if sketch.chance(0.3) else f'int8({item})'})")
    test = sketch.random.choice((f"{found} {relation} {top.name}", f"not {top.name} {relation} {found}"))
    with sketch.inside(f"if {test}:"):
        sketch.line(f"{top.name}, {best.name} = {found}, {best.dtype}({counter.text})")
    sketch.scope.variables.pop()


def loop(sketch: Sketch) -> None:
    with repeating(sketch, sketch.random.choice((1, 2, 3, 4, 5, 8, 12, 33, 40)), 0.6):
        some(sketch)


def local_array(sketch: Sketch) -> None:
    array, size = Variable(sketch.name("t"), sketch.real), sketch.random.choice((2, 3, 4, 9))
    if sketch.chance(0.3):
        sketch.line(f"{array.name} = np.zeros({size}, {array.dtype})")
    else:
        sketch.line(f"{array.name} = cuda.local.array({size}, {array.dtype})")
        with sketch.inside(f"for {(counter := sketch.name('k'))} in range({size}):") as scope:
            scope.indices.append(Index.below(counter, size))
            sketch.line(f"{array.name}[{counter}] = {real(sketch, 0)}")
    sketch.scope.readable.append((array, size))
    with repeating(sketch, sketch.random.choice((1, 3, 20))):
        sketch.line(f"{array.name}[{index(sketch).text} % {size}] += {real(sketch, 1)}")
    store(sketch)


def call(sketch: Sketch) -> None:
    """A device function that sees what its caller does, and returns a tuple from anywhere."""
    name, outer, lines = sketch.name("f"), sketch.scope, sketch.lines
    named = dict.fromkeys(each.text for each in (*outer.indices, *outer.owner))
    listed = ", ".join([ARGUMENTS, *named, *(each.name for each in outer.variables)])
    sketch.lines = ["@cuda.jit(device=True)", f"def {name}({listed}):"]
    sketch.scope = replace(outer, variables=outer.variables[:], readable=[], depth=0)
    sketch.scope.exits = (f"return {value(sketch, sketch.real, 1)}, {value(sketch, 'int64', 1)}",)
    sketch.scope.repeats *= 4  # which keeps calls from nesting deeply
    some(sketch)
    sketch.line(f"return {value(sketch, sketch.real, 1)}, {value(sketch, 'int64', 1)}")
    sketch.functions += sketch.lines
    sketch.scope, sketch.lines = outer, lines
    results = [Variable(sketch.name("v"), sketch.real), Variable(sketch.name("v"), "int64")]
    sketch.line(f"{results[0].name}, {results[1].name} = {name}({listed})")
    outer.variables += results


_FLAT: dict[Callable[[Sketch], object], float] = {
    store: 6,
    update: 4,
    declare: 1,
    leave: 1.2,
    atomics.any_atomic: 0.5,
}
_NESTED = _FLAT | {branch: 2.5, edges: 1.5, loop: 1.5, local_array: 0.4, call: 0.8}


def some(sketch: Sketch, counts: tuple[int, ...] = (1, 1, 2)) -> None:
    is_large = sketch.scope.depth >= _DEEPEST or len(sketch.lines) + len(sketch.functions) > 18
    table = _FLAT if is_large else _NESTED
    for write in sketch.random.choices(list(table), list(table.values()), k=sketch.random.choice(counts)):
        write(sketch)
