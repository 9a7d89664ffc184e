"""The one list of passes, in order. Those that need no facts run once, and the rest for each variant.

ONCE gives the Program. FOR_EACH_SCHEDULE flattens it, and variants with no schedule share that result.
"""

import functools
import math
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from cuda_codegen.analysis.launch import Launch
from cuda_codegen.analysis.roles import NumberedSite
from cuda_codegen.backends.cpu import instrument, lockstep, polling
from cuda_codegen.backends.gpu.workarounds import approximations, polynomials, selects, unrolling
from cuda_codegen.ir import printer
from cuda_codegen.ir.module import Function, Module
from cuda_codegen.ir.ops import Slot
from cuda_codegen.options import OptionData
from cuda_codegen.passes.aliasing import describe_memory
from cuda_codegen.passes.dead_code import remove_dead_code
from cuda_codegen.passes.early_loads import load_early
from cuda_codegen.passes.flatten import flatten
from cuda_codegen.passes.fold import fold_constants
from cuda_codegen.passes.forwards import keep_forward_code
from cuda_codegen.passes.fuse import fuse_multiply_adds
from cuda_codegen.passes.inline import inline
from cuda_codegen.passes.jumps import shorten_jumps
from cuda_codegen.passes.members import forward_members
from cuda_codegen.passes.merge_blocks import merge_blocks
from cuda_codegen.passes.narrow import narrow
from cuda_codegen.passes.share import share_integers
from cuda_codegen.passes.sink_steps import sink_steps
from cuda_codegen.passes.split import split_huge_functions
from cuda_codegen.passes.zero_sums import drop_zero_sums
from cuda_codegen.support import settings
from cuda_codegen.variants.schedule import Steps

LIKE_HOPPER = ("", "sm_90", "sm_90a")  # the CPU device, which has no target, models its tiles
_FOR_HOPPER = {"warpgroups", "tensor-maps"}  # the parts of the pass `tiles` that can be skipped


class Contents(NamedTuple):
    """What few kernels have. One look at the code spares the others several passes."""

    small_arrays: bool
    sharing: bool
    tiles: bool
    adjoint_code: bool


@dataclass
class Unit:
    """What the passes work on."""

    module: Module
    options: OptionData
    launch: Launch
    from_numba: bool = False  # whether some of the code is, and so was never structured
    steps: Steps = field(default_factory=dict)  # of the schedule
    target: str = ""  # it bounds the shared memory of tiles; empty if unknown
    # Of a variant only.
    general: Module | None = None  # what it was copied from
    on_cpu: bool = False
    in_lanes: bool = False  # whether the CPU's back end will make SIMD code of it
    lto: bool = False
    sites: Sequence[NumberedSite] | None = None  # of a checked kernel
    most_threads: int = 0  # in a block; 0 if unknown

    @functools.cached_property
    def contents(self) -> Contents:
        rare = [
            op
            for op in self.module.ops()
            if op.code in ("alloca", "tile")
            or op.primitive in (("sharing", "possible"), ("differentiating",))
        ]
        small_arrays = any(isinstance(op, Slot) and op.is_fresh for op in rare)
        tiles = any(op.code == "tile" for op in rare)
        asked = {name for op in rare for name in op.primitive}
        return Contents(small_arrays, "sharing" in asked, tiles, "differentiating" in asked)


class Pass(NamedTuple):
    name: str
    run: Callable[[Unit], None]
    applies: Callable[[Unit], object] = bool
    required: bool = False  # no back end can read the code without it


def _on_module(rewrite: Callable[[Module], None]) -> Callable[[Unit], None]:
    return lambda unit: rewrite(unit.module)


def _on_functions(rewrite: Callable[[Function], None]) -> Callable[[Unit], None]:
    def run(unit: Unit) -> None:
        for function in unit.module.functions.values():
            rewrite(function)

    return run


def _for_small_arrays(name: str) -> Pass:
    """Only a kernel that has some imports their passes."""

    def run(unit: Unit) -> None:
        from cuda_codegen.passes.small.stages import run_stage

        run_stage(name, unit.module)

    return Pass(name, run, lambda unit: unit.contents.small_arrays, required=name == "renew")


def _asks_about_sharing(unit: Unit) -> bool:
    return unit.contents.sharing


def _settle_sharing(unit: Unit) -> None:
    from cuda_codegen.passes.sharing import settle_sharing

    settle_sharing(unit.module, unit.launch)


def _lower_tiles(unit: Unit) -> None:
    from cuda_codegen.transforms.tiles.apply import lower_tiles

    # Beside Numba's code, the result has to serve every target.
    suits = unit.target in LIKE_HOPPER and unit.options["opt"] and not unit.module.compiled_by_numba
    allowed = _FOR_HOPPER - settings.names_in(settings.SKIP) if suits else set()
    lower_tiles(unit.module, unit.target, unit.options, unit.launch, allowed)
    if unit.options["opt"]:  # a product and a sum of items may only now have met
        fuse_multiply_adds(unit.module.entry)


def _still_has_tiles(unit: Unit) -> bool:
    return unit.module.entry.structured and unit.contents.tiles


def _has_tiles_beside_numba(unit: Unit) -> bool:
    """Such a kernel is flattened at once, so its tiles cannot wait for the target."""
    return bool(unit.module.compiled_by_numba) and unit.contents.tiles


def _apply_schedule(unit: Unit) -> None:
    from cuda_codegen.transforms.schedules.apply import apply_schedule

    unit.launch = apply_schedule(unit.module, unit.launch, unit.steps, unit.options["fastmath"])


def _merge_blocks(unit: Unit) -> None:
    general = unit.general
    assert general

    def narrowed(launch: Launch) -> Module:
        other = replace(unit, module=general.copy(), launch=launch)
        run(FOR_EACH_VARIANT[: [each.name for each in FOR_EACH_VARIANT].index("merge-blocks")], other)
        return other.module

    blocks = merge_blocks(unit.module, unit.launch, general, narrowed)
    unit.launch = unit.launch.reshaped((blocks, *unit.launch.grid[1:]), unit.launch.block)


def _bound_threads(unit: Unit) -> None:
    """With the block's size known, ptxas leaves enough registers for all its threads."""
    block = [unit.launch.facts.get(f"blockDim.{axis}") for axis in "xyz"]
    unit.most_threads = math.prod(bounds[1] if bounds else 0 for bounds in block)


def _may_split(unit: Unit) -> bool:
    """Not for ptxas, which gets some such functions wrong. A hot variant knows its block, and stays whole."""
    return unit.on_cpu and unit.sites is None and "blockDim.x" not in unit.launch.facts


ONCE = [
    Pass("inline", _on_module(inline), lambda unit: unit.module.entry.structured, required=True),
    Pass("zero-sums", _on_functions(drop_zero_sums)),
    _for_small_arrays("unroll-small"),
    _for_small_arrays("own-copies"),
    _for_small_arrays("promote"),
    _for_small_arrays("renew"),
    Pass("fold", _on_functions(fold_constants), _has_tiles_beside_numba),
    Pass("dead-code", _on_functions(remove_dead_code), _has_tiles_beside_numba),
    Pass("tiles", _lower_tiles, _has_tiles_beside_numba, required=True),
    # A product may be fused with a sum in what Numba compiled, which only the flat level can hold.
    Pass("flatten", _on_module(flatten), lambda unit: unit.module.compiled_by_numba, required=True),
    Pass("members", _on_functions(forward_members), lambda unit: unit.from_numba),
    Pass("sharing", _settle_sharing, _asks_about_sharing),
    Pass("fold", _on_functions(fold_constants)),
    Pass("share", _on_functions(share_integers), lambda unit: unit.from_numba),
    Pass("dead-code", _on_functions(remove_dead_code)),
    Pass("fuse", _on_functions(fuse_multiply_adds), lambda unit: unit.options["opt"]),
]
FOR_EACH_SCHEDULE = [
    Pass("forwards", _on_functions(keep_forward_code), lambda unit: unit.contents.adjoint_code),
    Pass("tiles", _lower_tiles, _still_has_tiles, required=True),
    Pass(
        "hide-approximations",
        _on_module(approximations.hide_approximated_arguments),
        lambda unit: not unit.options["fastmath"],
    ),
    Pass("schedule", _apply_schedule, lambda unit: unit.steps.keys() - {"merge-blocks"}),
    Pass("flatten", _on_module(flatten), lambda unit: unit.module.entry.structured, required=True),
    Pass("jumps", _on_functions(shorten_jumps)),
    Pass("share", _on_functions(share_integers)),
    Pass("sink-steps", _on_functions(sink_steps), lambda unit: unit.from_numba),
    Pass("dead-code", _on_functions(remove_dead_code)),
]
FOR_EACH_VARIANT = [
    Pass("sharing", _settle_sharing, _asks_about_sharing),
    # The checker reports as a race what the turns would hide.
    Pass("take-turns", _on_module(lockstep.take_turns), lambda unit: unit.on_cpu and unit.sites is None),
    Pass("meeting-places", _on_module(lockstep.number_meeting_places), lambda unit: unit.on_cpu),
    Pass("narrow", lambda unit: narrow(unit.module, unit.launch)),
    Pass("merge-blocks", _merge_blocks, lambda unit: "merge-blocks" in unit.steps),
    Pass("aliasing", lambda unit: describe_memory(unit.module, unit.launch)),
    Pass("early-loads", _on_module(load_early), lambda unit: not unit.on_cpu and not unit.steps),
    Pass("bound-threads", _bound_threads, lambda unit: not unit.on_cpu and not unit.options["max_registers"]),
    Pass("huge-steps", _on_functions(unrolling.keep_huge_steps_rolled), lambda unit: not unit.on_cpu),
    Pass("countdowns", _on_functions(unrolling.keep_countdowns_rolled), lambda unit: unit.lto),
    Pass("polynomials", _on_functions(polynomials.hide_polynomials), lambda unit: not unit.on_cpu),
    Pass("narrow-selects", _on_functions(selects.keep_selects_narrow), lambda unit: not unit.on_cpu),
    Pass(
        "instrument",
        lambda unit: instrument.instrument(unit.module, unit.sites or ()),
        lambda unit: unit.on_cpu and unit.sites is not None,
    ),
    Pass("split", _on_module(split_huge_functions), _may_split),
    Pass("polls", _on_module(polling.add_polls), lambda unit: unit.on_cpu and not unit.in_lanes),
]
FRONT_END = "frontend"  # the name under which the code is dumped before any pass


def _chosen(variable: str, allowed: set[str]) -> set[str]:
    names = settings.names_in(variable)
    if variable == settings.DUMP and not names.isdisjoint({"all", "1", "true", "yes", "on"}):
        return allowed
    if unknown := names - allowed:
        raise ValueError(
            f"{variable} cannot take {', '.join(sorted(unknown))}: it takes {', '.join(sorted(allowed))}"
        )
    return names


def _observe(name: str, module: Module, dumped: set[str], verifies: bool) -> None:
    if name in dumped:
        print(f"; after {name}\n{printer.show(module)}", file=sys.stderr)
    if verifies:
        from cuda_codegen.ir.verifier import InvalidIR, verify

        try:
            verify(module)
        except InvalidIR as fault:
            raise InvalidIR(f"after {name}, {fault}") from None


def run(passes: Sequence[Pass], unit: Unit) -> None:
    every = ONCE + FOR_EACH_SCHEDULE + FOR_EACH_VARIANT
    skipped = _chosen(settings.SKIP, {each.name for each in every if not each.required} | _FOR_HOPPER)
    dumped = _chosen(settings.DUMP, {FRONT_END, *(each.name for each in every)})
    verifies = settings.is_on(settings.VERIFY)
    if passes is ONCE:
        _observe(FRONT_END, unit.module, dumped, verifies)
    for each in passes:
        if each.name not in skipped and each.applies(unit):
            each.run(unit)
            _observe(each.name, unit.module, dumped, verifies)
