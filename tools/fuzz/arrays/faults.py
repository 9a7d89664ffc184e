"""Faults to plant in the code for small arrays: the module, the function, a right text and a wrong one."""

ARRAY_FAULTS = {
    "copies-for-all": (
        "passes.small.conflicts",
        "Conflicts._through",
        "self.found |= {first, second}",
        "pass",
    ),
    "stale-copy": ("passes.small.conflicts", "Conflicts._through", "self.stale[op].add(second)", "pass"),
    "one-place-in-a-loop": ("passes.small.renew", "renew", "earlier[slot].append(holder)", "pass"),
    "never-overlaps": ("semantics.containers.filling", "are_apart", "return _is", "return True or _is"),
}
