"""The passes of this folder, by the names that pipeline/passes.py gives them."""

from collections.abc import Callable

from cuda_codegen.ir.module import Function, Module
from cuda_codegen.passes.small.copies import give_own_copies
from cuda_codegen.passes.small.holders import fresh_slots
from cuda_codegen.passes.small.promote import promote
from cuda_codegen.passes.small.renew import renew
from cuda_codegen.passes.small.unroll import unroll


def run_stage(name: str, module: Module) -> None:
    stages: dict[str, Callable[[Function], None]] = {
        "unroll-small": unroll,
        "own-copies": lambda function: give_own_copies(function, module.memory),
        "promote": promote,
        "renew": renew,
    }
    for function in module.functions.values():
        if function.structured and fresh_slots(function):
            stages[name](function)
