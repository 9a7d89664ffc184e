"""Chooses the facts that a variant is compiled for: bounds on the measures of a launch."""

from collections.abc import Mapping

from cuda_codegen.analysis.intervals import INT32, Facts, Interval, within
from cuda_codegen.variants.program import Program
from cuda_codegen.variants.sizes import NO_AXIS

SMALL = 2**30 - 1  # the sum of two such numbers still fits 32 bits
STRUCTURAL_EXTENT = 4  # an innermost axis this short holds components, such as x, y and z, and seldom changes
_SIZES = [(1, SMALL), (0, SMALL), (0, INT32[1])]
_CONFIGURATION = tuple(f"{name}.{axis}" for name in ("gridDim", "blockDim") for axis in "xyz")
_CONFIGURATION += ("cluster.blocks",)


def _ladders(program: Program, sizes_only: bool) -> dict[str, list[Interval]]:
    """For each measure, the bounds that are worth a variant, the most useful first."""
    sizes = _SIZES[sizes_only:]
    ladders = {f"gridsize.{axis}": _SIZES[::2] for axis in "xyz"}
    for parameter in program.parameters:
        name, kind = parameter["name"], parameter["kind"]
        if kind in ("int32", "int64", "uint32", "uint64"):
            ladders[name] = [(-SMALL, SMALL)] if sizes_only else [*_SIZES[:2], (-SMALL, SMALL)]
        if kind != "array":
            continue
        ndim, itemsize = parameter["ndim"], parameter["itemsize"]
        ladders[f"{name}.span"] = [
            (0, most) for most in sorted({min(SMALL * itemsize, INT32[1]), INT32[1] * itemsize})
        ]
        ladders |= {f"{name}.shape.{axis}": sizes for axis in range(ndim)}
        if sizes_only:
            continue
        ladders |= {f"{name}.alignment": [(16, 16)], f"{name}.overlaps": [(0, 0)]}
        ladders |= {f"{name}.strides.{axis}": [(itemsize, itemsize)] for axis in range(ndim)}
        if ndim > 1:
            innermost = 0 if parameter["layout"] == "F" else ndim - 1
            ladders[f"{name}.shape.{innermost}"] = [(n, n) for n in range(2, STRUCTURAL_EXTENT + 1)] + sizes
    return ladders


def _of_sizes(program: Program) -> Facts:
    """The extents and the block that the program is for. Its integers are constants in the code already."""
    sizes = program.sizes if program.relevant else ()
    return {size.name: (size.value, size.value) for size in sizes if size.axis != NO_AXIS}


def first_facts(program: Program, seen: Mapping[str, Interval], sizes_only: bool = False) -> Facts:
    """Cheap facts that hold for all the launches in `seen`, and are likely to hold for later ones."""
    facts = {}
    for measure, ladder in _ladders(program, sizes_only).items():
        if measure in program.relevant and (
            rung := next((r for r in ladder if within(seen[measure], r)), None)
        ):
            facts[measure] = rung
    return facts | _of_sizes(program)


def usual_facts(program: Program) -> Facts:
    """The first facts of an ordinary launch, for compiling before there is one."""
    ladders = _ladders(program, sizes_only=False)
    for parameter in (p for p in program.parameters if p["kind"] == "array"):
        name, last = parameter["name"], parameter["ndim"] - 1
        ladders |= {f"{name}.shape.{axis}": _SIZES for axis in range(last + 1)}
        ladders |= {f"{name}.strides.{axis}": [] for axis in range(last)}
    usual = {name: ladder[0] for name, ladder in ladders.items() if ladder and name in program.relevant}
    return usual | _of_sizes(program)


def shape_measures(program: Program) -> list[str]:
    """The measures in which all the launches of one hot variant agree."""
    return [*_CONFIGURATION, *(m for m in program.relevant if ".shape." in m or ".strides." in m)]


def hot_facts(program: Program, seen: Mapping[str, Interval]) -> Facts:
    """The first facts, and as constants the shapes, the configuration and the integers that never changed."""
    loose = (".span", ".alignment", ".overlaps")
    candidates = [*_CONFIGURATION, *(measure for measure in program.relevant if not measure.endswith(loose))]
    return first_facts(program, seen) | {m: seen[m] for m in candidates if seen[m][0] == seen[m][1]}
