"""The text of `kernel.explain()`."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence

import cuda_codegen
from cuda_codegen import Facts, Remark, hot_facts
from cuda_jit.cache.findings import PLAIN, Findings
from cuda_jit.variants.compiling import Compilation
from cuda_jit.variants.hot_shape import HotShape
from cuda_jit.variants.installed import Variant, exactly
from cuda_jit.variants.loaded import Variants

_RESOURCES = {
    "registers": "registers",
    "spill_bytes": "bytes of spills",
    "local_bytes": "bytes of local memory",
}
_WORDS = {("overlaps", 0): "has no overlap", ("alignment", 16): "is aligned to 16 bytes"}


def duration(seconds: float) -> str:
    """With three digits, in the unit that suits it."""
    rounded = float(f"{seconds:.3g}")
    for unit, length in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)):
        if rounded >= length:
            return f"{rounded / length:g} {unit}"
    return f"{rounded * 1e9:g} ns"


def _number(value: int) -> str:
    return f"2**{value.bit_length()}-1" if value > 2**16 and not value & (value + 1) else str(value)


def _fact(measure: str, low: int, high: int) -> str:
    name, _, part = measure.rpartition(".")
    if low != high:
        return f"{'-' if low < 0 else ''}{_number(abs(low))} <= {measure} <= {_number(high)}"
    return f"{name} {_WORDS[part, low]}" if (part, low) in _WORDS else f"{measure} = {low}"


def _obstacles(facts: Facts, relevant: Sequence[str]) -> Iterator[str]:
    if not facts:
        return
    for measure in relevant:
        name, _, part = measure.rpartition(".")
        if measure not in facts and part in ("overlaps", "span"):
            yield f"{name} " + (
                "may overlap another argument" if part == "overlaps" else "needs 64-bit offsets"
            )


def _launch(grid: Sequence[int], block: Sequence[int]) -> str:
    """As a launch is written."""
    parts = []
    for sizes in map(list, (grid, block)):
        while len(sizes) > 1 and sizes[-1] == 1:
            sizes.pop()
        parts.append(str(tuple(sizes) if len(sizes) > 1 else sizes[0]))
    return f"[{', '.join(parts)}]"


def _launch_of(facts: Facts) -> str:
    grid, block = ([facts[f"{name}.{axis}"][0] for axis in "xyz"] for name in ("gridDim", "blockDim"))
    return _launch(grid, block)


def _variant(variant: Variant, relevant: Sequence[str]) -> Iterator[str]:
    kind = "first" if variant.facts else "general"
    resources = (
        f"{variant.resources[name]} {words}"
        for name, words in _RESOURCES.items()
        if name in variant.resources
    )
    yield f"    {'hot' if variant.hot else kind} variant: {', '.join(resources) or 'host code'}"
    if variant.launch:
        yield f"      {variant.schedule}: it runs as {_launch(**variant.launch)}"
    facts = "; ".join(_fact(measure, *bounds) for measure, bounds in variant.facts.items()) or "none"
    yield textwrap.fill(f"facts: {facts}", 100, initial_indent=" " * 6, subsequent_indent=" " * 8)
    yield from (f"      slower because {obstacle}" for obstacle in _obstacles(variant.facts, relevant))


def _outcome(findings: Findings, is_forced: bool) -> str:
    result = findings.results.get(findings.schedule)
    if is_forced:
        return "forced by a setting, and not timed"
    if not findings.is_settled:
        return "the best so far, while others are still to be timed"
    if findings.schedule != PLAIN and result:
        return f"{result.gain:.3g} times as fast as with none, at {duration(result.seconds)} a launch"
    if len(findings.results) > 1 and result:
        return f"since none was faster than its {duration(result.seconds)} a launch"
    return "since none was worth timing"


def _choice(shape: HotShape, is_forced: bool) -> Iterator[str]:
    findings = shape.findings
    chosen = f"schedule {findings.schedule}" if findings.schedule else "no schedule"
    yield f"  launch {_launch_of(findings.facts)}: {chosen}, {_outcome(findings, is_forced)}"
    for schedule, result in sorted(findings.results.items(), key=lambda item: item[1].seconds):
        if schedule != findings.schedule:
            yield f"    also timed: {schedule or 'no schedule'}, {duration(result.seconds)}"
    if findings.proposal:
        yield from _remarks(findings.proposal.remarks)


def _prospect(variants: Variants, measures: Mapping[str, int]) -> Iterator[str]:
    """Of a launch that has not been tuned."""
    facts = hot_facts(variants.program, exactly(measures))
    proposal = cuda_codegen.propose(variants.program, facts, variants.machine)
    if proposal.schedules or proposal.remarks:
        state = "not hot yet" if variants.hot.is_measured else "not tuned"
        first = f"; the first schedule to try is {proposal.schedules[0]}" if proposal.schedules else ""
        yield f"  launch {_launch_of(facts)}: {state}{first}"
        yield from _remarks(proposal.remarks)


def _remarks(remarks: Sequence[Remark]) -> Iterator[str]:
    for file, line, text in remarks:
        yield f"    {file}:{line}: {text}" if line else f"    {text}"


def _schedules(variants: Variants) -> list[str]:
    with variants.choosing:
        shapes = [shape for shape in variants.hot.all if shape.is_resident and shape.variants]
        shapes.sort(key=HotShape.last_used, reverse=True)
        lines = [line for shape in shapes for line in _choice(shape, not variants.hot.is_measured)]
    measures = variants.last_measures() if variants.program.relevant else {}
    if measures and not any(shape.covers(exactly(measures)) for shape in shapes):
        lines += _prospect(variants, measures)
    return lines


def report(title: str, compilation: Compilation, loaded: Sequence[Variants], spared: Sequence[str]) -> str:
    """`spared` are the places where NumPy's rules would keep float32."""
    program = compilation.program
    lines = [title, *(line for variants in loaded for line in _schedules(variants))]
    lines += [f"  note: {note}" for note in program.notes]
    lines += [f'  hint: {place}: with promotion="numpy" this would stay float32' for place in spared]
    lines += [f"  front end: {program.front_end}", f"  disk cache: {compilation.cache_note}"]
    for variants in loaded:
        lines.append(f"  on device {variants.context.device.id}, {variants.context.device.name}:")
        lines += [line for variant in list(variants.all) for line in _variant(variant, program.relevant)]
        lines += [f"    a hot variant was dropped: {failure}" for failure in variants.failures]
    return "\n".join(lines)
