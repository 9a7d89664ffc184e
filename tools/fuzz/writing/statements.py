"""The statements that every kernel has: arithmetic, branches, loops, calls and accesses."""

from collections.abc import Callable

import numpy as np

from ..case import Data
from . import accesses, loops
from .scope import Lines, indented
from .writer import Writer

_KIND_WEIGHTS = {"signed": 12, "unsigned": 3, "float32": 1.5, "float64": 1, "bool": 0.5}


def statement(writer: Writer, depth: int) -> Lines:
    scope = writer.scope
    options: list[tuple[float, Callable[[], Lines]]] = [
        (5, lambda: _definition(writer)),
        (1, lambda: _divmod(writer)),
        (2, lambda: _tight_guard(writer)),
    ]
    if scope.variables:
        options.append((2, lambda: _assignment(writer)))
    if scope.functions:
        options.append((2, lambda: _call(writer)))
    if scope.arrays:
        options.append((2, lambda: accesses.view(writer)))
        options.append((1.5, lambda: accesses.guarded_load(writer)))
    if any(array.writable for array in scope.arrays):
        options.append((3, lambda: accesses.stores(writer)))
    if scope.in_loop:
        options.append((2, lambda: _jump(writer)))
    if writer.topics and not scope.uniform:
        options.append((4, lambda: writer.random.choice(writer.topics)(writer)))
    if depth > 0:
        options.append((3, lambda: _branch(writer, depth)))
        options.append((4, lambda: loops.summing_loop(writer, lambda inner: block(inner, depth))))
    return writer.pick(*options)


def block(writer: Writer, depth: int) -> Lines:
    lines = []
    for _ in range(writer.random.choice((1, 1, 2))):
        lines += statement(writer, depth - 1)
    return lines


def _definition(writer: Writer) -> Lines:
    (kind,) = writer.random.choices(list(_KIND_WEIGHTS), list(_KIND_WEIGHTS.values()))
    if kind == "signed" and writer.chance(0.3):
        return writer.assign(writer.bounded(2), kind)
    return writer.assign(writer.of(kind, 2), kind)


def _assignment(writer: Writer) -> Lines:
    name = writer.random.choice(writer.scope.variables)
    kind = writer.scope.numbers[name]
    symbol = "=" if kind in ("bool", "unsigned") else writer.random.choice(("=", "+=", "-=", "*="))
    return [f"{name} {symbol} {writer.of(kind, 1)}", *writer.observe(name, kind)]


def _tight_guard(writer: Writer) -> Lines:
    """Some threads or repeats are at each end of what the guard lets through."""
    choose = writer.random.choice
    low, high = writer.random.randint(-2, 1), writer.random.randint(1, 3)
    value = f"{writer.name()} % 8 - {choose((2, 3))}"
    name = writer.define()
    inside = choose((f"{low} <= {name} <= {high}", f"{low - 1} < {name} < {high + 1}"))
    outside = choose((f"{name} < {low} or {name} > {high}", f"uint64({name} - {low}) > {high - low}"))
    use = choose(("", "", f" // {writer.divisor(1)}", f" % {writer.divisor(1)}", f" >> {choose((1, 31))}"))
    observed = writer.observe(writer.at_limit(name, low, high) + use)
    return [f"{name} = {value}", f"if {choose((inside, f'not ({outside})'))}:", *indented(observed)]


def scan(writer: Writer, name: str, table: Data) -> Lines:
    """Reads every item of a constant table, whose range the optimiser knows."""
    counter, items = writer.new_name(), table.astype(np.int64)
    index = f"{counter} % 2, {counter} // 2" if table.ndim > 1 else counter
    value = item = f"int64({name}[{index}])"
    low, high = int(items.min()), int(items.max())
    if max(-low, high) < 2**62 and writer.chance(0.5):
        value = writer.at_limit(item, low, high)
    test = f"({item} {writer.random.choice(('<', '>', '=='))} {writer.random.choice(items.ravel().tolist())})"
    observed = writer.nested(loop=True).observe(f"{value} + int64{test}")
    return [f"for {counter} in range({table.size}):", *indented(observed)]


def _unpacking(writer: Writer, pair: str) -> Lines:
    first, second = writer.define(), writer.define()
    return [f"{first}, {second} = {pair}", *writer.observe(f"{first} * 3 + {second}")]


def _divmod(writer: Writer) -> Lines:
    return _unpacking(writer, f"divmod(int64({writer.signed(1)}), int64({writer.divisor(1)}))")


def _call(writer: Writer) -> Lines:
    function = writer.random.choice(writer.scope.functions)
    return _unpacking(writer, f"{function}(int64({writer.signed(1)}), int64({writer.signed(0)}), a0)")


def _jump(writer: Writer) -> Lines:
    return [f"if {writer.condition(0)}:", f"    {writer.random.choice(('break', 'continue'))}"]


def _branch(writer: Writer, depth: int) -> Lines:
    lines = [f"if {writer.condition(1)}:", *indented(block(writer.nested(), depth))]
    if writer.chance(0.4):
        lines += ["else:", *indented(block(writer.nested(), depth))]
    return lines
