"""Writes a kernel from a seed, runs it, and compares its bits with Python's."""

import math
import warnings
from dataclasses import dataclass
from random import Random
from typing import cast

import numpy as np

from cuda_codegen.embedding import function_from
from cuda_jit import cuda

from ..case import Data, Failure
from ..self_checking import SelfChecking, assemble
from .expressions import Expression, Expressions, Refused, checked, combine, constant
from .inputs import ROWS, Scalar, draw_arguments, reference_globals

_STATEMENTS = 12
_OUTPUTS = {"f": np.float64, "u": np.uint64, "i": np.int64, "b": np.int64}  # which hold any value exactly
_SAME = "def same(value):\n    return value\n"


def _leaves(arguments: dict[str, Data | Scalar]) -> list[Expression]:
    leaves = [Expression("i", list(range(ROWS)))]
    for name, value in arguments.items():
        if isinstance(value, np.ndarray):
            leaves += [Expression(f"{name}[i]", list(value))] * 2
        else:
            leaves.append(Expression(name, [value] * ROWS))
    first = next(iter(arguments))
    return [*leaves, Expression(f"len({first})", [ROWS] * ROWS)]


class _Writer:
    """Each statement assigns a new variable, which is stored and becomes a leaf."""

    def __init__(self, random: Random, arguments: dict[str, Data | Scalar]) -> None:
        self._random, self._arguments = random, arguments
        self._expressions = Expressions(random, _leaves(arguments))

    def statement(self, number: int) -> list[str]:
        name = f"v{number}"
        while True:
            (form,) = self._random.choices((self._assignment, self._loop, self._branch), (6, 2, 1))
            try:
                lines, result = form(name)
            except Refused:
                continue
            self._expressions.leaves.append(result._replace(text=name))
            output = np.dtype(_OUTPUTS[np.dtype(result.type).kind]).name
            return [*lines, f"out_{output}[i, {number}] = {name}"]

    def _assignment(self, name: str) -> tuple[list[str], Expression]:
        value = self._expressions.draw(self._random.randint(1, 3))
        return [f"{name} = {value.text}"], value

    def _loop(self, name: str) -> tuple[list[str], Expression]:
        """A constant takes the type of the items that it meets."""
        random = self._random
        array = random.choice([key for key, each in self._arguments.items() if isinstance(each, np.ndarray)])
        items = cast(Data, self._arguments[array])
        start, other = constant(random.choice((0, 1, 5, 0.0, 0.1))), self._expressions.draw(0)
        outer, inner = random.choice("+-*^|"), random.choice("+-/&")
        total, kinds = start, set()
        for k in range(3):
            term = combine(f"{{0}} {inner} {{1}} + {{2}}", constant(items[k]), other, constant(k))
            total = combine(f"{{0}} {outer} {{1}}", total, term)
            kinds.add(total.type)
        if len(kinds) > 1:
            raise Refused
        head = random.choice(("for k in range(3):", f"for k, _ in enumerate({array}[:3]):"))
        step = f"    {name} {outer}= {array}[k] {inner} {other.text} + k"
        return [f"{name} = {start.text}", head, step], total

    def _branch(self, name: str) -> tuple[list[str], Expression]:
        first, value = constant(self._random.randint(0, 100)), self._expressions.draw(2)
        condition = self._expressions.draw(1)
        if not issubclass(value.type, np.number):
            raise Refused
        # The sum has the variable's type on both ways, and shows if the kernel has widened it.
        step = f"np.{value.dtype}(99)"
        pairs = zip(condition.values, value.values, first.values, strict=True)
        either = value._replace(values=checked([value.type(b if holds else a) for holds, b, a in pairs]))
        lines = [f"{name} = {first.text}", f"if {condition.text}:", f"    {name} = {value.text}"]
        return [*lines, f"{name} += {step}"], combine(f"{{0}} + {step}", either)


def _outputs() -> list[Data]:
    return [np.zeros((ROWS, _STATEMENTS), kind) for kind in (np.float64, np.uint64, np.int64)]


@dataclass(frozen=True)
class PromotionCase(SelfChecking):
    text: str  # of `item(i, *outputs, *arguments)`, whose outputs have a row for each thread `i`
    arguments: dict[str, Data | Scalar]
    calls: bool  # whether `item` is a device function, compiled for its arguments' types, or else inlined

    def __str__(self) -> str:
        return "\n".join([self.text, *(f"# {name} = {value!r}" for name, value in self.arguments.items())])

    def _in_python(self) -> list[Data]:
        same, outputs = function_from(_SAME, "<same>", {}), _outputs()
        item = function_from(self.text, "<item>", reference_globals() | {"same": same, "device_same": same})
        with warnings.catch_warnings(action="ignore"):
            for i in range(ROWS):
                item(i, *outputs, *self.arguments.values())
        return outputs

    def _kernel(self) -> cuda.CUDADispatcher:
        same = function_from(_SAME, "<same>", {})
        device_same = cuda.jit(same, device=True, promotion="numpy")
        scope = {"__name__": "generated", "np": np, "math": math, "same": same, "device_same": device_same}
        item = function_from(self.text, "<item>", scope)
        names = ", ".join(["a", "b", "c", *self.arguments])
        text = f"def kernel({names}: cuda.Static):\n    item(cuda.grid(1), {names})\n"
        callee = cuda.jit(item, device=True, promotion="numpy") if self.calls else item
        function = function_from(text, "<kernel>", {"__name__": "generated", "cuda": cuda, "item": callee})
        return cuda.jit(function, promotion="numpy")

    def compare(self, assemble_for: str | None) -> Failure | None:
        kernel, outputs = self._kernel(), _outputs()
        kernel[2, ROWS // 2](*outputs, *self.arguments.values())
        assemble(kernel, assemble_for)
        wrong = [
            (column, row, found[row, column], expected[row, column])
            for found, expected in zip(outputs, self._in_python(), strict=True)
            for row, column in np.argwhere(found != expected)
        ]
        return (
            Failure("wrong result", "v{} in row {} is {!r}, not {!r}".format(*min(wrong))) if wrong else None
        )


def generate(seed: int) -> PromotionCase:
    random = Random(seed)
    arguments = draw_arguments(random)
    writer = _Writer(random, arguments)
    parameters = ", ".join(["i", "out_float64", "out_uint64", "out_int64", *arguments])
    lines = [line for number in range(_STATEMENTS) for line in writer.statement(number)]
    return PromotionCase("\n    ".join([f"def item({parameters}):", *lines]), arguments, calls=seed % 2 == 1)
