"""One variant of a kernel: its code, rewritten for the facts that a launch will have checked."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from cuda_codegen.optimizer import sidestep
from cuda_codegen.optimizer.accesses import PRIVATE, Accesses, pointer_of
from cuda_codegen.optimizer.accumulators import Accumulators
from cuda_codegen.optimizer.descending import hide
from cuda_codegen.optimizer.flow import Flow
from cuda_codegen.optimizer.intervals import INT32, Interval, full, meet, within, wrap
from cuda_codegen.optimizer.ir import Function, Instruction, Module
from cuda_codegen.optimizer.narrow import Narrower
from cuda_codegen.optimizer.ranges import Ranges
from cuda_codegen.optimizer.tables import table_ranges

if TYPE_CHECKING:
    from cuda_codegen.variants.program import Program

Facts = Mapping[str, Sequence[int]]

# What holds for every launch.
_ALWAYS: dict[str, Interval] = {
    **{f"blockDim.{axis}": (1, most) for axis, most in zip("xyz", (1024, 1024, 64), strict=True)},
    **{f"gridDim.{axis}": (1, most) for axis, most in zip("xyz", (2**31 - 1, 65535, 65535), strict=True)},
    "shared.bytes": (0, 2**20),
}
# The measure that bounds each register, and whether the register is a position below it.
_REGISTERS = {
    **{
        f"{register}_{axis}": (f"{measure}.{axis}", not register.startswith("n"))
        for register, measure in {
            "tid": "blockDim",
            "ntid": "blockDim",
            "ctaid": "gridDim",
            "nctaid": "gridDim",
        }.items()
        for axis in "xyz"
    },
    "dynamic": ("shared.bytes", False),
}
_BYTES = {"i16": 2, "half": 2, "i32": 4, "float": 4, "i64": 8, "double": 8}
_FIRST_METADATA = 1_000_000  # past the numbers of the line tables


@dataclass
class Variant:
    module: Module
    attributes: dict[str, str]  # of the entry point's pointer parameters
    metadata: list[str]


def register_measure(instruction: Instruction) -> tuple[str, bool] | None:
    parts = instruction.primitive
    return _REGISTERS.get("_".join(parts[1:])) if parts[:1] == ["register"] else None


def specialize(program: "Program", facts: Facts) -> Variant:
    return _Specializer(program, facts).run(program.module)


class _Specializer:
    def __init__(self, program: "Program", facts: Facts) -> None:
        entry, inputs, parameters = (
            program.module.functions[program.entry],
            program.inputs,
            program.parameters,
        )
        self._entry, self._facts, self._memory = entry, facts, program.memory
        self._measures = dict(zip(entry.parameters, inputs, strict=True))
        # These travel as integers, but a launch does not measure them.
        self._halves = {p["name"] for p in parameters if p["kind"] == "float16"}
        by_name = {f"{p['name']}.data": p for p in parameters if p["kind"] == "array"}
        self._arrays = {
            value: by_name[measure] for value, measure in self._measures.items() if measure in by_name
        }

    def run(self, module: Module) -> Variant:
        hiding = {each.name: each for each in map(hide, ("i32", "i64"))}
        module = replace(module, declarations=module.declarations | hiding, pure={*module.pure, *hiding})
        variant = Variant(replace(module, functions={}), {}, list(sidestep.METADATA))
        for name, function in module.functions.items():
            accesses = Accesses(module, function)
            flow, seeds = Flow(function), self._seeds(function)
            ranges = Ranges(function, flow, seeds)
            if sums := Accumulators(function, flow, ranges).bounds():
                ranges = Ranges(function, flow, seeds | sums)
            arrays = self._arrays if function is self._entry else {}

            def is_short(
                gep: Instruction, accesses: Accesses = accesses, arrays: Mapping[str, Any] = arrays
            ) -> bool:
                limit = INT32[1] * _BYTES.get(gep.detail, 1)
                spans = (0 if r == PRIVATE else self._span(arrays.get(r)) for r in accesses.roots[gep.name])
                return max(spans, default=limit + 1) <= limit

            variant.module.functions[name] = Narrower(module, function, ranges, accesses, is_short).run()
            sidestep.sidestep_ptxas_faults(variant.module.functions[name])
            if function is self._entry:
                self._describe_memory(variant, variant.module.functions[name], accesses)
        return variant

    def _bound(self, measure: str) -> Interval:
        always = _ALWAYS.get(measure, (0, 2**63 - 1) if ".shape." in measure else (-(2**63), 2**63 - 1))
        low, high = self._facts.get(measure, always)
        if measure in _ALWAYS and measure.startswith("gridDim"):
            high = min(high, self._bound(measure.replace("gridDim", "gridsize"))[1])
        return meet((low, high), always)

    def _span(self, array: Mapping[str, Any] | None) -> int:
        return self._bound(f"{array['name']}.span")[1] if array else 2**63

    def _seeds(self, function: Function) -> dict[str, Interval]:
        seeds = table_ranges(function, self._memory)
        factors: dict[str, frozenset[str]] = {}  # a value is at most the product of these measures
        for value, kind in function.parameters.items() if function is self._entry else ():
            if (whole := full(kind)) and self._measures[value] not in self._halves:
                bound = self._bound(self._measures[value])
                bound = (wrap(bound[0], whole),) * 2 if bound[0] == bound[1] else bound
                seeds[value] = bound if within(bound, whole) else whole
                factors[value] = frozenset([self._measures[value]])
        for instruction in function.instructions():
            name, args = instruction.name, instruction.args
            if found := register_measure(instruction):
                low, high = self._bound(found[0])
                seeds[name], factors[name] = (0, high - 1) if found[1] else (low, high), frozenset([found[0]])
            elif instruction.primitive == ["register", "laneid"]:
                seeds[name] = (0, 31)
            elif instruction.op in ("sext", "zext") and args[0] in factors:
                factors[name] = factors[args[0]]
            elif (instruction.op, instruction.type) == ("mul", "i64") and all(arg in factors for arg in args):
                first, second = (factors[arg] for arg in args)
                factors.update({name: first | second} if first.isdisjoint(second) else {})
                if name in factors and (bounds := self._product_bounds(factors[name])):
                    seeds[name] = 0, min(bounds)
        return seeds

    def _product_bounds(self, measures: frozenset[str]) -> list[int]:
        """A product of extents is bounded by the array's size, and a block's start by the grid's."""
        bounds = [
            self._bound(f"gridsize.{a}")[1] for a in "xyz" if measures == {f"gridDim.{a}", f"blockDim.{a}"}
        ]
        for array in self._arrays.values():
            shape = {f"{array['name']}.shape.{axis}" for axis in range(array["ndim"])}
            if (
                array["layout"] != "A"
                and measures <= shape
                and all(self._bound(m)[0] > 0 for m in shape - measures)
            ):
                bounds.append(self._span(array) // max(array["itemsize"], 1))
        return bounds

    def _describe_memory(self, variant: Variant, function: Function, accesses: Accesses) -> None:
        """Says which accesses cannot overlap, in a form that cannot carry one across a barrier or a fence."""
        apart = []
        for value, array in self._arrays.items():
            attributes = "align 16 " if self._bound(f"{array['name']}.alignment")[0] >= 16 else ""
            if self._bound(f"{array['name']}.overlaps") == (0, 0) and value in accesses.touched:
                apart.append(value)
                if value not in accesses.written and not accesses.other_writers:
                    attributes += "noalias readonly "
            variant.attributes[value] = attributes
        # Arrays that may overlap one another share the last scope.
        numbers = itertools.count(_FIRST_METADATA)
        domain, *scopes = (f"!{next(numbers)}" for _ in range(len(apart) + 2))
        variant.metadata += [
            f"{domain} = distinct !{{{domain}}}",
            *(f"{s} = distinct !{{{s}, {domain}}}" for s in scopes),
        ]
        scope_of = dict.fromkeys(self._arrays, scopes[-1]) | dict(zip(apart, scopes, strict=False))
        suffixes: dict[frozenset[str], str] = {}
        for instruction in function.instructions():
            roots = accesses.roots.get(pointer_of(instruction) or "")
            if not apart or not roots or not roots <= scope_of.keys():
                continue
            own = frozenset(scope_of[root] for root in roots)
            if own not in suffixes:
                inside, outside = next(numbers), next(numbers)
                variant.metadata.append(f"!{inside} = !{{{', '.join(s for s in scopes if s in own)}}}")
                variant.metadata.append(f"!{outside} = !{{{', '.join(s for s in scopes if s not in own)}}}")
                suffixes[own] = f", !alias.scope !{inside}, !noalias !{outside}"
            instruction.suffix += suffixes[own]
