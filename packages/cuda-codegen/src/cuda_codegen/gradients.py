"""What a runtime needs to differentiate a launch. Importing this imports no compiler."""

from types import CodeType

from cuda_codegen.variants.gradients import UNSEEN, ArrayTraits, Derived, Gradient, Request, Survey
from cuda_codegen.variants.program import Program

__all__ = [
    "UNSEEN",
    "ArrayTraits",
    "Derived",
    "Gradient",
    "Request",
    "Survey",
    "differentiate",
    "survey",
    "writes_unknown_memory",
]


def survey(program: Program, request: Request) -> Survey:
    """What a tape must know when it records a launch. The request need not say what is varied or useful."""
    from cuda_codegen.pipeline import gradients

    return gradients.survey(program, request)


def differentiate(program: Program, request: Request, kernel: CodeType) -> Gradient:
    """`kernel` is the code of the Python function, for messages. Raises GradientError."""
    from cuda_codegen.pipeline import gradients

    return gradients.differentiate(program, request, kernel)


def writes_unknown_memory(program: Program) -> bool:
    """Whether it may write through an address that is not an argument's, such as a captured array's."""
    from cuda_codegen.analysis.accesses import Accesses, Area

    return Area.UNKNOWN in Accesses(program.module, program.module.entry).written
