"""The ways in which a launch shares the points of a box out among its threads. Each point has one thread."""

import math
from collections.abc import Callable

from .sketch import Index, Operand, Sketch

_TIDY = {1: (64, 256, 512, 1024, 2000), 2: (4, 8, 16, 32, 48, 64), 3: (2, 4, 8, 16)}
_RAGGED = {1: (2, 37, 100, 333, 1027), 2: (1, 3, 7, 18, 33, 45, 70), 3: (1, 3, 5, 9, 20)}
_THREADS = {1: (1, 7, 16, 32, 32, 64, 96, 128, 256), 2: (1, 3, 4, 8, 8, 16, 32), 3: (1, 2, 3, 4, 8)}


def _position(sketch: Sketch, axis: int) -> str:
    letter = "xyz"[axis]
    by_hand = f"cuda.blockIdx.{letter} * cuda.blockDim.{letter} + cuda.threadIdx.{letter}"
    return sketch.random.choice((f"cuda.grid(3)[{axis}]", f"({by_hand})", f"int32({by_hand})"))


def _cover(sketch: Sketch, axis: int, count: int, axes: int) -> None:
    """Gives an axis of the launch at least this many threads."""
    sketch.block[axis] = sketch.random.choice(_THREADS[axes])
    sketch.grid[axis] = max(1, -(-count // sketch.block[axis])) + sketch.random.choice((0, 0, 0, 1, 3))


def _guard(sketch: Sketch, test: str) -> None:
    if sketch.chance(0.5):
        sketch.enter(f"if {test}:")
    else:
        with sketch.inside(f"if not ({test}):"):
            sketch.line("continue" if "continue" in sketch.scope.exits else "return")


def _loop(sketch: Sketch, head: str) -> None:
    sketch.enter(head)
    sketch.scope.exits = ("continue", "continue", "break", "return")


def _one_each(sketch: Sketch, name: str, extent: int, stop: str, axis: int, axes: int) -> None:
    _cover(sketch, axis, extent, axes)
    sketch.line(f"{name} = {_position(sketch, axis)}")
    _guard(sketch, f"{name} < {stop}")


def _shifted(sketch: Sketch, name: str, extent: int, stop: str, axis: int, axes: int) -> None:
    _cover(sketch, axis, extent + 3, axes)
    position = _position(sketch, axis)
    forms = (f"{position} - {sketch.random.randint(1, 3)}", f"{stop} - 1 - {position}", f"{position} + 1")
    sketch.line(f"{name} = {sketch.random.choice(forms)}")
    _guard(sketch, f"0 <= {name} < {stop}")


def _strided(sketch: Sketch, name: str, extent: int, stop: str, axis: int, axes: int) -> None:
    _cover(sketch, axis, extent // sketch.random.choice((1, 2, 3, 8, 20)), axes)
    start, step = _position(sketch, axis), f"cuda.gridsize(3)[{axis}]"
    if sketch.chance(0.85):
        _loop(
            sketch, f"for {name} in range({start}{sketch.random.choice(('', '', ' + 1'))}, {stop}, {step}):"
        )
        return
    sketch.line(f"next_{name} = int64({start})")
    _loop(sketch, f"while next_{name} < {stop}:")
    sketch.line(f"{name} = next_{name}")
    sketch.line(f"next_{name} += {step}")


def _in_chunks(sketch: Sketch, name: str, extent: int, stop: str, axis: int, axes: int) -> None:
    size = sketch.random.choice((2, 3, 4, 16))
    _cover(sketch, axis, -(-extent // size), axes)
    start = f"{_position(sketch, axis)} * {size}"
    if sketch.chance(0.5):
        _loop(sketch, f"for {name} in range({start}, min({start} + {size}, {stop})):")
        return
    _loop(sketch, f"for part_{name} in range({size}):")
    sketch.line(f"{name} = {start} + part_{name}")
    _guard(sketch, f"{name} < {stop}")


def _block_each(sketch: Sketch, name: str, extent: int, stop: str, axis: int, axes: int) -> None:
    sketch.grid[axis] = max(1, extent)
    sketch.line(f"{name} = cuda.blockIdx.{'xyz'[axis]}")
    _guard(sketch, f"{name} < {stop}")


_Way = Callable[[Sketch, str, int, str, int, int], None]
_WAYS: dict[_Way, int] = {_one_each: 12, _shifted: 2, _strided: 5, _in_chunks: 2, _block_each: 1}


def _flat(sketch: Sketch, way: _Way, names: str, extents: list[int], stops: list[str]) -> None:
    way(sketch, "flat", math.prod(extents), " * ".join(stops), 0, 1)
    for name, stop in zip(names[:0:-1], stops[:0:-1], strict=True):
        rest = f"above_{name}"
        above = f"above_{names[names.index(name) + 1]}" if name != names[-1] else "flat"
        forms = (
            f"{rest}, {name} = divmod({above}, {stop})",
            f"{rest}, {name} = {above} // {stop}, {above} % {stop}",
            f"{rest} = {above} // {stop}; {name} = {above} - {rest} * {stop}",
        )
        sketch.line(sketch.random.choice(forms))
    sketch.line(f"{names[0]} = above_{names[1]}")


def _stops(sketch: Sketch, extents: list[int]) -> list[str]:
    if sketch.chance(0.5):
        return [sketch.size(extent) for extent in extents]
    model = sketch.add(Operand(sketch.name("m"), "int8", extents[:], "target"))
    return [f"{model.name}.shape[{axis}]" for axis in range(len(extents))]


def open_domain(sketch: Sketch, axes: int, most: int = 5000) -> list[Index]:
    """What follows runs once for each point, of which there are at most `most`."""
    random, sizes = sketch.random, (_TIDY if sketch.is_tidy else _RAGGED)[axes]
    extents = [random.choice(sizes) for _ in range(axes)]
    while math.prod(extents) > most:
        extents[extents.index(max(extents))] //= 2
    if sketch.chance(0.01):
        extents[random.randrange(axes)] = 0
    names, stops = "ijl"[:axes], _stops(sketch, extents)
    ways = random.choices(list(_WAYS), list(_WAYS.values()), k=axes)
    if sketch.chance(0.7):
        ways = ways[:1] * axes
    sketch.scope.exits = ("return",)
    if axes > 1 and sketch.chance(0.2):
        _flat(sketch, ways[0], names, extents, stops)
    else:
        launched = axes - 1 if axes > 1 and sketch.chance(0.2) else axes
        for number, axis in enumerate(random.sample(range(launched), launched)):
            ways[number](sketch, names[number], extents[number], stops[number], axis, launched)
        for name, stop in zip(names[launched:], stops[launched:], strict=True):
            _loop(sketch, f"for {name} in range({stop}):")
    indices = list(map(Index.below, names, extents))
    sketch.scope.indices, sketch.scope.owner = indices[:], tuple(indices)
    sketch.scope.repeats = max(1, math.prod(extents))
    return indices
