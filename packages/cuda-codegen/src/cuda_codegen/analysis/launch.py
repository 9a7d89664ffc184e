"""What a variant knows of its launches: bounds on measures such as "x.shape.0" and "blockDim.x"."""

import math
from collections.abc import Mapping, Sequence
from typing import NotRequired, TypedDict

from cuda_codegen.analysis.accesses import Accesses
from cuda_codegen.analysis.intervals import INT64, Facts, Interval, meet, within
from cuda_codegen.analysis.tables import table_ranges
from cuda_codegen.ir.module import Function, Module
from cuda_codegen.ir.ops import Op, operands_of
from cuda_codegen.ir.types import I64, Int
from cuda_codegen.ir.values import IntConstant, Parameter, Value
from cuda_codegen.support.graphs import reached


class Argument(TypedDict):
    """A parameter of a kernel, as the manifest of docs/artifacts.md describes it."""

    name: str
    kind: str  # "array", or the name of a dtype
    offset: int
    ndim: NotRequired[int]
    layout: NotRequired[str]
    itemsize: NotRequired[int]
    written: NotRequired[bool]


# What holds for every launch.
_ALWAYS: Facts = {
    "blockDim.x": (1, 1024),
    "blockDim.y": (1, 1024),
    "blockDim.z": (1, 64),
    "gridDim.x": (1, 2**31 - 1),
    "gridDim.y": (1, 65535),
    "gridDim.z": (1, 65535),
    "shared.bytes": (0, 2**20),
}
_REGISTER_MEASURES = {"tid": "blockDim", "ntid": "blockDim", "ctaid": "gridDim", "nctaid": "gridDim"}


def register_measure(op: Op) -> str | None:
    """The measure that bounds a special register."""
    match op.primitive:
        case ["register", "dynamic"]:
            return "shared.bytes"
        case ["register", name, axis]:
            return f"{_REGISTER_MEASURES[name]}.{axis}"
    return None


def _is_part_of_extent(quotient: Op) -> bool:
    match quotient.operands:
        case [Parameter(name=name), IntConstant(divisor)]:
            return ".shape." in name and divisor > 0
    return False


class Launch:
    """The parameters of the module's entry point have their measures' names."""

    def __init__(self, arguments: Sequence[Argument], facts: Mapping[str, Sequence[int]]) -> None:
        self.arguments, self.facts = arguments, facts
        self._arrays = {f"{each['name']}.data": each for each in arguments if each["kind"] == "array"}
        # These travel as integers, but a launch does not measure them.
        self._halves = {each["name"] for each in arguments if each["kind"] == "float16"}

    def bound(self, measure: str) -> Interval:
        always = _ALWAYS.get(measure) or ((0, INT64[1]) if ".shape." in measure else INT64)
        low, high = self.facts.get(measure, always)
        if measure in _ALWAYS and measure.startswith("gridDim"):
            high = min(high, self.bound(measure.replace("gridDim", "gridsize"))[1])
        return meet((low, high), always)

    def exactly(self, measure: str) -> int | None:
        low, high = self.facts.get(measure, INT64)
        return low if low == high else None

    @property
    def grid(self) -> list[int]:
        """0 for an extent that is not known exactly."""
        return [self.exactly(f"gridDim.{axis}") or 0 for axis in "xyz"]

    @property
    def block(self) -> list[int]:
        return [self.exactly(f"blockDim.{axis}") or 0 for axis in "xyz"]

    def reshaped(self, grid: Sequence[int], block: Sequence[int]) -> "Launch":
        """The same arguments, with another grid and block."""
        facts = dict(self.facts)
        for axis, blocks, threads in zip("xyz", grid, block, strict=True):
            sizes = {"gridDim": blocks, "blockDim": threads, "gridsize": blocks * threads}
            facts |= {f"{name}.{axis}": (size, size) for name, size in sizes.items()}
        return Launch(self.arguments, facts)

    def arrays(self, entry: Function) -> dict[Parameter, str]:
        """The name of each array, by its address."""
        return {
            each: self._arrays[each.name]["name"] for each in entry.parameters if each.name in self._arrays
        }

    def integers(self, entry: Function) -> dict[Parameter, Interval]:
        """The range of each parameter that a launch measures."""
        return {
            each: self._of_parameter(each.name, each.type)
            for each in entry.parameters
            if isinstance(each.type, Int) and each.name not in self._halves
        }

    def offsets_in(self, name: str) -> range | None:
        """Those of an array's bytes, from its first item, if its shape and strides are known."""
        array = self._arrays[f"{name}.data"]
        shape = [self.exactly(f"{name}.shape.{axis}") for axis in range(array["ndim"])]
        if array["layout"] != "A":
            return (
                None if None in shape else range(math.prod(each or 0 for each in shape) * array["itemsize"])
            )
        first, end = 0, array["itemsize"]
        for axis, extent in enumerate(shape):
            stride = self.exactly(f"{name}.strides.{axis}")
            if not extent or stride is None:
                return None
            first = first + min(stride, 0) * (extent - 1)
            end = end + max(stride, 0) * (extent - 1)
        return range(first, end)

    def seeds(self, module: Module, function: Function) -> dict[Value, Interval]:
        """The ranges that come from outside the code."""
        seeds = table_ranges(function, module.memory)
        factors: dict[Value, frozenset[str]] = {}  # a value is at most the product of these measures
        if function is module.entry:
            for parameter, bound in self.integers(function).items():
                seeds[parameter], factors[parameter] = bound, frozenset([parameter.name])
        for op in function.ops():
            if op.primitive == ("register", "laneid"):
                seeds[op] = (0, 31)
            elif op.primitive and (measure := register_measure(op)):
                low, high = self.bound(measure)
                seeds[op] = (0, high - 1) if op.primitive[1] in ("tid", "ctaid") else (low, high)
                factors[op] = frozenset([measure])
            elif op.code in ("sext", "zext") and op.operands[0] in factors:
                factors[op] = factors[op.operands[0]]
            elif op.primitive[:2] == ("divide", "quotient") and _is_part_of_extent(op):
                factors[op] = factors.get(op.operands[0], frozenset())
            elif op.code == "mul" and op.type is I64:
                first, second = map(factors.get, op.operands)
                if first and second and first.isdisjoint(second):
                    factors[op] = first | second
                    if bounds := self._product_bounds(first | second):
                        seeds[op] = 0, min(bounds)
        return seeds

    def _of_parameter(self, measure: str, kind: Int) -> Interval:
        low, high = self.bound(measure)
        if low == high:
            return kind.wrap(low), kind.wrap(low)
        return (low, high) if within((low, high), kind.limits) else kind.limits

    def _product_bounds(self, measures: frozenset[str]) -> list[int]:
        """A product of extents is bounded by the array's size, and a block's start by the grid's."""
        bounds = []
        for axis in "xyz":
            if measures == {f"gridDim.{axis}", f"blockDim.{axis}"}:
                bounds.append(self.bound(f"gridsize.{axis}")[1])
        for array in self._arrays.values():
            shape = {f"{array['name']}.shape.{axis}" for axis in range(array["ndim"])}
            if array["layout"] == "A" or not measures <= shape:
                continue
            if all(self.bound(other)[0] > 0 for other in shape - measures):
                bounds.append(self.bound(f"{array['name']}.span")[1] // max(array["itemsize"], 1))
        return bounds


def relevant_measures(module: Module, accesses: Accesses) -> list[str]:
    """Those that could make a kernel's code better. Facts about the others only cost compiles."""

    def integers_in(value: Value) -> list[Value]:
        return [operand for operand in operands_of(value) if isinstance(operand.type, Int)]

    starts: list[Value] = []
    for op in module.entry.ops():
        if op.code in ("getelementptr", "icmp", "switch") or op.primitive[:1] == ("divide",):
            starts += integers_in(op)
    steering = reached(starts, integers_in)  # the integers that reach an address, a comparison or a division
    found = []
    for parameter in module.entry.parameters:
        if parameter in accesses.touched:
            found += [
                parameter.name.removesuffix("data") + part for part in ("alignment", "overlaps", "span")
            ]
        elif parameter in steering:
            found.append(parameter.name)
    for op in module.ops():
        if op.primitive and (measure := register_measure(op)):
            found += [measure, measure.replace("gridDim", "gridsize")]
    return list(dict.fromkeys(found))
