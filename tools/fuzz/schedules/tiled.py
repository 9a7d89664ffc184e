"""Kernels whose threads work together, through shared memory, barriers and shuffles."""

import math

from . import atomics, statements
from .expressions import condition, flattened, load, real, whole
from .sketch import Index, Sketch, Variable

_BLOCKS = ((32, 1), (64, 1), (24, 1), (8, 8), (16, 4), (4, 4), (8, 4))


def _shared(sketch: Sketch, dtype: str, size: int) -> Variable:
    array = Variable(sketch.name("s"), dtype)
    sketch.line(f"{array.name} = cuda.shared.array({size}, {dtype})")
    return array


def _fill(sketch: Sketch, array: Variable, each: int = 1) -> None:
    """With values that may be the same for the blocks along one axis."""
    outer = sketch.scope.indices
    left_out = sketch.random.choice(((), ("i",), ("j",)))
    sketch.scope.indices = [known for known in outer if known.text not in left_out]
    for part in range(each):
        at = f"{each} * t + {part}"
        item = real(sketch, 1) if sketch.chance(0.3) else load(sketch, array.dtype)
        sketch.line(f"{array.name}[{at}] = {item}{f' if {condition(sketch)} else 0' * sketch.chance(0.3)}")
        if sketch.chance(0.25):
            sketch.line(f"{array.name}[{at}] += {array.name}[{each} * t + {sketch.random.randint(0, part)}]")
    sketch.scope.indices = outer
    sketch.line("cuda.syncthreads()")


def _exchange(sketch: Sketch) -> None:
    each = sketch.random.choice((1, 1, 2, 4))
    size = math.prod(sketch.block) * each
    array = _shared(sketch, sketch.real, size)
    _fill(sketch, array, each)
    sketch.scope.readable.append((array, size))
    statements.update(sketch)


def _tiles(sketch: Sketch) -> None:
    """As in a product of matrices."""
    threads, total = math.prod(sketch.block), statements.declare(sketch, sketch.real)
    arrays = [_shared(sketch, sketch.real, threads) for _ in range(2)]
    trips, counter = sketch.random.choice((1, 2, 3, 5)), sketch.name("k")
    stop = sketch.random.choice((str(trips), str(trips), str(trips), f"cuda.blockIdx.x % {trips}"))
    with sketch.inside(f"for {counter} in range({stop}):") as scope:
        scope.indices.append(Index.below(counter, trips))
        scope.repeats *= trips
        for array in arrays:
            _fill(sketch, array)
        width, height = sketch.block[:2]
        with statements.repeating(sketch, sketch.random.choice((4, 8))) as k:
            across, down = f"ty * {width} + {k.text} % {width}", f"{k.text} % {height} * {width} + tx"
            sketch.line(f"{total.name} += {arrays[0].name}[{across}] * {arrays[1].name}[{down}]")
        sketch.line("cuda.syncthreads()")


def _tree(sketch: Sketch) -> None:
    threads, half = math.prod(sketch.block), sketch.name("h")
    array = _shared(sketch, sketch.real, threads)
    _fill(sketch, array)
    sketch.line(f"{half} = {threads // 2}")
    with sketch.inside(f"while {half} > 0:"):
        with sketch.inside(f"if t < {half}:"):
            sketch.line(f"{array.name}[t] += {array.name}[t + {half}]")
        sketch.line("cuda.syncthreads()")
        sketch.line(f"{half} //= 2")
    sketch.scope.readable.append((array, threads))
    statements.update(sketch)


def _bins(sketch: Sketch) -> None:
    threads = math.prod(sketch.block)
    array = _shared(sketch, "int32", threads)
    sketch.line(f"{array.name}[t] = 0")
    sketch.line("cuda.syncthreads()")
    sketch.line(f"cuda.atomic.add({array.name}, {whole(sketch, 1)} % {threads}, 1)")
    sketch.line("cuda.syncthreads()")
    sketch.scope.readable.append((array, threads))
    statements.update(sketch)


def _vote(sketch: Sketch) -> None:
    name, dtype = statements.declare(sketch, "int64")
    forms = [f"cuda.syncthreads_count({condition(sketch)})"]
    if math.prod(sketch.block) % 32 == 0:
        forms += [f"cuda.shfl_xor_sync(-1, {name}, 5)", f"cuda.ballot_sync(-1, {condition(sketch)})"]
    sketch.line(f"{name} += {dtype}({sketch.random.choice(forms)})")


def _in_some_blocks(sketch: Sketch) -> None:
    test = sketch.random.choice(("cuda.blockIdx.x % 2", "cuda.blockIdx.x > 0", "cuda.blockIdx.y < 2"))
    statements.declare(sketch)
    with sketch.inside(f"if {test}:"):
        _exchange(sketch)


_PHASES = {_exchange: 3, _tiles: 3, _tree: 2, _bins: 1, _vote: 1.5, _in_some_blocks: 0.7, statements.some: 1}


def tiled(sketch: Sketch) -> None:
    random = sketch.random
    width, height = random.choice(_BLOCKS)
    sketch.block[:2] = width, height
    sketch.grid[:2] = random.choice((2, 4, 5, 9)), random.choice((2, 3, 4, 5) if height > 1 else (1, 1, 3))
    sketch.line("tx, ty = cuda.threadIdx.x, cuda.threadIdx.y")
    sketch.line(f"t = ty * {width} + tx")
    sketch.line("j, i = cuda.grid(2)")
    rows, columns = Index.below("i", height * sketch.grid[1]), Index.below("j", width * sketch.grid[0])
    scope = sketch.scope
    scope.indices = [Index.below("ty", height), Index.below("tx", width), rows, columns]
    scope.owner, scope.repeats = (rows, columns), flattened([rows, columns]).extent
    for phase in random.choices(list(_PHASES), list(_PHASES.values()), k=random.choice((1, 1, 2))):
        phase(sketch)
    if sketch.chance(0.5):
        sketch.enter(f"if j < {columns.extent - random.randrange(width)} and i < {rows.extent}:")
    if sketch.chance(0.4):
        atomics.any_atomic(sketch)
