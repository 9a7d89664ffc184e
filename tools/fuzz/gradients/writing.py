"""Writes a kernel whose gradient finite differences can check."""

import random
from collections.abc import Callable, Iterator
from typing import NamedTuple

WIDTH = 4  # of each thread's row
_VARIABLES = "abcd"
# All stay bounded, so that differences are accurate after many turns.
_OF_ONE = (
    *("math.sin({})", "math.tanh({})", "math.atan({})", "math.exp(-{} ** 2)", "math.log(2 + math.cos({}))"),
    *("math.sqrt(1 + math.tanh({}) ** 2)", "abs({})", "-{}", "0.5 * {}", "math.erf({})"),
)
_OF_TWO = (
    *("math.sin({} * {})", "0.6 * ({} + {})", "0.6 * ({} - {})", "{} / (2 + math.sin({}))", "max({}, {})"),
    *("min({}, {})", "math.atan2({}, 2 + math.sin({}))", "math.tanh({}) * {}"),
)


class Place(NamedTuple):
    """What the code may do where it stands."""

    depth: int = 0
    counters: tuple[str, ...] = ()
    in_loop: bool = False
    together: bool = True  # all threads of the block come here
    in_helper: bool = False


class Writer:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.threads = self.random.choice([1, 5, 32, 32, 40, 64])
        self.blocks = self.random.choice([1, 2])
        self.waits = self.random.random() < 0.4
        self._names = (f"k{number}" for number in range(1000))

    def index(self, place: Place, extent: str) -> str:
        terms = [*place.counters, *place.counters, "i", str(self.random.randrange(7))]
        first, second = self.random.choice(terms), self.random.choice(terms)
        return self.random.choice([f"{first} % {extent}", f"({first} * 3 + {second}) % {extent}", "0", "-1"])

    def leaf(self, place: Place) -> str:
        choices = [*_VARIABLES, f"x[{self.index(place, 'len(x)')}]", f"row[{self.index(place, 'len(row)')}]"]
        choices += [f"x[{counter} % len(x)]" for counter in place.counters]
        choices += [f"x[{counter}]" for counter in place.counters if counter.endswith("x")]
        if not place.in_helper:
            choices += [
                "x[i]",
                f"own[{self.index(place, str(WIDTH))}]",
                f"y[i, {self.index(place, str(WIDTH))}]",
            ]
        return self.random.choice(choices)

    def expression(self, place: Place, depth: int = 2) -> str:
        kind = self.random.random()
        if not depth or kind < 0.15:
            return self.leaf(place)
        first, second = (f"({self.expression(place, depth - 1)})" for _ in range(2))
        if kind < 0.4:
            return self.random.choice(_OF_ONE).format(first)
        if kind < 0.5:
            return f"{first} if {self.condition(place)} else {second}"
        if kind < 0.53 and not place.in_helper:
            return f"helper({first}, {second}, x, row, i)[{self.random.randrange(2)}]"
        return self.random.choice(_OF_TWO).format(first, second)

    def condition(self, place: Place, depth: int = 1) -> str:
        kind = self.random.random()
        if depth and kind < 0.3:
            return f" {self.random.choice(['and', 'or'])} ".join(self.condition(place, 0) for _ in range(2))
        if kind < 0.65:
            return f"{self.leaf(place)} > {self.random.uniform(-0.6, 0.6):.3f}"
        return f"({self.random.choice([*place.counters, 'i'])} + i) % {self.random.randrange(2, 5)} == 0"

    def block(self, place: Place, most: int = 2) -> Iterator[str]:
        for _ in range(self.random.randint(1, most)):
            yield from self.statement(place)

    def _nested(self, place: Place, **changes: object) -> Iterator[str]:
        return (f"    {line}" for line in self.block(place._replace(depth=place.depth + 1, **changes)))

    def statement(self, place: Place) -> Iterator[str]:
        ways: list[Callable[[Place], Iterator[str]]] = [self.assignment, self.assignment, self.leaving]
        ways += [self.branch, self.loop, self.loop] if place.depth < 3 else []
        ways += [] if place.in_helper else [self.store, self.store]
        ways += [self.exchange] * 3 if self.waits and place.together and not place.in_helper else []
        return self.random.choice(ways)(place)

    def assignment(self, place: Place) -> Iterator[str]:
        name, value = self.random.choice(_VARIABLES), self.expression(place)
        forms = [f"{name} = {value}", f"{name} += 0.1 * ({value})", f"{name} *= math.cos({value})"]
        yield self.random.choice([*forms, f"a, b, c = b, {value}, a"])

    def store(self, place: Place) -> Iterator[str]:
        at, value = self.index(place, str(WIDTH)), self.expression(place)
        yield self.random.choice(
            [
                f"own[{at}] = {value}",
                f"y[i, {at}] = {value}",
                f"y[i, {at}] *= math.cos({value})",
                f"out[i, {at}] += 0.1 * ({value})",
                f"out[i, {at}] = {value}",
                f"cuda.atomic.add(sums, {self.index(place, 'len(sums)')}, {value})",
                self.random.choice(["row = y[i, ::-1]", "row = y[i, 1:]", "row = x[i:]", "row = own[:3]"]),
                "own[:2] = y[i, 2:]",
            ]
        )

    def leaving(self, place: Place) -> Iterator[str]:
        """A thread leaves a loop that has barriers only by leaving the kernel."""
        exits = ["break", "continue"] if place.in_loop and not place.together else []
        exits.append("return a, b * c" if place.in_helper else "return")
        if exits[-1] == "return" and self.random.random() < 0.6:
            exits[-1] = "pass"
        yield f"if {self.condition(place)}:"
        yield from (f"    {line}" for line in self.assignment(place))
        chosen = self.random.choice(exits)
        yield from ["    out[i, 0] += a * b"] if chosen == "return" else []
        yield f"    {chosen}"

    def branch(self, place: Place) -> Iterator[str]:
        yield f"if {self.condition(place)}:"
        yield from self._nested(place, together=False, in_loop=place.in_loop and not place.together)
        if self.random.random() < 0.5:
            yield "else:"
            yield from self._nested(place, together=False, in_loop=place.in_loop and not place.together)

    def loop(self, place: Place) -> Iterator[str]:
        counter, kind = next(self._names), self.random.random()
        together = self.waits and place.together and self.random.random() < 0.6
        bounds = ["3", "1, 7, 2", "4, 0, -1", "len(x) % 5"] + ([] if together else ["i % 4", "i % 3, 5"])
        if kind < 0.2 and not place.counters:  # long enough for a warp to share its turns
            counter, name = f"{counter}x", self.random.choice(_VARIABLES)
            yield "total = 0.0"
            yield f"for {counter} in range({self.random.choice(['', '3, '])}len(x)):"
            inner = place._replace(counters=(counter,))
            yield f"    if {self.random.choice(['True', self.condition(inner)])}:"
            yield f"        total += ({self.expression(inner)}) * x[{counter}]"
            yield f"{name} = math.tanh(0.1 * total)"
            return
        if kind < 0.7:
            yield f"for {counter} in range({self.random.choice(bounds)}):"
        else:
            yield f"{counter} = 0"
            goes_on = "True" if together else f"({counter} < 1 or {self.condition(place)})"
            yield f"while {counter} < 4 and {goes_on}:"
            yield f"    {counter} += {self.random.choice(['1', '2'] + ([] if together else ['1 + i % 2']))}"
        yield from self._nested(place, counters=(*place.counters, counter), in_loop=True, together=together)
        if self.random.random() < 0.15:
            yield "else:"
            yield from (f"    {line}" for line in self.assignment(place))

    def exchange(self, place: Place) -> Iterator[str]:
        """Barriers go on without the threads that have left. Their items stay as they were."""
        name, other = self.random.choice(_VARIABLES), f"(t * 3 + {self.random.randrange(9)}) % {self.threads}"
        if self.random.random() < 0.6:
            yield f"common[t] = {self.expression(place, 1)}"
            yield "cuda.syncthreads()"
            yield f"{name} = math.sin({name} * common[{other}] + common[0])"
            yield "cuda.syncthreads()"
            return
        shuffle, source = self.random.choice(
            [
                ("shfl_xor_sync({}, 3)", "cuda.laneid ^ 3"),
                ("shfl_down_sync({}, 2)", "cuda.laneid + 2"),
                ("shfl_up_sync({}, 1)", "max(cuda.laneid - 1, 0)"),
                ("shfl_sync({}, 0)", "0"),
                ("shfl_sync({}, cuda.laneid // 3)", "cuda.laneid // 3"),
            ]
        )
        yield "present = cuda.ballot_sync(-1, True)"
        yield f"got = cuda.{shuffle.format(f'-1, {self.expression(place, 1)}')}"
        yield f"if {source} < 32 and present >> ({source}) & 1:"
        yield f"    {name} = math.sin({name} * got)"

    def source(self) -> str:
        helper = [
            "c, d = a * b, 0.3",
            *self.block(Place(1, in_helper=True, together=False)),
            "return a * d, b + c",
        ]
        start = [
            "i, t = cuda.grid(1), cuda.threadIdx.x",
            f"own, row = cuda.local.array({WIDTH}, np.float64), x[i:]",
            f"for k in range({WIDTH}):",
            "    own[k] = x[i - k]",
            "a, b, c, d = x[i], y[i, 0], x[-1], 0.7",
        ]
        if self.waits:
            start += [
                f"common = cuda.shared.array({self.threads}, np.float64)",
                "common[t] = b",
                "cuda.syncthreads()",
            ]
        kernel = [
            *start,
            *self.block(Place(), self.random.choice([2, 3, 5])),
            "out[i, 1] += a + b * c + d * own[1]",
        ]
        lines = ["import math", "import numpy as np", "from cuda_jit import cuda"]
        lines += [
            "@cuda.jit(device=True)",
            "def helper(a, b, x, row, i):",
            *(f"    {each}" for each in helper),
        ]
        lines += [
            "@cuda.jit(cache=False)",
            "def kernel(out, sums, x, y):",
            *(f"    {each}" for each in kernel),
        ]
        return "\n".join(lines) + "\n"
