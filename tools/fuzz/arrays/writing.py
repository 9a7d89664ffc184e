"""Writes a function in which arrays are made, viewed, changed and handed from name to name.

All items are small whole numbers, so that floats are exact too, however their sums are fused.
"""

import random
from collections.abc import Callable

Shape = tuple[str, ...]  # of the names "A" and "B"
SHAPES: list[Shape] = [("A",), ("B",), ("A", "B"), ("B", "A"), ("B", "B")]
PARAMETERS = "out, x, y, mirror, line, pick"
PICKS = 4  # integers from 0 to 3, for each thread
SPARE = 3  # items by which `line` is longer than A

HELPERS = """\
{decorator}
def scaled(v, by):
    return np.clip(v, -9, 9) * by
{decorator}
def backwards(v):
    made = v + 1
    return made[::-1]
{decorator}
def either(which, first, second):
    if which:
        return first
    second += 1
    return second
{decorator}
def bumped(v, times):
    for _ in range(times):
        v[0] += 1
        v = v - v[-1]
    return v
"""


def names_of(shape: Shape) -> list[str]:
    return [f"{''.join(shape).lower()}{number}" for number in range(3 if len(shape) == 1 else 2)]


class Writer:
    def __init__(self, draw: random.Random) -> None:
        self._draw = draw
        self._counters: list[str] = []  # of the loops around
        self._shapes = [SHAPES[0], *draw.sample(SHAPES[1:], draw.randint(0, 2))]  # that have variables

    def _one_of(self, *choices: Callable[[], str]) -> str:
        return self._draw.choice(choices)()

    # Numbers

    def _count(self) -> str:
        """An integer that is not negative."""
        draw = self._draw
        return draw.choice([str(draw.randrange(4)), f"pick[{draw.randrange(PICKS)}]", *self._counters])

    def _position(self, axis: str) -> str:
        return self._draw.choice(["0", "-1", f"{self._count()} % {axis}"])

    def _number(self, depth: int) -> str:
        shape = self._draw.choice(self._shapes)
        return self._one_of(
            lambda: str(self._draw.randint(-3, 3)),
            lambda: f"{self.view(shape)}[{', '.join(map(self._position, shape))}]",
            lambda: f"{self.array(shape, depth - 1)}.{self._draw.choice(['min', 'max'])}()",
        )

    def _condition(self) -> str:
        return self._one_of(
            lambda: f"{self._count()} % 2 == 0",
            lambda: f"pick[{self._draw.randrange(PICKS)}] > 1",
            lambda: f"({self.array(self._draw.choice(self._shapes), 0)} > {self._number(0)}).any()",
        )

    # Arrays

    def view(self, shape: Shape) -> str:
        """Something that can be written to."""
        draw = self._draw
        if shape in self._shapes and draw.random() < 0.7:
            return draw.choice(names_of(shape))
        choices = {
            ("A",): ["y", "mirror", f"x[:, {self._position('B')}]", "line[pick[0] : pick[0] + A]"],
            ("B",): [f"x[{self._position('A')}]"],
            ("A", "B"): ["x"],
            ("B", "A"): ["x.T"],
            ("B", "B"): ["np.outer(x[0], np.ones(B, T))"],
        }[shape]
        for whole in self._shapes:
            name = draw.choice(names_of(whole))
            if whole == shape:
                choices += [f"{name}[::-1]"] * 2
            if len(whole) == 2 and whole[::-1] == shape:
                choices += [f"{name}.T"] * 2
            if whole[1:] == shape:
                choices += [f"{name}[{self._position(whole[0])}]"] * 2
            if whole[:-1] == shape:
                choices += [f"{name}[:, {self._position(whole[1])}]"] * 2
        return draw.choice(choices)

    def _factor(self, shape: Shape, depth: int) -> str:
        return f"np.clip({self.array(shape, depth)}, -4, 4)"

    def _operand(self, shape: Shape, depth: int) -> str:
        """What can be broadcast to the shape."""
        return self._one_of(
            lambda: self.array(shape, depth),
            lambda: self.array(shape[-1:], depth),
            lambda: self._number(depth),
            lambda: f"{self.array(shape, depth)}[..., :1]",
        )

    def array(self, shape: Shape, depth: int) -> str:
        if depth <= 0 or self._draw.random() < 0.25:
            return self.view(shape)
        draw, depth = self._draw, depth - 1
        extents, axis = f"({', '.join(shape)},)", draw.randrange(len(shape))

        def same() -> str:
            return self.array(shape, depth)

        def other() -> str:
            return self._operand(shape, depth)

        choices = [
            *[lambda: f"({same()} {draw.choice('+-')} {other()})"] * 4,
            lambda: f"({self._factor(shape, depth)} * {self._factor(shape[-1:], depth)})",
            lambda: f"(-{same()})",
            lambda: f"{same()}.copy()",
            lambda: f"np.{draw.choice(['maximum', 'minimum'])}({same()}, {other()})",
            lambda: f"np.where({same()} > {other()}, {same()}, {other()})",
            lambda: f"np.full({extents}, {other()}, T)",
            lambda: f"np.sort({same()}, axis={axis})",
            lambda: f"{self._factor(shape, depth)}.cumsum(axis={axis}, dtype=T)",
            lambda: f"np.roll({same()}, {self._count()}, axis={axis})",
            lambda: f"{same()}[np.argsort({self.array(shape[:1], depth)}, kind='stable')]",
            lambda: f"np.concatenate(({same()}[1:], {same()}[:1]))",
            lambda: f"({same()} if {self._condition()} else {same()})",
            lambda: f"scaled({same()}, T({self._count()}))",
            lambda: f"backwards({same()})",
            lambda: f"either({self._condition()}, {same()}, {same()})",
            lambda: f"bumped({same()}, {self._count()})",
            lambda: f"({self._factor((shape[0], 'B'), depth)} @ {self._factor(('B', *shape[1:]), depth)})",
        ]
        if len(shape) == 1:
            choices.append(lambda: f"{self._factor(('B', *shape), depth)}.sum(axis=0, dtype=T)")
            choices.append(lambda: f"{self.array((*shape, 'B'), depth)}.max(axis=-1)")
        else:
            choices.append(
                lambda: f"({self.array(shape[:1], depth)}[:, None] - {self.array(shape[1:], depth)})"
            )
        return self._one_of(*choices)

    # Statements

    def _block(self, depth: int, counter: str | None = None) -> list[str]:
        self._counters += [counter] if counter else []
        lines = [f"    {line}" for _ in range(self._draw.randint(1, 3)) for line in self.statement(depth - 1)]
        if counter:
            self._counters.pop()
        return lines

    def _simple(self) -> str:
        draw, shape = self._draw, self._draw.choice(self._shapes)
        first, second = draw.sample(names_of(shape), 2)
        choices = [
            *[lambda: f"{first} = {self.array(shape, 2)}"] * 5,
            *[lambda: f"{first}, {second} = {self.array(shape, 1)}, {first}"] * 2,
            lambda: f"{first}, {second} = {second}, {first}",
            lambda: f"{first} = {second}",
            *[lambda: f"{first} {draw.choice('+-')}= {self._operand(shape, 1)}"] * 2,
            lambda: f"{self.view(shape)}[...] {draw.choice(['', '+', '-'])}= {self._operand(shape, 1)}",
            lambda: f"{self.view(shape)}[1:] {draw.choice(['', '+'])}= {self.view(shape)}[:-1]",
            lambda: f"{self.view(shape)}[{self._position(shape[0])}] = {self._number(1)}",
            lambda: f"{first}[{self.array(shape, 1)} > 0] = {self._number(0)}",
            lambda: f"{self.view(shape)}.sort()",
            lambda: f"out[-1] += {self._number(1)}",
        ]
        return self._one_of(*choices)

    def statement(self, depth: int) -> list[str]:
        draw, counter = self._draw, f"k{len(self._counters)}"
        form = draw.randrange(13) if depth > 0 else 0
        if form < 6:
            return [self._simple()]
        if form < 8:
            otherwise = ["else:", *self._block(depth)] if draw.random() < 0.5 else []
            return [f"if {self._condition()}:", *self._block(depth), *otherwise]
        if form == 8 and self._counters:
            return [
                f"if {self._condition()}:",
                f"    {self._simple()}",
                f"    {draw.choice(['break', 'continue'])}",
            ]
        if form == 10:  # the variable may still be the argument's row when that changes
            name, row = draw.choice(names_of(("A",))), draw.choice(["y", "mirror"])
            head = draw.choice([f"if {self._condition()}:", f"for _ in range({self._count()}):"])
            return [
                f"{name} = {row}",
                head,
                f"    {name} = {name} + {self._number(0)}",
                f"y -= {self._number(0)}",
            ]
        if form == 9:
            shape = draw.choice(self._shapes)
            name, rows = draw.choice(names_of(shape)), [self.view(shape) for _ in range(2)]
            items = f"({', '.join(rows)})" if len(shape) == 2 else self.array(("B", *shape), 1)
            return [f"for {counter}, {name} in enumerate({items}):", *self._block(depth, counter)]
        return [f"for {counter} in range({draw.choice([self._count(), 'B'])}):", *self._block(depth, counter)]

    def function(self) -> tuple[list[str], list[list[str]], list[str]]:
        """The lines that begin it, its statements, and the lines that write every variable to `out`."""
        begin, end = ["A, B = x.shape"], ["at = 0"]
        made, self._shapes = self._shapes, []
        for shape in made:
            for name in names_of(shape):
                begin.append(
                    f"{name} = {self.view(shape)}{self._draw.choice(['', ' + 1', ' - 2', '.copy()'])}"
                )
                if self._draw.random() < 0.8:  # the others are dead, which allows other rewrites
                    end += [f"out[at : at + {name}.size] = {name}.flatten()", f"at += {name}.size"]
        self._shapes = made
        return begin, [self.statement(2) for _ in range(self._draw.randint(2, 5))], end
