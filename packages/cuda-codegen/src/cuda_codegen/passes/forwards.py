"""Leaves out the code that is there only for an adjoint, which starts from the Program before this pass.

%c = i1 call(__cj_differentiating, pure)     ->    uses of %c become uses of i1 0
"""

from cuda_codegen.ir.module import Function
from cuda_codegen.ir.values import FALSE
from cuda_codegen.passes.dead_code import remove_dead_code
from cuda_codegen.passes.fold import fold_constants


def keep_forward_code(function: Function) -> None:
    if questions := [op for op in function.ops() if op.primitive == ("differentiating",)]:
        function.substitute(dict.fromkeys(questions, FALSE))
        fold_constants(function)
        remove_dead_code(function)
