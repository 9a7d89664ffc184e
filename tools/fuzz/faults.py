"""Faults to plant in the optimiser of this process, which show that the generator would find real ones."""

import importlib
import inspect
import textwrap
from collections.abc import Callable
from typing import NamedTuple

from .arrays.faults import ARRAY_FAULTS
from .schedules.faults import CHANGES


class Fault(NamedTuple):
    module: str
    function: str
    right: str
    wrong: str


FAULTS = {
    "fits-33-bits": Fault("passes.narrow", "fits", "within(each, INT32)", "within(each, (-(2**31), 2**31))"),
    "guard-off-by-one": Fault("analysis.intervals", "given", 'gap = 1 if relation == "lt" else 0', "gap = 1"),
    "unsigned-as-signed": Fault("analysis.intervals", "given", 'sign == "u" and b[0] < 0', "False"),
    "no-floor-fix-up": Fault(
        "passes.narrowing.division", "floor_division", "if top[0] >= 0:", "if top[0] >= -(2**31):"
    ),
    "no-wraparound": Fault(
        "passes.narrow", "_Narrower._position", "wraps = index[0] < 0", "wraps = index[0] < -1"
    ),
    "half-the-repeats": Fault(
        "analysis.accumulators", "Accumulators._repeats", "// least)", "// least // 2)"
    ),
    "table-range": Fault("analysis.tables", "table_ranges", "int(items.max())", "int(items[:-1].max())"),
    "overlap-ignored": Fault(
        "passes.aliasing", "describe_memory", """.overlaps") == (0, 0)""", """.overlaps") != ()"""
    ),
}
FAULTS |= {
    name: Fault(f"transforms.schedules.{module}", *change) for name, (module, *change) in CHANGES.items()
}
FAULTS |= {name: Fault(*change) for name, change in ARRAY_FAULTS.items()}


def plant(name: str) -> Callable[[], None]:
    """Swaps the function's code, which also reaches the modules that imported it by name.

    Gives a function that takes the fault out again.
    """
    fault = FAULTS[name]
    module = function = importlib.import_module(f"cuda_codegen.{fault.module}")
    for part in fault.function.split("."):
        function = getattr(function, part)
    source = textwrap.dedent(inspect.getsource(function))
    if source.count(fault.right) != 1:
        raise LookupError(f"{fault.function} no longer has exactly one {fault.right!r}")
    names = dict(vars(module))
    exec(source.replace(fault.right, fault.wrong), names)
    right = function.__code__
    setattr(function, "__code__", names[function.__name__].__code__)  # noqa: B010
    return lambda: setattr(function, "__code__", right)
