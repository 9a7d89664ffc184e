"""Faults that the host's next synchronisation raises, with or without `debug=True`."""

from cuda_codegen.ir.ops import Op
from cuda_codegen.ir.types import I32, VOID
from cuda_codegen.ir.values import FALSE, Value, integer
from cuda_codegen.semantics.code import Code, Raised


def fail_if(code: Code, condition: Value, kind: type[BaseException], message: str) -> None:
    """Also ends the thread."""
    if condition is FALSE:
        return
    raised = Raised(kind, (message,), (code.place.function, code.place.file, code.place.line))
    code.needs.exceptions[raised.status] = raised
    with code.when(condition):
        code.primitive("report", VOID, integer(I32, raised.status))
        code.append(Op("raise", VOID, [integer(I32, raised.status)]))
