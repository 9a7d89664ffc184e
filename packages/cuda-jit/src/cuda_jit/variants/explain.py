"""The text of `kernel.explain()`."""

import textwrap
from collections.abc import Iterator, Sequence

from cuda_codegen import Facts
from cuda_jit.variants.compiling import Compilation
from cuda_jit.variants.loaded import Variant, Variants

_RESOURCES = {
    "registers": "registers",
    "spill_bytes": "bytes of spills",
    "local_bytes": "bytes of local memory",
}
_WORDS = {("overlaps", 0): "has no overlap", ("alignment", 16): "is aligned to 16 bytes"}


def _number(value: int) -> str:
    return f"2**{value.bit_length()}-1" if value > 2**16 and not value & (value + 1) else str(value)


def _fact(measure: str, low: int, high: int) -> str:
    name, _, part = measure.rpartition(".")
    if low != high:
        return f"{'-' * (low < 0)}{_number(abs(low))} <= {measure} <= {_number(high)}"
    return f"{name} {_WORDS[part, low]}" if (part, low) in _WORDS else f"{measure} = {low}"


def _obstacles(facts: Facts, relevant: Sequence[str]) -> Iterator[str]:
    for measure in relevant if facts else ():
        name, _, part = measure.rpartition(".")
        if measure not in facts and part in ("overlaps", "span"):
            yield f"{name} " + (
                "may overlap another argument" if part == "overlaps" else "needs 64-bit offsets"
            )


def _variant(variant: Variant, relevant: Sequence[str]) -> Iterator[str]:
    kind = "hot" if variant.hot else "first" if variant.facts else "general"
    resources = (
        f"{variant.resources[name]} {words}"
        for name, words in _RESOURCES.items()
        if name in variant.resources
    )
    yield f"    {kind} variant: {', '.join(resources) or 'host code'}"
    yield from [f"      neighbouring blocks merged: it runs with gridDim.x = {variant.grid_x}"] * bool(
        variant.grid_x
    )
    facts = "; ".join(_fact(measure, *bounds) for measure, bounds in variant.facts.items()) or "none"
    yield textwrap.fill(f"facts: {facts}", 100, initial_indent=" " * 6, subsequent_indent=" " * 8)
    yield from (f"      slower because {obstacle}" for obstacle in _obstacles(variant.facts, relevant))


def report(title: str, compilation: Compilation, loaded: Sequence[Variants]) -> str:
    program = compilation.program
    lines = [title, f"  front end: {program.front_end}", f"  disk cache: {compilation.cache_note}"]
    for variants in loaded:
        lines.append(f"  on device {variants.context.device.id}, {variants.context.device.name}:")
        lines += [line for variant in variants.all for line in _variant(variant, program.relevant)]
        lines += [f"    a hot variant was dropped: {failure}" for failure in variants.failures]
    return "\n".join([*lines, *(f"  note: {note}" for note in program.notes)])
