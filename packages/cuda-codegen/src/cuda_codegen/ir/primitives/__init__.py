"""Operations that LLVM lacks, or that differ between the devices.

Lowering calls a primitive by name, the optimiser reasons about it, and each back end adds a definition.
"""

from cuda_codegen.ir.primitives import (
    arithmetic,
    atomics,
    checking,
    cluster,
    gradients,
    half,
    hiding,
    hints,
    printing,
    quick,
    reporting,
    scheduling,
    sharing,
    threads,
)
from cuda_codegen.ir.primitives.table import (
    MEMORY_PREFIX,
    PREFIX,
    Declaration,
    Effect,
    Family,
    family_of,
    parts_of,
)

__all__ = [
    "MEMORY_PREFIX",
    "PREFIX",
    "Declaration",
    "Effect",
    "Family",
    "arithmetic",
    "atomics",
    "checking",
    "cluster",
    "family_of",
    "gradients",
    "half",
    "hiding",
    "hints",
    "parts_of",
    "printing",
    "quick",
    "reporting",
    "scheduling",
    "sharing",
    "threads",
]
