"""Writes a whole source in parts, each from its own random numbers, so that one can be drawn again."""

import itertools
import math
from collections import Counter
from collections.abc import Iterator
from functools import partial
from random import Random

from ..case import Data, Launch, View, name_of
from ..data import scalar_type
from ..launches import SLOTS
from . import accesses, statements, warps
from .scope import ArrayName, Function, Lines, Scope, indented, kind_of
from .topics import TOPICS, marked
from .writer import Statement, Writer

FIXED_PARTS = ("start", "end")
_MAX_ATTEMPTS = 12  # at one part, before it is left out
_STATEMENTS = 5
_MERGEABLE_STATEMENTS = 3
_REGISTERS = ("cuda.threadIdx.x", "cuda.blockIdx.x", "cuda.blockDim.x")
_GRID_REGISTERS = ("cuda.gridDim.x", "cuda.gridsize(1)")
_FLAT_START = ["t = cuda.grid(1)", "u = cuda.threadIdx.x"]
_SOLID_START = [
    "u = (cuda.threadIdx.z * cuda.blockDim.y + cuda.threadIdx.y) * cuda.blockDim.x + cuda.threadIdx.x",
    "t = (cuda.blockIdx.z * cuda.gridDim.y + cuda.blockIdx.y) * cuda.gridDim.x + cuda.blockIdx.x",
    "t = t * (cuda.blockDim.x * cuda.blockDim.y * cuda.blockDim.z) + u",
    "x, y, z = cuda.grid(3)",
]


def _argument(name: str, view: View, launch: Launch) -> ArrayName:
    dtype = name_of(launch.buffers[view.buffer].dtype)
    c_strides = tuple(math.prod(view.shape[axis + 1 :]) for axis in range(len(view.shape)))
    alone = math.prod(launch.grid + launch.block) == 1
    dense_shape = view.shape if view.strides == c_strides else None
    return ArrayName(name, dtype, len(view.shape), writable=alone, dense_shape=dense_shape)


def _table(name: str, table: Data) -> ArrayName:
    return ArrayName(name, name_of(table.dtype), table.ndim, constant=True, dense_shape=table.shape)


def _stored_type(writer: Writer) -> str:
    return scalar_type(writer.random).replace("bool", "uint8")


class KernelWriter:
    def __init__(
        self, seed: int, topics: list[str], launch: Launch, tables: dict[str, Data], attempts: Counter[str]
    ) -> None:
        self._seed, self._topics, self._launch, self._tables = seed, topics, launch, tables
        self._attempts = attempts
        self._random = Random(f"{seed} plan")
        self._arguments = {
            name: _argument(name, view, launch)
            for name, view in launch.arguments.items()
            if isinstance(view, View)
        }
        # A hot variant merges many blocks if they are short, never wait, and do not ask how many they are.
        self._mergeable = launch.grid[0] >= 8
        self._scope = Scope()
        self._kernel = Function(
            names=(f"v{number}" for number in itertools.count()),
            block_threads=math.prod(launch.block),
            launch_threads=math.prod(launch.grid + launch.block),
            may_wait=not self._mergeable,
            record_type=launch.buffers["r0"].dtype if "r0" in launch.buffers else None,
            slots=iter(range(1, SLOTS)),
            real_slots=iter(range(SLOTS)),
        )
        for name, table in tables.items():
            self._add_array(_table(name, table))

    def _add_array(self, array: ArrayName) -> None:
        (self._scope.records if array.dtype == "record" else self._scope.arrays).append(array)

    def _random_for(self, part: str) -> Random:
        return Random(f"{self._seed} {part} {self._attempts[part]}")

    def _function(self) -> Lines:
        arrays = [*self._scope.arrays, self._arguments["a0"]._replace(name="a")]
        scope = Scope({"m": "signed", "n": "signed"}, ["m", "n"], arrays)
        writer = Writer(self._random_for("function"), scope, Function(self._kernel.names), ())
        body = ["h = 0", *statements.statement(writer, 1)]
        if writer.chance(0.4):
            body += [f"if {writer.condition(0)}:", f"    return int64(h), int64({writer.signed(1)})"]
        body.append(f"return int64(h), int64({writer.signed(2)})")
        return ["@cuda.jit", "def function(m, n, a):", *indented(body)]

    def _start(self) -> Lines:
        launch, numbers = self._launch, self._scope.numbers
        registers = _REGISTERS if self._mergeable else _REGISTERS + _GRID_REGISTERS
        numbers |= dict.fromkeys(self._random.sample(registers, 2), "signed")
        if launch.grid[1:] + launch.block[1:] == (1, 1, 1, 1):
            lines = [*_FLAT_START, "h = 0"]
        else:
            lines = [*_SOLID_START, "h = 0"]
            numbers |= dict.fromkeys("xyz", "signed")
        numbers["t"] = "signed"
        for name, value in launch.arguments.items():
            if not isinstance(value, View):
                numbers[name] = kind_of(name_of(value.dtype))
            elif name in ("a0", "a1", "r0"):
                self._add_array(self._arguments[name])
            elif name in ("w0", "w1", "r1"):
                rows = self._arguments[name]
                shape = rows.dense_shape[1:] if rows.dense_shape else None
                self._add_array(ArrayName(f"{name}_row", rows.dtype, 1, writable=True, dense_shape=shape))
                lines.append(f"{name}_row = {name}[t]")
        return ["@cuda.jit", f"def kernel({', '.join(launch.arguments)}):", *indented(lines)]

    def _extras(self) -> dict[str, Statement]:
        """Statements that only the top level has, each with its chance."""
        arguments, tables = self._arguments, self._tables
        options: dict[str, tuple[float, Statement]] = {
            "local": (0.2, lambda writer: accesses.local_array(writer, _stored_type(writer))),
        }
        if self._kernel.may_wait:
            options["shared"] = (0.2, lambda writer: accesses.shared_exchange(writer, _stored_type(writer)))
        if self._kernel.may_wait and "w0" in arguments:
            options["rows"] = (0.2, lambda writer: accesses.exchange(writer, arguments["w0"], "t"))
        if "c0" in arguments:
            options["atomics"] = (1, lambda writer: accesses.atomics(writer, arguments["c0"]))
        if "TABLE" in tables:
            options["scan"] = (0.5, lambda writer: statements.scan(writer, "TABLE", tables["TABLE"]))
        return {name: write for name, (chance, write) in options.items() if self._random.random() < chance}

    def _plan(self) -> list[tuple[str, Statement]]:
        """A topic's statements take the place of plain ones, so that all kernels cost about the same."""
        plan = list(self._extras().items())
        plain = (_MERGEABLE_STATEMENTS if self._mergeable else _STATEMENTS) - len(plan) // 2
        for position, name in enumerate(self._topics):
            count = TOPICS[name].statements if position == 0 else 1
            plan += [(f"{name} {number}", partial(marked, name)) for number in range(count)]
            plain -= count + 1  # they cost more
        write = partial(statements.statement, depth=1 if self._mergeable else 2)
        plan += [(f"statement {number}", write) for number in range(max(plain, 1))]
        self._random.shuffle(plan)
        if any("warps" in name for name in self._topics) and self._random.random() < 0.2:
            plan.append(("return", warps.after_some_return))
        return plan

    def parts(self) -> Iterator[tuple[str, Lines]]:
        """Each part's name and lines. A part's helpers come after the kernel, under the same name."""
        chance = 0.1 if self._topics else 0.4
        if self._random.random() < chance and self._attempts["function"] < _MAX_ATTEMPTS:
            self._scope.functions.append("function")
            yield "function", self._function()
        yield "start", self._start()
        nesting = [partial(marked, name) for name in self._topics if TOPICS[name].nests]
        helpers = []
        for part, write in self._plan():
            if self._attempts[part] < _MAX_ATTEMPTS:
                self._kernel.helpers = []
                yield (
                    part,
                    indented(write(Writer(self._random_for(part), self._scope, self._kernel, nesting))),
                )
                helpers.append((part, self._kernel.helpers))
        yield "end", ["    out[t, 0] = h"]
        yield from helpers
