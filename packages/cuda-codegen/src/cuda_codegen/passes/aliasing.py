"""Says which accesses cannot overlap, in a form that cannot carry one across a barrier or a fence.

    %v = float load(align 4) %x               %v = float load(align 4, groups 1 of 3) %x
    store(align 4) %v, %out            ->     store(align 4, groups 0 of 3) %v, %out

An array that is apart from all others has a group of its own. Those that may overlap share the last.
"""

from cuda_codegen.analysis.accesses import Accesses, Root
from cuda_codegen.analysis.launch import Launch
from cuda_codegen.ir.module import Module
from cuda_codegen.ir.ops import Access, Aliasing


def describe_memory(module: Module, launch: Launch) -> None:
    entry = module.entry
    accesses, arrays = Accesses(module, entry), launch.arrays(entry)
    apart = [
        address
        for address, name in arrays.items()
        if launch.bound(f"{name}.overlaps") == (0, 0) and address in accesses.touched
    ]
    unchanging = set() if accesses.other_writers else set(apart) - accesses.written
    for address, name in arrays.items():
        promises = entry.promises[address] = []
        if launch.bound(f"{name}.alignment")[0] >= 16:
            promises.append("aligned")
        if address in unchanging:
            promises.append("unchanging")
    if not apart:
        return
    groups: dict[Root, int] = dict.fromkeys(arrays, len(apart))
    groups.update((address, group) for group, address in enumerate(apart))
    for op in entry.ops():
        if isinstance(op, Access) and op.code in ("load", "store"):
            roots = accesses.roots(op.address)
            if roots and roots <= groups.keys():
                op.aliasing = Aliasing(frozenset([groups[root] for root in roots]), len(apart) + 1)
