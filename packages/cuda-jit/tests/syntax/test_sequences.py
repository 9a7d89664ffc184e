"""Lists, dicts, generators and the rest of everyday syntax do in a kernel what they do in Python."""

import enum
import functools
import itertools
import math
import operator

import numpy as np
import pytest
from numba import literal_unroll

from cuda_jit import cuda

X = np.array([3.0, -1.5, 0.25, 8.0])
SQUARES = [n * n for n in range(40)]
GRID = [[1, 2.5], [3, 4]]
RULES = {"double": lambda v: 2 * v, "root": math.sqrt, 3: np.negative}
STEPS, PRIMES = range(1, 8, 3), {2, 3, 5}


class Mode(enum.Enum):
    ADD = 1
    SCALE = 2


def lists(i, out, x):
    a = [x[i], 1, 2.5]
    b, c = a, a[:]
    b += [4]
    a[i % 3] = 7
    a.insert(0, a.pop())
    del c[0]
    c[1:] = [x[0]] * 2
    out[i] = [*a, *c, len(b + c), a == b, c < [1, 3.0, 4], 7 in b, b.index(7), b.count(7)]


def rows_that_are_one_list(i, out, x):
    same, apart = [[0.0] * 2] * 2, [[0.0] * 2 for _ in range(2)]
    for rows in same, apart:
        rows[i % 2][i // 2] += x[i]
    out[i, :8] = [value for rows in (same, apart) for row in rows for value in row]


def a_list_that_changes_under_its_loop(i, out, x):
    sums = [x[i], 1.0, 2.0, 3.0]
    for k, value in enumerate(sums):
        if k < 3:
            sums[k + 1] += value
    window = [0.0, 0.0]
    for value in x[: i + 1]:
        window.append(value)
        window.pop(0)
    out[i, :6] = sums + window
    del sums, window


def a_list_that_grows_beside_one_that_it_may_have_been(i, out, x):
    values = [x[0]]
    for k in range(i):
        values = [x[k] + values[0]]
    values.append(1.0)
    out[i, :2] = values


def captured(i, out, x):
    out[i, :4] = SQUARES[i * 11], sum(SQUARES), GRID[i % 2][i // 2], sum(STEPS)
    out[i, 4:9] = RULES["double"](x[i]), RULES[3](x[i]), i in PRIMES, i in {0, 3}, "cube" in RULES


def dicts(i, out, x):
    d = {"a": x[i], **{name: k for k, name in enumerate(("b", "c"))}}
    d["b"] += 5
    d["d"] = d.get("e", 4)
    by_number = {0: 1.5, 2: x[i]}
    out[i, :4] = list(d.values())
    out[i, 4:8] = (
        len(d),
        by_number.get(i, -1),
        sum(v for k, v in d.items() if k != "a"),
        by_number[i // 2 * 2],
    )


def generators(i, out, x):
    n = i + 1
    out[i, 0] = sum(x[j] * x[k] for j in range(n) for k in range(j) if x[k] > 0)
    out[i, 1] = math.prod((v for v in x[:n]), start=2)
    out[i, 2:4] = any((last := v) < 1 for v in x[i:]), last
    out[i, 4:6] = all(v > 0 for v in x[:n]), min((v for v in x[:i] if v < 1), default=9.0)
    out[i, 6:8] = max(enumerate(v * v for v in x[:n]), key=lambda pair: pair[1])
    out[i, 8] = sum(a * b for a, b in zip(x, x[::-1], strict=True))
    out[i, 10:12] = next((v for v in x[i:] if v < 0), 0.0), math.hypot(*x)
    later = (v * n for v in x)
    n = 10
    for value in later:
        if value < 0:
            continue
        if value > 50:
            break
        out[i, 9] += value
    else:
        out[i, 9] = -1


def not_a_number_in_min_and_max(i, out, x):
    values = [x[0], x[1], x[2], x[3]]
    values[i] = math.nan
    out[i, :2] = min(values), max(v for v in values)


def functions_over_sequences(i, out, x):
    values = [x[(i + k) % 4] for k in range(4)]
    out[i, :4] = sorted(values, key=lambda v: abs(v) > 2, reverse=True)
    values.sort()
    out[i, 4:6] = functools.reduce(operator.sub, values), sum(map(abs, filter(lambda v: v < 4, x)))
    out[i, 6] = sum(a * b for a, b in itertools.combinations(values, 2)) + math.dist(values[:2], (1, 2))
    for a, b in itertools.product(range(2), (1, 10)):
        out[i, 7] += functools.partial(operator.mul, a + b)(x[i])


def going_backwards(i, out, x):
    for whole in range(i), range(7, i, -2), range(i, 9, 3):
        for k in reversed(whole):
            out[i, 0] = out[i, 0] * 2 + k
    for value in reversed(x[:i]):
        out[i, 1] = out[i, 1] * 2 + value
    out[i, 2:5] = tuple(reversed((1, x[i], True)))


def unpacking(i, out, x):
    first, *middle, (a, *_, b) = 1, x[i], 3, (4, 5, 6, 7)
    *start, last = x
    middle.append(last)
    out[i, :9] = first, a, b, *middle, *start


def assignment_expressions(i, out, x):
    y = 1.0
    if x[i] > 1 and (y := x[i] * 2) > 10:
        y += 100
    elif (z := x[i] - 1) < 0:
        y += z
    count = 0
    while (rest := 5 - count * i) > 2 and count < 4:
        count += 1
    out[i, :6] = y, rest, *[(y := y + k) for k in range(3)], y


def matching(i, out, x):
    match i, bool(x[i] > 0):
        case 0, True:
            out[i, 0] = 1
        case (1 | 2) as n, False if x[n] < -1:
            out[i, 0] = 2 + n
        case (n, *rest):
            out[i, 0] = 10 * n + len(rest)
    match Mode.ADD if i % 2 else Mode.SCALE:
        case Mode.ADD:
            out[i, 1] = 1
    match "near" if x[i] < 1 else "far":
        case "far":
            out[i, 2] = 1
        case other:
            out[i, 2] = 2 + (other == "near")


def values_that_may_be_none(i, out, x):
    def first_above(limit):
        for value in x:
            if value > limit:
                return value
        return None

    previous = None
    for k in range(i + 1):
        if k > 0:
            out[i, 0] += abs(x[k] - previous)
        previous = x[k]
    found = first_above(3 * i)
    out[i, 1:4] = found is None, found or -1.0, 0.0 if found is None else math.sqrt(found)


def items_of_several_types(i, out, x):
    for item in (1, x[i], True, (2, 3)):
        out[i, 0] += item[1] if isinstance(item, tuple) else item
    mixed, grown = (1, 2.5, x[i]), ()
    for k in range(3):
        out[i, 1] += mixed[k]
        grown += (k * x[i],)
    out[i, 2:5] = grown


def functions(i, out, x):
    def counter():
        count = 0

        def step(by=1):
            nonlocal count
            count += by
            return count

        return step

    def doubled(function):
        return lambda *given, **named: 2 * function(*given, **named)

    @doubled
    def power(base, exponent=2):
        return base**exponent if exponent else 1

    def factorial(n):
        return n * factorial(n - 1) if n else 1

    a, b = counter(), counter()
    for _ in range(i):
        (a if x[i] > 0 else b)(by=2)
    late = [lambda: k for k in range(3)]  # noqa: B023
    chosen = (math.cbrt, np.exp, abs, power)[i]
    out[i, :6] = a(), b(), late[0](), chosen(x[i]), power(x[i], exponent=3), factorial(5)


@pytest.mark.parametrize(
    "item",
    [
        *(lists, rows_that_are_one_list, a_list_that_changes_under_its_loop, captured, dicts, generators),
        *(not_a_number_in_min_and_max, functions_over_sequences, going_backwards, unpacking),
        a_list_that_grows_beside_one_that_it_may_have_been,
        *(assignment_expressions, matching, values_that_may_be_none, items_of_several_types, functions),
    ],
)
def test_as_in_python(agree, item):
    assert ".local" not in agree(item, np.zeros((4, 13)), X)


def unrolled(out, x):
    total = np.float32(0.1)
    for item in literal_unroll((x[0], x[1] / 3, 2)):
        total += item
    out[0] = total


def summed(out, x):
    out[0], out[1], out[2] = sum(x), sum((x[0] * x[1], x[1] * x[2]), x[3]), sum(range(5))


def optional(out, x):
    best = None
    for value in x:
        if best is None or value * value > best:
            best = value * value
    out[0] = best + x[0]


def closures(out, x):
    exponent = 0.5
    out[0] = (lambda v: v**exponent * x[1] + x[2])(x[0]) + functools.reduce(lambda a, b: a * b + a, x)


@pytest.mark.parametrize("function", [unrolled, summed, optional, closures])
def test_what_numbas_front_end_compiled_keeps_its_bits(monkeypatch, function):
    x, results = np.random.default_rng(1).uniform(1, 2, 4).astype(np.float32), []
    for front_end in "numba", "own":
        monkeypatch.setenv("CUDA_JIT_FRONTEND", front_end)
        results.append(np.zeros(3))
        cuda.jit(function)[1, 1](results[-1], x)
    assert results[0].tobytes() == results[1].tobytes() != bytes(24)


@pytest.mark.parametrize("statement", ["[1, 2][i]", "{0: 1}[i]"])
def test_a_missing_item_raises_at_the_next_synchronisation(statement):
    from cuda_codegen.source.text import function_from

    kernel = cuda.jit(function_from(f"def kernel(out, i):\n    out[0] = {statement}", "<text>", {}))
    with pytest.raises(LookupError):
        kernel[1, 1](np.zeros(1), 2)


def test_printing(run_script):
    printed = run_script(
        """
        from dataclasses import dataclass

        @dataclass
        class Cell:
            name: str
            sizes: list

        def show(n, x, nothing):
            width = 6
            print(f"{n} {n:5d}|{n:<5}|{-n:05d}|{n:+}|{n:#x}|{-n:6X}|{n * 99:#06o}|{n:.1f} 100% {{{n > 2}}}")
            print(f"{x:.2f} {x:{width}.1f}|{-x:<+9.1e}|{x:g} {x:08.3f} {x:7.1%} {-x * 0 / nothing:.1f} {n=}")
            print(Cell("é%s", [n, (n, 2)]), None if n else 1, f"{'a':>3}{width:02}", sep=" | ", end="!\\n")

        with np.errstate(all="ignore"):
            show(27, np.float64(1.2345), 0.0)
        print(end="", flush=True)
        cuda.jit(show)[1, 1](27, 1.2345, 0.0)
        cuda.synchronize()
        """
    ).splitlines()
    assert len(printed) == 6
    assert printed[3:] == printed[:3]
