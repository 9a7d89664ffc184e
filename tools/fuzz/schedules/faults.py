"""A fault for each check that makes a step legal: its module, its function, and a change to the text.

packages/cuda-jit/tests/schedules/test_conditions.py has a kernel that shows each.
"""

CHANGES = {
    # Any schedule
    "overlap-allowed": ("reading.legality", "require_plain_code", "address in accesses.written", "False"),
    "place-unseen": ("reading.legality", "_objection", "return found or", "return"),
    "effects-unseen": ("reading.legality", "_objection", " or _BY_EFFECT.get(op.effect)", ""),
    "waiting-allowed": ("reading.legality", "require_no_waiting", "root_of(value).written", "False"),
    "waiting-unseen-in-branch": ("reading.legality", "require_no_waiting", ", *outline.deciders(value)", ""),
    "waiting-unseen-in-local": (
        "reading.legality",
        "require_no_waiting",
        "[other, *outline.around[other]]",
        "[]",
    ),
    "cooperation-unseen": ("reading.legality", "cooperation_in", "next(shares, None)", "None"),
    # Loops as axes
    "repeats-may-meet": ("reading.legality", "_never_carry", "weight < covered", "False"),
    "repeats-share-a-cell": ("reading.legality", "tell_apart", "not all(map(terms.factor, by))", "False"),
    "repeats-cross": ("reading.legality", "tell_apart", "offset.terms != terms.terms", "False"),
    "one-thread-taken-for-many": (
        "reading.legality",
        "is_updated_by_many",
        "not outline.varies_with(",
        "True or (",
    ),
    "stride-unchecked": ("reading.space", "_unfolded", "step != ZERO + len(thread.box[axis])", "False"),
    "axes-fused-wrongly": ("reading.space", "_fused", "== len(columns) *", ">= len(columns) *"),
    # Atomics
    "kinds-mixed": ("reading.legality", "are_commuting_updates", "len(kinds) > 1", "False"),
    "result-ignored": ("reading.legality", "are_commuting_updates", "outline.users.get(each)", "False"),
    "target-also-read": (
        "steps.targets",
        "obstacle_to_gathering",
        "    if plain :=",
        "    return None\n    if plain :=",
    ),
    "floats-regrouped": ("steps.targets", "may_be_one_threads", "legality.is_rounded(accesses[0])", "False"),
    "cell-updated-twice": (
        "reading.legality",
        "is_updated_once_a_thread",
        "len(set(offsets)) < len(offsets)",
        "False",
    ),
    "cell-updated-in-loop": ("reading.legality", "is_updated_once_a_thread", "if not loops:", "if True:"),
    "branch-taken-by-all": ("reading.legality", "is_updated_by_many", "trips_of(construct)", "True"),
    "bin-wraps": ("steps.privatize", "Privatizer._add_to_bin", "if bins.may_wrap:", "if False:"),
    "counter-of-any-kind": ("steps.targets", "is_counter", 'access.primitive[1] == "add"', "True"),
    "lane-acts-for-reader": (
        "steps.gather",
        "_made_by_warps",
        "legality.are_commuting_updates(outline, target)",
        "True",
    ),
    "warp-has-one-address": ("steps.gather", "_made_by_warps", ".isdisjoint(across_warp)", ".isdisjoint(())"),
    "jammed-floats-merged": ("steps.gather", "gather_in_place", "jams and legality.is_rounded(op)", "False"),
    # Staging and speculation
    "written-operand-staged": ("steps.stage", "operands_of", "root_of(op).written", "False"),
    "tile-past-the-end": ("steps.stage", "operands_of", "thread.is_always_inside(op)", "True"),
    "guarded-load-lifted": ("reading.lifting", "lift_loads", "is_always_inside(load)", "True"),
    "tile-without-barrier": (
        "steps.stage",
        "_write_loop",
        "            writer.barrier()\n\n        return store",
        "\n        return store",
    ),
    "threads-not-kept-together": ("steps.stage", "stage", "copier.keep_together(loop)", "pass"),
    "stores-speculated": ("steps.speculate", "slow_operations", "acts(op) or ", ""),
    "loads-speculated": ("steps.speculate", "slow_operations", "[load, *outline.around[load]]", "[]"),
    "extremes-unseen": (
        "steps.speculate",
        "_Speculation.write_turns",
        "self._were_safe()",
        "self._writer.is_below(ZERO, 1)",
    ),
    # Crews
    "repeats-share-items": ("steps.phases", "_require_own_cells", "< _bytes_covered(accesses)", "< 0"),
    "read-after-write": (
        "steps.phases",
        "_require_own_cells",
        "not all(map(acts, accesses[stores[0] :]))",
        "False",
    ),
    "local-array-split": ("steps.phases", "_require_own_cells", 'root.space == "local"', "False"),
    "result-seen-by-one": ("steps.phases", "loops_to_split", "outline.users.get(op)", "False"),
    "floats-summed-in-parts": ("steps.phases", "_unordered", '"fmin", "fmax",', '"fmin", "fmax", "fadd",'),
    "running-sum-in-parts": ("steps.phases", "_unordered", "outline.users[step] != [phi]", "False"),
    "cells-change-members": ("steps.phases", "stays_with_members", "not shapes and", ""),
    "nan-searched-apart": ("steps.searches", "search_in", 'comparison.code == "fcmp"', "False"),
    "ties-go-either-way": (
        "steps.searches",
        "Search.better",
        '"slt" if self.predicate[2] == "t" else "sgt"',
        '"slt"',
    ),
    "jam-with-two-accesses": ("steps.jam", "is_free_as_a_whole", "len(set(written)) < len(written)", "False"),
    # Merged blocks
    "shared-array-in-common": ("writing.lanes", "give_own_arrays", "outline.varies_with(root)", "()"),
    "barrier-of-some-blocks": (
        "writing.lanes",
        "Copier.copy",
        "any(lane.mask is not TRUE for lane in lanes)",
        "False",
    ),
    # Loads and stores
    "alignment-assumed": ("writing.widen", "alignment_of_terms", "root.alignment, ", ""),
    "gaps-always-read": ("writing.widen", "_Group.pieces", "self._may_read_gaps(first, size)", "True"),
    "load-passes-store": (
        "writing.widen",
        "_Grouping.add",
        "any(map(cell.may_overlap, group.stored_since))",
        "False",
    ),
    "cells-never-meet": ("writing.cells", "Cell.may_overlap", "return True", "return False"),
    "guard-dropped": ("writing.writer", "Writer.read", "self._needs_no_guard(cell, alignment)", "True"),
    "misaligned-where-unguarded": ("forms", "lies_inside", "is_aligned and ", ""),
    "absent-cell-promoted": ("reading.promote", "_cells_of", "cell.root in private", "True"),
    "promoted-past-overlap": (
        "reading.promote",
        "_cells_of",
        "not any(cell.may_overlap(",
        "not any(False and cell.may_overlap(",
    ),
    "wrong-repeat-carried": (
        "reading.recurrences",
        "_stored_before",
        "offset_of(store) == offset + step",
        "True",
    ),
}
