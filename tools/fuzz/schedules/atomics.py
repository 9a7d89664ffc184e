"""Atomics whose outcome does not depend on the order of the threads."""

from collections.abc import Callable

from .expressions import condition, index, new_output, own_position, real, scattered, value, whole
from .sketch import Index, Operand, Sketch, Variable

_OPERATIONS = {
    "int": ("add", "add", "add", "sub", "min", "max", "and_", "or_", "xor"),
    "float": ("add", "add", "add", "sub", "min", "max", "nanmin", "nanmax"),
}
_DTYPES = ("int32", "int32", "int64", "int64", "uint32", "uint64", "float32", "float32", "float64")
_PLACES: tuple[Callable[[Sketch], Index], ...] = (
    lambda sketch: Index.fixed(sketch.random.randrange(3)),
    scattered,
    index,
)


def _operation(sketch: Sketch, dtype: str) -> str:
    return sketch.random.choice(_OPERATIONS["float" if dtype.startswith("float") else "int"])


def _amount(sketch: Sketch, dtype: str, operation: str) -> str:
    if not dtype.startswith("float"):
        return value(sketch, dtype, 1) if sketch.chance(0.6) else str(sketch.random.choice((1, 1, 3, 2**23)))
    if operation in ("add", "sub"):  # sums of small integers are exact in any order
        return f"{dtype}({whole(sketch, 1)} % 7 - 3)"
    return f"{dtype}({real(sketch, 1)}) + {dtype}(0)"  # which of two zeros is the greater is left open


def gathered(sketch: Sketch) -> None:
    """Sums, extremes and bins, to which many threads contribute."""
    random, dtype = sketch.random, sketch.random.choice(_DTYPES)
    operation, axes = _operation(sketch, dtype), random.choice((1, 1, 1, 2))
    target = sketch.add(Operand(sketch.name("g"), dtype, [1] * axes, "target", "small"))
    chosen = [random.choice(_PLACES) for _ in range(axes)]
    for _ in range(random.choice((1, 1, 1, 2))):
        indices = [kind(sketch) for kind in chosen]
        if not target.can_hold(indices):
            indices = [Index.fixed(0)] * axes
        target.grow(indices)
        at = ", ".join(each.text for each in indices)
        sketch.line(f"cuda.atomic.{operation}({target.name}, ({at}), {_amount(sketch, dtype, operation)})")


def statistics(sketch: Sketch) -> None:
    """Each cell of one array has an operation of its own."""
    dtype = sketch.random.choice(_DTYPES)
    target = sketch.add(Operand(sketch.name("g"), dtype, [3], "target", "small"))
    for cell in range(sketch.random.choice((2, 3))):
        operation = _operation(sketch, dtype)
        sketch.line(f"cuda.atomic.{operation}({target.name}, {cell}, {_amount(sketch, dtype, operation)})")


def window(sketch: Sketch) -> None:
    """Threads update the cells around their own, now and then one of them twice."""
    if not (owner := sketch.scope.owner):
        gathered(sketch)
        return
    random, dtype = sketch.random, sketch.random.choice(_DTYPES)
    operation = _operation(sketch, dtype)
    target = sketch.add(
        Operand(sketch.name("g"), dtype, [each.extent + 2 for each in owner], "target", "small")
    )
    for _ in range(random.randint(2, 5)):
        at = ", ".join(f"{each.text} + {random.randrange(3)}" for each in owner)
        with sketch.inside(f"if {condition(sketch) if sketch.chance(0.3) else True}:"):
            sketch.line(
                f"cuda.atomic.{operation}({target.name}, ({at}), {_amount(sketch, dtype, operation)})"
            )


def counter(sketch: Sketch) -> None:
    """Threads take places in a list."""
    if not sketch.scope.owner or sketch.scope.repeats > 20_000:
        gathered(sketch)
        return
    count = Operand(
        sketch.name("c"), sketch.random.choice(("int32", "int64", "uint32")), [2], "target", "zeros"
    )
    listed = Operand(sketch.name("q"), sketch.real, [6 * sketch.scope.repeats], "target", "zeros", True)
    sketch.operands += [count, listed]
    amount, place = sketch.random.choice(("1", "1", "3", f"1 + {whole(sketch, 0)} % 3")), sketch.name("p")
    taking = f"cuda.atomic.add({count.name}, {sketch.random.randrange(2)}, {amount})"
    sketch.line(f"{place} = {taking}")
    sketch.line(f"{listed.name}[{place}] = {real(sketch, 1)}")
    if sketch.chance(0.2):  # a thread's later place is the greater
        rises = Variable(sketch.name("v"), "int64")
        sketch.line(f"{rises.name} = int64({taking} > {place})")
        sketch.scope.variables.append(rises)


def _updates_in_order(sketch: Sketch, target: Operand, at: str) -> None:
    """By one thread, so that roundings, results and plain accesses all show their order."""
    dtype = target.dtype
    operation = _operation(sketch, dtype)
    for _ in range(sketch.random.choice((1, 1, 2, 3))):
        if sketch.chance(0.2):
            operation = _operation(sketch, dtype)
        update = f"cuda.atomic.{operation}({target.name}, ({at}), {value(sketch, dtype, 1)})"
        if sketch.chance(0.8):
            sketch.line(update)
        else:
            seen = Variable(sketch.name("v"), dtype)
            sketch.line(f"{seen.name} = {update}")
            sketch.scope.variables.append(seen)
        if sketch.chance(0.12):
            sketch.line(f"{target.name}[{at}] *= 3")


def own(sketch: Sketch) -> None:
    """Each thread has cells of its own."""
    if not sketch.scope.owner:
        gathered(sketch)
        return
    target = new_output(sketch, sketch.random.choice(_DTYPES), sketch.chance(0.3))
    _updates_in_order(sketch, target, own_position(sketch, target))


def lone(sketch: Sketch) -> None:
    """All threads would update the same cells, but only one gets there for each."""
    if not (owner := sketch.scope.owner):
        gathered(sketch)
        return
    free = owner[: sketch.random.randrange(len(owner))]
    tests = [f"{each.text} == {sketch.random.randint(0, each.high)}" for each in owner[len(free) :]]
    if sketch.chance(0.6):  # a test that no range settles
        tests = [test.replace(" == ", " * 3 % 10007 == 3 * ") for test in tests]
    shape = [each.extent for each in free] or [1]
    target = sketch.add(Operand(sketch.name("g"), sketch.random.choice(_DTYPES), shape, "target"))
    with sketch.inside(f"if {' and '.join(tests)}:"):
        _updates_in_order(sketch, target, ", ".join(each.text for each in free) or "0")


def any_atomic(sketch: Sketch) -> None:
    sketch.random.choices((gathered, statistics, window, counter, own, lone), (6, 1, 2, 2, 1.5, 2))[0](sketch)
