"""Writes a function whose variables each have one sort, and share their objects in as many ways as it can.

A form is text in which `{sort}` stands for an expression of that sort, and `{=sort}` for a variable. Every
integer that is stored is taken modulo a prime, so Python's integers and the kernel's agree.
"""

import random
import re
from typing import NamedTuple

HEAD = """\
@dataclass
class Vec:
    x: int
    y: int = 5

    def __add__(self, other):
        return Vec((self.x + other.x) % 97, (self.y + other.y) % 97)

    def __iadd__(self, other):
        self.x = (self.x + other.y) % 97
        return self

    @property
    def size(self):
        return self.x + 2 * self.y

    def bump(self, by=1):
        self.y = (self.y + by) % 97
        return self.y


@dataclass
class Box:
    vec: Vec
    row: list
    link: Vec | None = None


class Pair(NamedTuple):
    vec: Vec
    n: int = 3


@dataclass(frozen=True)
class Rule:
    gain: int

    def __call__(self, n):
        return n * self.gain % 97


TABLE, LIMITS, FIXED = [n * n % 97 for n in range(12)], {"low": 20, "high": 60}, Rule(7)


@helper
def larger(a, b):
    if a.size > b.size:
        return a
    return b


@helper
def shifted(vec, by):
    return Vec((vec.x + by) % 97, vec.y)


@helper
def find(row, least):
    for value in row:
        if value >= least:
            return value
    return None


@helper
def twice(function, n):
    return function(function(n))


@helper
def square(n):
    return n * n % 97


def counter(count):
    def step(by):
        nonlocal count
        count = (count + by) % 97
        return count

    return step


"""

# Each sort: its variables' first values, its simplest forms, and its others.
FIRST = {
    "n": ["data[0]", "data[1]", "data[2]"],
    "vec": ["Vec(data[3])", "Vec(data[4], 1)", "vec0"],
    "row": ["[data[5], 2, 3]", "row0"],
    "queue": ["[0, 0, 0]"],  # whose length changes, so it has one name
    "vecs": ["[vec0, Vec(8), vec1]"],
    "box": ["Box(vec1, row0)", "Box(Vec(9), [4, 5, 6], vec0)"],
    "pair": ["Pair(vec1)"],
    "maybe": ["None"],
    "link": ["None"],
    "table": ["{'a': data[6], 'b': 1}"],
    "function": ["counter(1)", "square"],
}
SIMPLE = {sort: [f"{{={sort}}}"] for sort in FIRST} | {
    "n": ["{=n}", "{=n}", "data[{digit}]", "{digit}", "{=vec}.x"],
    "test": ["data[{digit}] > 48"],
    "index": ["data[{digit}] % 3", "0", "1", "-1"],
}
FORMS = {
    "n": [
        *("({n} + {n}) % 97", "({n} * {n} - {n}) % 97", "({n} if {test} else {n})", "({=n} := {n})"),
        *("{vec}.x", "{vec}.y", "{vec}.size % 97", "{vec}.bump({n})", "{vec}.bump()", "{pair}.n"),
        *("{row}[{index}]", "{table}['a']", "{table}.get('c', {n})", "TABLE[{n} % 12]", "LIMITS['high']"),
        *("sum({row}) % 97", "max({row})", "min(e.x for e in {vecs})", "({maybe} or {n})"),
        *(
            "sum(e * {=n} for e in range({n} % 4) if e != {=n} % 3) % 97",
            "sum(e.bump() for e in {vecs}) % 97",
        ),
        *("math.prod(a + b for a, b in zip({row}, reversed({=row}))) % 97", "sorted({row})[1]"),
        *("{function}({n})", "twice({function}, {n})", "(lambda e: (e + {=n}) % 97)({n})"),
        *("(square, FIXED, abs)[{index}]({n})", "max((e for e in data[: {n} % 3]), default={n})"),
    ],
    "test": [
        *("{n} > {n}", "{n} % 2 == 0", "({test} and {test})", "({test} or {test})", "(not {test})"),
        *("{vec} is {vec}", "{vec} == {vec}", "{row} is not {row}", "{row} < {row}", "{n} in {row}"),
        *("{maybe} is None", "{link} is not None", "{=link} is {=vec}", "LIMITS['low'] < {n} <= {n}"),
        *("any(e.bump() > 60 for e in {vecs})", "all(e > 9 for e in {row})"),
    ],
    "index": ["{n} % 3"],
    "vec": [
        *("Vec({n})", "Vec(y={n}, x={n})", "({vec} + {vec})", "({vec} if {test} else {vec})", "{box}.vec"),
        *("{vecs}[{index}]", "{pair}.vec", "{pair}[0]", "replace({vec}, y={n})", "copy.copy({vec})"),
        *("larger({vec}, {vec})", "shifted({vec}, {n})", "({link} or {vec})"),
        "max({vecs}, key=lambda e: e.size)",
    ],
    "row": [
        *("[{n}, {n}, {n}]", "([{n}] * 3)", "{box}.row", "{row}[::-1]", "[*{row}[1:], {n}]", "list({row})"),
        *("[(e + {=n}) % 97 for e in {row}]", "[e.y for e in {vecs}]", "({row} if {test} else {row})"),
    ],
    "vecs": [
        *("[{vec}, {vec}, {vec}]", "([{vec}] * 3)", "[Vec(e) for e in {row}]", "{vecs}[::-1]"),
        "({vecs} if {test} else {vecs})",
    ],
    "box": ["Box({vec}, {row}, {link})", "copy.copy({box})", "({box} if {test} else {box})"],
    "pair": ["Pair({vec}, {n})", "{pair}._replace(n={n})"],
    "maybe": ["None", "{n}", "find({row}, {n})", "({n} if {test} else None)"],
    "link": ["None", "{vec}", "{box}.link", "({vec} if {test} else None)"],
    "table": ["dict(a={n}, b={n})", "{table}.copy()", "({table} if {test} else {table})"],
    "function": ["counter({n})", "square", "Rule({n})", "({function} if {test} else {function})"],
}
STATEMENTS = [
    *(
        f"{{={sort}}} = {{{sort}}}"
        for sort in (*(each for each in FIRST if each in FORMS), "n", "vec", "vec")
    ),
    *("{vec}.x = {n}", "{vec}.y ^= 1", "{=vec} += {vec}", "{vec}.bump({n})", "{box}.vec += {vec}"),
    *("{box}.vec = {vec}", "{box}.row = {row}", "{box}.link = {link}", "{table}['b'] = {n}"),
    *("{row}[{index}] = {n}", "{vecs}[{index}] = {vec}", "{=row}.reverse()", "{row}.sort()"),
    *("{=vec}, {=vec} = {vec}, {vec}", "{=n}, *{=row} = {n}, *{row}", "{=vec}, {=n} = {pair}"),
    *("queue0.append({n}); {=n} = queue0.pop(0)", "queue0 = {row}[:]", "out[0] = (out[0] * 3 + {n}) % 9973"),
]
_LOOPS = [
    "for {new} in range(data[{digit}] % 4):",
    "for {=n} in data[: data[{digit}] % 4]:",
    "for {=n} in {row}:",
    "for {=vec} in {vecs}:",
    "for {new}, {=vec} in enumerate({vecs}):",
    "for {=n} in (e for e in data[:3] if e > {=n}):",
]
_CASES = ["case (0, _):", "case (_, Vec(x={=n}, y=5)):", "case (1 | 2, {=vec}) if {test}:", "case _:"]
# What is stored of each variable at the end.
_RESULTS = {
    "n": ["$"],
    "vec": ["$.x", "$.y"],
    "row": ["*$"],
    "queue": ["*$"],
    "vecs": ["*[e.size for e in $]"],
    "box": ["$.vec.size", "*$.row", "$.link.size if $.link else -1"],
    "pair": ["$.vec.size", "$.n"],
    "maybe": ["-1 if $ is None else $"],
    "link": ["-1 if $ is None else $.size"],
    "table": ["*$.values()"],
    "function": ["$(2)"],
}
RESULTS = 56
_FIELD = re.compile(r"\{(=?)([a-z]+)\}")
_MOST_DEPTH = 3


class Function(NamedTuple):
    begin: list[str]
    statements: list[list[str]]
    end: list[str]


def _indented(lines: list[str]) -> list[str]:
    return [f"    {line}" for line in lines]


class Writer:
    def __init__(self, draw: random.Random) -> None:
        self._draw, self._names = draw, 0

    def _variable(self, sort: str) -> str:
        return f"{sort}{self._draw.randrange(len(FIRST[sort]))}"

    def _fill(self, form: str, room: int) -> str:
        draw = self._draw
        # Python allows no `:=` in what a comprehension goes through.
        has_clause = " for " in form

        def field(found: re.Match[str]) -> str:
            is_variable, sort = found.groups()
            if is_variable:
                return self._variable(sort)
            if sort == "digit":
                return str(draw.randrange(8))
            if sort == "new":
                self._names += 1
                return f"k{self._names}"
            while True:
                forms = FORMS if room > 0 and draw.random() < 0.6 else SIMPLE
                text = self._fill(draw.choice(forms[sort]), room - 1)
                if not (has_clause and ":=" in text):
                    return text

        return _FIELD.sub(field, form)

    def _block(self, depth: int, exits: list[str]) -> list[str]:
        count = self._draw.randint(1, 3)
        lines = [line for _ in range(count) for line in self._statement(depth + 1, exits)]
        if exits and self._draw.random() < 0.3:
            lines += [self._fill("if {test}:", 1), f"    {self._fill(self._draw.choice(exits), 1)}"]
        return _indented(lines)

    def _statement(self, depth: int, exits: list[str]) -> list[str]:
        """`exits` are the statements that can leave this place."""
        draw = self._draw
        kind = draw.random() if depth < _MOST_DEPTH else 1
        if kind < 0.14:
            heads = ["if {test}:", *draw.choice([[], [], ["else:"], ["elif {test}:", "else:"]])]
            return [line for head in heads for line in (self._fill(head, 2), *self._block(depth, exits))]
        if kind < 0.28:
            return self._loop(depth, exits)
        if kind < 0.31:
            cases = [
                line for case in _CASES for line in (self._fill(case, 1), *self._block(depth + 1, exits))
            ]
            return [self._fill("match {n} % 4, {vec}:", 1), *_indented(cases)]
        if kind < 0.35 and depth == 0:
            return self._inner_function()
        return [self._fill(draw.choice(STATEMENTS), 2)]

    def _loop(self, depth: int, exits: list[str]) -> list[str]:
        draw, inner = (
            self._draw,
            ["break", "continue", *(each for each in exits if each.startswith("return"))],
        )
        if draw.random() < 0.2:
            turns = self._fill("{new}", 0)
            head = [f"{turns} = 0", self._fill(f"while ({turns} := {turns} + 1) < 4 and {{test}}:", 1)]
        else:
            head = [self._fill(draw.choice(_LOOPS), 1)]
        otherwise = ["else:", *self._block(depth + 1, exits)] if draw.random() < 0.15 else []
        return [*head, *self._block(depth + 1, inner), *otherwise]

    def _inner_function(self) -> list[str]:
        name = self._fill("{new}", 0)
        shared = ", ".join(
            f"{sort}{number}" for sort, values in FIRST.items() for number in range(len(values))
        )
        body = self._block(1, ["return {vec}"])
        calls = [self._fill(f"{{=vec}} = {name}()", 0), self._fill(f"if {{test}}: {name}().bump()", 1)]
        return [f"def {name}():", f"    nonlocal {shared}", *body, self._fill("    return {vec}", 1), *calls]

    def function(self) -> Function:
        variables = [
            (f"{sort}{number}", sort) for sort, values in FIRST.items() for number in range(len(values))
        ]
        firsts = [value for values in FIRST.values() for value in values]
        begin = [f"{name} = {value}" for (name, _), value in zip(variables, firsts, strict=True)]
        statements = [self._statement(0, []) for _ in range(self._draw.randint(3, 8))]
        # The others are dead at the end, which changes what is joined.
        kept = [each for each in variables if self._draw.random() < 0.75]
        results = [form.replace("$", name) for name, sort in kept for form in _RESULTS[sort]]
        end = [f"for at, value in enumerate([{', '.join(results)}]):", "    out[at + 1] = value"]
        return Function(begin, statements, end)
